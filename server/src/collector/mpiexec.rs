//! Finds the launcher of a program's MPI, and the programs of an MPMD line.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use trace_format::elf::ElfFile;

/// The options that may stand before a program in an MPMD line, by the number of values that they take.
const PART_OPTIONS: [&[&str]; 2] = [
    &[
        "n", "np", "c", "wd", "wdir", "path", "host", "H", "hostfile", "x", "envlist", "arch",
    ],
    &["env", "mca"],
];

/// The index of each program in `PROGRAM ARGUMENT… : OPTION… PROGRAM ARGUMENT…`. Every launcher splits there.
pub fn programs(command: &[String]) -> Result<Vec<usize>> {
    let mut found = vec![0];
    for (colon, _) in (command.iter().enumerate().skip(1)).filter(|(_, word)| *word == ":") {
        let mut at = colon + 1;
        while let Some(option) = command.get(at).filter(|word| word.starts_with('-')) {
            let name = option.trim_start_matches('-');
            match PART_OPTIONS.iter().position(|names| names.contains(&name)) {
                Some(index) => at += index + 2,
                None => bail!(
                    "There is no telling which word after `: {option}` is the program. \
                     Put `gatherboard record` in your own launch line, which may have any option."
                ),
            }
        }
        if command.get(at).is_none_or(|word| word == ":") {
            bail!("The launcher takes `:` for the start of another program, and none follows it.");
        }
        found.push(at);
    }
    Ok(found)
}

/// The MPI library that the dynamic loader would give a program, directly or through another library.
fn mpi_library(program: &Path, library_path: Option<String>) -> Option<PathBuf> {
    ElfFile::open(program)?;
    let mut ldd = Command::new("ldd");
    ldd.envs(library_path.map(|path| ("LD_LIBRARY_PATH", path)));
    let listed = ldd.arg(program).stdin(Stdio::null()).output().ok()?;
    String::from_utf8_lossy(&listed.stdout)
        .lines()
        .find_map(|line| {
            let (name, rest) = line.trim().split_once(" => ")?;
            let stem = name.split_once(".so")?.0;
            ["libmpi", "libmpich", "libmpi_abi"]
                .contains(&stem)
                .then_some(())?;
            Path::new(rest.rsplit_once(" (")?.0).canonicalize().ok()
        })
}

/// The launcher that was installed with the program's MPI. For Python, that is the one in its environment.
pub fn of_program(program: &Path, library_path: Option<String>) -> Option<PathBuf> {
    let Some(library) = mpi_library(program, library_path) else {
        let is_python = program.file_name()?.to_str()?.starts_with("python");
        let beside = program.with_file_name("mpiexec");
        return which::which(beside)
            .ok()
            .filter(|_| is_python && !program.starts_with("/usr/bin"));
    };
    // Debian keeps each MPI's launcher under a name of its own, and `mpiexec` may be either.
    let own_name = match library.file_name()?.to_str()?.starts_with("libmpich") {
        true => "bin/mpiexec.mpich",
        false => "bin/mpiexec.openmpi",
    };
    let prefixes = library.ancestors().skip(2).take(3);
    let mut candidates =
        prefixes.flat_map(|prefix| [own_name, "bin/mpiexec"].map(|name| prefix.join(name)));
    candidates.find_map(|path| which::which(path).ok())
}

/// What Intel MPI needs on one host where its own set-up script has not been read.
pub fn defaults(launcher: &Path) -> Vec<(&'static str, Option<String>)> {
    let prefix = launcher.ancestors().nth(2).and_then(Path::to_str);
    match launcher.with_file_name("impi_info").exists() {
        true => vec![
            ("I_MPI_ROOT", prefix.map(String::from)),
            ("I_MPI_FABRICS", Some("shm".into())),
        ],
        false => Vec::new(),
    }
}

/// Leaves out what a launcher says of being stopped, which would pass for the program's own output.
pub struct LastWords {
    launcher: u32,
    /// A line whose end has not come.
    held: Vec<u8>,
    /// MPICH's banner has begun, and runs to the end.
    in_banner: bool,
}

impl LastWords {
    pub fn new(launcher: u32) -> Self {
        Self {
            launcher,
            held: Vec::new(),
            in_banner: false,
        }
    }

    /// The program's part of the lines that are now whole. With no bytes, the last line counts as whole.
    pub fn filter(&mut self, bytes: &[u8]) -> Vec<u8> {
        self.held.extend(bytes);
        let whole = match bytes {
            [] => self.held.len(),
            _ => (self.held.iter().rposition(|&byte| byte == b'\n')).map_or(0, |at| at + 1),
        };
        let (lines, own) = (
            Vec::from_iter(self.held.drain(..whole)),
            format!(":{:05}] ", self.launcher),
        );
        let kept = lines.split_inclusive(|&byte| byte == b'\n').filter(|line| {
            let line = String::from_utf8_lossy(line);
            self.in_banner |= line.trim_end() == "=".repeat(83);
            let is_launchers = (line.starts_with('[') && line.contains(&own))
                || ["[mpiexec@", "[proxy:", "[warn] "]
                    .iter()
                    .any(|start| line.starts_with(start));
            !self.in_banner && !is_launchers
        });
        kept.flatten().copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_an_mpmd_line_has_its_program() {
        let of = |line: &str| programs(&Vec::from_iter(line.split(' ').map(String::from))).ok();
        assert_eq!(
            of("a -n 3 : -n 2 -env X 1 b -x : --np 1 c"),
            Some(vec![0, 9, 14])
        );
        assert_eq!(
            [of("a :"), of("a : -n 2"), of("a : --odd b")],
            [None, None, None]
        );
    }

    #[test]
    fn a_stopped_launchers_backtrace_is_left_out_and_the_programs_lines_are_kept() {
        let mut words = LastWords::new(812);
        let mut kept = words
            .filter(b"step 9\n[node:00812] *** Process received signal ***\n[node:00812] [ 0] ");
        kept.extend(words.filter(b"/lib/libc.so.6(+0x3c050)\n[node:00990] a rank's own\nlast"));
        kept.extend(words.filter(b""));
        assert_eq!(kept, b"step 9\n[node:00990] a rank's own\nlast");
    }
}
