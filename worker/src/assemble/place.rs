//! Places each row at the position that it carries, and finds positions written twice or never.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::{Context, Result, anyhow, bail};
use mpi_model::Rank;
use rules::words::counted;
use rules::{Check, Finding, Rule};
use table::Format;
use table::records::{self, Splitter};
use table::schema::Schema;

use super::job::Job;
use super::sorter::Sorter;
use crate::run::Validator;
use rules::Positions;

const RUN_PIECES: usize = 32;

/// Where a row holds its position.
struct Index {
    schema: Schema,
    column: usize,
    /// Empty unless the rows are CSV.
    header: Vec<u8>,
}

impl Index {
    fn find(job: &Job<'_>, name: &str) -> Result<Option<Self>> {
        let (schema, header) = match (job.plan.spec.output.format, &job.heading.csv) {
            (Format::Binary, _) => (Schema::Binary(job.element()?), Vec::new()),
            (_, Some(header)) => (Schema::Csv(records::column_names(header)), header.clone()),
            (_, None) => return Ok(None),
        };
        let names = schema.names();
        let column = names
            .iter()
            .position(|&known| known == name)
            .ok_or_else(|| {
                anyhow!(
                    "The output has no column `{name}` to place rows by. Its columns are {}.",
                    table::excerpt(names.join(", ").as_bytes())
                )
            })?;
        Ok(Some(Self {
            schema,
            column,
            header,
        }))
    }

    /// Visits each row of one slice's output. A CSV row always ends as the header does.
    fn each_row(
        &self,
        mut source: impl Read,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (mut unread, mut splitter) = (Vec::new(), Splitter::new(Format::Csv));
        let header = &self.header;
        if let Schema::Csv(_) = self.schema {
            splitter.scan(&[records::trim_end(header), b"\n"].concat(), 1, false)?;
        }
        loop {
            let eof = source
                .by_ref()
                .take(1 << 20)
                .read_to_end(&mut unread)
                .context("The master could not read a slice back")?
                == 0;
            let taken = match &self.schema {
                Schema::Binary(element) => {
                    self.schema.rows(&unread).try_for_each(&mut visit)?;
                    unread.len() / element.extent * element.extent
                }
                _ => {
                    let taken = splitter.scan(&unread, u64::MAX, eof)?.bytes;
                    let line_end: &[u8] = if header.ends_with(b"\r\n") {
                        b"\r\n"
                    } else {
                        b"\n"
                    };
                    for row in self.schema.rows(&unread[..taken]) {
                        if row.ends_with(b"\n") {
                            visit(row)?
                        } else {
                            visit(&[row, line_end].concat())?
                        }
                    }
                    taken
                }
            };
            unread.drain(..taken);
            if eof {
                return Ok(());
            }
        }
    }
}

pub fn assemble(
    job: &mut Job<'_>,
    name: &str,
    length: Option<u64>,
    validator: &mut Validator,
) -> Result<String> {
    let mut sorter = Sorter::new(RUN_PIECES * job.plan.tuning.piece_bytes);
    let mut lowest = vec![None::<u64>; job.plan.slices.len()];
    if let Some(index) = Index::find(job, name)? {
        for &(slice, rank) in &job.slices {
            index.each_row(job.output(slice), |row| {
                let wrong = |text: Vec<u8>| anyhow!("Rank {rank} wrote `{}` in `{name}`, which is no position. Write whole numbers from 0.", table::excerpt(&text));
                let position = table::summary::position(&index.schema, index.column, row).map_err(wrong)?;
                lowest[slice] = Some(lowest[slice].map_or(position, |lowest| lowest.min(position)));
                Ok(sorter.add(position, rank, row)?)
            })?;
        }
    }

    let (mut gaps, mut overlaps, mut overruns) = (
        Positions::default(),
        BTreeMap::<_, Positions>::new(),
        BTreeMap::<_, Positions>::new(),
    );
    let (mut last, limit) = (None::<(u64, u32)>, length.unwrap_or(u64::MAX));
    let after = |last: Option<(u64, u32)>| last.map_or(0, |last| last.0.saturating_add(1));
    sorter.for_each(|row| {
        let only = row.position..row.position.saturating_add(1);
        match last {
            Some((position, rank)) if position == row.position => overlaps
                .entry((rank.min(row.rank), rank.max(row.rank)))
                .or_default()
                .add(only.clone()),
            _ => gaps.add(after(last)..row.position.min(limit)),
        }
        if length.is_some_and(|length| row.position >= length) {
            overruns.entry(row.rank).or_default().add(only);
        }
        last = Some((row.position, row.rank));
        job.push(&row.bytes, 1, Some(row.rank));
    })?;
    gaps.add(after(last)..length.unwrap_or(0));
    let rows = job.finish(
        lowest
            .iter()
            .map(|lowest| i64::try_from(lowest.unwrap_or(0)).unwrap_or(i64::MAX))
            .collect(),
    );

    let twice = overlaps
        .iter()
        .filter_map(|(&(a, b), positions)| positions.written_twice([Rank(a), Rank(b)]));
    let beyond = overruns
        .iter()
        .filter_map(|(&rank, positions)| positions.past_the_end(Rank(rank), limit));
    let errors: Vec<Finding> = twice.chain(beyond).collect();
    let failure = errors.first().map(|error| error.message.clone());
    let gap = gaps.never_written();
    let note = gap.as_ref().map_or(String::new(), |_| {
        format!("; {} never written", counted(gaps.count, "position"))
    });
    validator.record(Check::passed(Rule::WriteOverlap));
    errors
        .into_iter()
        .chain(gap)
        .for_each(|finding| validator.find(finding));
    if let Some(failure) = failure {
        bail!(failure);
    }
    Ok(format!(
        "Placed {} by `{name}`{note}.",
        counted(rows, "row")
    ))
}
