//! Turns a spec into a [`ValidSpec`], or refuses it, naming the field and the remedy.

mod data;
mod faults;
mod tasks;

pub use self::faults::SpecError;
use self::faults::{Faults, refuse};
pub use self::tasks::is_inside;
use crate::limits::{MAX_COMMAND_BYTES, MAX_FILES, MAX_NAME_CHARS, MAX_RANKS, MAX_TIMEOUT_S};
use crate::spec::{JobSpec, Kind};
use crate::valid::{Program, ReplaySpec, RunSpec, TraceSpec, ValidSpec};

const DEFAULT_STALL_S: f64 = 3.0;

impl JobSpec {
    /// Reads a spec, which is then to be validated.
    pub fn read(json: &[u8]) -> Result<Self, SpecError> {
        let mut reader = serde_json::Deserializer::from_slice(json);
        let is_object = json.trim_ascii_start().starts_with(b"{");
        refuse(
            !is_object,
            "body",
            r#"Send a JSON object, such as {"kind": "run", "ranks": 2, "command": ["hostname"]}."#,
        )?;
        let spec: Self = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            let (path, message) = (error.path().to_string(), error.inner().to_string());
            let missing = message
                .strip_prefix("missing field `")
                .and_then(|rest| rest.split('`').next());
            let field = match (path.as_str(), missing) {
                ("." | "?", missing) => missing.unwrap_or("body").to_owned(),
                (_, Some(missing)) => format!("{path}.{missing}"),
                (_, None) => path,
            };
            SpecError::new(field, message)
        })?;
        reader
            .end()
            .map_err(|error| SpecError::new("body", error.to_string()))?;
        Ok(spec)
    }

    /// Refuses a spec for the first of its [faults](Self::faults).
    pub fn validate(&self) -> Result<ValidSpec, SpecError> {
        let mut faults = Faults::default();
        let spec = self.check(&mut faults);
        faults.0.into_iter().next().map_or(spec, Err)
    }

    /// All that is wrong with a spec, for a form to show at once.
    pub fn faults(&self) -> Vec<SpecError> {
        let mut faults = Faults::default();
        let spec = self.check(&mut faults);
        faults.take(spec);
        faults.0
    }

    /// The result is valid only if nothing was added to `faults`.
    fn check(&self, faults: &mut Faults) -> Result<ValidSpec, SpecError> {
        self.fields_fit_the_kind(faults);
        if let Some(name) = &self.name {
            let too_long = name.chars().count() > MAX_NAME_CHARS;
            faults.add(
                too_long,
                "name",
                &format!("Give at most {MAX_NAME_CHARS} characters."),
            );
            faults.add(
                name.contains(char::is_control),
                "name",
                "Leave out control characters.",
            );
        }
        for (field, seconds) in [
            ("timeout_s", self.timeout_s),
            ("slice_timeout_s", self.slice_timeout_s),
            ("stall_s", self.stall_s),
        ] {
            let wrong = seconds.is_some_and(|seconds| !(seconds > 0.0 && seconds <= MAX_TIMEOUT_S));
            faults.add(
                wrong,
                field,
                "Give a number of seconds above 0 and at most a year.",
            );
        }
        Ok(match self.kind {
            Kind::Run => ValidSpec::Run(Box::new(RunSpec {
                program: self.check_program(faults),
                input: self.check_input(faults),
                split: self.check_split(faults),
                halo: self.split().halo,
                output: self.check_output(faults),
                verify: self.verify,
                mode: self.check_mode(faults),
                records: self.check_records(faults),
                retries: self.check_retries(faults),
                slice_timeout_s: self.slice_timeout_s,
                keep: self.check_keep(faults),
            })),
            Kind::Replay => ValidSpec::Replay(Box::new(self.check_replay()?)),
            Kind::Trace => ValidSpec::Trace(Box::new(self.check_trace(faults))),
        })
    }

    fn check_trace(&self, faults: &mut Faults) -> TraceSpec {
        for fault in self.suppress.iter().filter_map(rules::Suppression::fault) {
            faults.add(true, "suppress", &fault);
        }
        let is_bad = |path: &String| !path.starts_with('/') || path.contains('\0');
        let remedy = "Give an absolute path, such as /opt/mpich/bin/mpiexec.";
        faults.add(self.mpiexec.as_ref().is_some_and(is_bad), "mpiexec", remedy);
        let is_late = self.capture.is_some() && self.recording.is_some();
        let remedy = "A recording has only what was captured as it was made. Give --capture to `gatherboard record`.";
        faults.add(is_late, "capture", remedy);
        TraceSpec {
            program: self.check_program(faults),
            keep_going: self.keep_going,
            stall_s: self.stall_s.unwrap_or(DEFAULT_STALL_S),
            suppress: self.suppress.clone(),
            mpiexec: self.mpiexec.clone(),
            stdin: self.stdin.clone(),
            recording: self.recording.clone(),
            capture: self.capture.clone(),
            max_result_bytes: 0,
        }
    }

    fn fields_fit_the_kind(&self, faults: &mut Faults) {
        use Kind::{Replay, Run, Trace};
        let fields: [(&str, bool, &[Kind]); _] = [
            ("command", !self.command.is_empty(), &[Run, Trace]),
            ("files", !self.files.is_empty(), &[Run, Trace]),
            ("env", !self.env.is_empty(), &[Run, Trace]),
            ("cwd", self.cwd.is_some(), &[Run, Trace]),
            ("input", self.input.is_some(), &[Run]),
            ("split", self.split.is_some(), &[Run]),
            ("output", self.output.is_some(), &[Run]),
            ("verify", self.verify, &[Run]),
            ("each", self.each, &[Run]),
            ("tag", self.tag, &[Run]),
            ("stream", self.stream, &[Run]),
            ("retries", self.retries.is_some(), &[Run]),
            ("slice_timeout_s", self.slice_timeout_s.is_some(), &[Run]),
            ("keep", !self.keep.is_empty(), &[Run]),
            ("layout", self.layout.is_some(), &[Replay]),
            ("store", self.store.is_some(), &[Replay]),
            ("piece_bytes", self.piece_bytes.is_some(), &[Replay]),
            ("keep_going", self.keep_going, &[Trace]),
            ("stall_s", self.stall_s.is_some(), &[Trace]),
            ("suppress", !self.suppress.is_empty(), &[Trace]),
            ("mpiexec", self.mpiexec.is_some(), &[Trace]),
            ("stdin", self.stdin.is_some(), &[Trace]),
            ("capture", self.capture.is_some(), &[Trace]),
            ("recording", self.recording.is_some(), &[Trace]),
        ];
        let remedy = format!(
            "A {} job does not take this field. Leave it out.",
            self.kind.as_str()
        );
        for (field, given, kinds) in fields {
            faults.add(given && !kinds.contains(&self.kind), field, &remedy);
        }
    }

    fn check_replay(&self) -> Result<ReplaySpec, SpecError> {
        let layout = self
            .layout
            .as_ref()
            .ok_or_else(|| SpecError::new("layout", "Give the layout to execute."))?;
        rules::check(layout).map_err(|error| error.within("layout"))?;
        let ranks = self.worker_ranks();
        let differs = self.ranks.is_some_and(|given| given != ranks);
        refuse(
            differs,
            "ranks",
            &format!("The layout has {ranks} ranks. Leave this field out."),
        )?;
        let remedy = format!(
            "A replay can start from 1 to {MAX_RANKS} ranks, not {ranks}. Use check, which starts none."
        );
        refuse(!(1..=MAX_RANKS).contains(&ranks), "layout.ranks", &remedy)?;
        let piece_bytes = self.piece_bytes.unwrap_or(replay::DEFAULT_PIECE_BYTES);
        let fits = (1..=i32::MAX as u64).contains(&piece_bytes);
        refuse(!fits, "piece_bytes", "Give from 1 to 2147483647 bytes.")?;
        Ok(ReplaySpec {
            layout: layout.clone(),
            store: self.store.unwrap_or(true),
            piece_bytes,
        })
    }

    fn check_program(&self, faults: &mut Faults) -> Program {
        let ranks = self.ranks.unwrap_or(0);
        let remedy = format!("Give a number of ranks from 1 to {MAX_RANKS}.");
        // A recording's ranks are not started again.
        let most = if self.recording.is_some() {
            i32::MAX as u32
        } else {
            MAX_RANKS
        };
        faults.add(!(1..=most).contains(&ranks), "ranks", &remedy);
        let no_program = self.command.first().is_none_or(String::is_empty);
        faults.add(
            no_program,
            "command",
            r#"Give the program and its arguments, such as ["python3", "score.py"]."#,
        );
        let no_nul = "A program cannot be given a NUL character. Leave it out.";
        faults.add(
            self.command.iter().any(|word| word.contains('\0')),
            "command",
            no_nul,
        );
        for (name, value) in &self.env {
            let bad_name = name.is_empty() || name.contains(['=', '\0']);
            faults.add(
                bad_name,
                "env",
                "Give each variable a name, with no `=` or NUL in it.",
            );
            faults.add(value.contains('\0'), "env", no_nul);
        }
        let words = self
            .command
            .iter()
            .chain(self.env.keys())
            .chain(self.env.values());
        let too_long = words.map(|word| word.len() + 1).sum::<usize>() > MAX_COMMAND_BYTES;
        faults.add(
            too_long,
            "command",
            "The command and env may hold 128 KiB together. Upload the rest as a file.",
        );
        faults.add(
            self.files.len() > MAX_FILES,
            "files",
            &format!("Give at most {MAX_FILES} files."),
        );
        let bad_cwd = self
            .cwd
            .as_ref()
            .is_some_and(|cwd| !cwd.starts_with('/') || cwd.contains('\0'));
        faults.add(
            bad_cwd,
            "cwd",
            "Give an absolute path, such as /home/me/work.",
        );
        Program {
            ranks,
            command: self.command.clone(),
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            timeout_s: self.timeout_s,
        }
    }
}

