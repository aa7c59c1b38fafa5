//! The form for a new job. Its fields are named by their paths in a job spec, as the spec's errors are.

use mpi_model::{Datatype, LayoutError};
use rules::{Counts, parse_array, parse_number};
use serde_json::{Value, json};
use wire::spec::JobSpec;

use super::command;
use crate::pages::form::Control::{Area, Code, File, Files, Select, Text, Tick};
use crate::pages::form::{Filled, Mistake, Spec};

const KINDS: &[(&str, &str)] = &[
    ("run", "Run a program on each rank"),
    ("trace", "Trace an MPI program"),
];
const SPLITS: &[(&str, &str)] = &[
    ("", "Automatic"),
    ("block", "Even blocks"),
    ("dynamic", "Dynamic slices"),
    ("tiles", "Tiles"),
];
const FORMATS: &[(&str, &str)] = &[
    ("", "Automatic"),
    ("csv", "csv"),
    ("lines", "lines"),
    ("binary", "binary"),
];
const REDUCTIONS: &[(&str, &str)] = &[("", "None"), ("sum", "sum"), ("min", "min"), ("max", "max")];
const DECIMALS: &[(&str, &str)] = &[("", "Automatic"), (".", "Point"), (",", "Comma")];
const QUOTES: &[(&str, &str)] = &[
    ("", "Automatic"),
    ("true", "true: a \" quotes a cell"),
    ("false", "false: a \" is text"),
];

pub const PROGRAM: &[Spec] = &[
    Spec::new("kind", "Kind", Select(KINDS)).half(),
    Spec::new("name", "Name", Text).example("Optional").half(),
    Spec::new("files", "Script and other files", Files)
        .hint("The command can name them without a path."),
    Spec::new("command", "Command", Area)
        .example("python3 score.py")
        .hint(
            "Quote words as in a shell. No shell runs it, so #, $ and * are ordinary characters.",
        ),
    Spec::new("ranks", "Ranks", Code).third(),
    Spec::new("capture", "Gather to capture", Code)
        .example("solver.c:88, or MPI_Gatherv")
        .hint("Optional. What it collects becomes the job's result."),
    Spec::new("keep_going", "Go on after a call that would overrun", Tick),
    Spec::new("stall_s", "Seconds of waiting that count as a stall", Code).example("Automatic"),
    Spec::new("stdin", "Upload to read on stdin", Code)
        .example("in.melt")
        .half(),
    Spec::new("mpiexec", "Path of mpiexec", Code)
        .example("Automatic")
        .half(),
    Spec::new("suppress", "Suppressions", Area)
        .hint("In TOML: [[suppress]] tables, each with rule, in and reason."),
];

pub const INPUT: &[Spec] = &[
    Spec::new("input.file", "Table or array", File).hint(
        "Optional. Each rank's program reads its slice on stdin, and writes its rows on stdout.",
    ),
    Spec::new("input.folder", "Or a folder on the service's host", Code)
        .example("/data/images")
        .hint("Each file's path is a row."),
    Spec::new("each", "Once for each row", Tick).hint(
        "The command runs for each row, on whichever rank is free. In it, {NAME} is that column's cell, {} the whole row, and {{ a brace.",
    ),
    Spec::new("tag", "Tag: put each input row before the csv rows that it gave", Tick),
    Spec::new("split.by", "Split", Select(SPLITS)).third(),
    Spec::new("split.halo", "Halo", Code).example("0").third(),
    Spec::new("split.rows", "Rows per slice", Code)
        .example("Automatic")
        .third(),
    Spec::new("split.grid", "Grid", Code)
        .example("2, 2")
        .third(),
    Spec::new("stream", "Stream: start the program once for each rank", Tick)
        .hint("For a program that is slow to start. It must write a row for each row that it reads."),
    Spec::new(
        "verify",
        "Verify: run again on another split, and compare",
        Tick,
    ),
];

