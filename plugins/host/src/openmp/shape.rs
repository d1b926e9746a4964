//! How many teams a kernel gets, and how the CPU's threads are divided among them.

use crate::kernel::ExecMode;

/// In a `teams` construct, a `num_threads` of a warp or more is meant for a GPU. It gets the team's share.
pub const GPU_SIZED: i32 = 32;

/// Zero means that the program gave no value.
pub fn if_specified(count: impl TryInto<i32>) -> Option<i32> {
    Some(count.try_into().unwrap_or(i32::MAX)).filter(|&count| count > 0)
}

/// What the program requests. `None` lets the runtime choose.
#[derive(Clone, Copy, Default)]
pub struct Requested {
    pub teams: Option<i32>,
    pub thread_limit: Option<i32>,
    pub iterations: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub teams: i32,
    /// How many teams run at the same time. The others run later on the same threads.
    pub concurrent_teams: i32,
    /// The size of a team's parallel regions, unless they have `num_threads`.
    pub threads: i32,
}

impl Shape {
    /// Keeps at most `available` threads busy, however many teams there are.
    pub fn choose(mode: ExecMode, requested: Requested, available: i32) -> Self {
        let room_for = |each: i32| (available / each).max(1);
        let limit = requested.thread_limit.filter(|&limit| limit < available);
        let max_concurrent = match (mode, limit) {
            (ExecMode::Spmd, Some(limit)) => room_for(limit),
            _ => available,
        };
        let teams = requested.teams.unwrap_or(match (mode, limit) {
            (ExecMode::Spmd, None) => 1,
            _ => max_concurrent.min(requested.iterations.unwrap_or(i32::MAX)),
        });
        let concurrent_teams = teams.min(max_concurrent);
        Self { teams, concurrent_teams, threads: room_for(concurrent_teams).min(limit.unwrap_or(available)) }
    }
}

#[cfg(test)]
mod tests {
    use super::ExecMode::{Generic, Spmd};
    use super::{Requested, Shape};

    #[test]
    fn eight_threads_are_used_and_not_exceeded() {
        for (mode, teams, thread_limit, iterations, expected) in [
            (Spmd, None, None, None, (1, 1, 8)),
            (Spmd, None, Some(2), None, (4, 4, 2)),
            (Spmd, None, Some(256), None, (1, 1, 8)),
            (Spmd, Some(2), None, None, (2, 2, 4)),
            (Spmd, Some(1000), None, None, (1000, 8, 1)),
            (Spmd, Some(1000), Some(4), None, (1000, 2, 4)),
            (Generic, None, None, None, (8, 8, 1)),
            (Generic, None, Some(256), None, (8, 8, 1)),
            (Generic, None, None, Some(2), (2, 2, 4)),
            (Generic, Some(1), Some(3), None, (1, 1, 3)),
            (Generic, Some(5), None, Some(2), (5, 5, 1)),
        ] {
            let shape = Shape::choose(mode, Requested { teams, thread_limit, iterations }, 8);
            assert_eq!((shape.teams, shape.concurrent_teams, shape.threads), expected);
        }
    }
}
