//! Checks the fields that say how a run's program is started, started again, and what it leaves.

use std::path::{Component, Path};

use table::Format;

use super::Faults;
use crate::limits::{MAX_GLOBS, MAX_RETRIES};
use crate::spec::{JobSpec, SplitBy};
use crate::template;
use crate::valid::{Mode, Records};

impl JobSpec {
    pub(super) fn check_mode(&self, faults: &mut Faults) -> Mode {
        let (split, output) = (self.split(), self.output());
        let reads_text = matches!(self.input_format(), Some(Format::Csv | Format::Lines));
        faults.add(
            self.tag && !(self.each && output.format == Format::Csv),
            "tag",
            "Only a command that runs for each row and writes csv can be tagged. Run it so, and set output.format to csv.",
        );
        if self.each {
            faults.add(
                !reads_text,
                "each",
                "There are no rows to run the command for. Give a table, lines or a folder as the input.",
            );
            faults.add(
                self.stream,
                "stream",
                "A program cannot both start for each row and read slice after slice. Choose one.",
            );
            faults.add(
                split.halo > 0,
                "split.halo",
                "A command for each row sees no other rows. Leave the halo out.",
            );
            faults.add(
                self.output
                    .as_ref()
                    .is_some_and(|output| output.reduce.is_some()),
                "output.reduce",
                "Only whole slices can be reduced. Have the program read its rows from stdin.",
            );
            for message in self
                .command
                .iter()
                .filter_map(|word| template::parse(word).err())
            {
                faults.add(true, "command", &message);
            }
            if self.input_format() == Some(Format::Lines)
                && let Some(name) = template::columns(&self.command).next()
            {
                let message = format!(
                    "Lines have no column `{}`; {{}} is the whole line. {}",
                    table::excerpt(name.as_bytes()),
                    template::FOR_A_BRACE
                );
                faults.add(true, "command", &message);
            }
            return Mode::Each { tag: self.tag };
        }
        if !self.stream {
            return Mode::Slice;
        }
        faults.add(
            split.by != SplitBy::Dynamic,
            "stream",
            "Only a dynamic split is streamed; a block split starts the program once for each rank as it is. Set split.by to dynamic.",
        );
        faults.add(
            !reads_text || output.format == Format::Binary,
            "stream",
            "A streamed program must read and write csv or lines.",
        );
        faults.add(
            split.halo > 0,
            "split.halo",
            "A streamed program cannot tell where a slice ends. Leave the halo out.",
        );
        faults.add(
            !self.keep.is_empty(),
            "keep",
            "A streamed program's files belong to no one slice, so they cannot be kept. Have it write them to a lasting folder.",
        );
        Mode::Stream
    }

    pub(super) fn check_retries(&self, faults: &mut Faults) -> u32 {
        let retries = self.retries.unwrap_or(0);
        let remedy = format!("Give from 0 to {MAX_RETRIES} retries.");
        faults.add(retries > MAX_RETRIES, "retries", &remedy);
        retries
    }

    pub(super) fn check_keep(&self, faults: &mut Faults) -> Vec<String> {
        let remedy = format!("Give at most {MAX_GLOBS} globs.");
        faults.add(self.keep.len() > MAX_GLOBS, "keep", &remedy);
        let check = |glob: &String| {
            let shown = table::excerpt(glob.as_bytes());
            let plain = glob.trim_start_matches("./").trim_end_matches('/');
            faults.add(
                !is_inside(plain),
                "keep",
                &format!("`{shown}` names nothing inside the folder that the program runs in. Give a glob such as *.png or out/*.csv."),
            );
            if let Err(error) = glob::Pattern::new(plain) {
                let message = format!("`{shown}` is not a glob: {}.", error.msg);
                faults.add(true, "keep", &message);
            }
            plain.to_owned()
        };
        self.keep.iter().map(check).collect()
    }

    pub(super) fn check_records(&self, faults: &mut Faults) -> Records {
        let input = self.input.clone().unwrap_or_default();
        let is_lines = self.input_format() == Some(Format::Lines) && input.folder.is_none();
        let only_lines = "Only a file of lines takes this field. Set input.format to lines.";
        faults.add(
            input.record_lines.is_some() && !is_lines,
            "input.record_lines",
            only_lines,
        );
        faults.add(
            input.record_lines == Some(0),
            "input.record_lines",
            "Give at least 1 line for each row.",
        );
        if let Some(prefix) = &input.header_prefix {
            faults.add(!is_lines, "input.header_prefix", only_lines);
            faults.add(
                prefix.is_empty() || prefix.contains('\n'),
                "input.header_prefix",
                "Give the text that each line of the header starts with, such as #.",
            );
        }
        Records {
            lines: input.record_lines.unwrap_or(1).into(),
            header_prefix: input.header_prefix,
        }
    }
}

/// Whether a relative path leads to something inside its folder.
pub fn is_inside(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    !path.is_empty()
        && !path.contains('\0')
        && parts.all(|part| matches!(part, Component::Normal(_)))
}