pub const READING: &[Spec] = &[
    Spec::new("input.format", "Input format", Select(FORMATS)).third(),
    Spec::new("input.datatype", "Raw datatype", Code)
        .example("float64")
        .third(),
    Spec::new("input.shape", "Raw shape", Code)
        .example("61, 81")
        .third(),
    Spec::new("input.dialect.encoding", "Encoding", Code)
        .example("Automatic")
        .half(),
    Spec::new("input.dialect.delimiter", "Delimiter", Code)
        .example("; or tab")
        .half(),
    Spec::new("input.dialect.decimal", "Decimal mark", Select(DECIMALS)).half(),
    Spec::new("input.dialect.skip_lines", "Lines above the header", Code)
        .example("Automatic")
        .half(),
    Spec::new("input.dialect.quotes", "Quotes", Select(QUOTES)).half(),
    Spec::new("input.sheet", "Sheet of a workbook", Text)
        .example("The only one with data")
        .half(),
    Spec::new("input.record_lines", "Lines in each row", Code)
        .example("1; 4 for FASTQ")
        .half(),
    Spec::new("input.header_prefix", "Header lines start with", Code)
        .example("# for VCF")
        .half(),
    Spec::new("input.dialect.verbatim", "Verbatim", Tick)
        .hint("The program gets the file's own lines, with no byte changed."),
];

pub const OUTPUT: &[Spec] = &[
    Spec::new("output.format", "Output format", Select(FORMATS)).half(),
    Spec::new("output.reduce", "Reduce", Select(REDUCTIONS)).half(),
    Spec::new("output.datatype", "Datatype of binary output", Area).example("MPI_DOUBLE"),
    Spec::new("output.index", "Place rows by column", Code).half(),
    Spec::new("output.length", "Positions", Code).half(),
];

pub const TASKS: &[Spec] = &[
    Spec::new("keep", "Files to keep", Area)
        .example("*.png")
        .hint("One glob on each line. The files that the program writes and that match are stored with the job."),
    Spec::new("retries", "Retries", Code).example("0").half(),
    Spec::new("slice_timeout_s", "Time limit of a slice or row, seconds", Code).half(),
];

pub const SETTING: &[Spec] = &[
    Spec::new("env", "Environment", Area)
        .example("WINDOW=5")
        .hint("One NAME=value on each line."),
    Spec::new("cwd", "Folder to run in", Code).example("A scratch folder").hint("On the service's host. An upload is then found only where a word of the command is its name."),
    Spec::new("timeout_s", "Time limit, seconds", Code).half(),
    Spec::new("launcher", "Launcher", Code)
        .example("The default")
        .half(),
];

pub fn specs() -> impl Iterator<Item = &'static Spec> {
    [PROGRAM, INPUT, READING, OUTPUT, TASKS, SETTING]
        .into_iter()
        .flatten()
}

/// Whether the field is on show, given what is chosen in the others. The style sheet agrees.
pub fn applies(name: &str, form: &Filled) -> bool {
    let traced = form.text("kind") == "trace";
    match name.split('.').next() {
        Some("input" | "split" | "output" | "verify" | "each" | "tag" | "stream") if traced => {
            false
        }
        Some("keep" | "retries" | "slice_timeout_s") => !traced,
        Some("tag") => !form.text("each").is_empty(),
        Some("keep_going" | "stall_s" | "stdin" | "mpiexec" | "suppress" | "capture") => traced,
        _ if name == "split.rows" || name == "stream" => form.text("split.by") == "dynamic",
        _ if name == "split.grid" => form.text("split.by") == "tiles",
        _ => true,
    }
}

fn natural(number: i64) -> Result<i64, String> {
    match number {
        0.. => Ok(number),
        _ => Err("Give 0 or more.".into()),
    }
}

fn variable(line: &str) -> Result<(String, Value), String> {
    let (name, value) = line
        .split_once('=')
        .ok_or("Write each variable as NAME=value.")?;
    Ok((name.trim().into(), json!(value)))
}

