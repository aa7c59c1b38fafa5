//! What a traced program did: its call sites, its traffic, and each process's use of time. Also a recording's way in.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use table::write::csv::record;
use trace::{CallSite, Efficiency, Pair, Profile, SiteRank, TracedBuffer};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use wire::spec::Kind;

use super::Routes;
use super::jobs::{created, idempotency_key};
use super::types::Job;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::{imports, jobs, uploads};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(sites))
        .routes(routes!(sites_csv))
        .routes(routes!(traffic))
        .routes(routes!(traffic_csv))
        .routes(routes!(sizes_csv))
        .routes(routes!(import))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JobName {
    /// The job's name in the dashboard.
    name: Option<String>,
}

/// Make a trace job of a recording
///
/// The body is a tar archive of the folder that `gatherboard record` wrote, with or without gzip.
#[utoipa::path(post, path = "/imports", tag = "jobs", params(JobName,
        ("Idempotency-Key" = Option<String>, Header, description = "The same key and archive give the same job")),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 201, description = "The job", body = Job)))]
async fn import(
    State(app): State<App>,
    Query(JobName { name }): Query<JobName>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let upload = uploads::save(&app, imports::ARCHIVE_NAME, body.into_data_stream()).await?;
    let spec = imports::spec_of_upload(&app, upload, name, Vec::new()).await?;
    let job = jobs::submit(&app, spec, idempotency_key(&headers)?).await?;
    Ok(created(&app, job))
}

/// Empty until the collector's first word.
async fn profile(app: &App, id: JobId) -> Result<Profile> {
    if app.store.job(id).await?.kind != Kind::Trace {
        return Err(Problem::not_found(
            "Only a trace job has call sites. See this job's contributions.",
        ));
    }
    Ok(app
        .store
        .detail(id, Profile::KEY, 0)
        .await?
        .unwrap_or_default())
}

/// A trace's call sites, with repeats folded, and how long each process waited
#[utoipa::path(get, path = "/jobs/{id}/sites", tag = "results", params(("id" = i64, Path)),
    responses((status = 200, description = "The sites and processes so far", body = Profile)))]
