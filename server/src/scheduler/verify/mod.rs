//! Runs a job again on another split, and says how the two results differ.

mod compare;
mod rounding;

use futures_util::future::BoxFuture;
use mpi_model::{Elements, Rank};
use rules::{Check, ElementSpan, Finding, Rule, Severity};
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
    let finding = explain(&plan.spec, &job, &second, &found);
    match &finding {
        Some(finding) => {
            found.job = Some(second.id);
            app.store.drop_addends(second.id).await?;
            let message = format!(
                "This is job {} on another split, and the two results differ. That job's page shows where.",
                job.id
            );
            let differs = Finding {
                severity: finding.severity,
                ..Finding::new(Rule::SplitMismatch, Vec::new(), message)
            };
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

fn explain(spec: &RunSpec, job: &Job, second: &Job, found: &Verification) -> Option<Finding> {
    let [one, two] = [job, second].map(|job| Form::of(job).header);
    let what = match found.first.first() {
        _ if trim_end(&one) != trim_end(&two) && found.rows[0] > 0 => format!(
            "the header was `{}`, not `{}`",
            table::excerpt(&two),
            table::excerpt(&one)
        ),
        None => return None,
        Some(first) => {
            let rows = found
                .first
                .iter()
                .map(|difference| difference.row.to_string())
                .collect::<Vec<_>>()
                .join(", ");
            let unit = if spec.output.format == table::Format::Binary {
                "element"
            } else {
                "row"
            };
            let total = found.rows[0].max(found.rows[1]);
            format!(
                "{} of {total} {unit}s differ, first {rows} (from 0); {unit} {} is `{}` here and `{}` there",
                found.differing, first.row, first.first, first.second
            )
        }
    };
    let remedy = match spec.halo {
        _ if found.faint => "That is tiny beside the sum's largest values, so it is rounding if the terms cancel within a slice; if they do not, the program cannot be split.".into(),
        0 if spec.output.assembly == Some(Assembly::Reduce(Reduce::Sum)) => "The slices' values must add up to that of the whole input, as totals and counts do, and means do not.".into(),
        0 => "If a row depends on its neighbours, give a halo; a program that depends on all of its input, its rank or chance cannot be split.".into(),
        halo => format!("The halo of {halo} is probably too short: make it as long as the program's reach."),
    };
    let mut ranks: Vec<u32> = found
        .first
        .iter()
        .filter_map(|difference| difference.rank)
        .collect();
    ranks.sort_unstable();
    ranks.dedup();
    let elements = found.first.first().map(|first| ElementSpan {
        start: Elements(first.row.cast_signed()),
        end: Elements(first.row.cast_signed() + 1),
    });
    Some(Finding {
        severity: if found.faint {
            Severity::Warning
        } else {
            Severity::Error
        },
        elements,
        ..Finding::new(
            Rule::SplitMismatch,
            ranks.into_iter().map(Rank).collect(),
            format!("Run again on {}, {what}. {remedy}", found.split),
        )
    })
}
