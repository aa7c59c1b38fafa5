//! `gatherboard run`.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use mpi_model::Datatype;
use rules::Report;
use table::Format;
use table::dialect::Overrides;
use wire::spec::{Input, Kind, Output, Reduce, Split, SplitBy};

use super::client::Client;
use super::follow::{self, ProgramOutput};
use super::program::Program;
use super::{Usage, printable};
use crate::api::types::{Job, OutputPage};
use crate::model::State;

#[derive(Debug, clap::Args)]
pub struct Run {
    #[command(flatten)]
    program: Program,
    /// Print the job's id and return, without waiting
    #[arg(long)]
    detach: bool,

    /// The table or array to split; - for stdin; or a folder, whose files' paths are the rows
    #[arg(long, value_name = "PATH", help_heading = "Input")]
    input: Option<PathBuf>,
    /// csv, lines or binary [default: csv; binary for an array]
    #[arg(long, value_name = "F", requires = "input", help_heading = "Input")]
    input_format: Option<Format>,
    /// The sheet of an .xlsx workbook, if it has several with data
    #[arg(long, value_name = "NAME", requires = "input", help_heading = "Input")]
    sheet: Option<String>,
    /// The elements of raw binary input: a name such as float64, JSON, or @FILE of JSON
    #[arg(long, value_name = "TYPE", requires = "input", value_parser = datatype, help_heading = "Input")]
    input_datatype: Option<Datatype>,
    /// The axes of raw binary input, such as 61x81
    #[arg(long, value_name = "AxB", requires = "input", value_parser = axes, help_heading = "Input")]
    shape: Option<Axes>,
    /// The input's encoding, in place of the one detected
    #[arg(long, value_name = "NAME", requires = "input", help_heading = "Input")]
    encoding: Option<String>,
    /// The character between cells, or `tab`
    #[arg(long, value_name = "CHAR", requires = "input", value_parser = delimiter, help_heading = "Input")]
    delimiter: Option<char>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "CHAR", requires = "input", help_heading = "Input")]
    decimal: Option<char>,
    /// Lines above the header
    #[arg(long, value_name = "N", requires = "input", help_heading = "Input")]
    skip_lines: Option<u64>,
    /// false if a " is text, such as a ditto mark; true if it quotes cells
    #[arg(long, value_name = "BOOL", requires = "input", help_heading = "Input")]
    quotes: Option<bool>,
    /// Give the program the file's own lines, with no byte changed
    #[arg(long, requires = "input", help_heading = "Input")]
    verbatim: bool,
    /// N lines are one row, and are never parted: 4 for FASTQ
    #[arg(long, value_name = "N", requires = "input", help_heading = "Input")]
    record_lines: Option<u32>,
    /// The leading lines that start with TEXT go to every slice, and stand once in the result
    #[arg(
        long,
        value_name = "TEXT",
        requires = "input",
        allow_hyphen_values = true,
        help_heading = "Input"
    )]
    header_prefix: Option<String>,

    /// Run the command once for each row. In it, {NAME} is that column's cell, {} the row, and {{ a brace
    #[arg(long, requires = "input", help_heading = "Tasks")]
    each: bool,
    /// With csv output: put the input row's columns before each row that it gave
    #[arg(long, requires = "each", help_heading = "Tasks")]
    tag: bool,
    /// Start the program once for each rank, on slice after slice. It must write a row for each row
    #[arg(
        long,
        requires = "dynamic",
        conflicts_with = "each",
        help_heading = "Tasks"
    )]
    stream: bool,
    /// Run a slice or row that fails, times out or loses its rank again, up to N more times
    #[arg(long, value_name = "N", help_heading = "Tasks")]
    retries: Option<u32>,
    /// Fail a slice, or with --each a row, once it has run this long
    #[arg(long, value_name = "SECONDS", help_heading = "Tasks")]
    slice_timeout: Option<f64>,

    /// Give each slice K rows of each neighbour, and trim them from its output
    #[arg(long, value_name = "K", default_value_t = 0, help_heading = "Split")]
    halo: u64,
    /// Hand small slices to whichever rank is free, of ROWS rows if given
    #[arg(long, value_name = "ROWS", num_args = 0..=1, help_heading = "Split")]
    dynamic: Option<Option<u64>>,
    /// Cut an array into this grid of tiles, such as 2x2
    #[arg(long, value_name = "AxB", conflicts_with = "dynamic", value_parser = axes, help_heading = "Split")]
    tiles: Option<Axes>,
    /// Run again on another split, and report the first rows that differ
    #[arg(long, help_heading = "Split")]
    verify: bool,

    /// csv, lines or binary [default: the input's; lines with no input]
    #[arg(long, value_name = "F", help_heading = "Output")]
    output_format: Option<Format>,
    /// The elements of binary output: a name such as float64, JSON, or @FILE of JSON
    #[arg(long, value_name = "TYPE", value_parser = datatype, help_heading = "Output")]
    output_datatype: Option<Datatype>,
    /// Combine the ranks' arrays element by element: sum, min or max
    #[arg(long, value_name = "OP", value_parser = reduce, help_heading = "Output")]
    reduce: Option<Reduce>,
    /// Place each row at the position, from 0, that this column holds
    #[arg(long, value_name = "COLUMN", help_heading = "Output")]
    index: Option<String>,
    /// How many positions there are
    #[arg(long, value_name = "N", requires = "index", help_heading = "Output")]
    length: Option<u64>,
    /// Store the files that the program writes and that match GLOB, such as '*.png', with the job
    #[arg(long, value_name = "GLOB", help_heading = "Output")]
    keep: Vec<String>,
}

