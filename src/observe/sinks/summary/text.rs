//! The summary as a screen of text.

use std::fmt::{self, Display, Formatter};

use omptarget_reports::summary::{Cost, Summary, Variable, Volume};
use omptarget_reports::units::{Share, Size, Time};

/// The other lines are folded into one.
const SHOWN_LINES: usize = 16;
const SHOWN_VARIABLES: usize = 3;

pub struct Text<'s>(pub &'s Summary);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str("omptarget: summary")?;
        self.0.process.rank.map_or(Ok(()), |rank| write!(f, " of rank {rank}"))?;
        if self.0.lines.is_empty() && self.0.running.is_empty() {
            return f.write_str(": nothing ran on a device");
        }
        self.write_shares(f)?;
        self.write_table(f)?;
        self.write_notes(f)
    }
}

impl Text<'_> {
    fn wall(&self) -> u64 {
        self.0.wall_nanoseconds.unwrap_or(0)
    }

    fn write_shares(&self, f: &mut Formatter) -> fmt::Result {
        let (total, startup, wall) = (self.0.total, self.0.startup_nanoseconds.unwrap_or(0), self.wall());
        let [kernels, copies, runtime] = parts(&total).map(|part| Share(part, wall));
        write!(f, "\nwall time {}: kernels {kernels}, copies {copies}, runtime {runtime}", Time(wall))?;
        write!(f, ", start-up {}", Share(startup, wall))?;
        let running: u64 = self.0.running.iter().map(|running| running.nanoseconds).sum();
        match wall.checked_sub(total.nanoseconds + startup + running) {
            Some(rest) => write!(f, ", outside constructs {}", Share(rest, wall)),
            None => f.write_str("; constructs have overlapped"),
        }
    }

    fn write_table(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(
            "\n     time of wall kernels  copies runtime    calls  to device from device allocations  where",
        )?;
        let (shown, rest) = self.0.lines.split_at(self.0.lines.len().min(SHOWN_LINES));
        for line in shown {
            self.write_row(f, &line.cost, &line.site.to_string())?;
            write_variables(f, &line.variables)?;
        }
        if !rest.is_empty() {
            let mut sum = Cost::default();
            rest.iter().for_each(|line| sum += line.cost);
            self.write_row(
                f,
                &sum,
                &format!("{} more lines, which LIBOMPTARGET_SUMMARY_JSON lists", rest.len()),
            )?;
        }
        self.write_row(f, &self.0.total, "total")
    }

    fn write_row(&self, f: &mut Formatter, cost: &Cost, label: &str) -> fmt::Result {
        write!(f, "\n{:>9} {:>7}", Time(cost.nanoseconds), Share(cost.nanoseconds, self.wall()))?;
        parts(cost).into_iter().try_for_each(|part| write!(f, " {:>7}", Share(part, self.wall())))?;
        let (to, from) = (Size(cost.to_device.bytes), Size(cost.from_device.bytes));
        write!(f, " {:>8} {to:>10} {from:>11} {:>11}  {label}", cost.calls, cost.allocations.count)
    }

    fn write_notes(&self, f: &mut Formatter) -> fmt::Result {
        let Cost { kernels, to_device, from_device, between_devices, .. } = self.0.total;
        write!(
            f,
            "\nkernels: {kernels}; copies: {} to devices, {} from devices",
            to_device.count, from_device.count
        )?;
        if let Volume { count: count @ 1.., bytes } = between_devices {
            write!(f, ", {count} between them ({})", Size(bytes))?;
        }
        let peaks =
            self.0.devices.iter().map(|one| format!("{} on device {}", Size(one.peak_bytes), one.device));
        let peaks = peaks.collect::<Vec<_>>().join(", ");
        write!(f, "\npeak device memory: {}", if peaks.is_empty() { "none" } else { &peaks })?;
        for running in &self.0.running {
            write!(f, "\nstill running after {}: {}", Time(running.nanoseconds), running.site)?;
        }
        if self.0.lines.iter().any(|line| line.site.kernel.is_some()) {
            f.write_str("\ncompile with -g to see source lines")?;
        }
        Ok(())
    }
}

fn parts(cost: &Cost) -> [u64; 3] {
    [cost.kernel_nanoseconds, cost.copy_nanoseconds, cost.runtime_nanoseconds()]
}

fn write_variables(f: &mut Formatter, variables: &[Variable]) -> fmt::Result {
    let names: Vec<_> = variables.iter().filter_map(|variable| variable.name.as_deref()).collect();
    match names.split_at(names.len().min(SHOWN_VARIABLES)) {
        ([], _) => Ok(()),
        (shown, []) => write!(f, ": {}", shown.join(", ")),
        (shown, rest) => write!(f, ": {} and {} more", shown.join(", "), rest.len()),
    }
}
