//! A result a row at a time, for comparing it with another. One chunk is held at once.

use std::collections::VecDeque;
use std::ops::Range;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use table::schema::Schema;

use super::{Form, chunks};
use crate::error::Result;
use crate::store::{ChunkEntry, Job, Store, StoredChunk};

pub struct Rows {
    pub schema: Schema,
    /// The rows before the current one.
    pub read: u64,
    chunks: BoxStream<'static, Result<StoredChunk>>,
    chunk: Option<StoredChunk>,
    /// Where the chunk's unread rows are.
    unread: VecDeque<Range<usize>>,
}

impl Rows {
    pub async fn open(store: &Store, job: &Job) -> Result<Self> {
        Ok(Self {
            schema: Form::of(job).schema()?,
            read: 0,
            chunks: chunks(store, job.id, store.chunk_entries(job).await?)
                .fuse()
                .boxed(),
            chunk: None,
            unread: VecDeque::new(),
        })
    }

    /// Fetches the current row, if there is one. Gives its chunk if that is a new one.
    pub async fn fill(&mut self) -> Result<Option<ChunkEntry>> {
        let mut fetched = None;
        while self.unread.is_empty()
            && let Some(chunk) = self.chunks.try_next().await?
        {
            let start = chunk.data.as_ptr().addr();
            self.unread = self
                .schema
                .rows(&chunk.data)
                .map(|row| row.as_ptr().addr() - start..row.as_ptr().addr() - start + row.len())
                .collect();
            fetched = Some(chunk.entry);
            self.chunk = Some(chunk);
        }
        Ok(fetched)
    }

    pub fn peek(&self) -> Option<&[u8]> {
        Some(&self.chunk.as_ref()?.data[self.unread.front()?.clone()])
    }

    /// The current row's place in its chunk.
    pub fn place(&self) -> usize {
        let first = self.chunk.as_ref().map_or(0, |chunk| chunk.entry.index);
        (self.read - first) as usize
    }

    /// The start of the current row, for showing.
    pub fn text(&self) -> Option<String> {
        let cells = self.schema.texts(self.peek()?, 32);
        Some(table::excerpt(cells.join(",").as_bytes()))
    }

    /// Who wrote the current row.
    pub fn rank(&self) -> Option<u32> {
        let chunk = self.chunk.as_ref().filter(|_| !self.unread.is_empty())?;
        let mut end = chunk.entry.index;
        let owner = chunk.owners.iter().find(|owner| {
            end += u64::from(owner.1);
            self.read < end
        });
        let rank = owner.map(|owner| owner.0).or(chunk.entry.rank);
        rank.filter(|&rank| rank != u32::MAX)
    }

    pub fn advance(&mut self) {
        self.read += u64::from(self.unread.pop_front().is_some());
    }
}
