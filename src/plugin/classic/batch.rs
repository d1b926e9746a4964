//! Takes a batch apart into the single calls that a classic plugin knows.

use std::{ptr, slice};

use omptarget_plugin::Fault;
use omptarget_plugin::batch::{Convention, Launch, Op, Route};
use omptarget_plugin::elf::Machine;

use super::functions::{Functions, KernelArgs, Queue};
use super::plugin::{Classic, check};

/// What the plugin cannot do on its own goes through host memory in pieces of this size.
const PIECE: usize = 1 << 20;

type Outcome = Result<(), Box<Fault>>;

impl Classic {
    /// # Safety
    /// Every address in `ops` is valid for what the operation does with it.
    // Cold, so that it stays out of the way of the native plugins' calls.
    #[cold]
    #[inline(never)]
    pub unsafe fn submit(&self, device: u32, ops: &[Op]) -> Outcome {
        let (functions, machine) = (self.running()?, self.machine);
        let mut calls = Calls { functions, machine, device: device as i32, queue: Queue::default() };
        // SAFETY: the caller's promise.
        let outcome = ops.iter().try_for_each(|op| unsafe { calls.run(op) });
        // After a failure too, since what is queued points into the batch.
        outcome.and(calls.wait())
    }
}

/// One batch's calls. Each is queued if the plugin can do that, and otherwise waits for the queue first.
///
/// The unsafe methods ask for valid addresses that stay so until the next `wait`.
struct Calls<'a> {
    functions: &'a Functions,
    machine: Option<Machine>,
    device: i32,
    queue: Queue,
}

