//! What the service adds to a run's report as it ends: how its input was read, and whether the
//! slices from an earlier job or launch came from the same program.

use rules::{ChangedProgram, Check, EarlierRows, Finding, Outcome, Rule, Severity};
use table::Format;
use wire::frame::{PROGRAM_FILES, ProgramFile};
use wire::plan::{Plan, RunPlan};

use crate::error::Result;
use crate::running::Running;
use crate::store::{FIRST_LAUNCH, Job, Store};

pub async fn add_findings(store: &Store, running: &Running, succeeded: bool) -> Result<()> {
    if let Some(input) = &running.input
        && input.is_rewritten()
    {
        let job = store.job(running.id).await?;
        if let Some(finding) = input.rewrite_finding(succeeded && wrote_nothing(&job)) {
            // A note finds no fault, so no check has failed.
            let check = (finding.severity != Severity::Note).then(|| Check::failed(finding.rule));
            store.add_check(running.id, check, Some(finding)).await?;
        }
    }
    let Plan::Run(plan) = &running.plan else {
        return Ok(());
    };
    if let Some(input) = &running.input
        && let Some(warning) = tokio::task::block_in_place(|| input.misread_warning(&plan.spec))?
    {
        let checks = store.report(running.id).await?.checks;
        let is_verified =
            |check: &Check| check.rule == warning.rule && check.outcome == Outcome::Passed;
        if !checks.iter().any(is_verified) {
            store
                .add_check(running.id, Check::failed(warning.rule), Some(warning))
                .await?;
        }
    }
    if !plan.kept.is_empty() || !plan.remainders.is_empty() {
        let (check, finding) = compare_programs(store, running, plan).await?;
        store.add_check(running.id, check, finding).await?;
    }
    Ok(())
}

/// Blank lines count as nothing: `awk '{print $2}'` writes them when it finds no such field.
fn wrote_nothing(job: &Job) -> bool {
    let is_text = job.spec.output().format != Format::Binary;
    job.result_rows == 0 || (is_text && job.result_bytes <= job.result_rows)
}

/// Compares a job's program with that of each job whose rows it kept, and of its own first launch.
async fn compare_programs(
    store: &Store,
    running: &Running,
    plan: &RunPlan,
) -> Result<(Check, Option<Finding>)> {
    let id = running.id;
    let files_of = |id, key| store.detail::<Vec<ProgramFile>>(id, PROGRAM_FILES, key);
    let unknown = |id| {
        let reason = format!("Job {id} has no record of its program to compare.");
        Check::unchecked(Rule::ProgramChanged, reason)
    };
    let Some(now) = files_of(id, 0).await? else {
        return Ok((unknown(id), None));
    };
    let mut check = Check::passed(Rule::ProgramChanged);
    let source = |(job, slices)| (job, 0, EarlierRows::Slices(slices));
    let mut sources = Vec::from_iter(store.kept_from(id).await?.into_iter().map(source));
    let in_part = running.rerun_of.filter(|_| !plan.remainders.is_empty());
    sources.extend(in_part.map(|job| (job, 0, EarlierRows::Rows)));
    sources.extend((plan.earlier.count > 0).then_some((id, FIRST_LAUNCH, EarlierRows::Launch)));
    for (earlier, key, rows) in sources {
        let Some(before) = files_of(earlier, key).await? else {
            check = unknown(earlier);
            continue;
        };
        // A file that only one of the two jobs had may be one that the program writes.
        let has_changed = |file: &&ProgramFile| {
            before.iter().any(|old| {
                old.name == file.name && old != *file && !old.is_output && !file.is_output
            })
        };
        let files = Vec::from_iter(
            now.iter()
                .filter(has_changed)
                .map(|file| file.name.as_str()),
        );
        if !files.is_empty() {
            let changed = ChangedProgram::SinceEarlier {
                files,
                job: &id,
                earlier_job: &earlier,
                rows,
            };
            return Ok((Check::failed(Rule::ProgramChanged), Some(changed.finding())));
        }
    }
    Ok((check, None))
}
