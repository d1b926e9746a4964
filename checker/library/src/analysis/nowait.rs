//! Races between a `nowait` directive and the host, or another directive that nothing orders with it.

use std::mem;

use omptarget_notice::{Origin, Phase};
use omptarget_trap::{Access, Span, Usage, callers};

use super::tasks::{NewTask, Place, TaskId, Use};
use super::{Checker, Run, is_first_thread};
use crate::model::{Block, PageState, Purpose};
use crate::report::{Finding, Kind, SourceLine};

/// A kernel's writes to a larger block are known only from its first accesses.
const MAX_COMPARED: usize = 16 << 20;
const MAX_PARTS: usize = 256;
/// A Fortran descriptor is no larger.
const MAX_DESCRIPTOR: usize = 512;

/// What a kernel is known to have accessed in one block.
#[derive(Default)]
pub struct Footprint {
    before: Vec<u8>,
    reads: Vec<Span>,
    writes: Vec<Span>,
    has_atomics: bool,
}

impl Footprint {
    pub fn of(block: &Block) -> Option<Self> {
        let bytes = if block.bytes.size() <= MAX_COMPARED { block.window.get(block.bytes) } else { &[] };
        matches!(block.purpose, Purpose::Map | Purpose::Explicit)
            .then(|| Self { before: bytes.into(), ..Self::default() })
    }

    pub fn note(&mut self, access: &Access) {
        self.has_atomics |= access.is_atomic;
        // A vector may hold elements that are not used.
        let read = access.read().filter(|&(bytes, usage)| match usage {
            Usage::Computed => true,
            Usage::Copied => bytes.size() <= size_of::<usize>(),
            Usage::Masked => false,
        });
        self.reads.extend(read.map(|(bytes, _)| bytes).filter(|_| self.reads.len() < MAX_PARTS));
        if self.before.is_empty() && access.writes() && self.writes.len() < MAX_PARTS {
            self.writes.extend(access.bytes);
        }
    }
}

/// The runs of bytes that differ, where the first byte has this address.
fn changes(address: usize, old: &[u8], new: &[u8]) -> impl Iterator<Item = Span> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = (next..old.len()).find(|&index| old[index] != new[index])?;
        next = (start..old.len()).find(|&index| old[index] == new[index]).unwrap_or(old.len());
        Some(Span { start, end: next }.moved(address))
    })
}

/// See `Place::Device`.
fn device_use(block: &Block, writes: bool, parts: impl IntoIterator<Item = Span>) -> Use {
    let parts = parts.into_iter().map(|part| part.moved(block.to_host.unwrap_or(0))).collect();
    Use { place: Place::Device(block.device), origin: block.origin, writes, parts }
}

fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}

impl Checker {
    pub fn create_task(&mut self, definition: NewTask) -> TaskId {
        self.tasks.create(definition)
    }

    pub fn set_running_task(&mut self, id: Option<TaskId>) {
        self.tasks.set_running(id);
    }

    pub fn untrack_task(&mut self, id: TaskId) {
        self.tasks.untrack(id);
    }

    /// Some thread waits for tasks. It is taken to wait for all.
    pub fn wait_for_tasks(&mut self) {
        self.tasks.clear();
    }

    pub fn begin_parallel_region(&mut self) {
        self.tasks.leave_parallel_regions();
        if is_first_thread() {
            self.stop_stepping();
        }
    }

    /// Call this in the creator of a tracked task, once that has run. Returns whether to single-step the caller.
    pub fn watch_copies_of(&mut self, id: TaskId) -> bool {
        let uses = self.tasks.get(id).into_iter().flat_map(|task| &task.uses);
        let copies = Vec::from_iter(
            uses.filter(|used| used.place == Place::Host).map(|used| (used.hull(), used.writes)),
        );
        for (bytes, writes) in copies {
            for pair in self.pairs.overlapping(bytes) {
                if !pair.pointers.is_empty() && pair.watch.bytes.size() <= MAX_DESCRIPTOR {
                    self.tasks.drop_host_uses(pair.watch.bytes);
                } else if writes {
                    pair.watch.transition(bytes, &[PageState::ReadOnly], PageState::NoAccess);
                }
            }
        }
        is_first_thread() && self.resume_stepping(true)
    }