async fn sites(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Profile>> {
    Ok(Json(Profile {
        pairs: None,
        ..profile(&app, id).await?
    }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Exact {
    /// Leave text that a spreadsheet would run as a formula.
    #[serde(default)]
    exact: bool,
}

const SITE_COLUMNS: [&str; 11] = [
    "site", "call", "kind", "file", "line", "world", "rank", "calls", "bytes", "seconds",
    "findings",
];
const BUFFER_COLUMNS: [&str; 4] = ["count", "datatype", "buffer", "buffer_bytes"];

fn site_cells(site: &CallSite, row: &SiteRank) -> [String; SITE_COLUMNS.len()] {
    let (file, line) = match &site.location {
        Some(location) => (location.file.clone(), location.line.to_string()),
        None => (site.place.clone(), String::new()),
    };
    let own = site
        .findings
        .iter()
        .filter(|finding| finding.concerns(row.process()));
    let mut rules: Vec<&str> = own.map(|finding| finding.rule.id()).collect();
    rules.dedup();
    [
        site.id.to_string(),
        site.call.clone(),
        site.kind.as_str().into(),
        file,
        line,
        row.world.to_string(),
        row.rank.to_string(),
        row.calls.to_string(),
        row.bytes.to_string(),
        row.seconds.to_string(),
        rules.join(" "),
    ]
}

fn buffer_cells(buffer: Option<&TracedBuffer>) -> [String; BUFFER_COLUMNS.len()] {
    buffer.map_or_else(Default::default, |buffer| {
        let allocated = buffer
            .allocated_bytes
            .map(|bytes| bytes.to_string())
            .unwrap_or_default();
        [
            buffer.count.to_string(),
            buffer.datatype.clone(),
            buffer.description.clone(),
            allocated,
        ]
    })
}

/// A trace's call sites as CSV
#[utoipa::path(get, path = "/jobs/{id}/sites.csv", tag = "results", params(("id" = i64, Path), Exact),
    responses((status = 200, description = "A record for each site and rank", content_type = "text/csv")))]
async fn sites_csv(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(Exact { exact }): Query<Exact>,
) -> Result<impl IntoResponse> {
    let profile = profile(&app, id).await?;
    let mut csv = Vec::new();
    let sides =
        ["send", "receive"].map(|side| BUFFER_COLUMNS.map(|column| format!("{side}_{column}")));
    record(
        SITE_COLUMNS
            .map(String::from)
            .into_iter()
            .chain(sides.into_iter().flatten()),
        true,
        &mut csv,
    );
    for site in &profile.sites {
        for row in &site.ranks {
            let buffers = [row.send.as_ref(), row.receive.as_ref()].map(buffer_cells);
            record(
                site_cells(site, row)
                    .into_iter()
                    .chain(buffers.into_iter().flatten()),
                exact,
                &mut csv,
            );
        }
    }
    Ok(download(id, "sites", csv))
}

fn download(id: JobId, name: &str, csv: Vec<u8>) -> impl IntoResponse + use<> {
    let name = format!("attachment; filename=\"job-{id}-{name}.csv\"");
    (
        [
            (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
            (CONTENT_DISPOSITION, name),
        ],
        csv,
    )
}

#[derive(Serialize, ToSchema)]
struct Traffic {
    /// Each sender and destination that a point-to-point message passed between, in order.
    pairs: Vec<Pair>,
    /// In a very large trace, how many pairs are missing: those that sent least.
    pairs_left_out: usize,
    /// Null until some rank has computed.
    efficiency: Option<Efficiency>,
}

/// As [`profile`], but for a trace whose messages were counted.
async fn counted(app: &App, id: JobId) -> Result<Profile> {
    let profile = profile(app, id).await?;
    match profile.pairs.is_none() && !profile.sites.is_empty() {
        true => Err(Problem::not_found(
            "This trace is from a release that did not count messages. Run it again.",
        )),
        false => Ok(profile),
    }
}

/// A trace's messages from rank to rank, and how well it used its ranks
#[utoipa::path(get, path = "/jobs/{id}/traffic", tag = "results", params(("id" = i64, Path)),
    responses((status = 200, description = "The traffic so far", body = Traffic)))]
async fn traffic(State(app): State<App>, Path(id): Path<JobId>) -> Result<Json<Traffic>> {
    let profile = counted(&app, id).await?;
    Ok(Json(Traffic {
        efficiency: profile.efficiency(),
        pairs_left_out: profile.pairs_left_out,
        pairs: profile.pairs.unwrap_or_default(),
    }))
}

/// A trace's messages from rank to rank, as CSV
#[utoipa::path(get, path = "/jobs/{id}/traffic.csv", tag = "results", params(("id" = i64, Path)),
    responses((status = 200, description = "A record for each sender and destination", content_type = "text/csv")))]
async fn traffic_csv(State(app): State<App>, Path(id): Path<JobId>) -> Result<impl IntoResponse> {
    let (pairs, mut csv) = (
        counted(&app, id).await?.pairs.unwrap_or_default(),
        Vec::new(),
    );
    let columns = if pairs.iter().all(Pair::is_launched) {
        4
    } else {
        6
    };
    let header = ["from", "to", "messages", "bytes", "from_world", "to_world"];
    record(
        header[..columns].iter().map(ToString::to_string),
        true,
        &mut csv,
    );
    for pair in pairs {
        let cells = [
            pair.from.into(),
            pair.to.into(),
            pair.messages,
            pair.bytes,
            pair.from_world.into(),
            pair.to_world.into(),
        ];
        record(cells[..columns].iter().map(u64::to_string), true, &mut csv);
    }
    Ok(download(id, "traffic", csv))
}

/// The sizes of a trace's messages, as CSV
#[utoipa::path(get, path = "/jobs/{id}/sizes.csv", tag = "results", params(("id" = i64, Path), Exact),
    responses((status = 200, description = "A record for each site and range of sizes", content_type = "text/csv")))]
async fn sizes_csv(
    State(app): State<App>,
    Path(id): Path<JobId>,
    Query(Exact { exact }): Query<Exact>,
) -> Result<impl IntoResponse> {
    let mut csv = Vec::new();
    record(
        [
            "site",
            "call",
            "place",
            "least_bytes",
            "most_bytes",
            "messages",
        ]
        .map(String::from),
        true,
        &mut csv,
    );
    for site in counted(&app, id).await?.sites {
        for class in &site.sizes {
            let numbers = [class.least_bytes, class.most_bytes, class.messages]
                .map(|number| number.to_string());
            record(
                [site.id.to_string(), site.call.clone(), site.place.clone()]
                    .into_iter()
                    .chain(numbers),
                exact,
                &mut csv,
            );
        }
    }
    Ok(download(id, "sizes", csv))
}
