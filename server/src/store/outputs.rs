//! The files that a run's programs wrote, and that its job keeps.

use rules::Check;
use sqlx::PgConnection;
use wire::Checksum;
use wire::frame::{Frame, OutputKey};
use wire::limits::MAX_OUTPUTS;

use super::error::{Result, StoreError};
use super::{Store, report};
use crate::model::JobId;
use rules::AlteredData;

#[derive(Clone, Debug)]
pub struct Output {
    pub id: i64,
    pub key: OutputKey,
    pub rank: u32,
    pub bytes: u64,
    pub checksum: Checksum,
}

#[derive(Clone, Copy)]
pub struct OutputTotals {
    pub files: i64,
    pub bytes: i64,
}

/// Reads the [`Output`]s that the rest of a `SELECT` chooses.
macro_rules! select_outputs {
    ($rest:tt, $($argument:expr),*) => {
        sqlx::query!("SELECT id, slice, input_row, name, rank, bytes, checksum FROM outputs " + $rest, $($argument),*)
            .map(|row| Output {
                id: row.id,
                key: OutputKey {
                    slice: row.slice.cast_unsigned(),
                    row: row.input_row.try_into().ok(),
                    name: row.name,
                },
                rank: row.rank.cast_unsigned(),
                bytes: row.bytes.cast_unsigned(),
                checksum: Checksum(row.checksum as u32),
            })
    };
}

fn columns(key: &OutputKey) -> (i32, i64, &str) {
    (
        key.slice.cast_signed(),
        key.row.map_or(-1, u64::cast_signed),
        &key.name,
    )
}

impl Store {
    pub async fn output_totals(&self, id: JobId) -> Result<OutputTotals> {
        let query = sqlx::query_as!(
            OutputTotals,
            "SELECT output_files AS files, output_bytes AS bytes FROM jobs WHERE id = $1",
            id.0
        );
        query
            .fetch_optional(&self.pool)
            .await?
            .ok_or(StoreError::NoSuchJob(id))
    }

    /// In input order and then by name, leaving out those up to `after` and then `skip` more.
    pub async fn outputs(
        &self,
        id: JobId,
        after: Option<&OutputKey>,
        skip: u32,
        limit: u32,
    ) -> Result<Vec<Output>> {
        let (slice, row, name) = after.map_or((-1, -1, ""), columns);
        let query = select_outputs!(
            "WHERE job_id = $1 AND (slice, input_row, name) > ($2, $3, $4) ORDER BY slice, input_row, name OFFSET $5 LIMIT $6",
            id.0,
            slice,
            row,
            name,
            i64::from(skip),
            i64::from(limit)
        );
        Ok(query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?)
    }

    pub async fn output(&self, id: JobId, output: i64) -> Result<Option<Output>> {
        let query = select_outputs!("WHERE job_id = $1 AND id = $2", id.0, output);
        Ok(query.fetch_optional(&self.pool).await?)
    }

    /// Whether two slices or rows wrote files of one name.
    pub async fn output_names_repeat(&self, id: JobId) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"SELECT count(DISTINCT name) < count(*) AS "repeat!" FROM outputs WHERE job_id = $1"#,
            id.0
        );
        Ok(query.fetch_one(&self.pool).await?)
    }

    /// How many files only one of two jobs kept, or have other sizes or checksums, and the first ten names.
    pub async fn differing_outputs(&self, [a, b]: [JobId; 2]) -> Result<(u64, Vec<String>)> {
        let query = sqlx::query!(
            r#"SELECT name, count(*) OVER () AS "total!" FROM (
                   SELECT DISTINCT input_row, name FROM outputs WHERE job_id IN ($1, $2)
                   GROUP BY input_row, name, bytes, checksum
                   HAVING count(*) FILTER (WHERE job_id = $1) <> count(*) FILTER (WHERE job_id = $2)) differing
               ORDER BY input_row, name LIMIT 10"#,
            a.0,
            b.0
        );
        let rows = query
            .fetch_all(&mut *self.without_kept_plans().await?)
            .await?;
        let total = rows.first().map_or(0, |row| row.total.cast_unsigned());
        Ok((total, rows.into_iter().map(|row| row.name).collect()))
    }

    /// The part of a file that starts at `offset`, checked against its checksum.
    pub async fn output_part(&self, id: JobId, key: &OutputKey, offset: u64) -> Result<Vec<u8>> {
        let (slice, row, name) = columns(key);
        let query = sqlx::query!(
            "SELECT checksum, data FROM output_parts
             WHERE job_id = $1 AND slice = $2 AND input_row = $3 AND name = $4 AND first_byte = $5",
            id.0,
            slice,
            row,
            name,
            offset.cast_signed()
        );
        let part = query
            .fetch_optional(&mut *self.without_kept_plans().await?)
            .await?;
        let part = part.ok_or(StoreError::ResultReplaced(id))?;
        match i64::from(Checksum::of(&part.data).0) == part.checksum && !part.data.is_empty() {
            true => Ok(part.data),
            false => Err(StoreError::OutputDamaged {
                id,
                name: name.into(),
            }),
        }
    }
}

/// The columns of the rows that a batch adds to either table.
#[derive(Default)]
struct NewRows<'a> {
    slices: Vec<i32>,
    rows: Vec<i64>,
    names: Vec<&'a str>,
    /// A part's offset, or a file's length.
    bytes: Vec<i64>,
    checksums: Vec<i64>,
}

