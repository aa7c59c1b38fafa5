//! Runs a job again on another split, and compares the two results row by row.

use std::collections::VecDeque;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use layout::{Check, Finding, Rule, Span};
use serde::{Deserialize, Serialize};
use table::element::Scalar;
use table::records::trim_end;
use table::schema::Schema;
use wire::plan::Plan;
use wire::spec::{Assembly, JobSpec, Reduce, Split, SplitBy};

use super::{Running, runner};
use crate::app::App;
use crate::error::Result;
use crate::jobs;
use crate::results::{self, Form};
use crate::store::{Ending, Job, NewJob, State, StoredChunk};

const SHOWN_ROWS: usize = 10;

/// Stored as the job's detail `verify`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    /// The second run, which is kept only if it differs.
    pub job: Option<i64>,
    pub split: String,
    pub differing: u64,
    /// The rows of each result.
    pub rows: [u64; 2],
    pub first: Vec<Difference>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Difference {
    pub row: u64,
    /// Who wrote it in the first run.
    pub rank: Option<u32>,
    pub first: String,
    pub second: String,
}

/// A split with other edges, and its description. N and N - 1 parts share none in a long table.
fn other_split(plan: &Plan) -> Option<(JobSpec, String)> {
    let mut spec = JobSpec {
        verify: false,
        ..plan.spec.clone()
    };
    let split = plan.spec.split();
    let other = |parts: u64| if parts > 1 { parts - 1 } else { 2 };
    if let (Some(grid), Some(array)) = (&split.grid, &plan.array) {
        let mut grid: Vec<u64> = grid
            .iter()
            .zip(&array.shape)
            .map(|(&parts, &length)| parts.min(length).max(1))
            .collect();
        match grid.iter().all(|&parts| parts == 1) {
            true => grid[array.shape.iter().position(|&length| length > 1)?] = 2,
            false => grid
                .iter_mut()
                .for_each(|parts| *parts = (*parts - 1).max(1)),
        }
        let words = format!(
            "a grid of {}",
            grid.iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join("×")
        );
        spec.split = Some(Split {
            grid: Some(grid),
            ..split
        });
        return Some((spec, words));
    }
    let rows: Option<u64> = plan
        .slices
        .iter()
        .map(|slice| slice.span.map(|span| span.count))
        .sum();
    if rows.is_some_and(|rows| rows < 2) {
        return None;
    }
    let parts = plan.slices.iter().filter(|slice| !slice.is_empty()).count() as u64;
    let ranks = other(parts.min(u64::from(spec.worker_ranks()) + 1)) as u32;
    spec.ranks = Some(ranks);
    spec.split = Some(Split {
        by: SplitBy::Block,
        rows: None,
        ..split
    });
    Some((
        spec,
        format!(
            "a block split on {ranks} rank{}",
            if ranks == 1 { "" } else { "s" }
        ),
    ))
}

/// The first run has succeeded with `ending`, which this adds to.
pub async fn verify(app: &App, first: &Running, ending: Ending) -> Ending {
    match attempt(app, first, &ending.summary).await {
        Ok(ending) => ending,
        Err(problem) => Ending::failed(format!(
            "{} It could not be verified. {problem}",
            ending.summary
        )),
    }
}

async fn attempt(app: &App, first: &Running, summary: &str) -> Result<Ending> {
    let succeeded = |more: &str| Ending {
        state: State::Succeeded,
        summary: format!("{summary} {more}"),
    };
    let Some((mut spec, split)) = other_split(&first.plan) else {
        let reason = "The input is too small to be split another way.";
        app.store
            .add_check(
                first.id,
                Check::unchecked(Rule::SplitMismatch, reason),
                None,
            )
            .await?;
        return Ok(succeeded(reason));
    };
    spec.name = Some(format!("Verification of job {}", first.id));
    let new = NewJob {
        verifies: Some((first.id, &app.id)),
        ..jobs::resolve(app, spec).await?.into_new_job()
    };
    let second = app.store.insert_job(new, app.config.max_queued).await?;
    if app.store.job(first.id).await?.cancel_requested {
        app.store.cancel(second.id).await?;
    }
    runner::run_boxed(app.clone(), second.clone()).await;
    let (job, second) = (
        app.store.job(first.id).await?,
        app.store.job(second.id).await?,
    );
    if second.state != State::Succeeded {
        let summary = format!(
            "{summary} Its verification on {split}, job {}, {}: {}",
            second.id,
            second.state.as_str(),
            second.summary
        );
        return Ok(Ending {
            state: second.state,
            summary,
        });
    }

    let mut found = Verification {
        split,
        ..compare(app, &job, &second).await?
    };
    let finding = explain(&job, &second, &found);
    match &finding {
        Some(_) => found.job = Some(second.id),
        None => app.store.delete_job(second.id).await?,
    }
    app.store.put_detail(job.id, "verify", 0, &found).await?;
    let ending = succeeded(&finding.as_ref().map_or(
        format!("Run again on {}, it gave the same result.", found.split),
        |finding| finding.message.clone(),
    ));
    let check = if finding.is_some() {
        Check::failed
    } else {
        Check::passed
    };
    app.store
        .add_check(job.id, check(Rule::SplitMismatch), finding)
        .await?;
    Ok(ending)
}

