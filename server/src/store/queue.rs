//! A job's life in the queue: submitted, claimed under a lease, ended, deleted.

use axum::http::StatusCode;
use sqlx::PgConnection;
use wire::spec::JobSpec;

use super::jobs::{job_columns, no_such_job};
use super::{Job, Launch, State, Store, changes, json, ledger, report, text};
use crate::error::{Problem, Result};
use crate::input::About;

/// Held while a job is added, so that the queue's limit holds under races.
const SUBMIT_LOCK: i64 = 0x6761_7468_6572;
const LEASE_S: f64 = 15.0;

#[derive(Default)]
pub struct NewJob<'a> {
    pub spec: JobSpec,
    pub input: Option<About>,
    pub slices: usize,
    pub idempotency_key: Option<&'a str>,
    pub rerun_of: Option<i64>,
    /// Copy the slices that succeeded in `rerun_of`.
    pub keep_good_slices: bool,
    /// A verification starts at once, in the place of the job that it verifies, on this service.
    pub verifies: Option<(i64, &'a str)>,
}

#[derive(Clone, Debug)]
pub struct Ending {
    pub state: State,
    pub summary: String,
}

impl Ending {
    pub fn failed(summary: impl Into<String>) -> Self {
        Self {
            state: State::Failed,
            summary: summary.into(),
        }
    }
}

impl Store {
    pub async fn insert_job(&self, new: NewJob<'_>, max_queued: u32) -> Result<Job> {
        let (spec, env) = (json(&new.spec.redacted()), json(&new.spec.env));
        let mut tx = self.pool.begin().await?;
        // A second request with this key waits here, and then finds the job of the first.
        if let Some(key) = new.idempotency_key {
            sqlx::query("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))")
                .bind(key)
                .execute(&mut *tx)
                .await?;
        }
        if !new.keep_good_slices {
            sqlx::query("SELECT pg_advisory_xact_lock($1)")
                .bind(SUBMIT_LOCK)
                .execute(&mut *tx)
                .await?;
        }
        if let Some(key) = new.idempotency_key {
            let earlier: Option<(i64, bool)> = sqlx::query_as("SELECT id, spec::text = $2 AND env::text = $3 FROM jobs WHERE idempotency_key = $1")
                .bind(key).bind(&spec).bind(&env).fetch_optional(&mut *tx).await?;
            match earlier {
                Some((id, true)) => return read(&mut tx, id).await,
                Some((id, false)) => {
                    return Err(Problem::conflict(format!(
                        "This Idempotency-Key made job {id}, from another spec. Use a new key for a new job."
                    )));
                }
                None => {}
            }
        }
        let queued: i64 = sqlx::query_scalar("SELECT count(*) FROM jobs WHERE state = 'queued'")
            .fetch_one(&mut *tx)
            .await?;
        if queued >= i64::from(max_queued) && new.verifies.is_none() {
            let detail = format!(
                "The queue is full with {queued} jobs. Wait, cancel some, or raise --max-queued."
            );
            return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, detail));
        }
        let input_file = new.spec.input.iter().map(|input| &input.file);
        let file_ids: Vec<&str> = new
            .spec
            .files
            .iter()
            .chain(input_file)
            .map(String::as_str)
            .collect();
        let id = sqlx::query_scalar(
            "INSERT INTO jobs (kind, name, ranks, summary, spec, env, file_ids, idempotency_key, rerun_of, input, slices, verifies)
             VALUES ($1, $2, $3, 'Waiting for its turn.', $4::json, $5::json, $6, $7, $8, $9::json, $10, $11) RETURNING id",
        )
        .bind(new.spec.kind.as_str())
        .bind(text(&new.spec.display_name()))
        .bind(new.spec.worker_ranks().cast_signed())
        .bind(&spec)
        .bind(&env)
        .bind(&file_ids)
        .bind(new.idempotency_key)
        .bind(new.rerun_of)
        .bind(new.input.as_ref().map(json))
        .bind(new.slices as i32)
        .bind(new.verifies.map(|(job, _)| job))
        .fetch_one(&mut *tx)
        .await?;
        if let Some(earlier) = new.rerun_of.filter(|_| new.keep_good_slices) {
            ledger::keep_good_slices(&mut tx, earlier, id).await?;
        }
        if let Some((_, service)) = new.verifies {
            start(&mut tx, id, service).await?;
        }
        changes::announce(&mut tx, id).await?;
        let job = read(&mut tx, id).await?;
        tx.commit().await?;
        Ok(job)
    }

    /// Takes the oldest queued job for `service`.
    pub async fn claim(&self, service: &str) -> Result<Option<Job>> {
        let mut tx = self.pool.begin().await?;
        let oldest =
            "SELECT id FROM jobs WHERE state = 'queued' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED";
        let Some(id) = sqlx::query_scalar(oldest).fetch_optional(&mut *tx).await? else {
            return Ok(None);
        };
        start(&mut tx, id, service).await?;
        changes::announce(&mut tx, id).await?;
        let job = read(&mut tx, id).await?;
        tx.commit().await?;
        Ok(Some(job))
    }

    /// A job that is locked is being written to, and that renews its lease too.
    pub async fn renew_leases(&self, service: &str, ids: &[i64]) -> Result<()> {
        sqlx::query(
            "UPDATE jobs SET lease_until = now() + make_interval(secs => $3) WHERE id IN (
                 SELECT id FROM jobs WHERE id = ANY($2) AND service = $1 AND state = 'running' FOR NO KEY UPDATE SKIP LOCKED)",
        )
        .bind(service).bind(ids).bind(LEASE_S).execute(&self.pool).await?;
        Ok(())
    }

    /// Running jobs whose lease has run out; or all, where no other service can be running them.
    pub async fn abandoned(&self, all: bool) -> Result<Vec<i64>> {
        let query = sqlx::query_scalar(
            "SELECT id FROM jobs WHERE state = 'running' AND ($1 OR lease_until < now()) FOR NO KEY UPDATE SKIP LOCKED",
        );
        Ok(query.bind(all).fetch_all(&self.pool).await?)
    }

    pub async fn set_launch(&self, id: i64, launch: &Launch, summary: &str) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        sqlx::query(
            "UPDATE jobs SET launch = $2::json, summary = $3 WHERE id = $1 AND state = 'running'",
        )
        .bind(id)
        .bind(json(launch))
        .bind(text(summary))
        .execute(&mut *tx)
        .await?;
        changes::announce(&mut tx, id).await?;
        Ok(tx.commit().await?)
    }

    /// Ends a job, unless it has ended already.
    pub async fn finish(&self, id: i64, ending: &Ending) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if lock(&mut tx, id).await?.has_ended() {
            return Ok(());
        }
        end(&mut tx, id, ending).await?;
        Ok(tx.commit().await?)
    }

    /// Ends a queued job at once; asks a running one's service to end it.
    pub async fn cancel(&self, id: i64) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        match lock(&mut tx, id).await? {
            State::Queued => {
                let summary = "Cancelled before it started.".into();
                end(
                    &mut tx,
                    id,
                    &Ending {
                        state: State::Cancelled,
                        summary,
                    },
                )
                .await?;
            }
            State::Running => {
                let mark = "UPDATE jobs SET cancel_requested = true WHERE (id = $1 OR verifies = $1) AND state = 'running' RETURNING id";
                for marked in sqlx::query_scalar(mark)
                    .bind(id)
                    .fetch_all(&mut *tx)
                    .await?
                {
                    changes::announce(&mut tx, marked).await?;
                }
            }
            State::Cancelled => {}
            ended => {
                return Err(Problem::conflict(format!(
                    "Job {id} has already {}.",
                    ended.as_str()
                )));
            }
        }
        Ok(tx.commit().await?)
    }

    pub async fn delete_job(&self, id: i64) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if lock(&mut tx, id).await? == State::Running {
            return Err(Problem::conflict(format!(
                "Job {id} is running. Cancel it first."
            )));
        }
        changes::announce(&mut tx, id).await?;
        sqlx::query("DELETE FROM jobs WHERE id = $1")
            .bind(id)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

