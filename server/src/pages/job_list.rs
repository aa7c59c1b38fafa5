//! The list of jobs: searched, filtered and paged, with a small map on each row.

use askama::Template;
use axum::extract::State as Shared;
use chrono::Utc;
use layout::{Span, Verdict};
use wire::spec::Kind;

use super::chart::Canvas;
use super::chart::map::{Piece, Scene};
use super::findings::Look;
use super::frame::Frame;
use super::job::head::{elapsed, moment};
use super::{Page, layout_map, render, words};
use crate::app::App;
use crate::store::{Job, JobFilter, State};

const PAGE: u32 = 25;

struct Filter {
    name: &'static str,
    options: Vec<&'static str>,
}

struct Entry {
    job: Job,
    state: Look,
    verdict: Option<Look>,
    map: Option<Canvas>,
    took: String,
    age: String,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobList {
    frame: Frame,
    filters: [Filter; 3],
    filtered: bool,
    entries: Vec<Entry>,
    newest: String,
    older: String,
}

fn outline(job: &Job) -> Option<Scene> {
    if let Some(layout) = &job.spec.layout {
        return layout_map::outline(layout);
    }
    let mut end = 0;
    let block = |&(rank, count): &(u32, u64)| {
        let start = end;
        end += count.cast_signed();
        Piece::of(rank, Span { start, end })
    };
    let mut scene = Scene::of(job.strip.iter().map(block).collect());
    // A running job fills its strip as far as it has come.
    if !job.state.has_ended() && job.slices_done > 0 {
        scene.window.end =
            scene.window.end.saturating_mul(job.slices.into()) / i64::from(job.slices_done);
    }
    Some(scene).filter(|scene| !scene.pieces.is_empty())
}

fn entry(job: Job) -> Entry {
    Entry {
        state: job.state.into(),
        verdict: (job.state.has_ended() || job.verdict != Verdict::Unchecked)
            .then(|| job.verdict.into()),
        map: outline(&job).map(|scene| scene.miniature()),
        took: elapsed(&job).map(words::seconds).unwrap_or_default(),
        age: words::ago((Utc::now() - job.created_at).num_seconds()),
        job,
    }
}

pub async fn show(Shared(app): Shared<App>, frame: Frame) -> Page {
    let address = &frame.address;
    let wanted = JobFilter {
        q: Some(address.text("q").into()),
        state: State::ALL
            .into_iter()
            .find(|state| state.as_str() == address.text("state")),
        verdict: address.get("verdict"),
        kind: Kind::ALL
            .into_iter()
            .find(|kind| kind.as_str() == address.text("kind")),
        cursor: address.get("cursor"),
        limit: Some(PAGE),
    };
    let page = app.store.jobs(&wanted).await?;
    render(JobList {
        filters: [
            Filter {
                name: "state",
                options: State::ALL.map(State::as_str).into(),
            },
            Filter {
                name: "verdict",
                options: Verdict::ALL
                    .iter()
                    .map(|verdict| verdict.as_str())
                    .collect(),
            },
            Filter {
                name: "kind",
                options: Kind::ALL.map(Kind::as_str).into(),
            },
        ],
        filtered: ["q", "state", "verdict", "kind", "cursor"]
            .iter()
            .any(|name| !address.text(name).is_empty()),
        newest: wanted
            .cursor
            .map(|_| address.with(&[("cursor", "")]))
            .unwrap_or_default(),
        older: page
            .next
            .map(|next| address.with(&[("cursor", &next.to_string())]))
            .unwrap_or_default(),
        entries: page.jobs.into_iter().map(entry).collect(),
        frame,
    })
}
