//! Turns one construct's events into callbacks and trace records.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering};

use super::abi::{
    Body, Data, DataOpRecord, Endpoint, Functions, Id, KernelRecord, MapFlags, Operation, Record, RecordType,
    Target, TargetRecord,
};
use super::{tool, tracing};
use crate::abi::{MapItem, Modifiers, Phase, Wait};
use crate::observe::event::{Action, Construct, Event, Kind, Work};
use crate::support::stack;
use omptarget_plugin::timing;

/// What a tool can see of a construct. Where it has both forms of a callback, it gets the `emi` one.
#[derive(Default)]
pub struct Scope {
    id: Id,
    /// The tool's own, for the construct and for the target task that an awaited construct does not have.
    data: Data,
    no_task: Data,
    operation: Id,
    /// The operations that have started and not finished, oldest first.
    running: VecDeque<Id>,
    caller: usize,
}

fn new_id() -> Id {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) + 1
}

impl Scope {
    pub fn on_event(&mut self, construct: &Construct, event: Event) {
        let Some(tool) = tool::functions() else { return };
        // SAFETY: the callbacks get what OpenMP says.
        unsafe {
            match event {
                Event::Begin(_) => {
                    *self = Self { caller: stack::outside_caller(), ..Self::default() };
                    self.target(tool, construct, Endpoint::Begin);
                }
                Event::Mapped(items) => self.map(tool, construct, items),
                Event::Changed(_) | Event::Launch => {}
                Event::Started(work) => {
                    self.operation = new_id();
                    self.work(tool, construct, work, Endpoint::Begin);
                    self.running.push_back(self.operation);
                }
                Event::Finished(work) => {
                    self.operation = self.running.pop_front().unwrap_or_default();
                    self.work(tool, construct, work, Endpoint::End);
                }
                Event::End => self.target(tool, construct, Endpoint::End),
            }
        }
    }

    fn record(&self, construct: &Construct, kind: RecordType, time: u64, body: Body) {
        // SAFETY: pthread_self has no preconditions.
        let thread = unsafe { libc::pthread_self() } as Id;
        tracing::add(construct.device, Record { kind, time, thread, target: self.target_id(), body });
    }

    /// Tools that set the construct's data expect it back in the records.
    fn target_id(&self) -> Id {
        if self.data == 0 { self.id } else { self.data }
    }

    /// # Safety
    /// The tool is active.
    unsafe fn tasks(&mut self, tool: &Functions) -> [*mut Data; 2] {
        let data = |get: Option<unsafe extern "C" fn() -> *mut Data>| {
            // SAFETY: libomp's functions for this may be called at any time.
            get.map(|get| unsafe { get() }).filter(|data| !data.is_null())
        };
        // On a thread that libomp has not seen, the first gives null and the second a wild pointer.
        let task = data(tool.task_data);
        [task, task.and_then(|_| data(tool.target_task_data))]
            .map(|data| data.unwrap_or(&raw mut self.no_task))
    }

    /// # Safety
    /// The tool is active.
    unsafe fn target(&mut self, tool: &Functions, construct: &Construct, endpoint: Endpoint) {
        let Kind::Directive(phase) = construct.kind else { return };
        let (awaited, nowait) = match phase {
            Phase::Region => (Target::Region, Target::RegionNowait),
            Phase::Enter => (Target::EnterData, Target::EnterDataNowait),
            Phase::Exit => (Target::ExitData, Target::ExitDataNowait),
            Phase::Update => (Target::Update, Target::UpdateNowait),
        };
        let kind = if construct.wait == Wait::Blocking { awaited } else { nowait };
        let (device, caller) = (construct.device.into(), self.caller);
        if endpoint == Endpoint::Begin {
            self.id = new_id();
        }
        // SAFETY: the caller's promise.
        let task = unsafe {
            let [task, target_task] = self.tasks(tool);
            match (tool.target_emi, tool.target) {
                (Some(callback), _) => {
                    callback(kind, endpoint, device, task, target_task, &mut self.data, caller)
                }
                (None, Some(callback)) => callback(kind, endpoint, device, task, self.id, caller),
                (None, None) => {}
            }
            *task
        };
        let target = TargetRecord { kind, endpoint, device, task, target: self.target_id(), caller };
        self.record(construct, RecordType::Target, timing::now(), Body { target });
    }

    /// # Safety
    /// The tool is active.
    unsafe fn map(&mut self, tool: &Functions, construct: &Construct, items: &[(MapItem, Option<usize>)]) {
        if items.is_empty() || (tool.map_emi.is_none() && tool.map.is_none()) {
            return;
        }
        let column =
            |field: fn(&(MapItem, Option<usize>)) -> usize| items.iter().map(field).collect::<Vec<_>>();
        let (mut hosts, mut devices) = (column(|item| item.0.span.start), column(|item| item.1.unwrap_or(0)));
        let mut sizes = column(|item| item.0.span.size());
        let mut flags: Vec<_> = items.iter().map(|(item, _)| map_flags(construct, item.modifiers)).collect();
        let (count, hosts, devices, sizes) =
            (items.len() as u32, hosts.as_mut_ptr(), devices.as_mut_ptr(), sizes.as_mut_ptr());
        // SAFETY: the caller's promise, and each array has that many items.
        unsafe {
            match (tool.map_emi, tool.map) {
                (Some(callback), _) => {
                    callback(&mut self.data, count, hosts, devices, sizes, flags.as_mut_ptr(), self.caller)
                }
                (None, Some(callback)) => {
                    callback(self.id, count, hosts, devices, sizes, flags.as_mut_ptr(), self.caller)
                }
                (None, None) => {}
            }
        }
    }

