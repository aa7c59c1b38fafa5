//! The one sentence that says how a trace went.

use std::collections::BTreeMap;

use mpi_model::ProcessId;
use rules::words::{capital, counted, listed, processes};
use rules::{Report, Severity};
use trace_format::watched::End;

use super::state::{Analysis, Ending};

/// Where the unfinished processes were last seen, but for those that exited, aborted or were killed.
fn last_seen(analysis: &Analysis) -> String {
    let mut places: BTreeMap<String, Vec<ProcessId>> = BTreeMap::new();
    let anyone_busy = analysis.known().any(|(_, process)| !process.is_done());
    for (id, process) in analysis.known() {
        let has_aborted = process.aborted.is_some() && process.inside().is_none();
        // One in MPI_Finalize was only waiting for the rest.
        let has_finished = process.finalized || (anyone_busy && process.is_finalizing());
        let is_killed = matches!(process.end, Some(End::Killed(_)));
        if !process.left_early()
            && !has_aborted
            && !has_finished
            && !is_killed
            && !process.is_cut_off()
        {
            let place = process
                .inside()
                .map_or("outside MPI".into(), |site| format!("in {site}"));
            places.entry(place).or_default().push(id);
        }
    }
    let named = places.into_iter().take(3);
    let named: Vec<_> = named
        .map(|(place, ids)| format!("{} {place}", processes(ids)))
        .collect();
    match named.is_empty() {
        true => String::new(),
        false => format!(", with {}", listed(&named)),
    }
}

/// The lowest rank that called MPI_Abort, and those that did so alike. The launcher's exit code cannot tell:
/// Open MPI 4's may crash or hang while it ends the other ranks.
fn abort(analysis: &Analysis) -> Option<String> {
    let aborts = analysis.known().filter_map(|(id, process)| {
        let (place, code) = process.aborted.as_ref()?;
        Some((id, (&place.text, *code)))
    });
    let (_, (place, code)) = aborts.clone().min()?;
    let ranks = processes(
        aborts
            .filter(|(_, how)| *how == (place, code))
            .map(|(id, _)| id),
    );
    Some(format!(
        "{ranks} called MPI_Abort with code {code} at {place}"
    ))
}

/// The lowest rank that died of a signal of its own, and those that died alike.
fn killed(analysis: &Analysis) -> Option<String> {
    let deaths = analysis
        .known()
        .filter_map(|(id, process)| match process.end? {
            End::Killed(signal) => Some((id, (signal, process.inside().map(ToString::to_string)))),
            _ => None,
        });
    let (_, how) = deaths.clone().min()?;
    let ranks = Vec::from_iter(deaths.filter(|(_, other)| *other == how).map(|(id, _)| id));
    let verb = if ranks.len() > 1 { "were" } else { "was" };
    let (signal, site) = how;
    let name = signal_hook::low_level::signal_name(signal);
    let name = name.map_or(String::new(), |name| format!(" ({name})"));
    let place = site.map_or("outside MPI".into(), |site| format!("in {site}"));
    Some(format!(
        "{} {verb} killed by signal {signal}{name} {place}",
        processes(ranks)
    ))
}

/// Such as `1 error and 2 warnings in 8 collective calls at 2 sites`.
fn tally(report: &Report, seen: Option<String>) -> String {
    let count = |severity| {
        report
            .findings
            .iter()
            .filter(|finding| finding.severity == severity)
            .count() as u64
    };
    let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
    let mut found = if errors > 0 {
        counted(errors, "error")
    } else {
        "no errors".into()
    };
    if warnings > 0 {
        found += &format!(" and {}", counted(warnings, "warning"));
    }
    if let Some(suppressed) = report.suppressed.as_ref().filter(|all| !all.is_empty()) {
        found += &format!(
            " ({} suppressed)",
            counted(suppressed.len() as u64, "finding")
        );
    }
    match seen {
        Some(seen) => format!("{found} in {seen}"),
        None if errors > 0 => found,
        None => "no collective call or message was seen".into(),
    }
}

/// `seen` counts the calls and their sites, if there were any.
pub fn summary(
    analysis: &Analysis,
    ending: &Ending,
    report: &Report,
    seen: Option<String>,
) -> String {
    if let Some(refusal) = &analysis.refusal {
        return refusal.clone();
    }
    let (mut found, last_seen) = (tally(report, seen), last_seen(analysis));
    if let (Some(abort), Ending::Exited(_)) = (abort(analysis).or_else(|| killed(analysis)), ending)
    {
        return capital(format!("{abort}{last_seen}; {found}."));
    }
    let left = analysis.known().filter(|(_, process)| process.left_early());
    if left.clone().next().is_some() && *ending != Ending::Running {
        let left = format!(
            "{} exited without calling MPI_Finalize",
            processes(left.map(|(id, _)| id))
        );
        // What follows is the launcher's doing, and blames no other rank. It gives 1 even if the rank gave
        // 0. It ends the others with SIGTERM (143) or SIGKILL (137), and may crash or hang as it does so.
        if let Ending::Exited(None | Some(0 | 1 | 137 | 143)) = ending {
            return capital(format!("{left}; {found}."));
        }
        found = format!("{left}; {found}");
    }
    let what = match ending {
        Ending::Running => return capital(format!("{found} so far.")),
        Ending::Exited(Some(0)) if last_seen.is_empty() => return capital(format!("{found}.")),
        Ending::Exited(Some(0)) => format!("The program ended without MPI_Finalize{last_seen}"),
        Ending::Exited(Some(code)) => {
            format!("The program failed with exit code {code}{last_seen}")
        }
        Ending::Exited(None) => format!("The launcher crashed or was killed{last_seen}"),
        Ending::Halted => {
            "The program was stopped before a harmful call (--keep-going lets it go on)".into()
        }
        Ending::Stalled => "The program hung and was stopped".into(),
        Ending::Hung { is_running: true } => "The program hangs".into(),
        Ending::Hung { is_running: false } => "The program hung until it was killed".into(),
        Ending::Killed => format!(
            "The recording stops before the program's end, as when a job is killed at its time limit{last_seen}"
        ),
        Ending::TimedOut(limit) => format!(
            "The program ran past its timeout of {} s{last_seen}",
            limit.as_secs_f64()
        ),
        Ending::Interrupted => format!("The trace was interrupted{last_seen}"),
    };
    format!("{what}; {found}.")
}
