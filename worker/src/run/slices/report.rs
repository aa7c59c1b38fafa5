//! What the slices say of their job once all have ended: its findings and its summary.

use rules::words::counted;
use rules::{ChangedProgram, Check, Rule, SplitSign};
use table::Format;
use wire::frame::Heading;
use wire::program_files::ProgramFiles;
use wire::valid::Mode;

use super::Slices;
use crate::run::validator::Validator;

impl Slices<'_> {
    /// Reports any sign that the result differs from that of one run on the whole input.
    pub fn add_findings(&self, program: &ProgramFiles, validator: &mut Validator) {
        let spec = &self.plan.spec;
        let (heading, is_whole) = (self.heading(), self.failure().is_none());
        if let Some(warning) = self.output_checks.type_warning(&heading) {
            validator.find(warning);
        }
        if let Some(note) = self.output_checks.startup_note(self.plan) {
            validator.find(note);
        }
        let warning = self.output_checks.split_warning(self.plan, &heading);
        let slices_run = self.ranks.iter().flatten().count();
        let is_split = spec.input.is_some() && slices_run > 1;
        // With a slice for each rank, every copy of the program started before the edit.
        if let Some(name) = &program.edited
            && spec.mode != Mode::Stream
            && slices_run.saturating_sub(self.plan.kept.len()) > self.hosts.len()
        {
            validator.find(ChangedProgram::WhileRunning(name).finding());
        }
        // Each row has a program of its own, however the rows are split.
        if spec.is_each() {
            return;
        }
        // A verification shows whether the copies gave the serial answer after all.
        if let Some(name) = program
            .mpi_program
            .as_ref()
            .filter(|_| slices_run > 1 && !(spec.verify && is_whole))
        {
            let (name, slices) = (name.clone(), slices_run);
            return validator.find(SplitSign::MpiProgram { name, slices }.finding());
        }
        let reason = match warning {
            _ if !is_whole && (is_split || spec.verify) => "The job did not finish.",
            Some(warning) if is_whole => return validator.find(warning),
            None if is_split && !spec.verify => {
                "Whether the program gives the same on another split. --verify tries that."
            }
            _ => return,
        };
        validator.record(Check::unchecked(Rule::SplitMismatch, reason));
    }

    pub fn heading(&self) -> Heading {
        self.headings.current().cloned().unwrap_or_default()
    }

    pub fn ranks(&self) -> &[Option<u32>] {
        &self.ranks
    }

    /// The summary of a job that failed: that of the first slice that did.
    pub fn failure(&self) -> Option<String> {
        let slices = self.plan.slices.iter().zip(&self.ranks);
        let unstarted = slices.filter(|(slice, rank)| rank.is_none() && !slice.is_empty());
        self.failures.summary(self.plan, unstarted.count())
    }

    /// Whether the job has succeeded, with all its slices run here, and none wrote a file to keep.
    pub fn kept_no_file(&self) -> bool {
        self.files == 0
            && self.plan.kept.is_empty()
            && self.plan.remainders.is_empty()
            && self.failure().is_none()
    }

    pub fn success(&self) -> String {
        let unit = match self.plan.spec.output.format {
            Format::Binary
                if self
                    .heading()
                    .datatype
                    .is_none_or(|datatype| datatype == mpi_model::Datatype::byte()) =>
            {
                "byte"
            }
            Format::Binary => "element",
            _ => "row",
        };
        let (earlier, ranks) = (&self.plan.earlier, counted(self.hosts.len() as u64, "rank"));
        let mut summary = match self.plan.kept.len() as u64 {
            _ if earlier.count > 0 => format!(
                "Gathered {} from {ranks}, in {} launches.",
                counted(earlier.rows + self.rows, unit),
                earlier.count + 1
            ),
            0 => format!("Gathered {} from {ranks}.", counted(self.rows, unit)),
            kept => format!(
                "Kept {} of the job before, and gathered {} more.",
                counted(kept, "slice"),
                counted(self.rows, unit)
            ),
        };
        let retries = self.row_retries
            + self
                .retried
                .values()
                .map(|&count| u64::from(count))
                .sum::<u64>();
        if retries > 0 {
            summary += &format!(" {} failed first.", counted(retries, "attempt"));
        }
        summary
    }
}
