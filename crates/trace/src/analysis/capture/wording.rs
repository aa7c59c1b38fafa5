//! Says what was captured, what the result lacks, and why there is none.

use std::collections::BTreeSet;
use std::path::Path;

use rules::traced::Site;
use rules::words::{counted, listed};
use trace_format::capture::{MAX_BLOCKS, NotKept, Selector, can_capture};

use super::{Capture, Stop, gathers_pickles};
use crate::Captured;
use crate::analysis::definitions::Definitions;

const MAX_LISTED_SITES: usize = 20;
const PICKLES: &str = "mpi4py's `gather` and `allgather` move pickled objects, which are not captured. Use `Gather`, `Gatherv`, `Allgather` or `Allgatherv`.";

/// What a trace's outcome says of its capture.
pub struct Conclusion {
    pub captured: Captured,
    pub sentences: String,
    /// The run is over, and the job has no result or a damaged one.
    pub has_failed: bool,
}

fn calls_at(calls: u64, sites: &BTreeSet<String>) -> String {
    match Vec::from_iter(sites)[..] {
        [only] => format!("{} of {only}", counted(calls, "call")),
        _ => format!("{} at {} sites", counted(calls, "call"), sites.len()),
    }
}

fn some_of(sites: impl Iterator<Item = String>) -> String {
    let mut sites = Vec::from_iter(BTreeSet::from_iter(sites));
    let more = sites.drain(MAX_LISTED_SITES.min(sites.len())..).len();
    sites.extend((more > 0).then(|| format!("{more} more")));
    listed(&sites)
}

fn is_named(selector: &Selector, site: &Site) -> bool {
    selector.allows_function(site.function)
        && match &site.place.location {
            Some(at) => selector.allows_line(Path::new(&at.file), at.line),
            None => selector.allows_address(&site.place.text),
        }
}

impl Capture {
    /// Why no block was compared, if none was.
    pub fn gap(&self) -> Option<&'static str> {
        (self.calls == 0).then_some("No call was captured.")
    }

    /// The job has no result, because there is no job.
    fn only_compares(&self) -> bool {
        self.max_bytes == Some(0)
    }

    fn why_no_call(&self, selector: &Selector, definitions: &Definitions) -> String {
        let all = || definitions.sites.iter().map(|(site, _)| &**site);
        let named = Vec::from_iter(all().filter(|site| is_named(selector, site)));
        let why = match named.iter().max_by_key(|site| can_capture(site.function)) {
            _ if self.has_pickles => PICKLES.into(),
            _ if self.has_begun => format!("The gather at {selector} never completed."),
            None => format!("The program made no call that matches {selector}."),
            Some(site) if can_capture(site.function) => format!(
                "The ranks that call {site} only send. Name the line of the root, which in an allgather is rank 0."
            ),
            Some(site) => format!(
                "{site} cannot be captured: only a gather, gatherv, allgather or allgatherv can, unless it is persistent."
            ),
        };
        let gathers = all().filter(|site| can_capture(site.function) && !gathers_pickles(site));
        match some_of(gathers.map(Site::to_string)) {
            none if none.is_empty() => format!("{why} No gather was seen."),
            gathers => format!("{why} The gathers seen: {gathers}."),
        }
    }

    fn why_stopped(&self, stop: &Stop) -> String {
        match *stop {
            Stop::NotKept(NotKept::TooManyBytes(most)) => format!(
                "it reached the limit of {} (raise {})",
                counted(most, "byte"),
                match self.max_bytes == Some(most) {
                    true => "the service's --max-result",
                    false => "record's --max-size",
                }
            ),
            Stop::NotKept(NotKept::TooManyBlocks) => {
                format!("it reached the limit of {MAX_BLOCKS} blocks")
            }
            Stop::NotKept(NotKept::WriteFailed) => {
                "the root could not write its data, as on a full disk".into()
            }
            Stop::NotKept(NotKept::Unreadable) => {
                "the root's buffer could not be read, as when it is on a GPU or has a distributed-array datatype".into()
            }
            Stop::TooLarge => "a count or displacement is above 2³¹".into(),
            Stop::Damaged(ref path) => {
                let parts = Vec::from_iter(path.iter().map(|part| part.to_string_lossy()));
                let name = parts[parts.len().saturating_sub(2)..].join("/");
                format!("the file {name} is missing, damaged or cut off")
            }
        }
    }

    fn notes(&self) -> Vec<String> {
        let result = &self.result;
        let (others, first_other) = result.other_rows.clone().unwrap_or_default();
        let stop = self.stop.as_ref().map(|(_, stop)| {
            format!(
                "The capture stopped because {}, so the result lacks the last {}.",
                self.why_stopped(stop),
                counted(self.calls - result.calls - others, "call")
            )
        });
        let other_rows = (others > 0).then(|| {
            format!(
                "The result lacks {} with another datatype, the first being {first_other}. Name a line to capture those.",
                counted(others, "call")
            )
        });
        let comm_ranks = (result.has_comm_ranks)
            .then(|| "Ranks are numbered within the gather's communicator.".into());
        let pickles = self.has_pickles.then(|| PICKLES.into());
        [stop, other_rows, pickles, comm_ranks]
            .into_iter()
            .flatten()
            .collect()
    }

    /// `None` unless a capture was asked for.
    pub fn conclude(&self, is_over: bool, definitions: &Definitions) -> Option<Conclusion> {
        let (selector, result) = (self.selector.as_ref()?, &self.result);
        let captured = Captured {
            calls: calls_at(result.calls, &result.sites),
            ranks: result.ranks,
            notes: self.notes(),
        };
        let (sentences, has_failed) = match self.calls {
            0 if is_over => {
                let why = self.why_no_call(selector, definitions);
                (format!("Nothing was captured. {why}"), true)
            }
            1.. if self.only_compares() => {
                let calls = calls_at(self.calls, &self.sites);
                let sentence = format!(
                    "Compared the blocks of {calls}. They are not kept, since that takes a service."
                );
                (sentence, false)
            }
            _ => {
                let kept = match result.calls {
                    0 if is_over => "Nothing was captured.".into(),
                    0 => "Nothing has been captured yet.".into(),
                    _ => format!(
                        "Captured {}: {}.",
                        captured.calls,
                        counted(result.bytes, "byte")
                    ),
                };
                let has_failed = match self.stop.as_ref().map(|(_, stop)| stop) {
                    None
                    | Some(Stop::NotKept(NotKept::TooManyBytes(_) | NotKept::TooManyBlocks)) => {
                        false
                    }
                    Some(_) => is_over,
                };
                (
                    [&[kept], &captured.notes[..]].concat().join(" "),
                    has_failed,
                )
            }
        };
        Some(Conclusion {
            captured,
            sentences,
            has_failed,
        })
    }
}
