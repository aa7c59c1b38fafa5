//! Compares two results row by row.

use std::collections::VecDeque;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use table::element::Scalar;
use table::records::trim_end;
use table::schema::Schema;
use wire::spec::{Assembly, Reduce};

use super::rounding::{self, Cell, Likeness, Terms};
use crate::error::Result;
use crate::results::{self, Form};
use crate::store::{ChunkEntry, Job, Store, StoredChunk};

const SHOWN_ROWS: usize = 10;

/// Stored as the job's detail `verify`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    /// The second run, which is kept only if it differs.
    pub job: Option<i64>,
    pub split: String,
    pub differing: u64,
    /// Whether every difference is tiny beside other values of a sum.
    #[serde(default)]
    pub faint: bool,
    /// The rows of a sum that agree but for rounding.
    #[serde(default)]
    pub rounded: u64,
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

/// A result, a row at a time.
struct Rows<'a> {
    job: (&'a Store, i64),
    schema: Schema,
    chunks: BoxStream<'static, Result<StoredChunk>>,
    chunk: Option<StoredChunk>,
    /// Where the chunk's unread rows are, and which it is.
    unread: VecDeque<std::ops::Range<usize>>,
    read: u64,
    /// For a sum of floats: the slices' own chunks, and what they gave for this one.
    addends: Option<Vec<ChunkEntry>>,
    terms: Terms,
}

impl<'a> Rows<'a> {
    async fn open(store: &'a Store, job: &Job) -> Result<Self> {
        let schema = Form::of(job).schema()?;
        let has_floats = matches!(&schema, Schema::Binary(element)
            if element.columns.iter().any(|column| column.scalar == Scalar::Float));
        let addends = match job.spec.output().assembly {
            Some(Assembly::Reduce(Reduce::Sum)) if has_floats => Some(store.addends(job).await?),
            _ => None,
        };
        let chunks = results::chunks(store, job.id, store.chunk_entries(job).await?).boxed();
        Ok(Self {
            job: (store, job.id),
            schema,
            chunks,
            chunk: None,
            unread: VecDeque::new(),
            read: 0,
            addends,
            terms: Terms::default(),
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
            if let (Schema::Binary(element), Some(addends)) = (&self.schema, &self.addends) {
                self.terms = Terms::of(self.job, element, addends, chunk.entry).await?;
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

/// Of the next row of each. A record's padding may hold anything.
fn likeness(one: &Rows<'_>, two: &Rows<'_>) -> Likeness {
    let same_if = |is_same| {
        if is_same {
            Likeness::Same
        } else {
            Likeness::Different
        }
    };
    let Some((a, b)) = one.peek().zip(two.peek()) else {
        return Likeness::Different;
    };
    let (Schema::Binary(element), Schema::Binary(other)) = (&one.schema, &two.schema) else {
        return same_if(trim_end(a) == trim_end(b));
    };
    if a == b || a.len() != b.len() || element.columns.len() != other.columns.len() {
        return same_if(a == b);
    }
    let cells = element.columns.iter().enumerate().map(|(place, column)| {
        let bytes = column.offset..column.offset + column.size;
        if a[bytes.clone()] == b[bytes] || column.value(a) == column.value(b) {
            return Likeness::Same;
        }
        if one.addends.is_none() || two.addends.is_none() {
            return Likeness::Different;
        }
        let cells = [(one, a), (two, b)].map(|(rows, row)| {
            let first = rows.chunk.as_ref().map_or(0, |chunk| chunk.entry.index);
            let at = (rows.read - first) as usize * element.columns.len() + place;
            Cell {
                row,
                terms: &rows.terms,
                at,
            }
        });
        rounding::likeness(column, cells)
    });
    cells.max().unwrap_or(Likeness::Same)
}

pub async fn compare(store: &Store, job: &Job, second: &Job) -> Result<Verification> {
    let (mut one, mut two) = (
        Rows::open(store, job).await?,
        Rows::open(store, second).await?,
    );
    let (mut clear, mut faint, mut rounded) = (Verification::default(), Verification::default(), 0);
    for row in 0.. {
        one.fill().await?;
        two.fill().await?;
        if one.peek().or(two.peek()).is_none() {
            break;
        }
        let likeness = likeness(&one, &two);
        rounded += u64::from(likeness == Likeness::Rounded);
        if likeness >= Likeness::Faint {
            let found = if likeness == Likeness::Faint {
                &mut faint
            } else {
                &mut clear
            };
            found.differing += 1;
            if found.first.len() < SHOWN_ROWS {
                found.first.push(Difference {
                    row,
                    rank: one.rank(),
                    first: one.text(),
                    second: two.text(),
                });
            }
        }
        one.advance();
        two.advance();
    }
    let is_faint = clear.differing == 0 && faint.differing > 0;
    Ok(Verification {
        rows: [one.read, two.read],
        faint: is_faint,
        rounded,
        ..if is_faint { faint } else { clear }
    })
}
