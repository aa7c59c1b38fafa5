//! Reading jobs.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use rules::Verdict;
use sqlx::PgExecutor;
use sqlx::types::Json;
use wire::frame::Heading;
use wire::spec::{JobSpec, Kind};

use super::error::{Result, StoreError};
use super::{Store, named, text};
use crate::input::About;
use crate::model::JobId;
use crate::model::{Launch, State};

#[derive(Clone, Debug)]
pub struct Job {
    pub id: JobId,
    pub kind: Kind,
    pub name: String,
    pub state: State,
    pub verdict: Verdict,
    /// One sentence for a person.
    pub summary: String,
    pub spec: JobSpec,
    pub ranks: u32,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub finished_at: Option<DateTime<Utc>>,
    /// Goes up with every change.
    pub version: i64,
    pub cancel_requested: bool,
    pub slices: u32,
    pub slices_done: u32,
    /// The input rows of the slices that have ended.
    pub input_rows_done: u64,
    /// Rows or elements stored so far.
    pub result_rows: u64,
    /// Their bytes, without any header.
    pub result_bytes: u64,
    pub rounds: u64,
    /// What was found in the input file.
    pub input: Option<About>,
    pub launch: Option<Launch>,
    pub rerun_of: Option<JobId>,
    /// The job whose `verify` this one is the second run of.
    pub verifies: Option<JobId>,
    pub heading: Heading,
    /// Whether the result is the assembled chunks, rather than the slices' own.
    pub assembled: bool,
    /// At most 64 runs of rank and count, in result order.
    pub strip: Vec<(u32, u64)>,
}

impl Job {
    pub fn elapsed(&self) -> Option<f64> {
        crate::model::elapsed(self.started_at, self.finished_at)
    }
}

#[derive(Clone, Debug, Default)]
pub struct JobFilter<'a> {
    /// Text in the job's name, or its id.
    pub words: &'a str,
    pub state: Option<State>,
    pub verdict: Option<Verdict>,
    pub kind: Option<Kind>,
    /// Only jobs with a lower id.
    pub before: Option<JobId>,
}

/// Reads the [`Job`]s that the rest of a `SELECT` chooses.
macro_rules! select_jobs {
    ($rest:tt, $($argument:expr),*) => {
        sqlx::query!(
            r#"SELECT id, kind, name, state, verdict, summary, spec AS "spec: Json<JobSpec>", ranks, created_at,
                   started_at, finished_at, version, cancel_requested, slices, slices_done, input_rows_done,
                   result_rows, result_bytes, rounds, input AS "input: Json<About>", launch AS "launch: Json<Launch>",
                   rerun_of, verifies, heading AS "heading: Json<Heading>", assembled,
                   strip AS "strip: Json<Vec<(u32, u64)>>"
               FROM jobs "# + $rest,
            $($argument),*
        )
        .try_map(|row| {
            Ok(Job {
                id: JobId(row.id),
                kind: named(row.kind)?,
                name: row.name,
                state: named(row.state)?,
                verdict: named(row.verdict)?,
                summary: row.summary,
                spec: row.spec.0,
                ranks: row.ranks.cast_unsigned(),
                created_at: row.created_at,
                started_at: row.started_at,
                finished_at: row.finished_at,
                version: row.version,
                cancel_requested: row.cancel_requested,
                slices: row.slices.cast_unsigned(),
                slices_done: row.slices_done.cast_unsigned(),
                input_rows_done: row.input_rows_done.cast_unsigned(),
                result_rows: row.result_rows.cast_unsigned(),
                result_bytes: row.result_bytes.cast_unsigned(),
                rounds: row.rounds.cast_unsigned(),
                input: row.input.map(|json| json.0),
                launch: row.launch.map(|json| json.0),
                rerun_of: row.rerun_of.map(JobId),
                verifies: row.verifies.map(JobId),
                heading: row.heading.unwrap_or_default().0,
                assembled: row.assembled,
                strip: row.strip.unwrap_or_default().0,
            })
        })
    };
}

pub(super) async fn read(executor: impl PgExecutor<'_>, id: JobId) -> Result<Job> {
    let job = select_jobs!("WHERE id = $1", id.0)
        .fetch_optional(executor)
        .await?;
    job.ok_or(StoreError::NoSuchJob(id))
}

