//! Checks the buffers of MPI's routines, for MPICH, Open MPI, and those that have the interface of either.
//!
//! The libraries for Fortran call the C routines, by their `MPI_` or `PMPI_` names, so the same hooks serve.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{mem, slice};

use omptarget_trap::Span;

use super::Word;
use super::imports::{self, Hook, Parameters, hook};
use crate::analysis;
use crate::model::host;

/// A type with gaps needs a copy of its whole extent. This many such messages are checked, and then fewer and fewer.
const EARLY_SCATTERED: u64 = 64;
const MAX_SCATTERED_EXTENT: usize = 256 << 20;
const MPICH_COMM_WORLD: Word = 0x4400_0000;

macro_rules! hooks {
    (($mpi:ident): $($parameters:pat => $check:expr, $($name:literal)*;)*) => {
        pub static HOOKS: &[&Hook] = &[$($(
            hook!(concat!("MPI_", $name), |hook, all| checked(hook, all, |$mpi, $parameters| $check)),
            hook!(concat!("PMPI_", $name), |hook, all| checked(hook, all, |$mpi, $parameters| $check)),
        )*)*];
    };
}

hooks! { (mpi):
    [buffer, count, of, to, ..] => mpi.sends_to(to, buffer, count, of),
        "Send" "Ssend" "Bsend" "Rsend" "Isend" "Issend" "Ibsend" "Irsend" "Put" "Rput" "Accumulate";
    [buffer, ..] => mpi.receives(buffer), "Recv" "Irecv" "Recv_init" "Mrecv" "Imrecv" "Get" "Rget";
    [buffer, count, of, to, _, received, ..] => mpi.sends_to(to, buffer, count, of).receives(received), "Sendrecv";
    [buffer, count, of, to, ..] => mpi.sends_to(to, buffer, count, of).receives(buffer), "Sendrecv_replace";
    [buffer, count, of, root, group, ..] =>
        if mpi.is_root(root, group) { mpi.sends(buffer, count, of) } else { mpi.receives(buffer) }, "Bcast" "Ibcast";
    [buffer, result, count, of, _, _, group, ..] => mpi.reduces(group, buffer, result, count, of), "Reduce" "Ireduce";
    [buffer, result, count, of, _, group, ..] => mpi.reduces(group, buffer, result, count, of),
        "Allreduce" "Iallreduce" "Scan" "Iscan" "Exscan" "Iexscan";
    [buffer, count, of, received, _, _, _, group, ..] => mpi.gathers(group, buffer, count, of).receives(received),
        "Gather" "Igather" "Allgatherv" "Iallgatherv";
    [buffer, count, of, received, _, _, _, _, group, ..] => mpi.gathers(group, buffer, count, of).receives(received),
        "Gatherv" "Igatherv";
    [buffer, count, of, received, _, _, group, ..] => mpi.gathers(group, buffer, count, of).receives(received),
        "Allgather" "Iallgather" "Neighbor_allgather";
    [buffer, count, of, received, _, _, group, ..] => mpi.sends_each(group, buffer, count, of).receives(received),
        "Alltoall" "Ialltoall";
    [buffer, count, of, received, _, _, root, group, ..] =>
        if mpi.is_root(root, group) { mpi.sends_each(group, buffer, count, of) } else { mpi.receives(received) },
        "Scatter" "Iscatter";
    [buffer, counts, places, of, received, _, _, _, group, ..] =>
        mpi.sends_parts(group, buffer, [counts, places], of).receives(received), "Alltoallv" "Ialltoallv";
    [_, buffer, count, of, ..] => mpi.sends(buffer, count, of), "File_write" "File_write_all";
    [_, _, buffer, count, of, ..] => mpi.sends(buffer, count, of), "File_write_at" "File_write_at_all";
}

fn checked(hook: &'static Hook, parameters: Parameters, check: fn(Call, Parameters) -> Call) -> Word {
    if analysis::lock().is_some() {
        check(Call(hook), parameters);
        // MPI's own accesses are not to be checked, and some cannot be seen.
        analysis::with(|checker| checker.stop_stepping());
    }
    // SAFETY: only a hook calls this, with the parameters that it was given.
    unsafe { hook.call(parameters) }
}