impl Calls<'_> {
    fn wait(&mut self) -> Outcome {
        let Some(synchronize) = self.functions.synchronize.filter(|_| self.queue.0 != 0) else {
            return Ok(());
        };
        // SAFETY: the plugin made this queue.
        let status = unsafe { synchronize(self.device, &mut self.queue) };
        self.queue = Queue::default();
        check("synchronize", status)
    }

    unsafe fn run(&mut self, op: &Op) -> Outcome {
        // SAFETY: the caller's promise. A stored value lies in the batch.
        unsafe {
            match *op {
                Op::Copy { route, destination, source, size } => self.copy(route, destination, source, size),
                Op::Strided { route, copy } => {
                    let copy = &*copy;
                    copy.try_for_each_block(0, |to, from| self.copy(route, to, from, copy.run))
                }
                Op::Store { address, ref value } => {
                    self.copy(Route::Upload, address, ptr::from_ref(value) as usize, size_of_val(value))
                }
                Op::Fill { address, size, byte } => self.fill(address, size, byte),
                Op::Run(launch) => self.launch(&*launch),
                Op::Fresh { .. } => Ok(()),
            }
        }
    }

    unsafe fn copy(&mut self, route: Route, destination: usize, source: usize, size: usize) -> Outcome {
        let functions = self.functions;
        let (name, queued, blocking) = match route {
            _ if size == 0 => return Ok(()),
            Route::Upload => ("data_submit", functions.data_submit_async, functions.data_submit),
            Route::Download => ("data_retrieve", functions.data_retrieve_async, functions.data_retrieve),
            // SAFETY: the caller's promise.
            Route::Peer(peer) => return unsafe { self.exchange(peer as i32, destination, source, size) },
        };
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(copy) = queued {
                return check(
                    format_args!("{name}_async"),
                    copy(self.device, destination, source, size, &mut self.queue),
                );
            }
            self.wait()?;
            check(name, blocking(self.device, destination, source, size))
        }
    }

    unsafe fn exchange(&mut self, peer: i32, destination: usize, source: usize, size: usize) -> Outcome {
        self.wait()?;
        let (functions, device) = (self.functions, self.device);
        // SAFETY: the caller's promise. The buffer outlives the blocking calls that use it.
        unsafe {
            if let (Some(can_exchange), Some(exchange)) =
                (functions.is_data_exchangable, functions.data_exchange)
                && can_exchange(peer, device) != 0
            {
                return check("data_exchange", exchange(peer, source, device, destination, size));
            }
            let mut buffer = vec![0u8; size.min(PIECE)];
            let buffer = buffer.as_mut_ptr() as usize;
            pieces(size).try_for_each(|(offset, size)| {
                check("data_retrieve", (functions.data_retrieve)(peer, buffer, source + offset, size))?;
                check("data_submit", (functions.data_submit)(device, destination + offset, buffer, size))
            })
        }
    }

    unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Outcome {
        let buffer = vec![byte; size.min(PIECE)];
        // SAFETY: the caller's promise. The buffer lives until the wait.
        let outcome = pieces(size).try_for_each(|(offset, size)| unsafe {
            self.copy(Route::Upload, address + offset, buffer.as_ptr() as usize, size)
        });
        outcome.and(self.wait())
    }

    unsafe fn launch(&mut self, launch: &Launch) -> Outcome {
        // SAFETY: the caller's promise.
        let arguments = unsafe { slice::from_raw_parts(launch.arguments, launch.argument_count) };
        match (launch.convention, self.machine) {
            (
                Convention::EnvironmentFirst | Convention::EnvironmentLast,
                Some(Machine::CUDA | Machine::AMDGPU),
            ) => Err(Fault::other("a classic plugin cannot run a GPU kernel from clang 18 or later")),
            // SAFETY: the caller's promise.
            (Convention::Plain | Convention::EnvironmentFirst, _) => unsafe { self.call(launch, arguments) },
            (Convention::EnvironmentLast, Some(Machine::HOST)) => {
                let pointers: Vec<&usize> = arguments.iter().collect();
                // SAFETY: the caller's promise. This device reads the array where it is.
                unsafe { self.call(launch, &[pointers.as_ptr() as usize]) }
            }
            (Convention::EnvironmentLast, _) => Err(Fault::other(
                "among classic plugins, only the host's can run a kernel from clang 23 or later",
            )),
        }
    }

    /// Returns when the kernel has ended.
    unsafe fn call(&mut self, launch: &Launch, arguments: &[usize]) -> Outcome {
        let (functions, device, Launch { kernel, geometry, .. }) = (self.functions, self.device, *launch);
        let offsets = vec![0; arguments.len()];
        let (count, arguments, offsets) = (arguments.len() as i32, arguments.as_ptr(), offsets.as_ptr());
        let (teams, threads, trip_count) = (geometry.teams[0], geometry.threads[0], geometry.trip_count);
        let mut described = KernelArgs {
            version: 2,
            count: count as u32,
            trip_count,
            teams: geometry.teams,
            threads: geometry.threads,
            group_memory: geometry.group_memory,
            ..KernelArgs::default()
        };
        // SAFETY: the caller's promise. The arrays live until the wait.
        let outcome = unsafe {
            if let Some(run) = functions.launch_kernel {
                check(
                    "launch_kernel",
                    run(device, kernel, arguments, offsets, &mut described, &mut self.queue),
                )
            } else if let Some(run) = functions.run_target_team_region_async {
                let status = run(
                    device,
                    kernel,
                    arguments,
                    offsets,
                    count,
                    teams,
                    threads,
                    trip_count,
                    &mut self.queue,
                );
                check("run_target_team_region_async", status)
            } else {
                // `run_target_region` is this with one team, but would lose a `target parallel`'s threads.
                let run = functions.run_target_team_region.expect("checked on opening");
                self.wait()?;
                let status = run(device, kernel, arguments, offsets, count, teams, threads, trip_count);
                check("run_target_team_region", status)
            }
        };
        outcome.and(self.wait())
    }
}

/// The offset and size of each piece.
fn pieces(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).step_by(PIECE).map(move |offset| (offset, PIECE.min(size - offset)))
}
