//! What a job's master tells the service: numbered batches of frames.
//!
//! A batch is `GBF`, a version byte and its sequence number (8 bytes), then frames. A frame is the
//! lengths of its JSON and of its data (4 bytes each), then both. Numbers are little-endian.
//! The service commits a batch whole before it answers, and ignores one that it already has.

use mpi_model::{Datatype, ProcessId};
use rules::{Check, Finding, Report};
use serde::{Deserialize, Serialize};
use table::split::{Span, Tile};
use utoipa::ToSchema;

use crate::Checksum;

const MAGIC: &[u8; 3] = b"GBF";
pub const VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// What stands ahead of the result's rows. It comes before any chunk.
    Heading(Heading),
    /// Whole rows, in the frame's data.
    Chunk(Chunk),
    /// Drops the rows of a slice that has failed, because they stand under another heading.
    Discard {
        slice: u32,
    },
    /// Adds or replaces the contribution of its slice.
    Contribution(Box<Contribution>),
    /// Lists an attempt that failed.
    Attempt(Box<Attempt>),
    /// Drops a slice's contribution, rows and files, because it is to run again. It ends its batch.
    Retry {
        slice: u32,
    },
    /// Bytes of a kept file, in the frame's data.
    OutputPart {
        of: OutputKey,
        offset: u64,
        checksum: Checksum,
    },
    /// A kept file whose parts are all sent.
    Output {
        key: OutputKey,
        rank: u32,
        bytes: u64,
        checksum: Checksum,
    },
    /// Copies the files of a slice from the job that this one reruns.
    EarlierOutputs {
        slice: u32,
    },
    Round(Round),
    /// A program's output, in the frame's data.
    Log {
        rank: Option<u32>,
        /// Of a run.
        slice: Option<u32>,
        stream: Stream,
    },
    /// The assembled chunks are all sent. Each slice's data starts at its displacement in them.
    Assembled {
        displacements: Vec<i64>,
    },
    /// Replaces the master's report.
    Report(Box<Report>),
    /// Adds or replaces what one kind of job has to show, such as a trace's call site.
    Detail {
        kind: String,
        key: i64,
        body: serde_json::Value,
    },
    /// In place of [`Frame::End`]: these hosts fell silent, so this launch cannot go on.
    Lost {
        hosts: Vec<String>,
        summary: String,
    },
    /// The last frame. `summary` is one sentence for a person.
    End {
        succeeded: bool,
        summary: String,
    },
}

/// Which of a job's kept files is meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutputKey {
    pub slice: u32,
    /// Where the command runs for each row.
    pub row: Option<u64>,
    /// Its path within the folder that the program ran in.
    pub name: String,
}

/// A start of a run's program that failed, or a launch that was lost.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Attempt {
    /// Null, as is `rank`, for a launch that was lost while it ran no slice.
    pub slice: Option<u32>,
    /// The input row, from 0, where the command runs for each row.
    pub row: Option<u64>,
    /// From 1.
    pub number: u32,
    pub rank: Option<u32>,
    pub host: String,
    /// Milliseconds from the master's start.
    pub started_ms: u64,
    pub ended_ms: u64,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub error: String,
    /// Whether another attempt was to follow.
    pub retried: bool,
}

impl Attempt {
    /// The attempt at a whole slice that `ended` tells of.
    pub fn of(ended: &Contribution, error: String, retried: bool) -> Self {
        Self {
            slice: Some(ended.slice),
            row: None,
            number: ended.retries + 1,
            rank: Some(ended.rank),
            host: ended.host.clone(),
            started_ms: ended.started_ms,
            ended_ms: ended.ended_ms.unwrap_or(ended.started_ms),
            exit_code: ended.exit_code,
            signal: ended.signal,
            error,
            retried,
        }
    }
}

/// The kind of the detail that holds a [`Remainder`]. Its key is the slice.
pub const REMAINDER: &str = "remainder";

