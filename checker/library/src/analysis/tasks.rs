//! The `nowait` directives that the program has not waited for yet, what they have accessed, and which of them are
//! ordered by `depend`.
//!
//! The thread that creates a *tracked* task is held until the task has run. What it does next can then be compared
//! with all that the task has done.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use omptarget_notice::Origin;
use omptarget_trap::Span;

use super::{Thread, is_first_thread, this_thread};

const MAX_PENDING: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(u64);

#[derive(Clone, Copy)]
pub enum Dependence {
    In(usize),
    /// Every kind but `in`.
    Out(usize),
    AllMemory,
}

impl Dependence {
    fn orders(self, other: Self) -> bool {
        match (self, other) {
            (Self::AllMemory, _) | (_, Self::AllMemory) => true,
            (Self::In(_), Self::In(_)) => false,
            (Self::In(one) | Self::Out(one), Self::In(other) | Self::Out(other)) => one == other,
        }
    }
}

pub struct NewTask {
    pub dependences: Vec<Dependence>,
    pub is_tracked: bool,
    /// The program's `omp_get_level`.
    pub get_level: extern "C" fn() -> i32,
}

/// Where a copy of a variable is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Host,
    /// A mapped variable goes by its host address, because two regions may or may not share its device copy.
    Device(u32),
}

/// Some of the bytes of one variable that a directive has read, or some that it has written.
pub struct Use {
    pub place: Place,
    pub origin: Origin,
    pub writes: bool,
    pub parts: Vec<Span>,
}

impl Use {
    pub fn hull(&self) -> Span {
        self.parts.iter().copied().reduce(Span::hull).unwrap_or_default()
    }

    pub fn meets(&self, bytes: Span) -> bool {
        self.parts.iter().any(|part| part.meets(bytes))
    }
}

pub struct Task {
    id: TaskId,
    creator: Thread,
    /// Its creator is the first thread, outside any parallel region.
    is_from_first_thread: bool,
    level: i32,
    definition: NewTask,
    /// The tasks that it depends on, directly or not.
    after: BTreeSet<TaskId>,
    pub site: Origin,
    pub uses: Vec<Use>,
}

#[derive(Default)]
pub struct Tasks {
    /// Oldest first.
    pending: VecDeque<Task>,
    created: u64,
    running: BTreeMap<Thread, TaskId>,
    /// The uses of the directive that each thread is executing, if they are needed.
    recording: BTreeMap<Thread, Vec<Use>>,
}

impl Tasks {
    pub fn create(&mut self, definition: NewTask) -> TaskId {
        self.leave_parallel_regions();
        if self.pending.len() == MAX_PENDING {
            self.pending.pop_front();
        }
        self.created += 1;
        let (id, creator, level) = (TaskId(self.created), this_thread(), (definition.get_level)());
        let precedes = |task: &&Task| {
            let orders =
                |own: &Dependence| task.definition.dependences.iter().any(|&other| own.orders(other));
            definition.dependences.iter().any(orders)
        };
        let oldest = self.pending.front().map_or(id, |task| task.id);
        let after = self
            .pending
            .iter()
            .filter(precedes)
            .flat_map(|task| task.after.range(oldest..).chain([&task.id]));
        let (after, is_from_first_thread) = (after.copied().collect(), level == 0 && is_first_thread());
        let (site, uses) = Default::default();
        self.pending.push_back(Task {
            id,
            creator,
            is_from_first_thread,
            level,
            definition,
            after,
            site,
            uses,
        });
        id
    }

    pub fn set_running(&mut self, id: Option<TaskId>) {
        match id {
            Some(id) => self.running.insert(this_thread(), id),
            None => self.running.remove(&this_thread()),
        };
    }

    pub fn is_running_one(&self) -> bool {
        self.running.contains_key(&this_thread())
    }

    pub fn get(&mut self, id: TaskId) -> Option<&mut Task> {
        self.pending.iter_mut().find(|task| task.id == id)
    }

    /// The tracked task that this thread runs.
    fn current(&self) -> Option<&Task> {
        let id = *self.running.get(&this_thread())?;
        self.pending.iter().find(|task| task.id == id && task.definition.is_tracked)
    }

    pub fn is_awaited_by_first_thread(&self) -> bool {
        self.current().is_some_and(|task| task.is_from_first_thread)
    }

    /// Its creator goes on before it has run.
    pub fn untrack(&mut self, id: TaskId) {
        if let Some(task) = self.get(id) {
            (task.definition.is_tracked, task.uses) = (false, Vec::new());
        }
    }

    pub fn clear(&mut self) {
        self.pending.clear();
    }

    /// A parallel region waits for its tasks at its end.
    pub fn leave_parallel_regions(&mut self) {
        let own = self.pending.iter().find(|task| task.creator == this_thread() || is_first_thread());
        if let Some(level) = own.map(|task| (task.definition.get_level)()) {
            self.pending.retain(|task| task.level <= level);
        }
    }

    pub fn begin_directive(&mut self, is_sampled: bool) {
        if !self.is_running_one() {
            self.leave_parallel_regions();
        }
        if self.current().is_some() || is_sampled && self.unordered().any(|task| !task.uses.is_empty()) {
            self.recording.insert(this_thread(), Vec::new());
        }
    }

    /// `None` if the current directive's uses are not needed.
    pub fn recording(&mut self) -> Option<&mut Vec<Use>> {
        self.recording.get_mut(&this_thread())
    }

    pub fn is_recording_task(&self) -> bool {
        self.current().is_some()
    }

    pub fn take_recording(&mut self) -> Vec<Use> {
        self.recording.remove(&this_thread()).unwrap_or_default()
    }

    pub fn end_directive(&mut self, site: Origin, uses: Vec<Use>) {
        if let Some(task) = self.current().map(|task| task.id).and_then(|id| self.get(id)) {
            task.site = site;
            task.uses.extend(uses);
        }
    }

    /// The tasks that could still be running while this thread goes on. Only those of one creator are compared,
    /// because threads can order their work in ways that the checker does not see.
    pub fn unordered(&self) -> impl Iterator<Item = &Task> {
        let (current, is_running_one) = (self.current(), self.is_running_one());
        self.pending.iter().filter(move |task| match current {
            Some(current) => {
                task.creator == current.creator && task.id != current.id && !current.after.contains(&task.id)
            }
            None => task.creator == this_thread() && !is_running_one,
        })
    }

    fn host_uses(&self) -> impl Iterator<Item = &Use> {
        self.unordered().flat_map(|task| &task.uses).filter(|used| used.place == Place::Host)
    }

    pub fn copies_any_of(&self, host: Span) -> bool {
        self.host_uses().any(|used| used.meets(host))
    }

    pub fn writes_any_of(&self, host: Span) -> bool {
        self.host_uses().any(|used| used.writes && used.meets(host))
    }

    /// After a race on these bytes, or when they turn out to be the compiler's own.
    pub fn drop_host_uses(&mut self, host: Span) {
        self.pending
            .iter_mut()
            .for_each(|task| task.uses.retain(|used| used.place != Place::Host || !used.meets(host)));
    }
}
