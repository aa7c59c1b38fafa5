//! The list of jobs: searched, filtered and paged, with a small map on each row.

use askama::Template;
use axum::extract::State as Shared;
use chrono::Utc;
use futures_util::future::try_join_all;
use rules::{Span, Verdict};
use wire::frame::Contribution;
use wire::spec::Kind;

use super::chart::Canvas;
use super::chart::map::{Piece, Scene};
use super::findings::Look;
use super::frame::Frame;
use super::job::head::moment;
use super::job::result_map::failure;
use super::{Page, layout_map, render, words};
use crate::app::App;
use crate::error::Result;
use crate::model::{Sort, State};
use crate::results::traced_layout;
use crate::store::{ContributionQuery, Job, JobFilter, STRIP_RUNS, Store};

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

/// As many as a small map shows.
async fn failed_slices(store: &Store, job: &Job) -> Result<Vec<Contribution>> {
    if job.state != State::Failed {
        return Ok(Vec::new());
    }
    let worst = ContributionQuery {
        sort: Some(Sort::Worst),
        limit: Some(8),
        ..ContributionQuery::default()
    };
    Ok(store.contributions(job.id, &worst).await?.0)
}

fn strip(job: &Job, worst: &[Contribution]) -> Option<Scene> {
    // The strip has the slices end to end, which is not where an assembled result's rows lie.
    if job.spec.output().assembly.is_some() {
        return None;
    }
    let mut end = 0;
    let block = |&(rank, count): &(u32, u64)| {
        let start = end;
        end += count.cast_signed();
        match job.slices as usize > STRIP_RUNS {
            true => Piece {
                last_rank: job.ranks - 1,
                ..Piece::of(0, Span { start, end })
            },
            false => Piece::of(rank, Span { start, end }),
        }
    };
    let mut scene = Scene::of(job.strip.iter().map(block).collect());
    scene.marks.extend(worst.iter().filter_map(|one| {
        let (start, count) = (one.displacement?, one.count.cast_signed());
        failure(
            one,
            Span {
                start,
                end: start + count,
            },
        )
    }));
    // A running job fills its strip as far as it has come.
    if !job.state.has_ended() && job.slices_done > 0 {
        scene.window.end =
            scene.window.end.saturating_mul(job.slices.into()) / i64::from(job.slices_done);
    }
    Some(scene).filter(|scene| !scene.pieces.is_empty())
}

async fn entry(store: &Store, job: Job) -> Result<Entry> {
    let scene = match job.kind {
        Kind::Run => strip(&job, &failed_slices(store, &job).await?),
        Kind::Trace if job.result_rows > 0 && job.verdict != Verdict::Errors => strip(&job, &[]),
        Kind::Replay => job.spec.layout.as_ref().and_then(layout_map::outline),
        Kind::Trace => traced_layout(store, &job)
            .await?
            .as_ref()
            .and_then(layout_map::outline),
    };
    let has_gaps = job.kind == Kind::Trace
        && job.verdict == Verdict::Passed
        && store.report(job.id).await?.passed_with_gaps();
    let verdict = if has_gaps {
        Look::NO_ERRORS_FOUND
    } else {
        job.verdict.into()
    };
    Ok(Entry {
        state: job.state.into(),
        verdict: (job.state.has_ended() || job.verdict != Verdict::Unchecked).then_some(verdict),
        map: scene.map(|scene| scene.miniature()),
        took: job.elapsed().map(words::seconds).unwrap_or_default(),
        age: words::ago((Utc::now() - job.created_at).num_seconds()),
        job,
    })
}

pub async fn show(Shared(app): Shared<App>, frame: Frame) -> Page {
    let address = &frame.address;
    let wanted = JobFilter {
        words: address.text("q"),
        state: State::ALL
            .into_iter()
            .find(|state| state.as_str() == address.text("state")),
        verdict: address.get("verdict"),
        kind: Kind::ALL
            .into_iter()
            .find(|kind| kind.as_str() == address.text("kind")),
        before: address.get("cursor"),
    };
    let (jobs, next) = app.store.jobs(&wanted, PAGE).await?;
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
            .before
            .map(|_| address.with(&[("cursor", "")]))
            .unwrap_or_default(),
        older: next
            .map(|next| address.with(&[("cursor", &next.to_string())]))
            .unwrap_or_default(),
        entries: try_join_all(jobs.into_iter().map(|job| entry(&app.store, job))).await?,
        frame,
    })
}