/// Where the rows that failed belong in the output of a slice whose other rows succeeded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remainder {
    pub heading: Option<Heading>,
    /// In output order.
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Step {
    Written { bytes: u64, rows: u64 },
    Failed { row: u64 },
}

impl Remainder {
    /// Of the output that was written.
    pub fn bytes(&self) -> u64 {
        let bytes = |step: &Step| match *step {
            Step::Written { bytes, .. } => bytes,
            Step::Failed { .. } => 0,
        };
        self.steps.iter().map(bytes).sum()
    }
}

/// The kind of the detail that lists a job's [`ProgramFile`]s. Its key is 0.
pub const PROGRAM_FILES: &str = "program";

/// A job's program, or a file among its arguments, as it was found when the job started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramFile {
    /// As it is written in the command.
    pub name: String,
    pub bytes: u64,
    /// `sha256:` and the hash in hex; for a large file, `modified:` and its Unix time.
    pub digest: String,
    /// Whether it is data that changed while the job ran, as a log that the program writes does.
    #[serde(default)]
    pub is_output: bool,
}

/// What a program's output says of itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    /// The header of CSV, or of lines, as the program wrote it, with its line end if it had one.
    pub csv: Option<Vec<u8>>,
    /// The elements of a binary result.
    pub datatype: Option<Datatype>,
    /// The array's axes. The first is one slice's; the result's follows from its element count.
    /// Empty for a 0-D `.npy`.
    pub shape: Option<Vec<u64>>,
    /// Whether the exact result starts with a `.npy` header.
    pub npy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk {
    /// None for a chunk of an assembled result, which takes the place of the slices' chunks.
    pub slice: Option<u32>,
    /// None where several ranks are behind it.
    pub rank: Option<u32>,
    /// Its first row, counted within its slice or within the assembled result.
    pub first_row: u64,
    pub rows: u64,
    pub checksum: Checksum,
    /// For an assembled chunk: runs of rank and rows. Empty for a reduction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum SliceState {
    #[default]
    Running,
    Succeeded,
    Failed,
    /// The job ended first.
    Stopped,
}

impl SliceState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

/// What one rank gave for one slice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Contribution {
    pub slice: u32,
    pub rank: u32,
    pub host: String,
    pub state: SliceState,
    /// Rows or elements of the result.
    pub count: u64,
    /// Where they start in the result; null until known.
    pub displacement: Option<i64>,
    pub bytes: u64,
    /// CRC-32 of the bytes, taken by the worker.
    pub checksum: Option<Checksum>,
    /// The same, of what the master received.
    pub master_checksum: Option<Checksum>,
    /// The same, of what the store received.
    pub store_checksum: Option<Checksum>,
    pub checks: Vec<Check>,
    /// The input rows behind it.
    pub input: Option<Span>,
    pub tile: Option<Tile>,
    /// Milliseconds from the master's start.
    pub started_ms: u64,
    pub ended_ms: Option<u64>,
    /// The part of that time spent waiting: for the store to take output, or inside MPI.
    pub waited_ms: u64,
    pub cpu_ms: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    /// Why it failed.
    pub error: Option<String>,
    /// The job that computed it, where a rerun kept it.
    pub kept_from: Option<i64>,
    /// How many attempts at it, or at its rows, failed and were made again.
    pub retries: u32,
    /// Where the command runs for each row: how many of its rows failed.
    pub failed_rows: u64,
    /// In a trace, the round that it is a block of. `master_checksum` is then the root's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<u64>,
}

