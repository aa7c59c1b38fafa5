//! The top of every page of a job: its name, state, time, actions and tabs.

use askama::Template;
use chrono::{DateTime, Utc};
use table::Format;
use wire::spec::Kind;

use crate::model::JobId;
use crate::model::State;
use crate::pages::address::Choice;
use crate::pages::chart::picture::shape;
use crate::pages::findings::Look;
use crate::pages::frame::Frame;
use crate::pages::words;
use crate::results::Form;
use crate::store::Job;

impl From<State> for Look {
    fn from(state: State) -> Self {
        match state {
            State::Queued => Self::QUEUED,
            State::Running => Self::RUNNING,
            State::Succeeded => Self::SUCCEEDED,
            State::Failed => Self::FAILED,
            State::Cancelled => Self::CANCELLED,
        }
    }
}

pub fn moment(time: &DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

pub fn has_result(job: &Job) -> bool {
    match job.kind {
        Kind::Run => true,
        Kind::Replay => job.result_rows > 0,
        Kind::Trace => job.rounds > 0,
    }
}

/// A trace that has a result.
pub fn has_capture(job: &Job) -> bool {
    job.kind == Kind::Trace && has_result(job)
}

/// `1,000 × 3`, if the result is an array of several axes.
pub fn array_shape(job: &Job) -> Option<String> {
    let lengths = Form::of(job).shape(job.result_rows);
    (lengths.len() > 1).then(|| shape(&lengths))
}

/// `row` or `element`.
pub fn noun(job: &Job) -> &'static str {
    match job.kind == Kind::Run && job.spec.output().format != Format::Binary {
        true => "row",
        false => "element",
    }
}

/// What one contribution is called.
pub fn slice_noun(job: &Job) -> &'static str {
    match job.kind {
        Kind::Trace => "block",
        _ => "slice",
    }
}

struct Export {
    label: &'static str,
    hint: String,
    href: String,
}

#[derive(Template)]
#[template(path = "parts/job_head.html")]
pub struct Head<'a> {
    pub frame: &'a Frame,
    pub job: &'a Job,
    /// The job to offer a comparison with.
    pub earlier: Option<JobId>,
}

impl Head<'_> {
    fn url(&self, rest: &str) -> String {
        self.frame.url(&format!("/jobs/{}{rest}", self.job.id))
    }

    fn state(&self) -> Look {
        self.job.state.into()
    }

    fn command(&self) -> String {
        let command = words::command(&self.job.spec.command);
        if command == self.job.name {
            String::new()
        } else {
            words::clipped(&command, 90)
        }
    }

    fn can_rerun_failed(&self) -> bool {
        crate::jobs::can_rerun_failed(self.job) && self.job.result_rows > 0
    }

    fn relatives(&self) -> Vec<(String, String)> {
        let relatives = [
            ("Rerun of", self.job.rerun_of),
            ("Verifies", self.job.verifies),
        ];
        let link = |(how, id): (&str, Option<JobId>)| {
            let id = id?;
            Some((
                format!("{how} job {id}"),
                self.frame.url(&format!("/jobs/{id}")),
            ))
        };
        let compare = self.earlier.map(|earlier| {
            let path = format!("/jobs/{earlier}/diff/{}", self.job.id);
            ("Compare with the earlier run".into(), self.frame.url(&path))
        });
        relatives
            .into_iter()
            .filter_map(link)
            .chain(compare)
            .collect()
    }

    fn tabs(&self) -> Vec<Choice> {
        let results = has_result(self.job).then_some(("/results", "Results"));
        let sites = has_capture(self.job).then_some(("/sites", "Call sites"));
        let tabs = [
            Some(("", "Overview")),
            results,
            sites,
            Some(("/logs", "Logs")),
        ];
        let tab = |(rest, label): (&str, &str)| Choice {
            label: label.into(),
            current: self.frame.address.path() == self.url(rest),
            href: self.url(rest),
        };
        tabs.into_iter().flatten().map(tab).collect()
    }

    fn exports(&self) -> Vec<Export> {
        let api = |name: &str| {
            self.frame
                .url(&format!("/api/v1/jobs/{}/{name}", self.job.id))
        };
        let export = |label, hint, href| Export { label, hint, href };
        let mut exports = vec![export(
            "HTML report",
            "One file, to attach to a bug report".into(),
            self.url("/report.html"),
        )];
        if has_result(self.job) {
            let whole = self.job.state == State::Succeeded;
            let result = |name: &str, query: &str| {
                let query = [query, if whole { "" } else { "partial=true" }].join("&");
                api(format!("{name}?{}", query.trim_matches('&')).trim_end_matches('?'))
            };
            let hint = |hint: &str| match whole {
                true => hint.to_owned(),
                false => format!("Partial: only the rows that arrived. {hint}"),
            };
            exports.extend([
                export(
                    "Results as CSV",
                    hint("For spreadsheets: text like a formula gets a leading '"),
                    result("results.csv", ""),
                ),
                export(
                    "Results as exact CSV",
                    hint("For pandas and R: no cell is changed"),
                    result("results.csv", "exact=true"),
                ),
                export(
                    "Results as CSV, with ranks",
                    hint("For spreadsheets, each row with its rank and index"),
                    result("results.csv", "provenance=true"),
                ),
                export(
                    "Results as JSON Lines",
                    hint("An object for each row"),
                    result("results.jsonl", ""),
                ),
                export(
                    "Results as Parquet",
                    hint("Typed columns, for pandas, Polars and DuckDB"),
                    result("results.parquet", ""),
                ),
                export(
                    "Results as .npy",
                    hint("For numpy.load"),
                    result("results.npy", ""),
                ),
                export(
                    "Exact output",
                    hint(match self.job.kind {
                        Kind::Trace => "The gathered values, without gaps",
                        _ => "The bytes that the programs wrote",
                    }),
                    result("results", ""),
                ),
            ]);
        }
        if self.job.kind != Kind::Trace || has_result(self.job) {
            exports.push(export(
                "Contributions as CSV",
                "Counts, displacements and checksums".into(),
                api("contributions.csv"),
            ));
        }
        if self.job.kind == Kind::Trace {
            exports.extend([
                export(
                    "Call sites as CSV",
                    "A row for each site and rank".into(),
                    api("sites.csv"),
                ),
                export(
                    "Traffic as CSV",
                    "Messages and bytes from rank to rank".into(),
                    api("traffic.csv"),
                ),
                export(
                    "Message sizes as CSV",
                    "A row for each site and range of sizes".into(),
                    api("sizes.csv"),
                ),
            ]);
        }
        exports.push(export(
            "Findings as CSV",
            "Rules, ranks and causes".into(),
            api("findings.csv"),
        ));
        exports
    }
}