    /// Records a copy of a mapped variable. `changed` gives the bytes before and after a download.
    pub(super) fn note_copy(&mut self, host: Span, device: Span, changed: Option<[&[u8]; 2]>) {
        if self.tasks.recording().is_none() {
            return;
        }
        let Some(origin) = self.mappings.between(host, device).map(|mapping| mapping.origin) else { return };
        let mut uses = vec![Use { place: Place::Host, origin, writes: false, parts: vec![host] }];
        let changed_part = changed.and_then(|[old, new]| changes(host.start, old, new).reduce(Span::hull));
        uses.extend(changed_part.map(|part| Use {
            place: Place::Host,
            origin,
            writes: true,
            parts: vec![part],
        }));
        // A region's own copies are made only while no other region has the data, so they cannot race.
        let is_explicit = self.directive().is_some_and(|it| matches!(it.phase, Phase::Update | Phase::Exit));
        if let Some(block) = self.arena.block(device.start).filter(|_| is_explicit) {
            uses.push(Use { origin, ..device_use(block, changed.is_none(), [device]) });
        }
        self.tasks.recording().into_iter().for_each(|recording| recording.append(&mut uses));
        if let Some(start) = self.pairs.between(host.start, device.start).map(|pair| pair.watch.bytes.start) {
            self.step_for(start);
        }
    }

    pub(super) fn note_kernel(&mut self, run: &mut Run) {
        let footprints = mem::take(&mut run.footprints);
        for (key, Footprint { before, reads, mut writes, has_atomics }) in footprints {
            let (Some(block), Some(recording)) = (self.arena.block(key), self.tasks.recording()) else {
                continue;
            };
            writes.extend(changes(block.bytes.start, &before, block.window.get(block.bytes)).take(MAX_PARTS));
            if !has_atomics {
                let uses = [device_use(block, false, reads), device_use(block, true, writes)];
                recording.extend(uses.map(|used| Use { origin: run.name_of(block), ..used }));
            }
        }
    }

    pub(super) fn check_order_of_directive(&mut self) {
        let (site, uses) = (self.site(), self.tasks.take_recording());
        let mut races = Vec::new();
        for own in uses.iter().filter(|own| own.place != Place::Host) {
            let hull = own.hull();
            let conflicts = |other: &&Use| {
                other.place == own.place
                    && (other.writes || own.writes)
                    && other.meets(hull)
                    && own.parts.iter().any(|&part| other.meets(part))
            };
            let earlier = self
                .tasks
                .unordered()
                .find_map(|task| Some((task.site, task.uses.iter().find(conflicts)?.writes)));
            races.extend(earlier.map(|earlier| (own.origin, own.writes, earlier)));
        }
        races.dedup_by_key(|&mut (origin, ..)| origin);
        for (origin, writes, (earlier, earlier_writes)) in races {
            let subject = format!(
                "the directive{} {} {}",
                self.sources.at(site),
                verb(writes),
                self.sources.name(origin)
            );
            let what = format!("{} it on the device, and nothing orders the two", verb(earlier_writes));
            self.report_task_race((site, origin), None, (&subject, &what), earlier);
        }
        self.tasks.end_directive(site, uses);
    }

    /// Returns whether the host's access is a race.
    pub(super) fn check_against_tasks(&mut self, access: &Access) -> bool {
        let Some(bytes) = access.bytes.filter(|&bytes| self.tasks.copies_any_of(bytes)) else { return false };
        self.tasks.leave_parallel_regions();
        let conflicts = |used: &&Use| {
            used.place == Place::Host
                && match access.read() {
                    _ if access.writes() => used.meets(bytes),
                    read => {
                        used.writes
                            && read.is_some_and(|(_, usage)| usage.uses_any(bytes, |part| used.meets(part)))
                    }
                }
        };
        let found =
            self.tasks.unordered().find_map(|task| Some((task.site, task.uses.iter().find(conflicts)?)));
        let Some((site, origin, hull)) = found.map(|(site, used)| (site, used.origin, used.hull())) else {
            return false;
        };
        self.tasks.drop_host_uses(hull);
        let line = self.sources.innermost_line(&callers(Some(access.instruction)));
        let subject = format!(
            "the host{} {} {}",
            SourceLine::at(line.as_ref()),
            verb(access.writes()),
            self.sources.name(origin)
        );
        self.report_task_race((site, origin), line, (&subject, "may still be copying it"), site);
        true
    }

    fn report_task_race(
        &mut self,
        (site, origin): (Origin, Origin),
        access: Option<SourceLine>,
        (subject, what): (&str, &str),
        task: Origin,
    ) {
        let message = format!("{subject} while the nowait directive{} {what}", self.sources.at(task));
        let fix = "wait for it first with `taskwait`, or order the two with `depend` clauses".into();
        let (key, earlier) = ((Kind::Race, site, origin), self.sources.line(task));
        self.report.add(key, Finding { access, earlier, ..self.finding(key, message, fix) });
    }
}