fn explain(job: &Job, second: &Job, found: &Verification) -> Option<Finding> {
    let [one, two] = [job, second].map(|job| Form::of(job).header);
    let what = match found.first.first() {
        _ if trim_end(&one) != trim_end(&two) && found.rows[0] > 0 => format!(
            "the header was `{}`, not `{}`",
            table::excerpt(&two),
            table::excerpt(&one)
        ),
        None => return None,
        Some(first) => {
            let rows = found
                .first
                .iter()
                .map(|difference| difference.row.to_string())
                .collect::<Vec<_>>()
                .join(", ");
            let unit = if job.spec.output_format() == table::Format::Binary {
                "element"
            } else {
                "row"
            };
            let total = found.rows[0].max(found.rows[1]);
            format!(
                "{} of {total} {unit}s differ, first {rows} (from 0); {unit} {} is `{}` here and `{}` there",
                found.differing, first.row, first.first, first.second
            )
        }
    };
    let remedy = match job.spec.split().halo {
        0 => "If a row depends on its neighbours, give a halo; a program that depends on all of its input, its rank or chance cannot be split.".into(),
        halo => format!("The halo of {halo} is probably too short: make it as long as the program's reach."),
    };
    let mut ranks: Vec<u32> = found
        .first
        .iter()
        .filter_map(|difference| difference.rank)
        .collect();
    ranks.sort_unstable();
    ranks.dedup();
    let elements = found.first.first().map(|first| Span {
        start: first.row.cast_signed(),
        end: first.row.cast_signed() + 1,
    });
    Some(Finding {
        elements,
        ..Finding::new(
            Rule::SplitMismatch,
            ranks,
            format!("Run again on {}, {what}. {remedy}", found.split),
        )
    })
}

/// A result, a row at a time.
struct Rows {
    schema: Schema,
    chunks: BoxStream<'static, Result<StoredChunk>>,
    chunk: Option<StoredChunk>,
    /// Where the chunk's unread rows are, and which it is.
    unread: VecDeque<std::ops::Range<usize>>,
    read: u64,
    /// The largest float in the chunk, by which rounding is judged.
    scale: f64,
}

impl Rows {
    async fn open(app: &App, job: &Job) -> Result<Self> {
        let chunks =
            results::chunks(&app.store, job.id, app.store.chunk_entries(job).await?).boxed();
        Ok(Self {
            schema: Form::of(job).schema()?,
            chunks,
            chunk: None,
            unread: VecDeque::new(),
            read: 0,
            scale: 0.0,
        })
    }

    async fn fill(&mut self) -> Result<()> {
        while self.unread.is_empty()
            && let Some(chunk) = self.chunks.try_next().await?
        {
            let start = chunk.data.as_ptr().addr();
            self.unread = self
                .schema
                .rows(&chunk.data)
                .map(|row| row.as_ptr().addr() - start..row.as_ptr().addr() - start + row.len())
                .collect();
            if let Schema::Binary(element) = &self.schema {
                let values = chunk.data.chunks_exact(element.extent).flat_map(|row| {
                    element
                        .columns
                        .iter()
                        .filter(|column| column.scalar == Scalar::Float)
                        .filter_map(|column| column.value(row).as_f64())
                });
                self.scale = values
                    .map(f64::abs)
                    .filter(|value| value.is_finite())
                    .fold(0.0, f64::max);
            }
            self.chunk = Some(chunk);
        }
        Ok(())
    }

    fn peek(&self) -> Option<&[u8]> {
        Some(&self.chunk.as_ref()?.data[self.unread.front()?.clone()])
    }

    fn text(&self) -> String {
        self.peek().map_or("no row".into(), |row| {
            table::excerpt(self.schema.texts(row, 32).join(",").as_bytes())
        })
    }

    fn rank(&self) -> Option<u32> {
        let chunk = self.chunk.as_ref().filter(|_| !self.unread.is_empty())?;
        let mut end = chunk.entry.index;
        let owner = chunk.owners.iter().find(|owner| {
            end += u64::from(owner.1);
            self.read < end
        });
        owner.map(|owner| owner.0).or(chunk.entry.rank)
    }

    fn advance(&mut self) {
        self.read += u64::from(self.unread.pop_front().is_some());
    }
}

/// A record's padding may hold anything, and a sum of floats rounds differently on each split.
fn same(schema: &Schema, a: &[u8], b: &[u8], sum_scale: Option<f64>) -> bool {
    let Schema::Binary(element) = schema else {
        return trim_end(a) == trim_end(b);
    };
    a == b
        || a.len() == b.len()
            && element.columns.iter().all(|column| {
                let (x, y) = (column.value(a), column.value(b));
                let cell = column.offset..column.offset + column.size;
                let tolerance = if column.size == 4 { 1e-4 } else { 1e-10 };
                let floats = x
                    .as_f64()
                    .zip(y.as_f64())
                    .zip(sum_scale)
                    .filter(|_| column.scalar == Scalar::Float);
                a[cell.clone()] == b[cell]
                    || x == y
                    || floats.is_some_and(|((x, y), scale)| (x - y).abs() <= tolerance * scale)
            })
}

async fn compare(app: &App, job: &Job, second: &Job) -> Result<Verification> {
    let (mut one, mut two) = (Rows::open(app, job).await?, Rows::open(app, second).await?);
    let is_sum = job.spec.assembly() == Some(Assembly::Reduce(Reduce::Sum));
    let mut found = Verification::default();
    for row in 0.. {
        one.fill().await?;
        two.fill().await?;
        let is_same = match (one.peek(), two.peek()) {
            (None, None) => break,
            (Some(a), Some(b)) => same(&one.schema, a, b, is_sum.then_some(one.scale)),
            _ => false,
        };
        found.differing += u64::from(!is_same);
        if !is_same && found.first.len() < SHOWN_ROWS {
            found.first.push(Difference {
                row,
                rank: one.rank(),
                first: one.text(),
                second: two.text(),
            });
        }
        one.advance();
        two.advance();
    }
    Ok(Verification {
        rows: [one.read, two.read],
        ..found
    })
}
