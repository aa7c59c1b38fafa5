//! A trace's page as one file, for a report that no service has.

use askama::Template;
use trace::Outcome;
use wire::spec::{JobSpec, Kind};

use super::head::{self, Head};
use super::overview;
use crate::model::JobId;
use crate::model::State;
use crate::pages::findings::Checks;
use crate::pages::frame::Frame;
use crate::pages::panel::Parts;
use crate::store::Job;

pub fn saved_trace(
    outcome: &Outcome,
    command: &[String],
    is_running: bool,
) -> askama::Result<String> {
    let (frame, report) = (Frame::saved(), &outcome.report);
    let spec = JobSpec {
        kind: Kind::Trace,
        command: command.into(),
        ..JobSpec::default()
    };
    let launched = (outcome.profile.processes.iter()).filter(|process| process.world == 0);
    let job = Job {
        id: JobId(0),
        kind: Kind::Trace,
        name: spec.display_name(),
        state: match outcome.succeeded {
            true => State::Succeeded,
            false if is_running => State::Running,
            false => State::Failed,
        },
        verdict: report.verdict,
        summary: outcome.summary.clone(),
        spec,
        ranks: launched.count() as u32,
        created_at: chrono::Utc::now(),
        started_at: None,
        finished_at: None,
        version: 0,
        cancel_requested: false,
        slices: 0,
        slices_done: 0,
        input_rows_done: 0,
        result_rows: 0,
        result_bytes: 0,
        rounds: 0,
        input: None,
        launch: None,
        rerun_of: None,
        verifies: None,
        heading: Default::default(),
        assembled: false,
        strip: Vec::new(),
    };
    let mut parts = Parts::default();
    parts.add(overview::banner(&job, report));
    overview::trace_cards(&frame, &job, report, &outcome.profile, &mut parts);
    parts.add(Checks::new(&frame, &report.checks));
    let page = SavedReport {
        saved_at: head::moment(&job.created_at),
        head: Head {
            frame: &frame,
            job: &job,
            earlier: None,
        },
        parts,
    };
    page.render()
}

#[derive(Template)]
#[template(path = "report.html")]
pub(super) struct SavedReport<'a> {
    pub(super) head: Head<'a>,
    pub(super) parts: Parts,
    pub(super) saved_at: String,
}
