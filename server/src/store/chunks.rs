//! How a chunk's bytes lie in the tables: whole pages of them in `blocks`, and the rest in `chunks`.

use futures_util::TryStreamExt;
use sqlx::postgres::PgCopyIn;
use sqlx::{Executor, PgConnection, Row};
use wire::frame::Chunk;

use super::Store;
use super::compression::rows_of;
use super::error::Result;
use crate::model::JobId;

/// With its key, a block fills one 8 kB page.
const BLOCK_BYTES: usize = 8104;
/// Blocks take a query of their own to read, which a small chunk is not worth.
const LEAST_BLOCKS: usize = 16;
/// sqlx keeps a write buffer for each connection, as large as the largest message.
const MESSAGE_BYTES: usize = 128 << 10;

pub(super) struct NewChunk<'a> {
    pub chunk: &'a Chunk,
    pub summary: Option<&'a [u8]>,
    pub data: &'a [u8],
    /// The length of the rows, if `data` is those compressed.
    pub raw_bytes: Option<i32>,
}

impl NewChunk<'_> {
    fn slice(&self) -> [u8; 4] {
        self.chunk.slice.map_or(-1, u32::cast_signed).to_be_bytes()
    }

    fn blocks_and_rest(&self) -> (&[[u8; BLOCK_BYTES]], &[u8]) {
        match self.data.as_chunks() {
            (blocks, rest) if blocks.len() >= LEAST_BLOCKS => (blocks, rest),
            _ => (&[], self.data),
        }
    }
}

/// Binary `COPY`: a signature, then each row as its number of fields and their lengths and bytes.
struct Load<'a> {
    copy: PgCopyIn<&'a mut PgConnection>,
    unsent: Vec<u8>,
}

impl<'a> Load<'a> {
    async fn start(tx: &'a mut PgConnection, table: &str) -> Result<Self> {
        let statement = format!("COPY {table} FROM STDIN (FORMAT binary)");
        Ok(Self {
            copy: tx.copy_in_raw(&statement).await?,
            unsent: b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0".to_vec(),
        })
    }

    async fn row(&mut self, fields: &[Option<&[u8]>]) -> Result<()> {
        self.unsent.extend((fields.len() as i16).to_be_bytes());
        for field in fields {
            let len = field.map_or(-1, |bytes| bytes.len() as i32);
            self.unsent.extend(len.to_be_bytes());
            self.unsent.extend_from_slice(field.unwrap_or_default());
        }
        if self.unsent.len() >= MESSAGE_BYTES {
            self.copy.send(self.unsent.as_slice()).await?;
            self.unsent.clear();
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<()> {
        self.unsent.extend((-1i16).to_be_bytes());
        self.copy.send(self.unsent).await?;
        self.copy.finish().await?;
        Ok(())
    }
}

pub(super) async fn add(tx: &mut PgConnection, id: JobId, chunks: &[NewChunk<'_>]) -> Result<()> {
    if chunks.iter().any(|new| !new.blocks_and_rest().0.is_empty()) {
        let mut load = Load::start(tx, "blocks (job_id, slice, first_row, part, data)").await?;
        for new in chunks {
            for (part, block) in (0i32..).zip(new.blocks_and_rest().0) {
                load.row(&[
                    Some(&id.0.to_be_bytes()),
                    Some(&new.slice()),
                    Some(&new.chunk.first_row.to_be_bytes()),
                    Some(&part.to_be_bytes()),
                    Some(block),
                ])
                .await?;
            }
        }
        load.finish().await?;
    }
    if chunks.is_empty() {
        return Ok(());
    }
    let table = "chunks (job_id, slice, first_row, rank, rows, checksum, owners, summary, block_bytes, raw_bytes, data)";
    let mut load = Load::start(tx, table).await?;
    for new in chunks {
        let (chunk, (blocks, rest)) = (new.chunk, new.blocks_and_rest());
        let owners: Vec<u8> = chunk
            .owners
            .iter()
            .flat_map(|(rank, rows)| [rank, rows])
            .flat_map(|number| number.to_le_bytes())
            .collect();
        let rank = chunk.rank.map(u32::to_be_bytes);
        let raw_bytes = new.raw_bytes.map(i32::to_be_bytes);
        load.row(&[
            Some(&id.0.to_be_bytes()),
            Some(&new.slice()),
            Some(&chunk.first_row.to_be_bytes()),
            rank.as_ref().map(|rank| &rank[..]),
            Some(&chunk.rows.to_be_bytes()),
            Some(&i64::from(chunk.checksum.0).to_be_bytes()),
            (!owners.is_empty()).then_some(&owners),
            new.summary,
            Some(&((blocks.len() * BLOCK_BYTES) as i32).to_be_bytes()),
            raw_bytes.as_ref().map(|bytes| &bytes[..]),
            Some(rest),
        ])
        .await?;
    }
    load.finish().await
}

/// The bytes of one chunk's blocks, with room for the rest of it. `tx` is from [`Store::without_kept_plans`],
/// since a plan that was kept from when the table was small would scan all of it.
pub(super) async fn blocks(
    tx: &mut PgConnection,
    (id, slice, first_row): (JobId, i32, i64),
    block_bytes: usize,
) -> Result<Vec<u8>> {
    if block_bytes == 0 {
        return Ok(Vec::new());
    }
    let query = sqlx::query_scalar!(
        "SELECT data FROM blocks WHERE job_id = $1 AND slice = $2 AND first_row = $3 ORDER BY part",
        id.0,
        slice,
        first_row
    );
    // As rows, whose bytes can be borrowed.
    let (mut rows, mut data) = (
        tx.fetch(query),
        Vec::with_capacity(block_bytes + BLOCK_BYTES),
    );
    while let Some(row) = rows.try_next().await? {
        data.extend_from_slice(row.try_get(0)?);
    }
    Ok(data)
}

impl Store {
    /// The first chunk of one slice's own output that starts at `row` or later: its first row,
    /// checksum and bytes.
    pub async fn slice_chunk(
        &self,
        id: JobId,
        slice: i32,
        row: i64,
    ) -> Result<Option<(i64, i64, Vec<u8>)>> {
        let query = sqlx::query!(
            "SELECT first_row, checksum, block_bytes, raw_bytes, data FROM chunks
             WHERE job_id = $1 AND slice = $2 AND first_row >= $3 ORDER BY first_row LIMIT 1",
            id.0,
            slice,
            row
        );
        let mut tx = self.without_kept_plans().await?;
        let Some(chunk) = query.fetch_optional(&mut *tx).await? else {
            return Ok(None);
        };
        let key = (id, slice, chunk.first_row);
        let mut data = blocks(&mut tx, key, chunk.block_bytes as usize).await?;
        data.extend(chunk.data);
        let data = rows_of(data, chunk.raw_bytes);
        Ok(Some((chunk.first_row, chunk.checksum, data)))
    }
}
