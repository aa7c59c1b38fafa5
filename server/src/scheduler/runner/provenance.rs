//! What the service adds to a run's report as it ends: how its input was rewritten, and whether the
//! slices that a rerun kept came from the same program.

use rules::{Check, Finding, Rule, Severity};
use table::Format;
use wire::frame::{PROGRAM_FILES, ProgramFile};
use wire::plan::Plan;

use crate::error::Result;
use crate::running::Running;
use crate::store::{Job, Store};

/// How many of the changed files a finding names.
const NAMED: usize = 5;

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
    if matches!(&running.plan, Plan::Run(plan) if !plan.kept.is_empty()) {
        let (check, finding) = compare_programs(store, running.id).await?;
        store.add_check(running.id, check, finding).await?;
    }
    Ok(())
}

/// Blank lines count as nothing: `awk '{print $2}'` writes them when it finds no such field.
fn wrote_nothing(job: &Job) -> bool {
    let is_text = job.spec.output().format != Format::Binary;
    job.result_rows == 0 || (is_text && job.result_bytes <= job.result_rows)
}

/// Compares a rerun's program with that of each job whose slices it kept.
async fn compare_programs(store: &Store, id: i64) -> Result<(Check, Option<Finding>)> {
    let files_of = |id| store.detail::<Vec<ProgramFile>>(id, PROGRAM_FILES, 0);
    let unknown = |id| {
        let reason = format!("Job {id} has no record of its program to compare.");
        Check::unchecked(Rule::ProgramChanged, reason)
    };
    let Some(now) = files_of(id).await? else {
        return Ok((unknown(id), None));
    };
    let mut check = Check::passed(Rule::ProgramChanged);
    for (earlier, slices) in store.kept_from(id).await? {
        let Some(before) = files_of(earlier).await? else {
            check = unknown(earlier);
            continue;
        };
        // A file that only one of the two jobs had may be one that the program writes.
        let has_changed = |file: &&ProgramFile| {
            before.iter().any(|old| {
                old.name == file.name && old != *file && !old.is_output && !file.is_output
            })
        };
        let changed: Vec<String> = now
            .iter()
            .filter(has_changed)
            .map(|file| format!("`{}`", file.name.escape_debug()))
            .collect();
        if !changed.is_empty() {
            let mut names = changed[..changed.len().min(NAMED)].join(", ");
            if changed.len() > NAMED {
                names += &format!(" and {} more", changed.len() - NAMED);
            }
            let message = format!(
                "{names} changed after job {earlier} started, and {slices} of this job's slices came from that one. \
                 The result mixes old and new rows. For one version's result, use `gatherboard rerun {id}`."
            );
            let finding = Finding::new(Rule::ProgramChanged, Vec::new(), message);
            return Ok((Check::failed(Rule::ProgramChanged), Some(finding)));
        }
    }
    Ok((check, None))
}
