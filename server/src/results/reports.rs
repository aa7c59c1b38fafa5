//! A job's contributions and findings as CSV.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rules::{Finding, Outcome};
use table::write::csv::record;
use wire::frame::Contribution;

use super::Export;
use crate::{
    error::Result,
    store::{ContributionQuery, Job, Store},
};

/// A column's name, and how its cell is made.
type Column<T> = (&'static str, fn(&T) -> String);

fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn spaced(items: impl IntoIterator<Item = impl ToString>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(" ")
}

fn rules(one: &Contribution, outcome: Outcome) -> String {
    spaced(
        one.checks
            .iter()
            .filter(|check| check.outcome == outcome)
            .map(|check| check.rule),
    )
}

const CONTRIBUTIONS: &[Column<Contribution>] = &[
    ("rank", |one| one.rank.to_string()),
    ("host", |one| one.host.clone()),
    ("count", |one| one.count.to_string()),
    ("displacement", |one| optional(one.displacement)),
    ("bytes", |one| one.bytes.to_string()),
    ("checksum", |one| optional(one.checksum)),
    ("slice", |one| one.slice.to_string()),
    ("state", |one| one.state.as_str().into()),
    ("input_start", |one| {
        optional(one.input.map(|span| span.start))
    }),
    ("input_count", |one| {
        optional(one.input.map(|span| span.count))
    }),
    ("tile_start", |one| {
        spaced(one.tile.iter().flat_map(|tile| &tile.start))
    }),
    ("tile_size", |one| {
        spaced(one.tile.iter().flat_map(|tile| &tile.size))
    }),
    ("started_ms", |one| one.started_ms.to_string()),
    ("ended_ms", |one| optional(one.ended_ms)),
    ("waited_ms", |one| one.waited_ms.to_string()),
    ("cpu_ms", |one| optional(one.cpu_ms)),
    ("peak_memory_bytes", |one| optional(one.peak_memory_bytes)),
    ("exit_code", |one| optional(one.exit_code)),
    ("signal", |one| optional(one.signal)),
    ("checks_passed", |one| rules(one, Outcome::Passed)),
    ("checks_failed", |one| rules(one, Outcome::Failed)),
    ("checks_unchecked", |one| rules(one, Outcome::Unchecked)),
    ("error", |one| optional(one.error.as_ref())),
];

const FINDINGS: &[Column<Finding>] = &[
    ("rule", |one| one.rule.to_string()),
    ("severity", |one| one.severity.to_string()),
    ("ranks", |one| spaced(&one.ranks)),
    ("cause", |one| optional(one.cause)),
    ("message", |one| one.message.clone()),
    ("file", |one| {
        optional(one.location.as_ref().map(|location| &location.file))
    }),
    ("line", |one| {
        optional(one.location.as_ref().map(|location| location.line))
    }),
];

fn header<T>(columns: &[Column<T>]) -> Vec<u8> {
    let mut out = Vec::new();
    record(columns.iter().map(|(name, _)| name), true, &mut out);
    out
}

fn records<T>(columns: &[Column<T>], items: &[T], exact: bool) -> Bytes {
    let mut out = Vec::new();
    items
        .iter()
        .for_each(|item| record(columns.iter().map(|(_, cell)| cell(item)), exact, &mut out));
    out.into()
}

pub fn contributions_csv(store: &Store, job: &Job, exact: bool) -> Export {
    let (store, id) = (store.clone(), job.id);
    let pages = stream::try_unfold(Some(0), move |cursor| {
        let store = store.clone();
        async move {
            if cursor.is_none() {
                // A job that was deleted meanwhile just runs out of pages.
                store.job(id).await?;
                return Ok(None);
            }
            let wanted = ContributionQuery {
                cursor,
                limit: Some(5000),
                ..ContributionQuery::default()
            };
            let (page, next) = store.contributions(id, &wanted).await?;
            Ok(Some((records(CONTRIBUTIONS, &page, exact), next)))
        }
    });
    Export::csv(header(CONTRIBUTIONS), pages.boxed())
}

pub async fn findings_csv(store: &Store, job: &Job, exact: bool) -> Result<Export> {
    let rows = records(FINDINGS, &store.report(job.id).await?.findings, exact);
    Ok(Export::csv(
        header(FINDINGS),
        stream::iter([Ok(rows)]).boxed(),
    ))
}