impl Store {
    pub async fn job(&self, id: JobId) -> Result<Job> {
        read(&self.pool, id).await
    }

    pub async fn has_job(&self, id: JobId) -> Result<bool> {
        let query = sqlx::query_scalar!("SELECT id FROM jobs WHERE id = $1", id.0);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    /// Up to `limit` jobs, newest first. If there are more, also the id of the last one given.
    pub async fn jobs(
        &self,
        filter: &JobFilter<'_>,
        limit: u32,
    ) -> Result<(Vec<Job>, Option<JobId>)> {
        let words = filter.words.trim();
        let query = select_jobs!(
            "WHERE id < $1 AND ($2::text IS NULL OR state = $2) AND ($3::text IS NULL OR verdict = $3)
                 AND ($4::text IS NULL OR kind = $4) AND ($5 = '' OR strpos(lower(name), lower($5)) > 0 OR id = $6)
             ORDER BY id DESC LIMIT $7",
            filter.before.map_or(i64::MAX, |id| id.0),
            filter.state.map(State::as_str),
            filter.verdict.map(Verdict::as_str),
            filter.kind.map(Kind::as_str),
            text(words),
            words.parse::<i64>().ok(),
            i64::from(limit) + 1
        );
        let mut jobs = query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?;
        let has_more = jobs.len() > limit as usize;
        jobs.truncate(limit as usize);
        let next = jobs.last().filter(|_| has_more).map(|last| last.id);
        Ok((jobs, next))
    }

    /// The job that this one is a rerun of, or else the last one before it of its kind and name.
    pub async fn earlier_run(&self, job: &Job) -> Result<Option<JobId>> {
        let query = sqlx::query_scalar!(
            "SELECT coalesce(
                 (SELECT id FROM jobs WHERE id = $2 AND finished_at IS NOT NULL),
                 (SELECT id FROM jobs WHERE name = $3 AND id < $1 AND kind = $4 AND finished_at IS NOT NULL
                  ORDER BY id DESC LIMIT 1))",
            job.id.0,
            job.rerun_of.or(job.verifies).map(|id| id.0),
            job.name,
            job.kind.as_str()
        );
        Ok(query.fetch_one(&self.pool).await?.map(JobId))
    }

    /// Of the jobs that reruns link with this one, itself too, the last 64 that ran every slice and succeeded.
    pub async fn whole_reruns(&self, job: &Job) -> Result<Vec<Job>> {
        let query = select_jobs!(
            "WHERE id = ANY(ARRAY(
                 WITH RECURSIVE earlier (id) AS (
                     SELECT $1::bigint
                     UNION SELECT rerun_of FROM jobs JOIN earlier USING (id) WHERE rerun_of IS NOT NULL),
                 linked (id) AS (
                     SELECT id FROM earlier UNION SELECT jobs.id FROM jobs JOIN linked ON rerun_of = linked.id)
                 SELECT id FROM linked))
                 AND state = 'succeeded' AND NOT reruns_failed
                 AND (rerun_of IS NULL OR NOT EXISTS (SELECT FROM contributions WHERE job_id = id AND kept_from IS NOT NULL))
             ORDER BY id DESC LIMIT 64",
            job.id.0
        );
        Ok(query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?)
    }

    /// The job's spec with its `env` values, which are for its programs alone.
    pub async fn secret_spec(&self, job: &Job) -> Result<JobSpec> {
        let query = sqlx::query_scalar!(
            r#"SELECT env AS "env: Json<BTreeMap<String, String>>" FROM jobs WHERE id = $1"#,
            job.id.0
        );
        let env = query.fetch_optional(&self.pool).await?;
        Ok(JobSpec {
            env: env.ok_or(StoreError::NoSuchJob(job.id))?.0,
            ..job.spec.clone()
        })
    }

    /// How many jobs are in each state.
    pub async fn job_counts(&self) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query!(r#"SELECT state, count(*) AS "count!" FROM jobs GROUP BY state"#);
        Ok(query
            .map(|row| (row.state, row.count))
            .fetch_all(&self.pool)
            .await?)
    }

    /// Whether no job was ever submitted.
    pub async fn is_new(&self) -> Result<bool> {
        let query = sqlx::query_scalar!(r#"SELECT NOT is_called AS "is_new!" FROM jobs_id_seq"#);
        Ok(query.fetch_one(&self.pool).await?)
    }
}
