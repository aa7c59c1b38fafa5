//! The routes of a job's master. They are private to one release, and take only the job's token.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::{Body, Bytes};
use axum::extract::{FromRequestParts, Path, Query, RawPathParams, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use serde::Deserialize;
use tokio::time::Instant;
use wire::Checksum;
use wire::frame::{self, Frame};

use super::read_body;
use crate::app::App;
use crate::auth;
use crate::error::{Problem, Result};
use crate::model;
use crate::model::JobId;
use crate::running::{Lost, Running};
use crate::store::{Ending, Inspected};

const BLOCK_BYTES: u64 = 512 << 10;

pub fn router() -> Router<App> {
    Router::new()
        .route("/master/{id}/plan", get(plan))
        .route("/master/{id}/frames", post(frames))
        .route("/master/{id}/files/{index}", get(file))
        .route("/master/{id}/input/{slice}", get(input))
        .route("/master/{id}/output/{slice}", get(output))
        .route("/master/{id}/earlier-output/{slice}", get(earlier_output))
}

/// The running job whose token the request holds.
struct Master(Arc<Running>);

impl FromRequestParts<App> for Master {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let params = RawPathParams::from_request_parts(parts, app).await.ok();
        let id = params.and_then(|params| params.iter().next()?.1.parse().ok());
        let running = id.and_then(|id| app.running.get(id));
        let running = running.filter(|running| {
            auth::bearer(&parts.headers)
                .is_some_and(|token| crate::tokens::same(token, &running.token))
        });
        let running = running.ok_or_else(|| {
            Problem::new(
                StatusCode::UNAUTHORIZED,
                "This is not the token of that running job.",
            )
        })?;
        running.heard.send_replace(Some(Instant::now()));
        Ok(Self(running))
    }
}

async fn plan(Master(job): Master) -> Response {
    Json(&job.plan).into_response()
}

async fn frames(State(app): State<App>, Master(job): Master, body: Body) -> Result<StatusCode> {
    let bytes = read_body(body, wire::limits::MAX_BATCH_BYTES).await?;
    // In a task of its own, so that a lost connection cannot cut a transaction short.
    tokio::spawn(async move {
        let stored = store_batch(&app, &job, &bytes).await;
        match &stored {
            Err(problem) if !problem.is_passing() => job.end(Ending::failed(format!(
                "The job's output could not be stored. {problem}"
            ))),
            _ => {}
        }
        stored.map(|()| StatusCode::NO_CONTENT)
    })
    .await?
}

async fn store_batch(app: &App, job: &Running, bytes: &[u8]) -> Result<()> {
    let mut batch =
        frame::decode(bytes).map_err(|error| Problem::invalid("body", error.to_string()))?;
    // With no frames, it only says that the master lives, and takes no sequence number.
    if batch.frames.is_empty() {
        return Ok(());
    }
    job.has_begun.store(true, Ordering::Relaxed);
    batch.sequence = batch.sequence.saturating_add(job.sequence_base);
    let has_rows = batch
        .frames
        .iter()
        .any(|(frame, _)| matches!(frame, Frame::Chunk(_) | Frame::OutputPart { .. }));
    if has_rows && app.config.database_url().is_none() {
        app.data_dir.check_room()?;
    }
    let mut heading = job.heading.lock().await.clone();
    let inspected = tokio::task::block_in_place(|| {
        let mut inspected = Vec::new();
        for (frame, data) in &batch.frames {
            match frame {
                Frame::Heading(new) => heading.clone_from(new),
                Frame::Chunk(chunk) => inspected.push(Inspected {
                    checksum: Checksum::of(data),
                    summary: job.digester.digest(&heading, chunk, data),
                    compressed: crate::store::compress(data),
                }),
                _ => {}
            }
        }
        inspected
    });
    if batch
        .frames
        .iter()
        .any(|(frame, _)| matches!(frame, Frame::Heading(_)))
    {
        *job.heading.lock().await = heading;
    }
    let stored = app
        .store
        .ingest(job.id, job.kind, &batch, &inspected, app.config.max_result)
        .await;
    job.heard.send_replace(Some(Instant::now()));
    stored?;
    crate::metrics::INGESTED_BYTES.inc_by(bytes.len() as u64);
    for (frame, _) in &batch.frames {
        if let Frame::Lost { hosts, summary } = frame {
            job.lose(Lost {
                why: summary.clone(),
                hosts: hosts.clone(),
            });
        }
    }
    if let Some((Frame::End { succeeded, summary }, _)) = batch.frames.last() {
        let state = if *succeeded {
            model::State::Succeeded
        } else {
            model::State::Failed
        };
        job.end(match app.store.damage(job.id).await? {
            Some(message) => Ending::failed(message),
            None => Ending {
                state,
                summary: summary.clone(),
            },
        });
    }
    Ok(())
}