#[cfg(test)]
mod tests {
    use table::Format;

    use super::*;
    use crate::spec::{Assembly, Reduce};
    use crate::valid::Split;

    fn parse(json: &[u8]) -> Result<ValidSpec, SpecError> {
        JobSpec::read(json)?.validate()
    }

    #[test]
    fn each_mistake_names_its_field() {
        let run =
            |rest: &str| format!(r#"{{"kind": "run", "ranks": 2, "command": ["cat"]{rest}}}"#);
        let cases = [
            ("[]".to_owned(), "body"),
            (r#"{"ranks": 2}"#.to_owned(), "kind"),
            (
                r#"{"kind": "run", "ranks": 0, "command": ["cat"]}"#.to_owned(),
                "ranks",
            ),
            (r#"{"kind": "run", "ranks": 2}"#.to_owned(), "command"),
            (r#"{"kind": "replay"}"#.to_owned(), "layout"),
            (run(r#", "rnaks": 2"#), "rnaks"),
            (run(r#", "cwd": "here""#), "cwd"),
            (run(r#", "timeout_s": -1"#), "timeout_s"),
            (run(r#", "store": true"#), "store"),
            (run(r#", "env": {"A=B": "c"}"#), "env"),
            (run(r#", "input": {}"#), "input.file"),
            (run(r#", "split": {"halo": 1}"#), "split"),
            (
                run(r#", "input": {"file": "f"}, "split": {"by": "tiles"}"#),
                "split.grid",
            ),
            (run(r#", "output": {"format": "xml"}"#), "output.format"),
            (run(r#", "output": {"reduce": "sum"}"#), "output.datatype"),
            (run(r#", "output": {"index": "i"}"#), "output.index"),
            (run(r#", "each": true"#), "each"),
            (
                run(r#", "input": {"file": "f"}, "each": true, "tag": true"#),
                "tag",
            ),
            (run(r#", "input": {"file": "f"}, "stream": true"#), "stream"),
            (run(r#", "input": {"folder": "here"}"#), "input.folder"),
            (
                run(r#", "input": {"file": "f", "record_lines": 0}"#),
                "input.record_lines",
            ),
            (
                run(r#", "input": {"file": "f", "header_prefix": ""}"#),
                "input.header_prefix",
            ),
            (run(r#", "retries": 101"#), "retries"),
            (run(r#", "slice_timeout_s": 0"#), "slice_timeout_s"),
            (run(r#", "keep": ["../*"]"#), "keep"),
            (run(r#", "keep": ["/etc/*"]"#), "keep"),
            (run(r#", "keep": ["a["]"#), "keep"),
        ];
        for (json, field) in cases {
            assert_eq!(parse(json.as_bytes()).unwrap_err().field, field, "{json}");
        }
    }

    #[test]
    fn a_run_gets_its_defaults() {
        let json = br#"{"kind": "run", "ranks": 2, "command": ["cat"], "input": {"file": "f"}}"#;
        let Ok(ValidSpec::Run(run)) = parse(json) else {
            panic!("not a run");
        };
        assert!(run.reads_csv());
        assert_eq!(
            (run.split, run.halo, run.output.format),
            (Split::Block, 0, Format::Csv)
        );
        let bare = JobSpec::read(br#"{"kind": "run", "ranks": 2, "command": ["cat"]}"#).unwrap();
        assert_eq!(bare.output().format, Format::Lines);
    }

    #[test]
    fn a_refused_spec_still_tells_the_form_of_its_result() {
        let stored = JobSpec::read(br#"{"kind": "run", "output": {"reduce": "sum"}}"#).unwrap();
        assert!(stored.validate().is_err());
        let form = stored.output();
        assert_eq!(form.format, Format::Binary);
        assert_eq!(form.assembly, Some(Assembly::Reduce(Reduce::Sum)));
    }
}
