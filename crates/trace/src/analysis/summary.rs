//! The one sentence that says how a trace went.

use std::collections::BTreeMap;

use rules::{Report, Severity};

use super::model::{Who, capital, listed, name_all};
use super::{Analysis, Ending};

pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Analysis {
    /// Where the unfinished processes were last seen, but for those that exited or aborted.
    fn whereabouts(&self) -> String {
        let mut places: BTreeMap<String, Vec<Who>> = BTreeMap::new();
        // Those in MPI_Finalize were only waiting for the rest.
        let anyone_busy = self
            .known()
            .any(|(_, process)| !process.finalized && !process.is_finalizing());
        for (who, process) in self
            .known()
            .filter(|(_, process)| !process.left_early())
            .filter(|(_, process)| process.aborted.is_none() || process.inside().is_some())
            .filter(|(_, process)| !(process.finalized || anyone_busy && process.is_finalizing()))
        {
            let place = process
                .inside()
                .map_or("outside MPI".to_owned(), |site| format!("in {site}"));
            places.entry(place).or_default().push(who);
        }
        let named: Vec<_> = places
            .into_iter()
            .take(3)
            .map(|(place, who)| format!("{} {place}", name_all(who)))
            .collect();
        if named.is_empty() {
            String::new()
        } else {
            format!(", with {}", listed(&named))
        }
    }

    /// The lowest rank that called MPI_Abort, and those that did so alike. The launcher's exit code cannot tell:
    /// Open MPI 4's may crash or hang while it ends the other ranks.
    fn abort(&self) -> Option<String> {
        let aborts = || {
            self.known().filter_map(|(who, process)| {
                let (spot, code) = process.aborted.as_ref()?;
                Some((who, (&spot.text, *code)))
            })
        };
        let (_, (place, code)) = aborts().min()?;
        let alike = aborts().filter(|(_, how)| *how == (place, code));
        let ranks = name_all(alike.map(|(who, _)| who));
        Some(format!(
            "{ranks} called MPI_Abort with code {code} at {place}"
        ))
    }

    pub(super) fn summary(&self, ending: &Ending, report: &Report, seen: Option<String>) -> String {
        if let Some(refusal) = &self.shared.refusal {
            return refusal.clone();
        }
        let count = |severity| {
            report
                .findings
                .iter()
                .filter(|finding| finding.severity == severity)
                .count() as u64
        };
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        let mut found = if errors > 0 {
            plural(errors, "error")
        } else {
            "no errors".into()
        };
        if warnings > 0 {
            found += &format!(" and {}", plural(warnings, "warning"));
        }
        let found = match seen {
            Some(seen) => format!("{found} in {seen}"),
            None if errors > 0 => found,
            None => "no collective call was seen".into(),
        };
        let whereabouts = self.whereabouts();
        if let (Some(abort), Ending::Exited(_)) = (self.abort(), ending) {
            return capital(format!("{abort}{whereabouts}; {found}."));
        }
        let left: Vec<Who> = self
            .known()
            .filter(|(_, process)| process.left_early())
            .map(|(who, _)| who)
            .collect();
        let left = (!left.is_empty())
            .then(|| format!("{} exited without calling MPI_Finalize", name_all(left)));
        let found = match (left, ending) {
            // What follows is the launcher's doing, and blames no other rank. It gives 1 even if the rank gave
            // 0. It ends the others with SIGTERM (143) or SIGKILL (137), and may crash or hang as it does so.
            (Some(left), Ending::Exited(None | Some(0 | 1 | 137 | 143))) => {
                return capital(format!("{left}; {found}."));
            }
            (Some(left), ending) if *ending != Ending::Running => format!("{left}; {found}"),
            _ => found,
        };
        capital(match ending {
            Ending::Running => format!("{found} so far."),
            Ending::Exited(Some(0)) if whereabouts.is_empty() => format!("{found}."),
            Ending::Exited(Some(0)) => {
                format!("the program ended without MPI_Finalize{whereabouts}; {found}.")
            }
            Ending::Exited(Some(code)) => {
                format!("the program failed with exit code {code}{whereabouts}; {found}.")
            }
            Ending::Exited(None) => {
                format!("the launcher crashed or was killed{whereabouts}; {found}.")
            }
            Ending::Halted => format!(
                "the program was stopped before a harmful call (--keep-going lets it go on); {found}."
            ),
            Ending::Stalled => format!("the program hung and was stopped; {found}."),
            Ending::TimedOut(limit) => {
                format!(
                    "the program ran past its timeout of {} s{whereabouts}; {found}.",
                    limit.as_secs_f64()
                )
            }
            Ending::Interrupted => format!("the trace was interrupted{whereabouts}; {found}."),
        })
    }
}