fn value(name: &str, text: &str) -> Result<Value, String> {
    let message = |error: LayoutError| error.to_string();
    Ok(match name {
        "command" => json!(command::words(text)?),
        "suppress" => json!(crate::suppressions::parse(text)?),
        "env" => {
            let lines = text.lines().filter(|line| !line.trim().is_empty());
            Value::Object(lines.map(variable).collect::<Result<_, _>>()?)
        }
        "keep" => json!(Vec::from_iter(
            text.lines().map(str::trim).filter(|glob| !glob.is_empty())
        )),
        "verify"
        | "each"
        | "tag"
        | "stream"
        | "keep_going"
        | "input.dialect.verbatim"
        | "input.dialect.quotes" => {
            json!(text != "false")
        }
        "timeout_s" | "slice_timeout_s" | "stall_s" => {
            let seconds = text
                .parse()
                .ok()
                .filter(|seconds: &f64| seconds.is_finite());
            json!(seconds.ok_or("Give a number of seconds, such as 600.")?)
        }
        "ranks" | "retries" | "input.record_lines" => {
            json!(natural(parse_number(text).map_err(message)?)?.min(u32::MAX.into()))
        }
        "split.halo" | "split.rows" | "output.length" | "input.dialect.skip_lines" => {
            json!(natural(parse_number(text).map_err(message)?)?)
        }
        "split.grid" | "input.shape" => match parse_array(&text.replace(['x', '×'], ","))
            .map_err(message)?
        {
            Counts::Flat(sizes) => json!(
                sizes
                    .into_iter()
                    .map(natural)
                    .collect::<Result<Vec<_>, _>>()?
            ),
            Counts::PerRank(_) => return Err("Give one number for each axis, such as 2, 2.".into()),
        },
        "input.datatype" | "output.datatype" if text.starts_with('{') => {
            let datatype = serde_json::from_str::<Datatype>(text);
            json!(datatype.map_err(|error| format!("This is not a datatype as JSON: {error}."))?)
        }
        "input.datatype" | "output.datatype" => json!(Datatype::named(text).map_err(message)?),
        "input.dialect.delimiter" => match text {
            "tab" | "\\t" => json!("\t"),
            "space" => json!(" "),
            _ if text.chars().count() == 1 => json!(text),
            _ => return Err("Give one character, or the word tab or space.".into()),
        },
        _ => json!(text),
    })
}

/// The job that the readable fields describe, and what is wrong with the others. `files` and
/// `input` are the ids of its uploads.
pub fn read(form: &Filled, files: Vec<&str>, input: Option<&str>) -> (JobSpec, Vec<Mistake>) {
    let mut spec = json!({"kind": "run", "files": files});
    if let Some(id) = input.filter(|_| applies("input.file", form)) {
        spec["input"]["file"] = json!(id);
    }
    let mut mistakes = Vec::new();
    for field in specs().filter(|field| applies(field.name, form)) {
        match form.text(field.name) {
            "" => {}
            text => match value(field.name, text) {
                Ok(value) => {
                    *field
                        .name
                        .split('.')
                        .fold(&mut spec, |part, key| &mut part[key]) = value
                }
                Err(message) => mistakes.push(Mistake::new(field.name, message)),
            },
        }
    }
    let has_folder = spec.pointer("/input/folder").is_some();
    if has_folder && input.is_some() {
        mistakes.push(Mistake::new(
            "input.folder",
            "Give a file or a folder, not both.",
        ));
    }
    if spec["input"].is_object() && input.is_none() && !has_folder {
        spec["input"]["file"] = json!("");
        mistakes.push(Mistake::new(
            "input.file",
            "Choose a file, or clear the fields on how it is read.",
        ));
    }
    if form.text("command").is_empty() {
        mistakes.push(Mistake::new(
            "command",
            "Give the program and its arguments, such as python3 score.py.",
        ));
    }
    let spec = JobSpec::read(spec.to_string().as_bytes()).unwrap_or_else(|error| {
        mistakes.push(mistake(&error.field, &error.message));
        JobSpec::default()
    });
    (spec, mistakes)
}

/// `message` with the form's labels for the fields that it names as the API or the command line does.
/// A message `of_dialect` may also name the dialect's fields without their path.
fn with_labels(message: &str, of_dialect: bool) -> String {
    let label = |word: &str| {
        let is_named = |spec: &&Spec| {
            let short = spec.name.strip_prefix("input.dialect.");
            spec.name.contains('.') && word.trim_matches('`') == spec.name
                || short.is_some_and(|short| {
                    word.trim_matches('`') == format!("--{}", short.replace('_', "-"))
                        || of_dialect && word == format!("`{short}`")
                })
        };
        specs().find(is_named).map(|spec| spec.label)
    };
    let relabel = |piece: &str| {
        let word = piece.trim_matches([' ', '.', ',', ':', ';', '(', ')']);
        let name = match word.ends_with('`') {
            true => word,
            false => word.trim_start_matches('`'),
        };
        match label(word) {
            Some(label) => piece.replacen(name, &format!("“{label}”"), 1),
            None => piece.to_owned(),
        }
    };
    message.split_inclusive(' ').map(relabel).collect()
}

