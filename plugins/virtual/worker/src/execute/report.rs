//! What the worker sends back: answers, what kernels print, and why one has failed.

use std::mem;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};

use omptarget_virtual_protocol::Reply;
use omptarget_wire::Channel;

static REPLIES: OnceLock<Mutex<Channel<UnixStream>>> = OnceLock::new();
static PRINTED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub fn connect(socket: UnixStream) {
    REPLIES.get_or_init(|| Mutex::new(Channel::new(socket)));
}

/// The result keeps other threads from sending.
fn send(reply: &Reply) -> impl Sized + use<> {
    let mut replies = REPLIES.get().expect("it connects first").lock().expect("a panic aborts");
    // If the program has gone, the main thread ends the worker.
    let _ = replies.send(reply);
    replies
}

pub fn answer(number: u64, answer: anyhow::Result<Vec<u8>>) {
    send(&Reply::Answer(number, answer.map_err(|why| format!("{why:#}"))));
}

pub fn print(text: &[u8]) {
    PRINTED.lock().expect("a panic aborts").extend(text);
}

pub fn take_printed() -> Vec<u8> {
    mem::take(&mut PRINTED.lock().expect("a panic aborts"))
}

/// Ends the worker, and so every kernel.
pub fn fail(why: String) -> ! {
    let _last = send(&Reply::Failed { why, printed: take_printed() });
    // SAFETY: always allowed.
    unsafe { libc::_exit(1) }
}