#[derive(Clone, Debug)]
struct Axes(Vec<u64>);

fn axes(text: &str) -> Result<Axes, &'static str> {
    let lengths = text
        .split(['x', '×', ','])
        .map(|length| length.trim().parse());
    lengths
        .collect::<Result<_, _>>()
        .map(Axes)
        .map_err(|_| "give whole numbers, such as 2x2")
}

fn datatype(text: &str) -> Result<Datatype> {
    Ok(match text.strip_prefix('@') {
        Some(file) => serde_json::from_slice(&std::fs::read(file)?)?,
        None if text.trim_start().starts_with('{') => serde_json::from_str(text)?,
        None => Datatype::named(text)?,
    })
}

/// A refusal in the words of the command line.
fn with_flags(error: anyhow::Error) -> anyhow::Error {
    const FLAGS: [(&str, &str); 22] = [
        ("input.dialect.encoding", "--encoding"),
        ("input.dialect.delimiter", "--delimiter"),
        ("input.dialect.decimal", "--decimal"),
        ("input.dialect.skip_lines", "--skip-lines"),
        ("input.dialect.quotes", "--quotes"),
        ("input.dialect.verbatim", "--verbatim"),
        ("input.datatype", "--input-datatype"),
        ("input.format", "--input-format"),
        ("input.sheet", "--sheet"),
        ("input.shape", "--shape"),
        ("input.file", "--input"),
        ("output.datatype", "--output-datatype"),
        ("output.format", "--output-format"),
        ("output.reduce", "--reduce"),
        ("output.index", "--index"),
        ("split.halo", "--halo"),
        ("split.grid", "--tiles"),
        ("input.folder", "--input"),
        ("input.record_lines", "--record-lines"),
        ("input.header_prefix", "--header-prefix"),
        ("slice_timeout_s", "--slice-timeout"),
        ("timeout_s", "--timeout"),
    ];
    match error.downcast::<Usage>() {
        Ok(Usage(mut text)) => {
            // These are ordinary words too, so they count only where a refusal names its field.
            if ["each:", "tag:", "stream:", "retries:", "keep:"]
                .iter()
                .any(|field| text.starts_with(field))
            {
                text.insert_str(0, "--");
            }
            Usage(
                FLAGS
                    .iter()
                    .fold(text, |text, (field, flag)| text.replace(field, flag)),
            )
            .into()
        }
        Err(other) => other,
    }
}

fn delimiter(text: &str) -> Result<char, &'static str> {
    if ["tab", "\\t"].contains(&text) {
        Ok('\t')
    } else {
        text.parse().map_err(|_| "give one character, or `tab`")
    }
}

fn reduce(text: &str) -> Result<Reduce, &'static str> {
    serde_json::from_value(text.into()).map_err(|_| "give sum, min or max")
}

/// A program that does not run `here` needs the whole path.
fn folder_name(path: &Path, here: bool) -> Result<String> {
    let path = if here {
        path.into()
    } else {
        std::path::absolute(path)?
    };
    let name = path.into_os_string().into_string();
    name.map_err(|_| Usage("the input folder's name is not UTF-8".into()).into())
}