impl<'a> NewRows<'a> {
    fn push(&mut self, key: &'a OutputKey, bytes: u64, checksum: Checksum) -> Result<()> {
        let (slice, row, name) = columns(key);
        if !wire::is_inside(name) {
            return Err(StoreError::OutputName(table::excerpt(name.as_bytes())));
        }
        self.slices.push(slice);
        self.rows.push(row);
        self.names.push(name);
        self.bytes.push(bytes.cast_signed());
        self.checksums.push(checksum.0.into());
        Ok(())
    }
}

/// Stores the files among a batch's frames, with their checksums taken again. Gives the bytes added.
pub(super) async fn add(
    tx: &mut PgConnection,
    id: JobId,
    frames: &[(Frame, &[u8])],
) -> Result<u64> {
    let (mut parts, mut data) = (NewRows::default(), Vec::new());
    let (mut files, mut ranks) = (NewRows::default(), Vec::new());
    let mut copied = 0;
    for (frame, bytes) in frames {
        match frame {
            Frame::OutputPart { of, checksum, .. } if Checksum::of(bytes) != *checksum => {
                let (name, slice) = (table::excerpt(of.name.as_bytes()), of.slice);
                let finding = AlteredData::FileAtStore { name, slice }.finding();
                report::add_check(tx, id, Check::failed(finding.rule), Some(finding)).await?;
            }
            Frame::OutputPart {
                of,
                offset,
                checksum,
            } => {
                parts.push(of, *offset, *checksum)?;
                data.push(*bytes);
            }
            Frame::Output {
                key,
                rank,
                bytes,
                checksum,
            } => {
                files.push(key, *bytes, *checksum)?;
                ranks.push(rank.cast_signed());
            }
            Frame::EarlierOutputs { slice } => {
                let earlier = sqlx::query!(
                    r#"SELECT rerun_of AS "id!", EXISTS (SELECT FROM jobs earlier WHERE earlier.id = jobs.rerun_of) AS "exists!"
                       FROM jobs WHERE id = $1 AND rerun_of IS NOT NULL"#,
                    id.0
                );
                let earlier = earlier.fetch_one(&mut *tx).await?;
                if !earlier.exists {
                    return Err(StoreError::Deleted(JobId(earlier.id)));
                }
                copied += copy(tx, JobId(earlier.id), id, &[slice.cast_signed()]).await?;
            }
            _ => {}
        }
    }
    let added: usize = data.iter().map(|part| part.len()).sum();
    if added == 0 && ranks.is_empty() {
        return Ok(copied);
    }
    sqlx::query!(
        "INSERT INTO output_parts SELECT $1, * FROM unnest($2::int[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[], $7::bytea[])",
        id.0, &parts.slices, &parts.rows, &parts.names as &[&str], &parts.bytes, &parts.checksums, &data as &[&[u8]]
    )
    .execute(&mut *tx)
    .await?;
    let total = sqlx::query_scalar!(
        "WITH added AS (
             INSERT INTO outputs (job_id, slice, input_row, name, bytes, checksum, rank)
             SELECT $1, * FROM unnest($2::int[], $3::bigint[], $4::text[], $5::bigint[], $6::bigint[], $7::int[]))
         UPDATE jobs SET output_files = output_files + cardinality($2), output_bytes = output_bytes + $8
         WHERE id = $1 RETURNING output_files",
        id.0, &files.slices, &files.rows, &files.names as &[&str], &files.bytes, &files.checksums, &ranks, added as i64
    );
    match total.fetch_one(tx).await?.cast_unsigned() > MAX_OUTPUTS {
        true => Err(StoreError::TooManyOutputs),
        false => Ok(copied + added as u64),
    }
}

/// Copies the files of these slices to another job, and gives their bytes.
pub(super) async fn copy(
    tx: &mut PgConnection,
    from: JobId,
    to: JobId,
    slices: &[i32],
) -> Result<u64> {
    let query = sqlx::query_scalar!(
        r#"WITH files AS (
               INSERT INTO outputs (job_id, slice, input_row, name, rank, bytes, checksum)
               SELECT $2, slice, input_row, name, rank, bytes, checksum FROM outputs WHERE job_id = $1 AND slice = ANY($3)
               RETURNING slice, input_row, name, bytes),
           parts AS (
               INSERT INTO output_parts SELECT $2, slice, input_row, name, first_byte, checksum, data
               FROM output_parts JOIN files USING (slice, input_row, name) WHERE job_id = $1),
           total AS (SELECT count(*) AS files, coalesce(sum(bytes), 0)::bigint AS bytes FROM files)
           UPDATE jobs SET output_files = output_files + total.files, output_bytes = output_bytes + total.bytes
           FROM total WHERE id = $2 RETURNING total.bytes AS "bytes!""#,
        from.0,
        to.0,
        slices
    );
    Ok(query.fetch_one(tx).await?.cast_unsigned())
}

pub(super) async fn drop_slices(tx: &mut PgConnection, id: JobId, slices: &[i32]) -> Result<()> {
    sqlx::query!(
        "WITH files AS (DELETE FROM outputs WHERE job_id = $1 AND slice = ANY($2) RETURNING 1),
         parts AS (DELETE FROM output_parts WHERE job_id = $1 AND slice = ANY($2) RETURNING octet_length(data) AS bytes)
         UPDATE jobs SET output_files = output_files - (SELECT count(*) FROM files),
             output_bytes = output_bytes - (SELECT coalesce(sum(bytes), 0) FROM parts) WHERE id = $1",
        id.0,
        slices
    )
    .execute(tx)
    .await?;
    Ok(())
}
