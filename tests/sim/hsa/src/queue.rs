//! AQL queues and their packet processors.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::{array, ptr};

use sim_core::handles::Handle;
use sim_core::lane::Lane;
use sim_core::report::{note, strict_violation, violation};
use sim_core::threads::{self, Jitter};
use sim_core::{calls, require};

use crate::dispatch::Pending;
use crate::faults::{self, QueueHandler};
use crate::packet::{Body, Packet, TYPE_INVALID, Words};
use crate::signal::{Completion, Dependency, SIGNALS, Signal, timestamp};

const TYPE_SINGLE: u32 = 1;
const FEATURE_KERNEL_DISPATCH: u32 = 1;
/// Left in a free slot, so that a field which the next packet does not set is noticed.
const STALE: u64 = 0xA5A5_A5A5_A5A5_A5A5;
const FREE_HEADER: u64 = STALE << 16 | TYPE_INVALID as u64;

/// By the address of the descriptor.
static QUEUES: Mutex<BTreeMap<usize, Arc<Queue>>> = Mutex::new(BTreeMap::new());

/// `hsa_queue_t`.
#[repr(C)]
struct Descriptor {
    kind: u32,
    features: u32,
    base: usize,
    doorbell: Handle,
    size: u32,
    reserved: u32,
    id: u64,
}

#[repr(C, align(64))]
struct Slot([AtomicU64; 8]);

impl Slot {
    fn free() -> Self {
        Self(array::from_fn(|index| AtomicU64::new(if index == 0 { FREE_HEADER } else { STALE })))
    }

    /// Reads the header first.
    fn published(&self) -> Option<Words> {
        Some(self.0.each_ref().map(|word| word.load(Ordering::Acquire)))
            .filter(|words| words[0] as u8 != TYPE_INVALID)
    }

    fn release(&self) {
        self.0[1..].iter().for_each(|word| word.store(STALE, Ordering::Relaxed));
        self.0[0].store(FREE_HEADER, Ordering::Release);
    }
}

#[derive(Default)]
struct Progress {
    /// One more than the highest index that the doorbell was given.
    rung: u64,
    /// Packets that were read and handed to the processor.
    accepted: u64,
    completed: u64,
}

enum Work {
    Dispatch(Pending),
    Barrier(Vec<Dependency>),
}

pub struct Queue {
    descriptor: Descriptor,
    gpu: usize,
    ring: Box<[Slot]>,
    pub read_index: AtomicU64,
    pub write_index: AtomicU64,
    pub is_profiled: AtomicBool,
    progress: Mutex<Progress>,
    progressed: Condvar,
    processor: Arc<Lane>,
    handler: Option<(QueueHandler, usize)>,
}

impl Queue {
    /// Returns the address of its descriptor.
    pub fn create(gpu: usize, size: u32, kind: u32, handler: Option<(QueueHandler, usize)>) -> usize {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let ring: Box<[Slot]> = (0..size).map(|_| Slot::free()).collect();
        let queue = Arc::new_cyclic(|queue: &Weak<Self>| {
            let queue = queue.clone();
            let doorbell = Signal::doorbell(move |index| {
                queue.upgrade().iter().for_each(|queue| queue.ring(index as u64))
            });
            let descriptor = Descriptor {
                kind,
                features: FEATURE_KERNEL_DISPATCH,
                base: ring.as_ptr() as usize,
                doorbell: SIGNALS.add(doorbell),
                size,
                reserved: 0,
                id: IDS.fetch_add(1, Ordering::Relaxed),
            };
            let (read_index, write_index, progress, progressed) = Default::default();
            Self {
                descriptor,
                gpu,
                ring,
                read_index,
                write_index,
                is_profiled: AtomicBool::new(false),
                progress,
                progressed,
                processor: Lane::new(),
                handler,
            }
        });
        let address = queue.address();
        QUEUES.lock().unwrap().insert(address, queue);
        address
    }

    pub fn at(address: usize) -> Arc<Self> {
        let queue = QUEUES.lock().unwrap().get(&address).cloned();
        queue.unwrap_or_else(|| violation(format!("{address:#x} is no live queue")))
    }

    pub fn destroy(&self) {
        let progress = self.progress.lock().unwrap();
        if progress.completed < progress.accepted && !faults::has_faulted(self.gpu) {
            strict_violation("a queue is destroyed before its packets have completed");
        }
        SIGNALS.remove(self.descriptor.doorbell);
        QUEUES.lock().unwrap().remove(&self.address());
    }

    fn address(&self) -> usize {
        ptr::from_ref(&self.descriptor) as usize
    }

