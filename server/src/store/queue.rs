//! A job's life in the queue: submitted, claimed under a lease, ended, deleted.

use sqlx::PgConnection;
use wire::spec::JobSpec;

use super::error::{Result, StoreError};
use super::jobs::read;
use super::{Job, Store, changes, json, ledger, report, text};
use crate::input::About;
use crate::model::JobId;
use crate::model::{Launch, State};

/// Held while a job is added, so that the queue's limit holds under races.
const SUBMIT_LOCK: i64 = 0x6761_7468_6572;
const LEASE_S: f64 = 15.0;

#[derive(Default)]
pub struct NewJob<'a> {
    pub spec: JobSpec,
    pub input: Option<About>,
    pub slices: usize,
    pub idempotency_key: Option<&'a str>,
    pub rerun_of: Option<JobId>,
    /// Copy the slices that succeeded in `rerun_of`.
    pub keep_good_slices: bool,
    /// A verification starts at once, in the place of the job that it verifies, on this service.
    pub verifies: Option<(JobId, &'a str)>,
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
            sqlx::query!(
                "SELECT FROM pg_advisory_xact_lock(hashtextextended($1, 0))",
                key
            )
            .execute(&mut *tx)
            .await?;
        }
        if !new.keep_good_slices {
            sqlx::query!("SELECT FROM pg_advisory_xact_lock($1)", SUBMIT_LOCK)
                .execute(&mut *tx)
                .await?;
        }
        if let Some(key) = new.idempotency_key {
            let earlier = sqlx::query!(
                r#"SELECT id, spec::text = $2 AND env::text = $3 AS "is_same!" FROM jobs WHERE idempotency_key = $1"#,
                key,
                spec,
                env
            );
            match earlier.fetch_optional(&mut *tx).await? {
                Some(earlier) if earlier.is_same => return read(&mut *tx, JobId(earlier.id)).await,
                Some(earlier) => return Err(StoreError::KeyUsed(JobId(earlier.id))),
                None => {}
            }
        }
        let queued =
            sqlx::query_scalar!(r#"SELECT count(*) AS "count!" FROM jobs WHERE state = 'queued'"#);
        let queued = queued.fetch_one(&mut *tx).await?;
        if queued >= i64::from(max_queued) && new.verifies.is_none() {
            return Err(StoreError::QueueFull(queued));
        }
        let input_file = new.spec.input.iter().map(|input| &input.file);
        let file_ids: Vec<String> = new.spec.files.iter().chain(input_file).cloned().collect();
        let id = sqlx::query_scalar!("INSERT INTO jobs (kind, name, ranks, summary, spec, env, file_ids, idempotency_key, rerun_of, input, slices, verifies)
             VALUES ($1, $2, $3, 'Waiting for its turn.', $4::text::json, $5::text::json, $6, $7, $8, $9::text::json, $10, $11) RETURNING id", new.spec.kind.as_str(), text(&new.spec.display_name()), new.spec.worker_ranks().cast_signed(), &spec, &env, &file_ids, new.idempotency_key, new.rerun_of.map(|job| job.0), new.input.as_ref().map(json), new.slices as i32, new.verifies.map(|(job, _)| job.0))
        .fetch_one(&mut *tx)
        .await
        .map(JobId)?;
        if let Some(earlier) = new.rerun_of.filter(|_| new.keep_good_slices) {
            ledger::keep_good_slices(&mut tx, earlier, id).await?;
        }
        if let Some((_, service)) = new.verifies {
            start(&mut tx, id, service).await?;
        }
        changes::announce(&mut tx, id).await?;
        let job = read(&mut *tx, id).await?;
        tx.commit().await?;
        Ok(job)
    }

    /// Takes the oldest queued job for `service`.
    pub async fn claim(&self, service: &str) -> Result<Option<Job>> {
        let mut tx = self.pool.begin().await?;
        let oldest = sqlx::query_scalar!(
            "SELECT id FROM jobs WHERE state = 'queued' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"
        );
        let Some(id) = oldest.fetch_optional(&mut *tx).await?.map(JobId) else {
            return Ok(None);
        };
        start(&mut tx, id, service).await?;
        changes::announce(&mut tx, id).await?;
        let job = read(&mut *tx, id).await?;
        tx.commit().await?;
        Ok(Some(job))
    }

    /// A job that is locked is being written to, and that renews its lease too.
    pub async fn renew_leases(&self, service: &str, ids: &[JobId]) -> Result<()> {
        sqlx::query!("UPDATE jobs SET lease_until = now() + make_interval(secs => $3) WHERE id IN (
                 SELECT id FROM jobs WHERE id = ANY($2) AND service = $1 AND state = 'running' FOR NO KEY UPDATE SKIP LOCKED)", service, &Vec::from_iter(ids.iter().map(|id| id.0)), LEASE_S).execute(&self.pool).await?;
        Ok(())
    }

    /// Running jobs whose lease has run out; or all, where no other service can be running them.
    pub async fn abandoned(&self, all: bool) -> Result<Vec<JobId>> {
        let query = sqlx::query_scalar!(
            "SELECT id FROM jobs WHERE state = 'running' AND ($1 OR lease_until < now()) FOR NO KEY UPDATE SKIP LOCKED",
            all
        );
        Ok(Vec::from_iter(
            query.fetch_all(&self.pool).await?.into_iter().map(JobId),
        ))
    }

    pub async fn set_launch(&self, id: JobId, launch: &Launch, summary: &str) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        sqlx::query!("UPDATE jobs SET launch = $2::text::json, summary = $3 WHERE id = $1 AND state = 'running'", id.0, json(launch), text(summary))
        .execute(&mut *tx)
        .await?;
        changes::announce(&mut tx, id).await?;
        Ok(tx.commit().await?)
    }

    /// Ends a job, unless it has ended already.
    pub async fn finish(&self, id: JobId, ending: &Ending) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if lock(&mut tx, id).await?.has_ended() {
            return Ok(());
        }
        end(&mut tx, id, ending).await?;
        Ok(tx.commit().await?)
    }

    /// Ends a queued job at once; asks a running one's service to end it.
    pub async fn cancel(&self, id: JobId) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        match lock(&mut tx, id).await? {
            State::Queued => {
                let summary = match read(&mut *tx, id).await?.started_at {
                    Some(_) => "Cancelled before it was launched again. What was stored is kept as a partial result.",
                    None => "Cancelled before it started.",
                }
                .into();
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
                let mark = sqlx::query_scalar!(
                    "UPDATE jobs SET cancel_requested = true WHERE (id = $1 OR verifies = $1) AND state = 'running' RETURNING id",
                    id.0
                );
                for marked in mark.fetch_all(&mut *tx).await? {
                    changes::announce(&mut tx, JobId(marked)).await?;
                }
            }
            State::Cancelled => {}
            state => return Err(StoreError::Ended { id, state }),
        }
        Ok(tx.commit().await?)
    }

    pub async fn delete_job(&self, id: JobId) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        if lock(&mut tx, id).await? == State::Running {
            return Err(StoreError::Running(id));
        }
        changes::announce(&mut tx, id).await?;
        sqlx::query!("DELETE FROM jobs WHERE id = $1", id.0)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