/// A mistake about the split or the input as a whole is shown beside the input.
pub fn mistake(field: &str, message: &str) -> Mistake {
    let field = match field {
        "split" | "input" | "input.dialect" => "input.file",
        _ => field,
    };
    Mistake::new(
        field,
        with_labels(message, field.starts_with("input.dialect.")),
    )
}

/// The fields that `read` would turn into `spec`, less its uploads.
pub fn write(spec: &JobSpec) -> Filled {
    let document = json!(spec);
    let mut form = Filled::default();
    for field in specs().filter(|field| !matches!(field.control, File | Files)) {
        let text = match (
            field.name,
            field
                .name
                .split('.')
                .fold(&document, |part, key| &part[key]),
        ) {
            (_, Value::Null) => continue,
            ("command", _) => crate::pages::words::command(&spec.command),
            ("suppress", _) => crate::suppressions::text(&spec.suppress),
            ("env", _) => spec
                .env
                .iter()
                .map(|(name, value)| format!("{name}={value}\n"))
                .collect(),
            ("keep", _) => spec.keep.join("\n"),
            ("input.dialect.delimiter", tab) if tab == "\t" => "tab".into(),
            ("input.dialect.delimiter", space) if space == " " => "space".into(),
            ("split.halo", none) if none == 0 => continue,
            (_, Value::String(text)) => text.clone(),
            (_, other) => other.to_string(),
        };
        form.set(field.name, text);
    }
    form
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_survives_the_form() {
        let json = br#"{"kind": "run", "name": "a b", "ranks": 4, "command": ["sh", "-c", "echo 'it''s' \"$X\""],
            "files": ["f"], "env": {"X": "a=b"}, "input": {"file": "i", "datatype": "MPI_DOUBLE", "shape": [61, 81]},
            "split": {"by": "tiles", "grid": [2, 2], "halo": 1}, "verify": true, "timeout_s": 1.5,
            "retries": 2, "slice_timeout_s": 0.5, "keep": ["*.png", "out/a b"]}"#;
        let spec = JobSpec::read(json).unwrap();
        assert_eq!(
            read(&write(&spec), vec!["f"], Some("i")),
            (spec, Vec::new())
        );
    }

    #[test]
    fn a_message_names_fields_by_their_labels() {
        assert_eq!(
            with_labels(
                "`decimal` needs a decimal. Set input.dialect.decimal, --encoding or output.format.",
                true
            ),
            "“Decimal mark” needs a decimal. Set “Decimal mark”, “Encoding” or “Output format”."
        );
        assert_eq!(
            with_labels("Line 2 has `quotes`. Give `--quotes false`.", false),
            "Line 2 has `quotes`. Give `“Quotes” false`."
        );
    }

    /// What has no field would be dropped, without a word, by "Edit and run again".
    #[test]
    fn every_part_of_a_spec_has_a_field() {
        // Replays and imports are not edited in this form.
        const NOT_EDITED: [&str; 4] = ["layout", "store", "piece_bytes", "recording"];
        let schemas = &json!(*crate::api::DESCRIPTION)["components"]["schemas"];
        let parts = [
            ("", "JobSpec"),
            ("input.", "Input"),
            ("input.dialect.", "Dialect"),
            ("split.", "Split"),
            ("output.", "Output"),
        ];
        for (path, schema) in parts {
            for name in schemas[schema]["properties"].as_object().unwrap().keys() {
                let name = format!("{path}{name}");
                let is_part = parts.iter().any(|(path, _)| *path == format!("{name}."));
                let has_field = specs().any(|spec| spec.name == name);
                assert!(
                    has_field || is_part || NOT_EDITED.contains(&&*name),
                    "{name}"
                );
            }
        }
    }

    #[test]
    fn every_unreadable_field_is_named_at_once() {
        let mut form = Filled::default();
        for (name, text) in [
            ("command", "echo 'open"),
            ("ranks", "four"),
            ("env", "WINDOW"),
        ] {
            form.set(name, text);
        }
        let (_, mistakes) = read(&form, Vec::new(), None);
        let fields: Vec<&str> = mistakes.iter().map(|mistake| &*mistake.field).collect();
        assert_eq!(fields, ["command", "ranks", "env"]);
    }
}
