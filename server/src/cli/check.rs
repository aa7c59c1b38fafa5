//! `gatherboard check`.

pub mod flags;
pub mod terminal;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rules::{Language, Verdict};

use self::flags::LayoutFlags;
use super::Usage;

#[derive(Debug, clap::Args)]
#[command(
    arg_required_else_help = true,
    after_help = "Example:\n  gatherboard check --counts '{1, 2, 4, 6}' --displs '{0, 1, 3, 7}' --buffer-len 10"
)]
pub struct Check {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Show the corrected layout in c, fortran or python
    #[arg(long, default_value = "c", value_parser = language)]
    language: Language,
    #[command(flatten)]
    layout: LayoutFlags,
}

fn language(text: &str) -> Result<Language, &'static str> {
    let mut known = Language::ALL.iter().copied();
    known
        .find(|language| language.as_str().eq_ignore_ascii_case(text))
        .ok_or("give c, fortran or python")
}

impl Check {
    pub fn run(self, _data_dir: &Path) -> Result<ExitCode> {
        let layout = self.layout.read()?;
        let report = rules::check(&layout).map_err(|error| Usage(error.to_string()))?;
        let text = match self.json {
            true => serde_json::to_string_pretty(&report)? + "\n",
            false => terminal::report(&layout, &report, self.language),
        };
        print(&text)?;
        Ok(ExitCode::from(u8::from(report.verdict == Verdict::Errors)))
    }
}

/// A reader that leaves early, as `head` does, must not turn errors into exit code 0.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}
