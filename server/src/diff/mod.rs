//! What differs between two jobs: their results, specs, programs, times, findings and call sites.
//!
//! These types are the API's JSON. A pair, such as `[a, b]`, has the first job's value first.

mod cell;
mod given;
mod observed;
mod result;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use wire::spec::Kind;

pub use self::cell::Tolerance;
pub use self::given::Change;
pub use self::observed::{FindingChanges, RankTimes, SiteChange, SiteTotals};
pub use self::result::ResultDiff;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::model::State;
use crate::store::{Job, Store};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    /// The two jobs' ids.
    #[schema(value_type = Vec<i64>)]
    pub jobs: [JobId; 2],
    /// True only if both results are whole and agree. Null if neither job keeps a result.
    pub same_result: Option<bool>,
    /// On the results, for a person.
    pub summary: String,
    /// The first 10 rows that differ, or that only one result has, from 0.
    pub first_rows: Vec<u64>,
    /// Null unless both results are whole.
    pub result: Option<ResultDiff>,
    /// The fields of the spec that differ. The values of variables stay hidden.
    pub spec: Vec<Change>,
    /// The program's files whose digests differ. Null unless both jobs recorded them. A replay and an import do not.
    pub program: Option<Vec<Change>>,
    /// From each job's start to its end.
    pub seconds: [Option<f64>; 2],
    pub ranks: Vec<RankTimes>,
    pub findings: FindingChanges,
    /// The call sites of two traces, those whose time changed most first.
    pub sites: Vec<SiteChange>,
}

fn keeps_result(job: &Job) -> bool {
    job.kind == Kind::Run || job.result_rows > 0 && job.spec.store != Some(false)
}

/// Why the job's result cannot be compared, if it cannot.
fn lack(job: &Job) -> Option<String> {
    let why = match job.state {
        _ if !keeps_result(job) => "keeps no result",
        State::Succeeded => return None,
        State::Cancelled => "was cancelled, so its result is not whole",
        _ => "failed, so its result is not whole",
    };
    Some(format!("Job {} {why}.", job.id))
}

/// Reads both results to their ends, as streams.
pub async fn compare(store: &Store, jobs: [&Job; 2], tolerance: Tolerance) -> Result<Diff> {
    tolerance.check()?;
    if let Some(job) = jobs.iter().find(|job| !job.state.has_ended()) {
        return Err(Problem::conflict(format!(
            "Job {} has not ended. Wait for it, and compare again.",
            job.id
        )));
    }
    let lacks: Vec<String> = jobs.into_iter().filter_map(lack).collect();
    let result = match lacks.is_empty() {
        true => Some(result::compare(store, jobs, tolerance).await?),
        false => None,
    };
    let ids = jobs.map(|job| job.id);
    let (same_result, summary) = match &result {
        Some(result) => (Some(result.is_same()), result.sentence(ids)),
        None if jobs.into_iter().any(keeps_result) => (Some(false), lacks.join(" ")),
        None => (None, "Neither job keeps a result.".into()),
    };
    let seen = [
        observed::Observed::of(store, jobs[0]).await?,
        observed::Observed::of(store, jobs[1]).await?,
    ];
    Ok(Diff {
        jobs: ids,
        same_result,
        summary,
        first_rows: result
            .as_ref()
            .map(ResultDiff::first_rows)
            .unwrap_or_default(),
        result,
        spec: given::spec(store, jobs).await?,
        program: given::program(store, ids).await?,
        seconds: jobs.map(Job::elapsed),
        ranks: observed::ranks(&seen),
        findings: observed::findings(&seen, jobs[1].state == State::Succeeded),
        sites: match jobs.map(|job| job.kind) {
            [Kind::Trace, Kind::Trace] => observed::sites(&seen),
            _ => Vec::new(),
        },
    })
}

/// Whether two jobs' programs are known to differ.
pub async fn has_program_changed(store: &Store, ids: [JobId; 2]) -> Result<bool> {
    let changes = given::program(store, ids).await?;
    Ok(changes.is_some_and(|changes| !changes.is_empty()))
}