    fn slot(&self, index: u64) -> &Slot {
        &self.ring[index as usize % self.ring.len()]
    }

    fn ring(self: &Arc<Self>, index: u64) {
        require!(!calls::is_forked(), "a doorbell is rung in the child of a fork");
        let mut progress = self.progress.lock().unwrap();
        let what = format_args!("the doorbell is rung for packet {index}");
        require!(index < self.write_index.load(Ordering::Relaxed), "{what}, which was never reserved");
        require!(
            index + 1 >= progress.rung || self.descriptor.kind != TYPE_SINGLE,
            "{what}, and so goes back"
        );
        if index >= progress.accepted {
            let room = self.read_index.load(Ordering::Acquire) + self.ring.len() as u64;
            require!(index < room, "{what}, whose slot still holds an earlier packet");
            require!(self.slot(index).published().is_some(), "{what}, whose header is not published");
        }
        progress.rung = progress.rung.max(index + 1);
        // Another producer may still be writing an earlier packet. It will ring in its turn.
        while progress.accepted < progress.rung
            && let Some(words) = self.slot(progress.accepted).published()
        {
            self.accept(progress.accepted, words);
            progress.accepted += 1;
        }
    }

    fn accept(self: &Arc<Self>, index: u64, words: Words) {
        let packet = Packet::decode(&words)
            .unwrap_or_else(|why| violation(format!("packet {index} {why}: {words:x?}")));
        note(format_args!("gpu{} queue {} packet {index} {packet:x?}", self.gpu, self.descriptor.id));
        let completion = Completion::new(packet.completion);
        let work = match &packet.body {
            Body::Dispatch(dispatch) => Work::Dispatch(Pending::new(self.gpu, dispatch)),
            Body::BarrierAnd(signals) => {
                Work::Barrier(signals.iter().copied().map(Dependency::new).collect())
            }
        };
        let queue = self.clone();
        self.processor.push(move |jitter| {
            jitter.pause();
            if packet.barrier {
                let progress = queue.progress.lock().unwrap();
                drop(queue.progressed.wait_while(progress, |progress| progress.completed < index).unwrap());
            }
            require!(
                queue.slot(index).published() == Some(words),
                "packet {index} changed after its doorbell"
            );
            queue.slot(index).release();
            queue.read_index.store(index + 1, Ordering::Release);
            match work {
                Work::Dispatch(dispatch) => threads::spawn(move || queue.run(index, &dispatch, completion)),
                Work::Barrier(dependencies) => {
                    dependencies.into_iter().for_each(Dependency::wait);
                    queue.complete(completion);
                }
            }
        });
    }

    fn run(&self, index: u64, dispatch: &Pending, completion: Completion) {
        // The complement keeps these delays apart from the processor's.
        let mut jitter = Jitter::new(!self.descriptor.id, index);
        jitter.pause();
        let (start, outcome) = (timestamp(), dispatch.run(&mut jitter));
        if self.is_profiled.load(Ordering::SeqCst) {
            completion.note_dispatch_time([start, timestamp()]);
        }
        match outcome {
            Ok(()) => self.complete(completion),
            Err(fault) => faults::report(self.gpu, fault, |status| {
                self.handler.inspect(|&(handler, data)| handler(status, self.address(), data)).is_some()
            }),
        }
    }

    /// Under the lock, so that whoever sees the signal change also finds the packet counted.
    fn complete(&self, completion: Completion) {
        let mut progress = self.progress.lock().unwrap();
        completion.finish();
        progress.completed += 1;
        self.progressed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::signal::Condition;

    #[test]
    fn a_barrier_holds_back_the_packets_behind_it() {
        let queue = Queue::at(Queue::create(0, 64, TYPE_SINGLE, None));
        let [gate, done] = [1, 1].map(|value| SIGNALS.add(Signal::new(value)));
        for words in [[0x1403, gate, 0, 0, 0, 0, 0, 0], [0x1403, 0, 0, 0, 0, 0, 0, done]] {
            let slot = queue.slot(queue.write_index.fetch_add(1, Ordering::Relaxed));
            slot.0.iter().zip(words).for_each(|(word, value)| word.store(value, Ordering::Release));
        }
        SIGNALS.get(queue.descriptor.doorbell).update(|_| 1);
        let wait = |limit| SIGNALS.get(done).wait(Condition::Equal(0), limit);
        assert_eq!(wait(Duration::from_millis(20)), 1);
        SIGNALS.get(gate).update(|_| 0);
        assert_eq!(wait(Duration::MAX), 0);
        assert_eq!((queue.read_index.load(Ordering::Acquire), queue.slot(1).published()), (2, None));
    }
}