/// Where a download that broke off goes on.
#[derive(Deserialize)]
struct Resume {
    #[serde(default)]
    offset: u64,
}

/// Streams from `offset`, holding a thread only while a block is being read.
fn download(source: impl Read + Send + 'static, offset: u64) -> Body {
    Body::from_stream(stream::try_unfold(
        (source, offset),
        async |(mut source, skip)| {
            let read = tokio::task::spawn_blocking(move || {
                std::io::copy(&mut source.by_ref().take(skip), &mut std::io::sink())?;
                let mut block = Vec::with_capacity(BLOCK_BYTES as usize);
                source.by_ref().take(BLOCK_BYTES).read_to_end(&mut block)?;
                std::io::Result::Ok((!block.is_empty()).then(|| (Bytes::from(block), (source, 0))))
            });
            read.await?
        },
    ))
}

async fn file(
    Master(job): Master,
    Path((_, index)): Path<(JobId, usize)>,
    Query(from): Query<Resume>,
) -> Result<Body> {
    let path = job
        .files
        .get(index)
        .ok_or_else(|| Problem::not_found("The job has no such file."))?;
    Ok(download(std::fs::File::open(path)?, from.offset))
}

async fn input(
    Master(job): Master,
    Path((_, slice)): Path<(JobId, usize)>,
    Query(from): Query<Resume>,
) -> Result<Body> {
    let input = job
        .input
        .as_ref()
        .filter(|input| slice < input.slices.len());
    let input = input.ok_or_else(|| Problem::not_found("The job has no such slice."))?;
    Ok(download(input.stdin(slice)?, from.offset))
}

/// What a slice wrote, for the master to assemble the result from.
async fn output(
    State(app): State<App>,
    Master(job): Master,
    Path((_, slice)): Path<(JobId, u32)>,
    Query(from): Query<Resume>,
) -> Result<Body> {
    if let Some(message) = app.store.damage(job.id).await? {
        job.end(Ending::failed(&message));
        return Err(Problem::conflict(message));
    }
    let id = job.id;
    Ok(stored_rows(app, job, id, slice, from))
}

/// What a slice wrote in the job that this one reruns, for a rank to add the rows that failed to.
async fn earlier_output(
    State(app): State<App>,
    Master(job): Master,
    Path((_, slice)): Path<(JobId, u32)>,
    Query(from): Query<Resume>,
) -> Result<Body> {
    let earlier = job
        .rerun_of
        .ok_or_else(|| Problem::not_found("The job is no rerun."))?;
    app.store.job(earlier).await?;
    Ok(stored_rows(app, job, earlier, slice, from))
}

fn stored_rows(app: App, job: Arc<Running>, id: JobId, slice: u32, from: Resume) -> Body {
    Body::from_stream(stream::try_unfold(
        (app, job, 0, from.offset as usize),
        move |(app, job, row, skip)| async move {
            let Some((first_row, checksum, data)) =
                app.store.slice_chunk(id, slice.cast_signed(), row).await?
            else {
                return Ok(None);
            };
            if i64::from(Checksum::of(&data).0) != checksum {
                let message = format!(
                    "The stored output of slice {slice} no longer has its checksum. Run the job again."
                );
                job.end(Ending::failed(&message));
                return Err(Problem::internal(message));
            }
            let skipped = skip.min(data.len());
            Ok(Some((
                Bytes::from(data).slice(skipped..),
                (app, job, first_row + 1, skip - skipped),
            )))
        },
    ))
}