async fn read(tx: &mut PgConnection, id: i64) -> Result<Job> {
    let query = sqlx::query_as(concat!(
        "SELECT ",
        job_columns!(),
        " FROM jobs WHERE id = $1"
    ));
    Ok(query.bind(id).fetch_one(tx).await?)
}

async fn lock(tx: &mut PgConnection, id: i64) -> Result<State> {
    let query =
        sqlx::query_scalar("SELECT state FROM jobs WHERE id = $1 FOR NO KEY UPDATE").bind(id);
    let state = query
        .fetch_optional(tx)
        .await?
        .ok_or_else(|| no_such_job(id))?;
    Ok(super::named(state)?)
}

async fn start(tx: &mut PgConnection, id: i64, service: &str) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET state = 'running', summary = 'Starting.', started_at = clock_timestamp(), service = $2,
             lease_until = now() + make_interval(secs => $3) WHERE id = $1",
    )
    .bind(id).bind(service).bind(LEASE_S).execute(tx).await?;
    Ok(())
}

pub(super) async fn extend_lease(tx: &mut PgConnection, id: i64) -> Result<()> {
    sqlx::query(
        "UPDATE jobs SET lease_until = clock_timestamp() + make_interval(secs => $2) WHERE id = $1",
    )
    .bind(id)
    .bind(LEASE_S)
    .execute(tx)
    .await?;
    Ok(())
}

async fn end(tx: &mut PgConnection, id: i64, ending: &Ending) -> Result<()> {
    sqlx::query("UPDATE jobs SET state = $2, summary = $3, finished_at = clock_timestamp(), lease_until = NULL,
                     launch = (launch::jsonb - 'waiting')::json WHERE id = $1")
        .bind(id).bind(ending.state.as_str()).bind(text(&ending.summary)).execute(&mut *tx).await?;
    ledger::close(tx, id).await?;
    report::update_verdict(tx, id).await?;
    changes::announce(tx, id).await
}
