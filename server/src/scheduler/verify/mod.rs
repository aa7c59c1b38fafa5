//! Runs a job again on another split, and says how the two results differ.

mod compare;
mod rounding;

use futures_util::future::BoxFuture;
use mpi_model::Rank;
use rules::{Check, DifferingRow, Rule, TwoResults};
use table::records::trim_end;
use wire::plan::RunPlan;
use wire::spec::{Assembly, JobSpec, Reduce, Split, SplitBy};
use wire::valid::{self, RunSpec};

pub use self::compare::Verification;
use self::compare::compare;
use super::outage::despite_outage;
use crate::app::App;
use crate::error::Result;
use crate::jobs;
use crate::model::State;
use crate::results::Form;
use crate::store::{Ending, Job, NewJob};

/// Runs a job to its end.
type Runner = fn(App, Job) -> BoxFuture<'static, ()>;

/// A split that cuts the input at other places, and its description. In a long table, N parts and
/// N - 1 parts have no cut in common.
fn other_split(plan: &RunPlan) -> Option<(u32, Split, String)> {
    let (ranks, halo) = (plan.spec.program.ranks, plan.spec.halo);
    let block = Split {
        halo,
        ..Split::default()
    };
    if let (valid::Split::Tiles { grid }, Some(array)) = (&plan.spec.split, &plan.array) {
        let mut grid: Vec<u64> = grid
            .iter()
            .zip(&array.shape)
            .map(|(&parts, &length)| parts.min(length).max(1))
            .collect();
        match grid.iter().all(|&parts| parts == 1) {
            true => grid[array.shape.iter().position(|&length| length > 1)?] = 2,
            false => grid
                .iter_mut()
                .for_each(|parts| *parts = (*parts - 1).max(1)),
        }
        let words = format!(
            "a grid of {}",
            grid.iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join("×")
        );
        let (by, grid) = (SplitBy::Tiles, Some(grid));
        return Some((ranks, Split { by, grid, ..block }, words));
    }
    let rows: Option<u64> = plan
        .slices
        .iter()
        .map(|slice| slice.span.map(|span| span.count))
        .sum();
    if rows.is_some_and(|rows| rows < 2) {
        return None;
    }
    let parts = plan.slices.iter().filter(|slice| !slice.is_empty()).count() as u32;
    let ranks = if parts > 1 { ranks.min(parts - 1) } else { 2 };
    Some((
        ranks,
        block,
        format!("a block split on {}", rules::words::counted(ranks, "rank")),
    ))
}

/// The first run has succeeded with `ending`, which this adds to.
pub async fn verify(app: &App, first: &Job, plan: &RunPlan, ending: Ending, run: Runner) -> Ending {
    match despite_outage(app, || attempt(app, first, plan, &ending.summary, run)).await {
        Ok(ending) => ending,
        Err(problem) => Ending::failed(format!(
            "{} It could not be verified. {problem}",
            ending.summary
        )),
    }
}

async fn attempt(
    app: &App,
    first: &Job,
    plan: &RunPlan,
    summary: &str,
    run: Runner,
) -> Result<Ending> {
    let succeeded = |more: &str| Ending {
        state: State::Succeeded,
        summary: format!("{summary} {more}"),
    };
    let Some((ranks, other, split)) = other_split(plan) else {
        let reason = "The input is too small to be split another way.";
        app.store
            .add_check(
                first.id,
                Check::unchecked(Rule::SplitMismatch, reason),
                None,
            )
            .await?;
        return Ok(succeeded(reason));
    };
    let spec = JobSpec {
        name: Some(format!("Verification of job {}", first.id)),
        ranks: Some(ranks),
        split: Some(other),
        verify: false,
        stream: false,
        ..app.store.secret_spec(first).await?
    };
    let new = NewJob {
        verifies: Some((first.id, &app.id)),
        ..jobs::resolve(app, spec).await?.into_new_job()
    };
    let second = app.store.insert_job(new, app.config.max_queued).await?;
    if app.store.job(first.id).await?.cancel_requested {
        app.store.cancel(second.id).await?;
    }
    run(app.clone(), second.clone()).await;
    let (job, second) = (
        app.store.job(first.id).await?,
        app.store.job(second.id).await?,
    );
    if second.state != State::Succeeded {
        let summary = format!(
            "{summary} Its verification on {split}, job {}, {}: {}",
            second.id,
            second.state.as_str(),
            second.summary
        );
        return Ok(Ending {
            state: second.state,
            summary,
        });
    }

    let mut found = Verification {
        split,
        ..compare(&app.store, &job, &second).await?
    };
    let results = two_results(&plan.spec, [&job, &second], &found);
    let (finding, differs) = (results.finding(), results.finding_of_second(job.id));
    match &finding {
        Some(_) => {
            found.job = Some(second.id);
            app.store.drop_addends(second.id).await?;
            let check = Check::failed(Rule::SplitMismatch);
            app.store.add_check(second.id, check, Some(differs)).await?;
        }
        None => app.store.delete_job(second.id).await?,
    }
    app.store.put_detail(job.id, "verify", 0, &found).await?;
    let but = if found.rounded > 0 {
        ", but for rounding"
    } else {
        ""
    };
    let ending = succeeded(&finding.as_ref().map_or(
        format!(
            "Run again on {}, it gave the same result{but}.",
            found.split
        ),
        |finding| finding.message.clone(),
    ));
    let check = if finding.is_some() {
        Check::failed
    } else {
        Check::passed
    };
    app.store
        .add_check(job.id, check(Rule::SplitMismatch), finding)
        .await?;
    Ok(ending)
}

fn two_results<'a>(spec: &RunSpec, jobs: [&Job; 2], found: &'a Verification) -> TwoResults<'a> {
    let headers = jobs.map(|job| Form::of(job).header);
    let headers_differ = trim_end(&headers[0]) != trim_end(&headers[1]) && found.rows[0] > 0;
    let first = found.first.iter().map(|difference| DifferingRow {
        row: difference.row,
        rank: difference.rank.map(Rank),
        values: [&difference.first, &difference.second],
    });
    TwoResults {
        split: &found.split,
        headers: headers_differ.then(|| headers.map(|header| table::excerpt(&header))),
        first: first.collect(),
        differing: found.differing,
        rows: found.rows[0].max(found.rows[1]),
        is_binary: spec.output.format == table::Format::Binary,
        is_sum: spec.output.assembly == Some(Assembly::Reduce(Reduce::Sum)),
        is_faint: found.faint,
        halo: spec.halo,
    }
}
