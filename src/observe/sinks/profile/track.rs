//! One thread's events, on their way to the writer.

use std::thread;
use std::time::Duration;

use omptarget_plugin::timing::Interval;
use rtrb::{Consumer, Producer, RingBuffer};

use crate::observe::event::{Action, Work};
use crate::observe::rows::Row;
use crate::observe::{Origin, writer};

const CAPACITY: usize = 8192;
/// The writer is woken after this many records.
const BATCH: usize = CAPACITY / 4;
/// How long a thread sleeps when the writer has fallen behind.
const PAUSE: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum What {
    Construct,
    /// The bytes that the device holds.
    Memory,
    Allocate,
    Free,
    Upload,
    Download,
    Peer,
    Fill,
    Kernel,
    Associate,
    Disassociate,
}

#[derive(Clone, Copy)]
pub struct Record {
    pub row: &'static Row,
    pub what: What,
    pub variable: Origin,
    pub bytes: usize,
    pub time: Interval,
}

pub struct Track {
    ring: Producer<Record>,
    since_wakeup: usize,
}

pub struct Reader(Consumer<Record>);

impl Track {
    pub fn new() -> (Self, Reader) {
        let (ring, reader) = RingBuffer::new(CAPACITY);
        (Self { ring, since_wakeup: 0 }, Reader(reader))
    }

    /// `held` says when the construct has changed the device's memory, and to how many bytes.
    pub fn add(&mut self, row: &'static Row, time: Interval, works: &[Work], held: &[(u64, usize)]) {
        let bytes = works.iter().filter(|work| work.action.is_copy()).map(|work| work.bytes).sum();
        let construct = Record { row, what: What::Construct, variable: Origin::UNKNOWN, bytes, time };
        let of_work = |&Work { action, variable, bytes, time, .. }: &Work| Record {
            row,
            what: what(action),
            variable,
            bytes,
            time,
        };
        let of_memory = |&(start, bytes): &(u64, usize)| Record {
            what: What::Memory,
            bytes,
            time: Interval { start, end: start },
            ..construct
        };
        self.push(&[construct], |&record| record);
        works.chunks(BATCH).for_each(|works| self.push(works, of_work));
        held.chunks(BATCH).for_each(|held| self.push(held, of_memory));
    }

    /// Waits for room, unless the profile has ended.
    #[inline]
    fn push<T>(&mut self, items: &[T], record: impl Fn(&T) -> Record) {
        loop {
            match self.ring.write_chunk_uninit(items.len()) {
                Ok(room) => break self.since_wakeup += room.fill_from_iter(items.iter().map(record)),
                Err(_) if writer::wake() => thread::sleep(PAUSE),
                Err(_) => return,
            }
        }
        if self.since_wakeup >= BATCH {
            self.since_wakeup = 0;
            writer::wake();
        }
    }
}

fn what(action: Action) -> What {
    match action {
        Action::Allocate => What::Allocate,
        Action::Free => What::Free,
        Action::Upload => What::Upload,
        Action::Download => What::Download,
        Action::Peer(_) => What::Peer,
        Action::Fill => What::Fill,
        Action::Kernel { .. } => What::Kernel,
        Action::Associate => What::Associate,
        Action::Disassociate => What::Disassociate,
    }
}

impl Reader {
    /// Takes the records that are there now.
    pub fn read<E>(&mut self, mut visit: impl FnMut(&Record) -> Result<(), E>) -> Result<(), E> {
        let Ok(chunk) = self.0.read_chunk(self.0.slots()) else { return Ok(()) };
        let (first, second) = chunk.as_slices();
        first.iter().chain(second).try_for_each(&mut visit)?;
        chunk.commit_all();
        Ok(())
    }

    pub fn discard(&mut self) {
        let _ = self.read(|_| Ok::<_, ()>(()));
    }
}
