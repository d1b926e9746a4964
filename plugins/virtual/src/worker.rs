//! The process that is a virtual GPU. Several threads may wait for its answers at once.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{self, PathBuf};
use std::process::Command;
use std::sync::{Condvar, Mutex, PoisonError};

use omptarget_gpu::Result;
use omptarget_plugin::{Fault, modules};
use omptarget_virtual_protocol::{Reply, Request, SERVE, Serve, Start};
use omptarget_wire::{Channel, Socket};

use crate::lock;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// It lies beside the plugin.
pub fn program() -> PathBuf {
    let plugin = modules::containing(program as *const () as usize)
        .and_then(|plugin| path::absolute(plugin.path).ok());
    plugin.unwrap_or_default().with_file_name("omptarget-virtual-gpu")
}

/// `None` unless this process is the checker's worker.
pub fn in_checker() -> Option<Serve> {
    // SAFETY: the name is a C string, and a function of that name has this type.
    unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, SERVE.as_ptr())) }
}

fn spawn(socket: UnixStream, memory: &File) -> io::Result<()> {
    let mut command = Command::new(program());
    command.arg("serve").env_remove("LD_PRELOAD").stdin(OwnedFd::from(socket)).stdout(memory.try_clone()?);
    // It forks and leaves at once, so that the program has no child that it does not know of.
    let _ = command.spawn()?.wait();
    Ok(())
}

/// The number of a request that has been sent.
#[derive(Clone, Copy)]
pub struct Ticket(u64);

/// It ends when its socket is closed.
pub struct Worker {
    /// With the number of the next request.
    requests: Mutex<(Channel<Socket>, u64)>,
    inbox: Mutex<Inbox>,
    has_news: Condvar,
}

struct Inbox {
    /// `None` while a thread is reading from it, for all.
    replies: Option<Channel<Socket>>,
    answers: BTreeMap<u64, std::result::Result<Vec<u8>, String>>,
    /// As on a GPU, a kernel that fails makes every later call fail.
    failure: Option<String>,
}

/// Through the program's own stream, so that its output stays in order.
pub fn print(text: &[u8]) {
    // SAFETY: the bytes can be read.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) };
}

impl Worker {
    pub fn start(memory: &File, first: &Start) -> Result<Self> {
        let start = || {
            let (ours, theirs) = UnixStream::pair()?;
            match in_checker() {
                // SAFETY: the socket is given away.
                Some(serve) => unsafe { serve(theirs.into_raw_fd()) },
                None => spawn(theirs, memory)?,
            }
            let mut requests = Channel::new(Socket::from(ours.try_clone()?));
            requests.send(first)?;
            let inbox =
                Inbox { replies: Some(Channel::new(ours.into())), answers: BTreeMap::new(), failure: None };
            io::Result::Ok(Self {
                requests: Mutex::new((requests, 0)),
                inbox: Mutex::new(inbox),
                has_news: Condvar::new(),
            })
        };
        start().map_err(|error| Fault::other(format_args!("cannot start {}: {error}", program().display())))
    }

    pub fn send(&self, request: Request) -> Ticket {
        let (channel, number) = &mut *lock(&self.requests);
        *number += 1;
        // If the worker has ended, waiting for the answer tells why.
        let _ = channel.send(&(*number, request));
        Ticket(*number)
    }

    pub fn call(&self, request: Request) -> Result<Vec<u8>> {
        self.wait(self.send(request))
    }

    pub fn wait(&self, Ticket(number): Ticket) -> Result<Vec<u8>> {
        let mut inbox = lock(&self.inbox);
        loop {
            if let Some(answer) = inbox.answers.remove(&number).or_else(|| inbox.failure.clone().map(Err)) {
                return answer.map_err(Fault::other);
            }
            inbox = match inbox.replies.take() {
                None => self.has_news.wait(inbox).unwrap_or_else(PoisonError::into_inner),
                Some(replies) => {
                    drop(inbox);
                    self.receive(replies);
                    lock(&self.inbox)
                }
            };
        }
    }

    /// Whether `wait` would return at once.
    pub fn has_answered(&self, Ticket(number): Ticket) -> bool {
        let ready = lock(&self.inbox).replies.take_if(|replies| {
            let mut socket =
                libc::pollfd { fd: replies.stream().as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: it is one entry, which can be written.
            replies.has_buffered() || unsafe { libc::poll(&mut socket, 1, 0) } > 0
        });
        ready.into_iter().for_each(|replies| self.receive(replies));
        let inbox = lock(&self.inbox);
        inbox.answers.contains_key(&number) || inbox.failure.is_some()
    }

    fn receive(&self, mut replies: Channel<Socket>) {
        let reply = replies.receive();
        let mut inbox = lock(&self.inbox);
        match reply {
            Ok(Reply::Answer(number, answer)) => drop(inbox.answers.insert(number, answer)),
            Ok(Reply::Failed { why, printed }) => {
                print(&printed);
                inbox.failure = Some(why);
            }
            Err(_) => _ = inbox.failure.get_or_insert_with(|| "the virtual GPU's process has ended".into()),
        }
        inbox.replies = Some(replies);
        self.has_news.notify_all();
    }
}
