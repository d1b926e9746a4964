//! Words the races that the virtual GPU has found between a kernel's threads.

use omptarget_trap::Span;
use omptarget_wire::{Race, RacingAccess};

use super::{Checker, Run};
use crate::report::{Finding, Kind, SourceLine, parse_place};

fn line_of(access: &RacingAccess) -> Option<SourceLine> {
    parse_place(access.place.as_ref()?)
}

fn describe(access: &RacingAccess) -> String {
    let RacingAccess { team, thread, writes, .. } = access;
    let at = SourceLine::at(line_of(access).as_ref());
    format!("thread {thread} of team {team} {} it{at}", if *writes { "writes" } else { "reads" })
}

impl Checker {
    pub fn wants_races(&self) -> bool {
        self.directive().is_some_and(|directive| directive.is_sampled)
    }

    pub fn report_kernel_race(&mut self, run: &mut Run, race: &Race) {
        let Race { address, is_in_team_memory, accesses: [earlier, later] } = race;
        let mapped =
            self.mappings.overlapping(Span::sized(*address, 1)).next().map(|it| (it.origin, it.address));
        let found = mapped
            .or_else(|| self.arena.block(*address).map(|block| (run.name_of(block), block.bytes.start)));
        let key = (Kind::Race, run.site(), found.map(|(origin, _)| origin).unwrap_or_default());
        self.report_in_run(run, key, None, |checker| {
            let data = match found {
                Some((origin, start)) => format!("{} at byte {}", checker.sources.name(origin), address - start),
                None if *is_in_team_memory => "a variable that a team's threads share".into(),
                None => "a static variable, or memory that a kernel has allocated".into(),
            };
            let at = checker.sources.at(key.1);
            let message = format!("the region{at} has a race on {data}: {}, and {}", describe(earlier), describe(later));
            let fix = format!(
                "for a sum, use `reduction`{} or `atomic`; for a temporary, `private`; for values that others need, {}",
                if earlier.team == later.team { "" } else { " on `teams` too," },
                if earlier.team == later.team { "a barrier or a second array" } else { "a second array or a second region" },
            );
            Finding { access: line_of(later), earlier: line_of(earlier), ..checker.finding(key, message, fix) }
        });
    }
}
