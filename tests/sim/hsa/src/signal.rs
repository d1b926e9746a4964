//! Signals, and the hold that queued work has on them.

use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};

use sim_core::handles::{Handle, Handles};
use sim_core::report::{strict_violation, violation};

pub static SIGNALS: Handles<Signal> = Handles::new("signal");

/// The system's clock.
pub fn timestamp() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// An `hsa_signal_condition_t` with its operand.
#[derive(Clone, Copy)]
pub enum Condition {
    Equal(i64),
    NotEqual(i64),
    Less(i64),
    AtLeast(i64),
}

impl Condition {
    pub fn new(code: u32, operand: i64) -> Self {
        let kinds = [Self::Equal, Self::NotEqual, Self::Less, Self::AtLeast];
        kinds.get(code as usize).unwrap_or_else(|| violation(format!("{code} is no signal condition")))(
            operand,
        )
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(operand) => value == operand,
            Self::NotEqual(operand) => value != operand,
            Self::Less(operand) => value < operand,
            Self::AtLeast(operand) => value >= operand,
        }
    }

    /// A value for which it holds.
    pub fn example(self) -> i64 {
        match self {
            Self::Equal(operand) | Self::AtLeast(operand) => operand,
            Self::NotEqual(operand) | Self::Less(operand) => operand.wrapping_sub(1),
        }
    }
}

#[derive(Default)]
struct State {
    value: i64,
    /// Queued operations that have yet to see it at zero.
    dependents: u32,
    /// Queued operations that will decrement it.
    producers: u32,
}

type Doorbell = Box<dyn Fn(i64) + Send + Sync>;

#[derive(Default)]
pub struct Signal {
    state: Mutex<State>,
    changed: Condvar,
    doorbell: Option<Doorbell>,
    /// The start and end of the last dispatch that it completed, if that queue was profiled.
    pub dispatch_time: Mutex<[u64; 2]>,
}

impl Signal {
    pub fn new(value: i64) -> Self {
        Self { state: Mutex::new(State { value, ..State::default() }), ..Self::default() }
    }

    /// One that hands each stored value to `ring`.
    pub fn doorbell(ring: impl Fn(i64) + Send + Sync + 'static) -> Self {
        Self { doorbell: Some(Box::new(ring)), ..Self::default() }
    }

    pub fn load(&self) -> i64 {
        self.state.lock().unwrap().value
    }

    pub fn update(&self, change: impl FnOnce(i64) -> i64) {
        let mut state = self.state.lock().unwrap();
        let value = change(state.value);
        if state.value == 0 && value != 0 && state.dependents > 0 {
            strict_violation("a signal is reused before a queued operation has seen it at zero");
        }
        state.value = value;
        drop(state);
        self.changed.notify_all();
        if let Some(ring) = &self.doorbell {
            ring(value);
        }
    }

    /// Returns the last value seen.
    pub fn wait(&self, condition: Condition, limit: Duration) -> i64 {
        let state = self.state.lock().unwrap();
        self.changed.wait_timeout_while(state, limit, |state| !condition.holds(state.value)).unwrap().0.value
    }

    pub fn is_in_use(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.dependents + state.producers > 0 || self.doorbell.is_some()
    }
}

/// A signal that an operation waits for.
pub struct Dependency(Arc<Signal>);

impl Dependency {
    pub fn new(signal: Handle) -> Self {
        let signal = SIGNALS.get(signal);
        signal.state.lock().unwrap().dependents += 1;
        Self(signal)
    }

    pub fn wait(self) {
        let state = self.0.state.lock().unwrap();
        self.0.changed.wait_while(state, |state| state.value != 0).unwrap().dependents -= 1;
    }
}

/// The signal, if any, that an operation decrements at its end.
pub struct Completion(Option<Arc<Signal>>);

impl Completion {
    pub fn new(signal: Handle) -> Self {
        Self(
            (signal != 0)
                .then(|| SIGNALS.get(signal))
                .inspect(|signal| signal.state.lock().unwrap().producers += 1),
        )
    }

    pub fn note_dispatch_time(&self, time: [u64; 2]) {
        self.0.iter().for_each(|signal| *signal.dispatch_time.lock().unwrap() = time);
    }

    pub fn finish(self) {
        if let Some(signal) = self.0 {
            let mut state = signal.state.lock().unwrap();
            state.value -= 1;
            state.producers -= 1;
            signal.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_is_in_use_until_its_operations_are_done() {
        let handle = SIGNALS.add(Signal::new(1));
        let (signal, completion, dependency) =
            (SIGNALS.get(handle), Completion::new(handle), Dependency::new(handle));
        assert_eq!(signal.wait(Condition::Less(1), Duration::ZERO), 1);
        completion.finish();
        assert!(signal.is_in_use());
        dependency.wait();
        assert_eq!((signal.load(), signal.is_in_use()), (0, false));
    }
}
