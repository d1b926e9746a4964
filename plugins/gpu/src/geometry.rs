//! How many teams and threads a launch gets. The rules are LLVM 19's and 22's, which programs are tuned to.

use omptarget_plugin::batch::{Geometry, Mode};

use crate::environment::KernelEnvironment;
use crate::settings::Settings;
use crate::vendor::Limits;

/// Teams and threads. `driver_cap` is the most threads that the driver allows this kernel.
#[inline(always)]
pub fn choose(
    asked: &Geometry,
    kernel: &KernelEnvironment,
    driver_cap: u32,
    limits: &Limits,
    settings: &Settings,
) -> ([u32; 3], [u32; 3]) {
    if kernel.mode == Mode::Bare {
        return (asked.teams.map(|count| count.max(1)), asked.threads.map(|count| count.max(1)));
    }
    let kernel_cap = if kernel.max_threads == 0 { u32::MAX } else { kernel.max_threads };
    let cap = limits.max_threads.min(settings.max_threads).min(kernel_cap).min(driver_cap);
    let mut threads = cap.min(match asked.threads[0] {
        0 => limits.default_threads.max(kernel.min_threads),
        clause if kernel.mode == Mode::Generic => clause.saturating_add(limits.warp),
        clause => clause,
    });

    let (trips, usual) = (asked.trip_count, u64::from(limits.default_teams));
    let reused = |teams: u64| if settings.reuses_teams { teams.min(usual) } else { teams };
    let (teams, cap) = match (kernel.mode, asked.teams[0]) {
        // With fewer teams some iterations would not run, so only the device can limit them.
        (Mode::NoLoop, 0) => (trips.div_ceil(threads.into()).max(1), u32::MAX),
        (_, 0) if trips == 0 => (usual, settings.max_teams),
        (Mode::Spmd, 0) => {
            if asked.threads[0] == 0 {
                threads = spread(trips, usual, threads, settings.low_trip_threads);
            }
            (reused(trips.div_ceil(threads.into())), settings.max_teams)
        }
        (_, 0) => (reused(trips), settings.max_teams),
        (_, clause) => (clause.into(), settings.max_teams),
    };
    ([teams.min(cap.min(limits.max_teams).into()) as u32, 1, 1], [threads, 1, 1])
}

/// A loop too short for the usual teams gets fewer threads in each, so that it still uses the whole GPU.
fn spread(trips: u64, teams: u64, threads: u32, fewest: u32) -> u32 {
    let fewest = fewest.min(threads);
    if trips < teams * u64::from(fewest) {
        return fewest;
    }
    trips.div_ceil(teams).min(threads.into()).next_power_of_two().min(threads.into()) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    const CUDA: Limits = Limits {
        default_threads: 128,
        default_teams: 3200,
        max_threads: 1024,
        max_teams: i32::MAX as u32,
        warp: 32,
        group_memory: 0,
        clock: 0,
        parallelism: 0,
        staged_copy: 0,
        heap: 0,
        rpc_ports: 0,
    };
    const AMD: Limits = Limits { default_threads: 256, default_teams: 416, warp: 64, ..CUDA };

    fn grid(
        limits: &Limits,
        settings: &Settings,
        mode: Mode,
        clauses: (u32, u32),
        trip_count: u64,
    ) -> (u32, u32) {
        let asked = Geometry {
            teams: [clauses.0, 0, 0],
            threads: [clauses.1, 0, 0],
            trip_count,
            ..Default::default()
        };
        let (teams, threads) =
            choose(&asked, &KernelEnvironment { mode, ..Default::default() }, 1024, limits, settings);
        (teams[0], threads[0])
    }

    #[test]
    fn launches_are_as_observed_of_llvm_19() {
        for (mode, clauses, trips, cuda, amd) in [
            (Mode::Generic, (1, 0), 0, (1, 128), (1, 256)),
            (Mode::Spmd, (0, 0), 0, (3200, 128), (416, 256)),
            (Mode::GenericAsSpmd, (0, 0), 1000, (1000, 128), (416, 256)),
            (Mode::Spmd, (0, 0), 1, (1, 32), (1, 32)),
            (Mode::Spmd, (0, 0), 1000, (32, 32), (32, 32)),
            (Mode::Spmd, (0, 0), 102_400, (3200, 32), (400, 256)),
            (Mode::Spmd, (0, 0), 131_072, (2048, 64), (416, 256)),
            (Mode::Spmd, (0, 0), u64::MAX, (3200, 128), (416, 256)),
            (Mode::Spmd, (7, 50), 1000, (7, 50), (7, 50)),
            (Mode::Spmd, (0, 512), 1000, (2, 512), (2, 512)),
            (Mode::Generic, (4, 64), 0, (4, 96), (4, 128)),
            (Mode::Bare, (5, 70), 0, (5, 70), (5, 70)),
        ] {
            let on = |limits| grid(limits, &Settings::DEFAULT, mode, clauses, trips);
            assert_eq!((on(&CUDA), on(&AMD)), (cuda, amd), "{mode:?} {clauses:?} {trips}");
        }
    }

    #[test]
    fn variables_never_starve_or_flood_a_kernel() {
        let settings = Settings { max_teams: 10, reuses_teams: false, ..Settings::DEFAULT };
        assert_eq!(grid(&CUDA, &settings, Mode::Spmd, (99, 0), 0), (10, 128));
        assert_eq!(grid(&CUDA, &settings, Mode::NoLoop, (0, 0), 1 << 20), (8192, 128));
        let settings = Settings { reuses_teams: false, ..Settings::DEFAULT };
        assert_eq!(grid(&CUDA, &settings, Mode::Spmd, (0, 0), 1 << 20), (8192, 128));
        assert_eq!(grid(&CUDA, &settings, Mode::Generic, (0, 0), 0), (3200, 128));
    }
}