/// Leaves a part out of the spec where no option set it.
fn given<T: Default + PartialEq>(part: T) -> Option<T> {
    (part != T::default()).then_some(part)
}

impl Run {
    pub fn run(self, data_dir: &Path) -> Result<ExitCode> {
        if self.input.is_some() {
            return self.submit(data_dir);
        }
        let advice = "To split it among the ranks, add `--input -`.";
        super::stdin::unread(&self.program.files.clone(), advice, || {
            self.submit(data_dir)
        })
    }

    fn submit(self, data_dir: &Path) -> Result<ExitCode> {
        let client = Client::find(data_dir)?;
        let mut spec = self.program.spec(Kind::Run, &client)?;
        spec.verify = self.verify;
        (spec.each, spec.tag, spec.stream) = (self.each, self.tag, self.stream);
        (spec.retries, spec.slice_timeout_s, spec.keep) =
            (self.retries, self.slice_timeout, self.keep);
        let by = match (&self.dynamic, &self.tiles) {
            (Some(_), _) => SplitBy::Dynamic,
            (_, Some(_)) => SplitBy::Tiles,
            _ => SplitBy::Block,
        };
        spec.split = given(Split {
            by,
            halo: self.halo,
            rows: self.dynamic.flatten(),
            grid: self.tiles.map(|grid| grid.0),
        });
        spec.output = given(Output {
            format: self.output_format,
            datatype: self.output_datatype,
            reduce: self.reduce,
            index: self.index,
            length: self.length,
        });
        if let Some(file) = &self.input {
            let dialect = Overrides {
                encoding: self.encoding,
                delimiter: self.delimiter,
                decimal: self.decimal,
                skip_lines: self.skip_lines,
                quotes: self.quotes,
                verbatim: self.verbatim,
            };
            let folder = file.is_dir().then(|| folder_name(file, spec.cwd.is_some()));
            spec.input = Some(Input {
                file: match folder {
                    Some(_) => String::new(),
                    None => client.upload(file)?,
                },
                folder: folder.transpose()?,
                record_lines: self.record_lines,
                header_prefix: self.header_prefix,
                format: self.input_format,
                dialect: given(dialect),
                sheet: self.sheet,
                datatype: self.input_datatype,
                shape: self.shape.map(|shape| shape.0),
            });
        }
        let job = client.submit(&spec).map_err(with_flags)?;
        if self.detach {
            // A job that is followed says this, and more, in its report.
            if let Some(input) = &job.input
                && input
                    .dialect
                    .as_ref()
                    .is_some_and(|dialect| !dialect.is_clean())
            {
                eprintln!("{}", printable(&input.detected));
            }
            println!("{}", job.id);
            return Ok(ExitCode::SUCCESS);
        }
        finish(&client, job)
    }
}

/// Stdout without its line buffering, which would search all of a result for newlines.
pub fn raw_stdout() -> io::Result<std::fs::File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// Follows a job to its end, and writes a run's result if that is whole.
pub fn finish(client: &Client, job: Job) -> Result<ExitCode> {
    let job = follow::follow(client, job, ProgramOutput::Stderr)?;
    if job.state == State::Succeeded && job.kind == Kind::Run {
        client.download(&format!("/jobs/{}/results", job.id), &mut raw_stdout()?)?;
    }
    let mut report: Report = client.get(&format!("/jobs/{}/report", job.id))?;
    report
        .findings
        .retain(|finding| !job.summary.contains(&finding.message));
    follow::write_report(&mut io::stderr(), &report)?;
    eprintln!("{}", follow::conclusion(client, &job));
    if job.state != State::Succeeded && job.kind == Kind::Run && job.result_rows > 0 {
        eprintln!(
            "Get the rows that were kept with `gatherboard export {} --partial`.",
            job.id
        );
    }
    if !job.spec.keep.is_empty() {
        let kept: OutputPage = client.get(&format!("/jobs/{}/outputs?limit=1", job.id))?;
        if kept.total > 0 {
            eprintln!(
                "Get the {} that it kept with `gatherboard export {} --format outputs | tar x`.",
                rules::words::counted(kept.total, "file"),
                job.id
            );
        }
    }
    Ok(follow::exit_code(&job))
}
