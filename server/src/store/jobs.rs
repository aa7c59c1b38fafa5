//! Reading jobs.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use rules::Verdict;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{FromRow, QueryBuilder, Row};
use utoipa::{IntoParams, ToSchema};
use wire::frame::Heading;
use wire::spec::{JobSpec, Kind};

use super::{Store, named, text};
use crate::error::{Problem, Result};
use crate::input::About;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = JobState)]
pub enum State {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Queued,
        Self::Running,
        Self::Succeeded,
        Self::Failed,
        Self::Cancelled,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// How a job's ranks were started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Launch {
    pub launcher: String,
    /// `spawn` or `together`; null for a trace, which has no master.
    pub start_workers: Option<String>,
    pub slurm_id: Option<String>,
    /// Why the cluster has not started it yet.
    pub waiting: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: i64,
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
    pub rerun_of: Option<i64>,
    /// The job whose `verify` this one is the second run of.
    pub verifies: Option<i64>,
    #[serde(skip)]
    pub heading: Heading,
    /// Whether the result is the assembled chunks, rather than the slices' own.
    #[serde(skip)]
    pub assembled: bool,
    /// At most 64 runs of rank and count, in result order.
    #[serde(skip)]
    pub strip: Vec<(u32, u64)>,
}

/// The columns of a [`Job`].
macro_rules! job_columns {
    () => {
        "id, kind, name, state, verdict, summary, spec, ranks, created_at, started_at, finished_at, \
         version, cancel_requested, slices, slices_done, input_rows_done, result_rows, \
         result_bytes, rounds, input, launch, rerun_of, verifies, heading, assembled, strip"
    };
}
pub(super) use job_columns;

impl FromRow<'_, PgRow> for Job {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        fn document<T: serde::de::DeserializeOwned>(
            row: &PgRow,
            name: &str,
        ) -> sqlx::Result<Option<T>> {
            Ok(row.try_get::<Option<Json<T>>, _>(name)?.map(|json| json.0))
        }
        let small = |name| row.try_get(name).map(i32::cast_unsigned);
        let large = |name| row.try_get(name).map(i64::cast_unsigned);
        Ok(Self {
            id: row.try_get("id")?,
            kind: named(row.try_get("kind")?)?,
            name: row.try_get("name")?,
            state: named(row.try_get("state")?)?,
            verdict: named(row.try_get("verdict")?)?,
            summary: row.try_get("summary")?,
            spec: document(row, "spec")?.unwrap_or_default(),
            ranks: small("ranks")?,
            created_at: row.try_get("created_at")?,
            started_at: row.try_get("started_at")?,
            finished_at: row.try_get("finished_at")?,
            version: row.try_get("version")?,
            cancel_requested: row.try_get("cancel_requested")?,
            slices: small("slices")?,
            slices_done: small("slices_done")?,
            input_rows_done: large("input_rows_done")?,
            result_rows: large("result_rows")?,
            result_bytes: large("result_bytes")?,
            rounds: large("rounds")?,
            input: document(row, "input")?,
            launch: document(row, "launch")?,
            rerun_of: row.try_get("rerun_of")?,
            verifies: row.try_get("verifies")?,
            heading: document(row, "heading")?.unwrap_or_default(),
            assembled: row.try_get("assembled")?,
            strip: document(row, "strip")?.unwrap_or_default(),
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct JobFilter {
    /// Text in the job's name, or its id.
    pub q: Option<String>,
    pub state: Option<State>,
    pub verdict: Option<Verdict>,
    pub kind: Option<Kind>,
    /// The `next` of the page before.
    pub cursor: Option<i64>,
    /// 50 unless given, and at most 500.
    pub limit: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct JobPage {
    pub jobs: Vec<Job>,
    /// The `cursor` of the next page.
    pub next: Option<i64>,
}

pub(super) fn no_such_job(id: i64) -> Problem {
    Problem::not_found(format!("There is no job {id}. It may have been deleted."))
}

impl Store {
    pub async fn job(&self, id: i64) -> Result<Job> {
        let query = sqlx::query_as(concat!(
            "SELECT ",
            job_columns!(),
            " FROM jobs WHERE id = $1"
        ));
        query
            .bind(id)
            .fetch_optional(&self.pool)
            .await?
            .ok_or_else(|| no_such_job(id))
    }

    /// Newest first.
    pub async fn jobs(&self, filter: &JobFilter) -> Result<JobPage> {
        let limit = filter.limit.unwrap_or(50).clamp(1, 500) as usize;
        let mut query =
            QueryBuilder::new(concat!("SELECT ", job_columns!(), " FROM jobs WHERE id < "));
        query.push_bind(filter.cursor.unwrap_or(i64::MAX));
        for (column, wanted) in [
            ("state", filter.state.map(State::as_str)),
            ("verdict", filter.verdict.map(Verdict::as_str)),
            ("kind", filter.kind.map(Kind::as_str)),
        ] {
            if let Some(wanted) = wanted {
                query.push(format!(" AND {column} = ")).push_bind(wanted);
            }
        }
        if let Some(words) = filter.q.as_deref().map(str::trim).filter(|q| !q.is_empty()) {
            query
                .push(" AND (strpos(lower(name), lower(")
                .push_bind(text(words));
            query
                .push(")) > 0 OR id = ")
                .push_bind(words.parse::<i64>().ok())
                .push(")");
        }
        query
            .push(" ORDER BY id DESC LIMIT ")
            .push_bind(limit as i64 + 1);
        let mut jobs: Vec<Job> = query.build_query_as().fetch_all(&self.pool).await?;
        let next = (jobs.len() > limit).then(|| jobs[limit - 1].id);
        jobs.truncate(limit);
        Ok(JobPage { jobs, next })
    }

    /// The job's spec with its `env` values, which are for its programs alone.
    pub async fn secret_spec(&self, job: &Job) -> Result<JobSpec> {
        let query = sqlx::query_scalar("SELECT env FROM jobs WHERE id = $1").bind(job.id);
        let env: Option<Json<BTreeMap<String, String>>> = query.fetch_optional(&self.pool).await?;
        Ok(JobSpec {
            env: env.ok_or_else(|| no_such_job(job.id))?.0,
            ..job.spec.clone()
        })
    }

    /// How many jobs are in each state.
    pub async fn job_counts(&self) -> Result<Vec<(String, i64)>> {
        let query = sqlx::query_as("SELECT state, count(*) FROM jobs GROUP BY state");
        Ok(query.fetch_all(&self.pool).await?)
    }

    /// Whether no job was ever submitted.
    pub async fn is_new(&self) -> Result<bool> {
        let query = sqlx::query_scalar("SELECT NOT is_called FROM jobs_id_seq");
        Ok(query.fetch_one(&self.pool).await?)
    }
}
