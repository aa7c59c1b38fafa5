//! Files of lines whose header or rows take several, as VCF's and FASTQ's do.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use rules::{Finding, SplitSign};
use table::MAX_ROW_BYTES;
use table::records::trim_end;
use wire::plan::Header;
use wire::valid::{Mode, RunSpec};

use super::cache::Derived;
use super::error::{InputError, refuse};
use super::source::Source;
use super::stdin::Runs;

/// The leading lines of `path` that start with `prefix`, and how many they are.
pub(super) fn header(path: &Path, prefix: &str) -> Result<(Header, u64), InputError> {
    let derived = Derived::new(path, &("header", prefix))?;
    let (_, found) = derived.get_or_make(|| Ok((None, find_header(path, prefix)?)))?;
    Ok(found)
}

fn find_header(path: &Path, prefix: &str) -> Result<(Header, u64), InputError> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    let (mut line, mut last, mut bytes, mut lines) = (Vec::new(), Vec::new(), 0, 0);
    while file.read_until(b'\n', &mut line)? > 0 && line.starts_with(prefix.as_bytes()) {
        (bytes, lines) = (bytes + line.len(), lines + 1);
        last = std::mem::take(&mut line);
        if bytes > MAX_ROW_BYTES {
            let message = "More than 16 MiB of the file's first lines start with this. Give a prefix that only its header has.";
            return Err(refuse("input.header_prefix", message));
        }
    }
    let mut recurs = false;
    while !recurs && !line.is_empty() {
        line.clear();
        file.read_until(b'\n', &mut line)?;
        recurs = line.starts_with(prefix.as_bytes());
    }
    // A later line with the prefix may come first in a slice's output, and must not be taken for its header.
    let header = Header {
        bytes: bytes as u64,
        prefix: (lines > 0 || !recurs).then(|| prefix.into()),
        last_line: recurs.then(|| trim_end(&last).into()),
    };
    Ok((header, lines))
}

/// The rows that the lines after the header make, in a file of `total`. Blank lines may be left over at
/// the end, unless the job counts what its program writes. They go to the last slice.
pub(super) fn rows(
    source: &Source,
    total: u64,
    header: u64,
    spec: &RunSpec,
) -> Result<u64, InputError> {
    let (lines, each) = (total - header, spec.records.lines);
    let over = lines % each;
    let mut is_whole = over == 0;
    if !is_whole && lines > each && spec.halo == 0 && spec.mode != Mode::Stream {
        let rest = source.ranges(std::iter::once(total - over..total))?;
        let mut bytes =
            BufReader::new(Runs::new(File::open(&source.path)?, rest.into_iter())).bytes();
        is_whole = bytes.all(|byte| byte.is_ok_and(|byte| byte.is_ascii_whitespace()));
    }
    let message = format!(
        "The file's {lines} lines are not a whole number of rows of {each}: {over} would be left over. Is it cut off, or has it a header or blank lines?"
    );
    is_whole
        .then_some(lines / each)
        .ok_or_else(|| refuse("input.record_lines", message))
}

/// Warns of a well-known kind of file that the job cuts in the wrong places.
pub(super) fn misread_warning(path: &Path, spec: &RunSpec) -> io::Result<Option<Finding>> {
    let file = BufReader::new(File::open(path)?.take(4 * MAX_ROW_BYTES as u64));
    let start: Vec<Vec<u8>> = file.split(b'\n').take(4).collect::<io::Result<_>>()?;
    let sign = match &start[..] {
        [name, bases, plus, scores]
            if name.starts_with(b"@")
                && plus.starts_with(b"+")
                && bases.len() == scores.len()
                && !spec.records.lines.is_multiple_of(4) =>
        {
            SplitSign::Fastq
        }
        [first, ..]
            if first.starts_with(b"##fileformat=VCF") && spec.records.header_prefix.is_none() =>
        {
            SplitSign::Vcf
        }
        _ => return Ok(None),
    };
    Ok(Some(sign.finding()))
}