async fn lock(tx: &mut PgConnection, id: JobId) -> Result<State> {
    let query = sqlx::query_scalar!(
        "SELECT state FROM jobs WHERE id = $1 FOR NO KEY UPDATE",
        id.0
    );
    let state = query.fetch_optional(tx).await?;
    Ok(super::named(state.ok_or(StoreError::NoSuchJob(id))?)?)
}

async fn start(tx: &mut PgConnection, id: JobId, service: &str) -> Result<()> {
    sqlx::query!("UPDATE jobs SET state = 'running', summary = 'Starting.', started_at = coalesce(started_at, clock_timestamp()), service = $2,
             lease_until = now() + make_interval(secs => $3) WHERE id = $1", id.0, service, LEASE_S).execute(tx).await?;
    Ok(())
}

pub(super) async fn extend_lease(tx: &mut PgConnection, id: JobId) -> Result<()> {
    sqlx::query!(
        "UPDATE jobs SET lease_until = clock_timestamp() + make_interval(secs => $2) WHERE id = $1",
        id.0,
        LEASE_S
    )
    .execute(tx)
    .await?;
    Ok(())
}

async fn end(tx: &mut PgConnection, id: JobId, ending: &Ending) -> Result<()> {
    sqlx::query!("UPDATE jobs SET state = $2, summary = $3, finished_at = clock_timestamp(), lease_until = NULL,
                     launch = (launch::jsonb - 'waiting')::json WHERE id = $1", id.0, ending.state.as_str(), text(&ending.summary)).execute(&mut *tx).await?;
    ledger::close(tx, id).await?;
    report::update_verdict(tx, id).await?;
    changes::announce(tx, id).await
}
