//! Where one GPU runs its twins: in a worker process, or in this one if it can reach host memory.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{self, Command};
use std::sync::{Arc, Condvar, Mutex, OnceLock};
use std::{env, fs};

use super::service;
use super::wire::{self, FAULT_TAG, Request};
use crate::image::words;
use crate::memory::MEMORY;
use crate::report::give_up;
use crate::threads;

/// A GPU ignores the program's OpenMP variables. These let libomp honour `num_teams` and
/// `thread_limit` on any number of cores, and keep its idle threads asleep.
const WORKER_VARIABLES: [(&str, &str); 6] = [
    ("KMP_BLOCKTIME", "0"),
    ("KMP_TEAMS_THREAD_LIMIT", "1024"),
    ("KMP_WARNINGS", "0"),
    ("OMP_NUM_THREADS", "4"),
    ("OMP_TARGET_OFFLOAD", "disabled"),
    ("OMP_TOOL", "disabled"),
];

/// How a kernel went wrong. The GPU runs nothing after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Memory { address: u64 },
    Assertion,
    Trap,
}

/// What memory a GPU's kernels can touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Granted,
    /// All of the program's, as with XNACK.
    Host,
}

pub struct Executor {
    pub gpu: usize,
    reach: Reach,
    worker: OnceLock<Arc<Worker>>,
    /// Held until changes of access have taken effect, so that no other launch overtakes them.
    protecting: Mutex<()>,
}

impl Executor {
    pub fn new(gpu: usize, reach: Reach) -> Arc<Self> {
        Arc::new(Self { gpu, reach, worker: OnceLock::new(), protecting: Mutex::new(()) })
    }

    /// Loads a library that a twin needs. The worker gets the very libomp that the program has.
    pub(crate) fn open(&self, library: &str) -> Result<(), Fault> {
        let is_libomp = |name: &str| name.starts_with("libomp.so");
        let loaded =
            is_libomp(library).then(|| mapped_file(|_, path| path.rsplit('/').next().is_some_and(is_libomp)));
        let path = loaded.flatten().map_or_else(|| library.into(), |path| path.display().to_string());
        if self.ask(Request::Open(path))? != [1] {
            give_up(format!("a twin needs {library}, which cannot be loaded"));
        }
        Ok(())
    }

    pub(crate) fn resolve(&self, names: Vec<String>) -> Result<Vec<u64>, Fault> {
        self.ask(Request::Resolve(names))
    }

    /// Runs a function of a loaded twin. Several may run at once.
    pub(crate) fn call(&self, function: u64, arguments: &[u64]) -> Result<(), Fault> {
        {
            let _protecting = self.protecting.lock().unwrap();
            let changes = MEMORY.take_changes(self.gpu);
            if !changes.is_empty() {
                self.ask(Request::Protect(changes))?;
            }
        }
        self.ask(Request::Call { function, arguments: arguments.to_vec() }).map(drop)
    }

    fn ask(&self, request: Request) -> Result<Vec<u64>, Fault> {
        match self.reach {
            Reach::Granted => self.worker.get_or_init(Worker::start).ask(&request),
            // SAFETY: only twins' functions are called, and a GPU of this kind may touch anything too.
            Reach::Host => Ok(unsafe { service::serve(request) }),
        }
    }
}

struct Worker {
    socket: UnixStream,
    /// The next tag. Held while a request is written.
    sending: Mutex<u64>,
    inbox: Mutex<Inbox>,
    arrived: Condvar,
}

#[derive(Default)]
struct Inbox {
    replies: BTreeMap<u64, Vec<u64>>,
    fault: Option<Fault>,
}

impl Worker {
    fn start() -> Arc<Self> {
        let (socket, theirs) =
            UnixStream::pair().unwrap_or_else(|error| give_up(format!("socketpair: {error}")));
        let worker = Arc::new(Self {
            socket,
            sending: Mutex::new(0),
            inbox: Mutex::default(),
            arrived: Condvar::new(),
        });
        let (listener, mut command) = (worker.clone(), Self::command(theirs));
        // Linux kills the worker when the thread that started it ends, so this one stays for as long.
        threads::spawn(move || {
            let child = command.spawn();
            let mut child =
                child.unwrap_or_else(|error| give_up(format!("{:?}: {error}", command.get_program())));
            drop(command);
            let fault = listener.listen();
            let status = child.wait();
            let fault = fault.unwrap_or_else(|| give_up(format!("the worker ended: {status:?}")));
            listener.inbox.lock().unwrap().fault = Some(fault);
            listener.arrived.notify_all();
        });
        worker
    }

    /// It needs no `pre_exec`, which would fork and so run the program's fork handlers.
    fn command(socket: UnixStream) -> Command {
        let here = Self::start as *const () as u64;
        let library = mapped_file(|addresses, _| addresses.contains(&here));
        let library = library.unwrap_or_else(|| give_up("the simulator is not in /proc/self/maps"));
        let mut command = Command::new(library.with_file_name("sim-worker"));
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if ["OMP_", "KMP_", "LD_PRELOAD"].iter().any(|prefix| text.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(WORKER_VARIABLES).arg(process::id().to_string()).arg(MEMORY.path());
        command.stdin(OwnedFd::from(socket));
        command
    }

    /// Hands out replies until the worker ends, and returns the fault that ended it.
    fn listen(&self) -> Option<Fault> {
        loop {
            let (tag, message) = wire::read_frame(&self.socket).ok()?;
            let reply = words(&message);
            if tag == FAULT_TAG {
                return Some(match reply[0] as i32 {
                    libc::SIGSEGV | libc::SIGBUS => Fault::Memory { address: reply[1] },
                    libc::SIGABRT => Fault::Assertion,
                    _ => Fault::Trap,
                });
            }
            self.inbox.lock().unwrap().replies.insert(tag, reply);
            self.arrived.notify_all();
        }
    }

    fn ask(&self, request: &Request) -> Result<Vec<u64>, Fault> {
        let tag = {
            let mut next = self.sending.lock().unwrap();
            *next += 1;
            // If the worker has gone, the listener says why.
            let _ = (&self.socket).write_all(&wire::frame(*next, &request.encode()));
            *next
        };
        let mut inbox = self.inbox.lock().unwrap();
        loop {
            if let Some(outcome) = inbox.replies.remove(&tag).map(Ok).or(inbox.fault.map(Err)) {
                return outcome;
            }
            inbox = self.arrived.wait(inbox).unwrap();
        }
    }
}

/// The first mapped file that is `wanted`. Unlike `dladdr`, this does not take the loader's lock.
fn mapped_file(wanted: impl Fn(std::ops::Range<u64>, &str) -> bool) -> Option<PathBuf> {
    fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
        let (start, end) = line.split_once(' ')?.0.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = line[line.find('/')?..].trim_end_matches(" (deleted)");
        wanted(addresses, path).then(|| path.into())
    })
}
