//! How many teams a kernel gets, and how the CPU's threads are divided among them.

/// What a team does, as far as the compiler says.
#[derive(Clone, Copy, Debug)]
pub enum Style {
    /// One thread runs its code, and may never start another.
    General,
    /// All of it is one parallel region, as in `teams distribute parallel do`.
    OneParallelRegion,
}

/// What the program asks for. `None` leaves the choice open.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    pub teams: Option<i32>,
    pub thread_limit: Option<i32>,
    pub iterations: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub teams: i32,
    /// How many teams run at once. The others follow on the same threads.
    pub at_once: i32,
    /// The size of a team's parallel regions, unless they have `num_threads`.
    pub threads: i32,
}

impl Shape {
    /// Keeps at most `available` threads busy, however many teams there are.
    pub fn choose(style: Style, wishes: Wishes, available: i32) -> Self {
        let room_for = |each: i32| (available / each).max(1);
        let limit = wishes.thread_limit.filter(|&limit| limit < available);
        let most_at_once = match (style, limit) {
            (Style::OneParallelRegion, Some(limit)) => room_for(limit),
            _ => available,
        };
        let teams = wishes.teams.unwrap_or(match (style, limit) {
            (Style::OneParallelRegion, None) => 1,
            _ => most_at_once.min(wishes.iterations.unwrap_or(i32::MAX)),
        });
        let at_once = teams.min(most_at_once);
        Self { teams, at_once, threads: room_for(at_once).min(limit.unwrap_or(available)) }
    }
}

#[cfg(test)]
mod tests {
    use super::Style::{General, OneParallelRegion};
    use super::{Shape, Wishes};

    #[test]
    fn eight_threads_are_used_and_not_exceeded() {
        for (style, teams, thread_limit, iterations, expected) in [
            (OneParallelRegion, None, None, None, (1, 1, 8)),
            (OneParallelRegion, None, Some(2), None, (4, 4, 2)),
            (OneParallelRegion, None, Some(256), None, (1, 1, 8)),
            (OneParallelRegion, Some(2), None, None, (2, 2, 4)),
            (OneParallelRegion, Some(1000), None, None, (1000, 8, 1)),
            (OneParallelRegion, Some(1000), Some(4), None, (1000, 2, 4)),
            (General, None, None, None, (8, 8, 1)),
            (General, None, Some(256), None, (8, 8, 1)),
            (General, None, None, Some(2), (2, 2, 4)),
            (General, Some(1), Some(3), None, (1, 1, 3)),
            (General, Some(5), None, Some(2), (5, 5, 1)),
        ] {
            let shape = Shape::choose(style, Wishes { teams, thread_limit, iterations }, 8);
            assert_eq!((shape.teams, shape.at_once, shape.threads), expected);
        }
    }
}