/// One round's gather of output, and its scatter of input, as MPI was given them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Round {
    /// From 0. Rounds that move no rows are not counted.
    pub number: u64,
    /// Milliseconds from the master's start.
    pub at_ms: u64,
    /// What `counts` and `displs` count.
    pub datatype: String,
    /// The gather's, for each rank; empty if the round only scattered.
    pub counts: Vec<i32>,
    pub displs: Vec<i32>,
    /// The scatter's, in bytes; empty if the round only gathered.
    pub input_counts: Vec<i32>,
    pub input_displs: Vec<i32>,
    /// Whether the layout rules, the guard zones and the checksums all passed.
    pub passed: bool,
    pub findings: Vec<Finding>,
    /// Only in a trace, where `passed` tells whether every block's checksum was the same as at its sender.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub captured: Option<CapturedRound>,
}

/// The call of a traced program that a round stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CapturedRound {
    /// Such as `MPI_Gatherv at solver.c:88`.
    pub site: String,
    pub root: ProcessId,
    /// Whom each entry of `counts` and `displs` is for.
    pub ranks: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("This is not a batch of frames.")]
    NotFrames,
    #[error(
        "The worker speaks version {0} and the service version {VERSION}. Install the same release of both."
    )]
    Version(u8),
    #[error("The batch ends inside a frame.")]
    Cut,
    #[error("A frame cannot be read: {0}")]
    Json(#[from] serde_json::Error),
}

/// The start of a batch. Sequence numbers count from 1.
pub fn begin(sequence: u64) -> Vec<u8> {
    [MAGIC.as_slice(), &[VERSION], &sequence.to_le_bytes()].concat()
}

pub fn append<T: Serialize>(batch: &mut Vec<u8>, frame: &T, data: &[u8]) {
    let json = serde_json::to_vec(frame).expect("frames have string keys");
    for part in [&json, data] {
        batch.extend(
            u32::try_from(part.len())
                .expect("a frame is under 4 GiB")
                .to_le_bytes(),
        );
    }
    batch.extend(json);
    batch.extend_from_slice(data);
}

/// Reads what [`append`] wrote.
pub fn split<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> Result<Vec<(T, &'a [u8])>, FrameError> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let json_len = u32::from_le_bytes(take_array(&mut bytes)?) as usize;
        let data_len = u32::from_le_bytes(take_array(&mut bytes)?) as usize;
        let json = bytes.split_off(..json_len).ok_or(FrameError::Cut)?;
        let data = bytes.split_off(..data_len).ok_or(FrameError::Cut)?;
        frames.push((serde_json::from_slice(json)?, data));
    }
    Ok(frames)
}

fn take_array<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], FrameError> {
    let (head, rest) = bytes.split_first_chunk().ok_or(FrameError::Cut)?;
    *bytes = rest;
    Ok(*head)
}

#[derive(Debug, PartialEq)]
pub struct Batch<'a> {
    pub sequence: u64,
    pub frames: Vec<(Frame, &'a [u8])>,
}

pub fn decode(bytes: &[u8]) -> Result<Batch<'_>, FrameError> {
    let mut rest = bytes.strip_prefix(MAGIC).ok_or(FrameError::NotFrames)?;
    let [version] = take_array(&mut rest)?;
    if version != VERSION {
        return Err(FrameError::Version(version));
    }
    let sequence = u64::from_le_bytes(take_array(&mut rest)?);
    Ok(Batch {
        sequence,
        frames: split(rest)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_reads_back_and_no_cut_inside_a_frame_passes() {
        let frame = Frame::Log {
            rank: Some(2),
            slice: None,
            stream: Stream::Stderr,
        };
        let mut bytes = begin(7);
        let empty = bytes.len();
        append(&mut bytes, &frame, b"\0\xff");
        let frames = vec![(frame, b"\0\xff".as_slice())];
        assert_eq!(
            decode(&bytes).unwrap(),
            Batch {
                sequence: 7,
                frames
            }
        );
        for cut in (0..bytes.len()).filter(|&cut| cut != empty) {
            assert!(decode(&bytes[..cut]).is_err(), "cut at {cut}");
        }
        bytes[3] += 1;
        assert!(matches!(decode(&bytes), Err(FrameError::Version(2))));
    }
}
