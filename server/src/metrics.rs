//! Prometheus metrics, and a log line for each request that went wrong.

use std::sync::LazyLock;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::app::App;
use crate::error::{Problem, Result};
use crate::model;

type Labels = Vec<(&'static str, String)>;

static REQUESTS: LazyLock<Family<Labels, Histogram>> = LazyLock::new(|| {
    Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8)))
});
pub static INGESTED_BYTES: LazyLock<Counter> = LazyLock::new(Counter::default);

pub async fn observe(request: Request, next: Next) -> Response {
    // The route's pattern, never its address: that may hold a token, and has no end of values.
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map_or("other", MatchedPath::as_str)
        .to_owned();
    let (method, started) = (request.method().clone(), Instant::now());
    let response = next.run(request).await;
    let status = response.status();
    if status.is_server_error() {
        tracing::warn!(%method, route, status = status.as_u16(), "request failed");
    }
    let labels = vec![("route", route), ("status", status.as_str().to_owned())];
    REQUESTS
        .get_or_create(&labels)
        .observe(started.elapsed().as_secs_f64());
    response
}

pub async fn report(State(app): State<App>) -> Result<Response> {
    let counts = app.store.job_counts().await?;
    let jobs = Family::<Labels, Gauge>::default();
    for state in model::State::ALL.map(model::State::as_str) {
        let count = counts
            .iter()
            .find(|count| count.0 == state)
            .map_or(0, |count| count.1);
        jobs.get_or_create(&vec![("state", state.to_owned())])
            .set(count);
    }
    let mut registry = Registry::with_prefix("gatherboard");
    registry.register("jobs", "Jobs in the database", jobs);
    registry.register(
        "ingested_bytes",
        "Bytes received from masters",
        INGESTED_BYTES.clone(),
    );
    registry.register(
        "request_seconds",
        "Time to the start of the answer",
        REQUESTS.clone(),
    );
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(Problem::internal)?;
    Ok((
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
        .into_response())
}
