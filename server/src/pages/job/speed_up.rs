//! How the reruns of a job on other numbers of ranks compare in time.

use std::collections::BTreeMap;

use wire::spec::Kind;

use super::Context;
use crate::diff::has_program_changed;
use crate::error::Result;
use crate::pages::chart::speed_up::{Run, draw};
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::panel::{ChartCard, Parts};
use crate::pages::words;
use crate::store::{Job, Store};

/// A cluster's queue is no part of the time, so there it is by the ranks' own clock.
async fn seconds(store: &Store, job: &Job) -> Result<Option<f64>> {
    if job
        .launch
        .as_ref()
        .is_none_or(|launch| launch.slurm_id.is_none())
    {
        return Ok(job.elapsed());
    }
    if job.kind == Kind::Trace {
        let profile: Option<trace::Profile> = store.detail(job.id, trace::Profile::KEY, 0).await?;
        let processes = profile.into_iter().flat_map(|profile| profile.processes);
        let times = processes.map(|one| one.computing_seconds + one.waiting_seconds);
        return Ok(times.reduce(f64::max));
    }
    let ends = store.totals(job.id, true).await?;
    let last = ends.iter().filter_map(|host| host.ended_ms).max();
    Ok(last.map(|ms| ms as f64 / 1e3))
}

/// The fastest run on each number of ranks, among those of the same program.
async fn runs(store: &Store, job: &Job) -> Result<Vec<Run>> {
    let mut fastest = BTreeMap::<u32, Run>::new();
    let reruns = store.whole_reruns(job).await?;
    if reruns.iter().all(|other| other.ranks == reruns[0].ranks) {
        return Ok(Vec::new());
    }
    for other in reruns {
        if let Some(seconds) = seconds(store, &other)
            .await?
            .filter(|&seconds| seconds > 0.0)
            && fastest
                .get(&other.ranks)
                .is_none_or(|best| seconds < best.seconds)
            && !has_program_changed(store, [job.id, other.id]).await?
        {
            let (job, ranks) = (other.id, other.ranks);
            fastest.insert(
                ranks,
                Run {
                    job,
                    ranks,
                    seconds,
                },
            );
        }
    }
    Ok(fastest.into_values().collect())
}

pub async fn add(context: &Context, parts: &mut Parts) -> Result<()> {
    if !context.job.state.has_ended() {
        return Ok(());
    }
    let runs = runs(&context.app.store, &context.job).await?;
    let [base, _, ..] = &runs[..] else {
        return Ok(());
    };
    let row = |run: &Run| {
        let speed_up = base.seconds / run.seconds;
        let href = context.frame.url(&format!("/jobs/{}", run.job));
        Row::new(vec![
            Cell::Link(format!("Job {}", run.job), href),
            Cell::number(run.ranks),
            Cell::seconds(run.seconds),
            Cell::Number(format!("{speed_up:.2}×")),
            Cell::Number(words::percent(
                speed_up * f64::from(base.ranks) / f64::from(run.ranks),
            )),
        ])
    };
    let figures = ["Ranks", "Time", "Speed-up", "Efficiency"].map(Column::number);
    let columns = [Column::text("Run")].into_iter().chain(figures).collect();
    let chart = ChartCard {
        id: "speed-up",
        title: "Speed-up".into(),
        note: format!(
            "Against {}, with start-up included.",
            words::counted(base.ranks, "rank")
        ),
        canvas: draw(&runs),
        footnote: "The dashed line is perfect scaling.".into(),
        ..ChartCard::default()
    };
    let table = Grid::new("reruns", "Reruns", columns, runs.iter().map(row).collect());
    parts.add_pair(chart, table.noted("The fastest on each number of ranks."));
    Ok(())
}