    /// # Safety
    /// The tool is active.
    unsafe fn work(&mut self, tool: &Functions, construct: &Construct, work: &Work, endpoint: Endpoint) {
        let end_time = work.time.end;
        let (kind, body) = if let Action::Kernel { asked_teams, granted } = work.action {
            // SAFETY: the caller's promise.
            unsafe { self.submit(tool, endpoint, asked_teams) };
            let granted_teams = granted.teams.iter().fold(1u32, |all, &count| all.saturating_mul(count));
            let kernel = KernelRecord { id: self.operation, asked_teams, granted_teams, end_time };
            (RecordType::Submit, Body { kernel })
        } else {
            let Some((operation, ends)) = operation_of(construct, work) else { return };
            // SAFETY: the caller's promise.
            unsafe { self.data_op(tool, endpoint, operation, ends, work.bytes) };
            let [(source, source_device), (destination, destination_device)] = ends;
            let data_op = DataOpRecord {
                // The tool may have replaced it.
                id: self.operation,
                operation,
                source,
                source_device,
                destination,
                destination_device,
                bytes: work.bytes,
                end_time,
                caller: self.caller,
            };
            (RecordType::DataOp, Body { data_op })
        };
        if endpoint == Endpoint::End {
            self.record(construct, kind, work.time.start, body);
        }
    }

    /// # Safety
    /// The tool is active.
    unsafe fn submit(&mut self, tool: &Functions, endpoint: Endpoint, teams: u32) {
        // SAFETY: the caller's promise.
        unsafe {
            match (tool.submit_emi, tool.submit) {
                (Some(callback), _) => callback(endpoint, &mut self.data, &mut self.operation, teams),
                (None, Some(callback)) if endpoint == Endpoint::Begin => {
                    callback(self.id, self.operation, teams)
                }
                _ => {}
            }
        }
    }

    /// # Safety
    /// The tool is active.
    unsafe fn data_op(
        &mut self,
        tool: &Functions,
        endpoint: Endpoint,
        kind: Operation,
        ends: Ends,
        bytes: usize,
    ) {
        // The form with one call makes it when both addresses are known and the data is still there.
        let single = if kind == Operation::Allocate { Endpoint::End } else { Endpoint::Begin };
        let ([(from, from_device), (to, to_device)], caller) = (ends, self.caller);
        // SAFETY: the caller's promise.
        unsafe {
            match (tool.data_op_emi, tool.data_op) {
                (Some(callback), _) => {
                    let [_, task] = self.tasks(tool);
                    let (data, id) = (&raw mut self.data, &raw mut self.operation);
                    callback(endpoint, task, data, id, kind, from, from_device, to, to_device, bytes, caller)
                }
                (None, Some(callback)) if endpoint == single => {
                    callback(self.id, self.operation, kind, from, from_device, to, to_device, bytes, caller)
                }
                _ => {}
            }
        }
    }
}

/// The address and device of a source, and of a destination.
type Ends = [(usize, c_int); 2];

/// `None` for what OpenMP 5.2 has no data operation for.
fn operation_of(construct: &Construct, work: &Work) -> Option<(Operation, Ends)> {
    let (on_host, on_device) = ((work.other, construct.host), (work.address, construct.device.into()));
    // Where OpenMP does not say which end is which, tools expect LLVM's choice.
    Some(match work.action {
        Action::Allocate => (Operation::Allocate, [on_host, on_device]),
        Action::Free => (Operation::Delete, [on_device, (0, -1)]),
        Action::Upload => (Operation::ToDevice, [on_host, on_device]),
        Action::Download => (Operation::FromDevice, [on_device, on_host]),
        Action::Peer(peer) => (Operation::FromDevice, [(work.other, peer.into()), on_device]),
        Action::Associate => (Operation::Associate, [on_host, on_device]),
        Action::Disassociate => (Operation::Disassociate, [on_host, on_device]),
        Action::Fill | Action::Kernel { .. } => return None,
    })
}

fn map_flags(construct: &Construct, modifiers: Modifiers) -> MapFlags {
    let mut flags = MapFlags::empty();
    flags.set(MapFlags::TO, modifiers.contains(Modifiers::TO));
    flags.set(MapFlags::FROM, modifiers.contains(Modifiers::FROM));
    flags.set(MapFlags::DELETE, modifiers.contains(Modifiers::DELETE));
    if flags.is_empty() {
        flags =
            if construct.kind == Kind::Directive(Phase::Exit) { MapFlags::RELEASE } else { MapFlags::ALLOC };
    }
    flags.set(MapFlags::IMPLICIT, modifiers.contains(Modifiers::IMPLICIT));
    flags
}
