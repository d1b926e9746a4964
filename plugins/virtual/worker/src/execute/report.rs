//! What the worker sends back: answers, what kernels print, and why one has failed.

use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, OnceLock};
use std::{io, mem, process};

use omptarget_virtual_protocol::Reply;
use omptarget_wire::Channel;

type OnFailure = Box<dyn Fn(String, Vec<u8>) + Send + Sync>;

static ON_FAILURE: OnceLock<OnFailure> = OnceLock::new();
static PRINTED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub struct Replies(Arc<Mutex<Channel<UnixStream>>>);

impl Replies {
    pub fn new(socket: &UnixStream) -> io::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(Channel::new(socket.try_clone()?)))))
    }

    /// The result keeps other threads from sending.
    fn send(&self, reply: &Reply) -> impl Sized + use<'_> {
        let mut replies = self.0.lock().expect("a panic aborts");
        // If the program has gone, the main thread ends the worker.
        let _ = replies.send(reply);
        replies
    }

    pub fn answer(&self, number: u64, answer: anyhow::Result<Vec<u8>>) {
        self.send(&Reply::Answer(number, answer.map_err(|why| format!("{why:#}"))));
    }

    pub fn end(&self, why: String, printed: Vec<u8>) {
        let _last = self.send(&Reply::Failed { why, printed });
        // SAFETY: always allowed.
        unsafe { libc::_exit(1) }
    }
}

/// `end` ends the process.
pub fn on_failure(end: impl Fn(String, Vec<u8>) + Send + Sync + 'static) {
    ON_FAILURE.get_or_init(|| Box::new(end));
}

pub fn print(text: &[u8]) {
    PRINTED.lock().expect("a panic aborts").extend(text);
}

pub fn take_printed() -> Vec<u8> {
    mem::take(&mut PRINTED.lock().expect("a panic aborts"))
}

/// Ends the worker, and so every kernel.
pub fn fail(why: String) -> ! {
    ON_FAILURE.wait()(why, take_printed());
    process::abort()
}
