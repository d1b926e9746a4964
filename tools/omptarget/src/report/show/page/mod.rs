//! The report as one page. Its plots are inline SVG, so it has no script and loads nothing.

mod bars;
mod canvas;
mod timeline;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use omptarget_reports::units::{Share, Time};

use super::tables::{self, Align, Table};
use super::{Limits, split, words};
use crate::output::printable;
use crate::report::job::{Comparison, Job, MergedFindings};
use crate::report::model::Part;

const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";
const LIMITS: Limits = Limits::PAGE;
/// With `LIMITS`, this bounds the size of the page.
const MAX_TEXT: usize = 500;

pub fn render(job: &Job, comparison: Option<&Comparison>, problems: &[String]) -> Result<String> {
    let (title, unfinished) = (plain(&words::title(job)), words::unfinished(job));
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                // Without it a browser asks the server for an icon.
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                header {
                    p.product { "omptarget report" }
                    h1 { (title) }
                    @if !job.processes.is_empty() { (overview(job)) }
                }
                (alert("problems", "Problems with the files", problems))
                (alert("unfinished", "Did not finish", &unfinished))
                @if let Some(comparison) = comparison { (changes(comparison)?) }
                @if !job.processes.is_empty() { (times(job)?) }
                @if let Some(merged) = &job.findings { (findings(merged)) }
                @if !job.processes.is_empty() { (imbalance(job)?) }
            }
        }
    };
    Ok(page.into_string())
}

/// Text from a file. `html!` escapes it.
fn plain(text: &str) -> String {
    printable(&words::shorten(text, MAX_TEXT))
}

/// A fix has its code between backquotes.
fn with_code(text: &str) -> Markup {
    html! {
        @for (index, piece) in plain(text).split('`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

fn overview(job: &Job) -> Markup {
    let whole = job.whole();
    html! {
        p { (words::work(job)) }
        @for caveat in words::caveats(job) { p.note { (caveat) } }
        dl #overview {
            @if let Some(wall) = job.wall() { div { dt { "wall time" } dd { (Time(wall.mean)) } } }
            @for (part, time) in job.breakdown().parts() {
                div style={ "border-top-color: " (canvas::css_colour(part)) } {
                    dt { (part.name()) }
                    dd { (Share(time, whole)) " " small { (Time(time)) } }
                }
            }
        }
    }
}

fn times(job: &Job) -> Result<Markup> {
    let time = job.breakdown();
    let parts = || time.parts().map(|(part, _)| part);
    let in_lines = |part: &Part| !matches!(part, Part::Unfinished | Part::Startup | Part::Host);
    Ok(html! {
        section #timeline {
            @if let Some((plot, caption)) = timeline::draw(job)? {
                h2 { "Timeline" (legend(parts().filter(|&part| part != Part::Undivided))) }
                (plot)
                p.note { (caption) }
            } @else {
                h2 { "Timeline" }
                p.note { "This needs profiles. Add --profile to omptarget run." }
            }
        }
        @if !job.lines.is_empty() {
            section #lines {
                h2 { "Time by source line" (legend(parts().filter(in_lines))) }
                (bars::by_line(job)?)
                (table(&tables::lines(job, LIMITS)))
            }
        }
    })
}

fn imbalance(job: &Job) -> Result<Markup> {
    let heading = if job.processes.len() > 1 { "Time by process" } else { "Where the time went" };
    Ok(html! {
        section #imbalance {
            h2 { (heading) (legend(job.breakdown().parts().map(|(part, _)| part))) }
            @if let Some(imbalance) = words::imbalance(job) { p { (imbalance) } }
            (bars::by_process(job)?)
            (table(&tables::parts(job)))
        }
    })
}

fn changes(comparison: &Comparison) -> Result<Markup> {
    let times = comparison.time;
    let parts = Part::ALL.into_iter().filter(|&part| times.before[part] > 0 || times.after[part] > 0);
    Ok(html! {
        section #baseline {
            h2 { "Since the baseline" (legend(parts)) }
            (bars::by_run(comparison)?)
            (table(&tables::changed_parts(comparison)))
            (table(&tables::changed_lines(comparison, LIMITS)))
            (list(&words::changed_findings(comparison)))
        }
    })
}

fn findings(findings: &MergedFindings) -> Markup {
    let (shown, rest) = split(&findings.groups, LIMITS.items);
    html! {
        section #findings {
            h2 { (words::findings_title(findings)) }
            @for group in shown {
                @let severity = words::severity(group.worst.severity);
                article class=(severity) {
                    h3 { span { (severity) } " " (plain(&words::finding_title(group))) }
                    p { (plain(&group.worst.message)) }
                    p { b { "Fix: " } (with_code(&group.worst.fix)) }
                }
            }
            (count_rest(rest.len()))
            (list(&Vec::from_iter(findings.notes.iter().cloned())))
        }
    }
}

fn alert(id: &str, heading: &str, items: &[String]) -> Markup {
    html! { @if !items.is_empty() { section.alert id=(id) { h2 { (heading) } (list(items)) } } }
}

fn list(items: &[String]) -> Markup {
    let (shown, rest) = split(items, LIMITS.items);
    html! {
        @if !shown.is_empty() { ul { @for item in shown { li { (plain(item)) } } } }
        (count_rest(rest.len()))
    }
}

fn count_rest(count: usize) -> Markup {
    html! { @if count > 0 { p.note { "And " (count) " more." } } }
}

fn legend(parts: impl Iterator<Item = Part>) -> Markup {
    html! {
        span.legend {
            @for part in parts { span { i style={ "background: " (canvas::css_colour(part)) } {} (part.name()) } }
        }
    }
}

fn table(table: &Table) -> Markup {
    html! {
        div.table {
            table {
                thead { tr { @for column in &table.columns { th.name[column.align == Align::Left] { (column.heading) } } } }
                tbody {
                    @for row in table.rows() {
                        tr { @for (column, cell) in row { td.name[column.align == Align::Left] { (plain(cell)) } } }
                    }
                }
            }
        }
    }
}
