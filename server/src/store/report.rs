//! A job's report: the master's, joined with what the service found itself.

use rules::{Check, Finding, Outcome, Report, Rule, Verdict};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor};

use super::error::{Result, StoreError};
use super::{Store, changes, json, named};
use crate::model::JobId;
use crate::model::State;

impl Store {
    pub async fn report(&self, id: JobId) -> Result<Report> {
        joined(&self.pool, id).await
    }

    /// What the store says of rows that reached it damaged, if any did.
    pub async fn damage(&self, id: JobId) -> Result<Option<String>> {
        let query = sqlx::query_scalar!(
            r#"SELECT store_report AS "own: Json<Report>" FROM jobs WHERE id = $1"#,
            id.0
        );
        let own = query.fetch_one(&self.pool).await?;
        Ok(own
            .into_iter()
            .flat_map(|own| own.0.findings)
            .find(|finding| finding.rule == Rule::ChecksumMismatch)
            .map(|finding| finding.message))
    }

    /// Adds what the service found itself. A note comes with no check.
    pub async fn add_check(
        &self,
        id: JobId,
        check: impl Into<Option<Check>>,
        finding: Option<Finding>,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        add_check(&mut tx, id, check, finding).await?;
        changes::announce(&mut tx, id).await?;
        Ok(tx.commit().await?)
    }
}

async fn joined(executor: impl PgExecutor<'_>, id: JobId) -> Result<Report> {
    let query = sqlx::query!(
        r#"SELECT state, report AS "master: Json<Report>", store_report AS "own: Json<Report>" FROM jobs WHERE id = $1"#,
        id.0
    );
    let row = query
        .fetch_optional(executor)
        .await?
        .ok_or(StoreError::NoSuchJob(id))?;
    let (mut findings, mut checks, mut fixed) = (Vec::new(), Vec::<Check>::new(), None);
    let (mut coverage, mut suppressed) = (None, None);
    let mut doubted = named::<State>(row.state)? != State::Succeeded;
    if let Some(Json(report)) = row.master {
        doubted |= report.verdict == Verdict::Unchecked;
        (findings, checks, fixed) = (report.findings, report.checks, report.fixed);
        (coverage, suppressed) = (report.coverage, report.suppressed);
    }
    if let Some(Json(report)) = row.own {
        findings.extend(report.findings);
        for check in report.checks {
            match checks.iter_mut().find(|known| known.rule == check.rule) {
                Some(known) if check.outcome == Outcome::Failed => *known = check,
                Some(_) => {}
                None => checks.push(check),
            }
        }
    }
    let mut report = Report {
        fixed,
        coverage,
        suppressed,
        ..Report::new(findings, checks)
    };
    if doubted && report.verdict == Verdict::Passed {
        report.verdict = Verdict::Unchecked;
    }
    Ok(report)
}

pub(super) async fn update_verdict(tx: &mut PgConnection, id: JobId) -> Result<()> {
    let verdict = joined(&mut *tx, id).await?.verdict;
    sqlx::query!(
        "UPDATE jobs SET verdict = $2 WHERE id = $1",
        id.0,
        verdict.as_str()
    )
    .execute(tx)
    .await?;
    Ok(())
}

pub(super) async fn add_check(
    tx: &mut PgConnection,
    id: JobId,
    check: impl Into<Option<Check>>,
    finding: Option<Finding>,
) -> Result<()> {
    let query = sqlx::query_scalar!(
        r#"SELECT store_report AS "own: Json<Report>" FROM jobs WHERE id = $1 FOR NO KEY UPDATE"#,
        id.0
    );
    let known = query.fetch_one(&mut *tx).await?;
    let (mut findings, mut checks) = known
        .map(|known| (known.0.findings, known.0.checks))
        .unwrap_or_default();
    findings.extend(finding);
    if let Some(check) = check.into() {
        checks.retain(|known| known.rule != check.rule);
        checks.push(check);
    }
    sqlx::query!(
        "UPDATE jobs SET store_report = $2::text::json WHERE id = $1",
        id.0,
        json(&Report::new(findings, checks))
    )
    .execute(&mut *tx)
    .await?;
    update_verdict(tx, id).await
}