/// A call in progress. Its methods take its parameters, of which an `int` is the lower half.
#[derive(Clone, Copy)]
struct Call(&'static Hook);

impl Call {
    fn open_mpi_world(self) -> Option<Word> {
        let name = c"ompi_mpi_comm_world";
        // A program may have its own copy of this variable.
        imports::find(libc::RTLD_DEFAULT, name).or_else(|| self.0.neighbour(name))
    }

    /// Calls a routine with these parameters, and then one for each result.
    fn ask<T: Default + Copy, const N: usize>(self, routine: &CStr, given: &[Word]) -> Option<[T; N]> {
        let mut results = [T::default(); N];
        let parameters =
            [given, &results.each_mut().map(|result| (&raw mut *result).expose_provenance())].concat();
        // SAFETY: the handles are those of the call in progress, and each result has the routine's type.
        (unsafe { imports::call(self.0.neighbour(routine)?, &parameters) } as c_int == 0).then_some(results)
    }

    /// `None` for an inter-communicator, where the rules for buffers differ.
    fn about(self, group: Word, routine: &CStr) -> Option<c_int> {
        self.ask::<c_int, 1>(c"PMPI_Comm_test_inter", &[group]).filter(|&[is_inter]| is_inter == 0)?;
        self.ask(routine, &[group]).map(|[answer]| answer)
    }

    fn is_root(self, root: Word, group: Word) -> bool {
        self.about(group, c"PMPI_Comm_rank") == Some(root as c_int)
    }

    /// MPICH's and Open MPI's `MPI_IN_PLACE`.
    fn is_in_place(buffer: Word) -> bool {
        [Word::MAX, 1].contains(&buffer)
    }

    fn receives(self, buffer: Word) -> Self {
        analysis::with(|checker| checker.note_receive(buffer));
        self
    }

    /// A negative rank is `MPI_PROC_NULL`.
    fn sends_to(self, rank: Word, buffer: Word, count: Word, of: Word) -> Self {
        if rank as c_int >= 0 { self.sends(buffer, count, of) } else { self }
    }

    fn gathers(self, group: Word, buffer: Word, count: Word, of: Word) -> Self {
        if self.about(group, c"PMPI_Comm_size").is_some() { self.sends(buffer, count, of) } else { self }
    }

    fn reduces(self, group: Word, buffer: Word, result: Word, count: Word, of: Word) -> Self {
        self.gathers(group, if Self::is_in_place(buffer) { result } else { buffer }, count, of)
            .receives(result)
    }

    fn sends_each(self, group: Word, buffer: Word, count: Word, of: Word) -> Self {
        let ranks = self.about(group, c"PMPI_Comm_size").unwrap_or(0);
        self.sends(buffer, (count as c_int).saturating_mul(ranks) as Word, of)
    }

    fn sends_parts(self, group: Word, buffer: Word, lists: [Word; 2], of: Word) -> Self {
        let ranks = self.about(group, c"PMPI_Comm_size").filter(|_| !Self::is_in_place(buffer));
        let Some((ranks, [_, stride])) =
            ranks.and_then(|ranks| Some((ranks, self.ask::<isize, 2>(c"PMPI_Type_get_extent", &[of])?)))
        else {
            return self;
        };
        // SAFETY: each list has an `int` for each rank.
        let [counts, places] =
            lists.map(|list| unsafe { slice::from_raw_parts(list as *const c_int, ranks as usize) });
        for (&count, &place) in counts.iter().zip(places) {
            self.sends(buffer.wrapping_add_signed(place as isize * stride), count as Word, of);
        }
        self
    }

    fn sends(self, buffer: Word, count: Word, of: Word) -> Self {
        let count =
            usize::try_from(count as c_int).ok().filter(|&count| count > 0 && !Self::is_in_place(buffer));
        if let Some(address) = count.and_then(|count| self.find_stale(buffer, count, of)) {
            let routine = self.0.name.trim_start_matches('P').trim_end_matches('\0');
            analysis::with(|checker| checker.report_sent(address, routine));
        }
        self
    }

    /// An address in the variable of which a stale byte is sent.
    fn find_stale(self, buffer: Word, count: usize, of: Word) -> Option<usize> {
        static SCATTERED: AtomicU64 = AtomicU64::new(0);
        host::may_be_mapped(Span::sized(buffer, 1)).then_some(())?;
        let [size] = self.ask::<c_int, 1>(c"PMPI_Type_size", &[of])?;
        let [_, stride] = self.ask::<isize, 2>(c"PMPI_Type_get_extent", &[of])?;
        let [offset, extent] = self.ask::<isize, 2>(c"PMPI_Type_get_true_extent", &[of])?;
        let length = usize::try_from(stride).ok()?.checked_mul(count - 1)?.checked_add_signed(extent)?;
        let (all, size) =
            (Span::new(buffer.wrapping_add_signed(offset), length)?, usize::try_from(size).ok()? * count);
        let first = analysis::with(|checker| checker.find_stale(all, |_| true))?;
        if size == length {
            return Some(first);
        }
        let number = SCATTERED.fetch_add(1, Ordering::Relaxed);
        (length <= MAX_SCATTERED_EXTENT && (number < EARLY_SCATTERED || number.is_power_of_two()))
            .then_some(())?;

        // MPI tells which bytes the type selects, by packing a mask of the stale ones.
        let (mut mask, mut packed) = (vec![0u8; length], vec![0u8; size]);
        analysis::with(|checker| {
            checker.find_stale(all, |address| mem::replace(&mut mask[address - all.start], 1) != 0)
        });
        let (from, to) = (
            mask.as_ptr().expose_provenance().wrapping_add_signed(-offset),
            packed.as_mut_ptr().expose_provenance(),
        );
        let (mut position, world): (c_int, _) = (0, self.open_mpi_world().unwrap_or(MPICH_COMM_WORLD));
        let parameters = [
            from,
            count,
            of,
            to,
            c_int::try_from(size).ok()? as Word,
            (&raw mut position).expose_provenance(),
            world,
        ];
        // SAFETY: the mask has the buffer's extent, and there is room for the packed bytes.
        unsafe { imports::call(self.0.neighbour(c"PMPI_Pack")?, &parameters) };
        packed.contains(&1).then_some(first)
    }
}
