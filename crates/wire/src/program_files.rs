//! The files behind a job's command: a digest of each, whether one calls MPI_Init, and whether one
//! is edited while the job runs.

use std::fs::{self, File, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSymbol};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::frame::ProgramFile;

const MAX_FILES: usize = 64;
/// Every rank waits while the files are read, so beyond this many bytes in all a file is known by
/// its size and time alone.
const MAX_HASHED_BYTES: u64 = 64 << 20;
const MAX_WRAPPER_BYTES: u64 = 64 << 10;
/// A command that starts with one of these gives its MPI program a world of its own, on purpose.
const MPI_LAUNCHERS: [&str; 3] = ["mpiexec", "mpirun", "srun"];
/// The extensions of files that are code even if they are not executable.
const SCRIPTS: [&str; 9] = ["py", "sh", "r", "jl", "pl", "awk", "m", "rb", "js"];

#[derive(Default, Serialize, Deserialize)]
pub struct ProgramFiles {
    pub files: Vec<ProgramFile>,
    /// The name of what calls MPI_Init.
    pub mpi_program: Option<String>,
    /// The name of a program or script that changed while the job ran.
    pub edited: Option<String>,
    /// Where each of `files` is, and what it was like when it was read.
    #[serde(skip)]
    seen: Vec<(PathBuf, Metadata)>,
}

impl ProgramFiles {
    /// `name` is the program as the user wrote it. What cannot be read is left out.
    pub fn find(name: &str, command: &Command) -> Self {
        let cwd = command.get_current_dir().unwrap_or(Path::new("."));
        let arguments: Vec<&str> = command
            .get_args()
            .filter_map(|word| word.to_str())
            .collect();
        let mut words: Vec<String> = arguments
            .iter()
            .flat_map(|&argument| possible_paths(argument))
            .map(String::from)
            .collect();
        let program = executable(command).map(|path| (name, path));
        let wrappers = program
            .iter()
            .map(|(_, path)| path.clone())
            .chain(words.iter().map(|word| cwd.join(word)));
        let wrapped: Vec<String> = wrappers
            .take(MAX_FILES)
            .flat_map(|path| shell_words(&path))
            .collect();
        let is_launched = [name]
            .into_iter()
            .chain(words.iter().chain(&wrapped).map(String::as_str))
            .any(is_mpi_launcher);
        let all = [&words[..], &wrapped].concat();
        words.extend(
            all.windows(2)
                .filter(|pair| pair[0] == "-m")
                .flat_map(|pair| module_paths(&pair[1])),
        );
        // A wrapper also names files that it writes, so only code counts.
        words.extend(wrapped.into_iter().filter(|word| {
            regular_file(&cwd.join(word)).is_some_and(|file| is_code(Path::new(word), &file))
        }));
        let mut found = Self {
            mpi_program: arguments
                .iter()
                .any(|code| imports_mpi4py(code))
                .then(|| name.into()),
            ..Self::default()
        };
        let mut room = MAX_HASHED_BYTES;
        for (name, path) in program
            .into_iter()
            .chain(words.iter().map(|word| (word.as_str(), cwd.join(word))))
        {
            let is_new = found.files.iter().all(|file| file.name != name);
            if is_new
                && found.files.len() < MAX_FILES
                && let Some(metadata) = regular_file(&path)
            {
                found.add(name, &path, &metadata, &mut room);
            }
        }
        if is_launched {
            found.mpi_program = None;
        }
        found
    }

    fn add(&mut self, name: &str, path: &Path, metadata: &Metadata, room: &mut u64) {
        let Ok(mut file) = File::open(path) else {
            return;
        };
        let mut content = Vec::new();
        let digest = match room.checked_sub(metadata.len()) {
            Some(left)
                if (&mut file)
                    .take(metadata.len())
                    .read_to_end(&mut content)
                    .is_ok() =>
            {
                *room = left;
                format!("sha256:{}", hex::encode(Sha256::digest(&content)))
            }
            _ => format!("modified:{}.{:09}", metadata.mtime(), metadata.mtime_nsec()),
        };
        let is_script = name.ends_with(".py") || content.starts_with(b"#!");
        if links_mpi_init(file) || is_script && imports_mpi4py(&String::from_utf8_lossy(&content)) {
            self.mpi_program.get_or_insert_with(|| name.into());
        }
        self.files.push(ProgramFile {
            name: name.into(),
            bytes: metadata.len(),
            digest,
            is_output: false,
        });
        self.seen.push((path.into(), metadata.clone()));
    }

    /// Notes which files have changed since they were found.
    pub fn look_again(&mut self) {
        for (file, (path, before)) in self.files.iter_mut().zip(&self.seen) {
            let Some(now) =
                regular_file(path).filter(|now| now.modified().ok() != before.modified().ok())
            else {
                continue;
            };
            if !is_code(path, before) {
                file.is_output = true;
                continue;
            }
            // It may have been saved again with no change.
            let mut again = Self::default();
            again.add(&file.name, path, &now, &mut { MAX_HASHED_BYTES });
            if again.files.first() != Some(file) {
                self.edited.get_or_insert_with(|| file.name.clone());
            }
        }
    }
}

/// Each place where the command's own PATH would look for its program.
pub fn search_path(command: &Command) -> Vec<PathBuf> {
    let cwd = command.get_current_dir().unwrap_or(Path::new("."));
    let search = command.get_envs().find(|(name, _)| *name == "PATH");
    // An absolute name takes the place of each folder.
    std::env::split_paths(search.and_then(|path| path.1).unwrap_or_default())
        .map(|folder| cwd.join(folder).join(command.get_program()))
        .collect()
}

/// The file that the command would run.
pub fn executable(command: &Command) -> Option<PathBuf> {
    let mut places = search_path(command).into_iter();
    places.find(|path| regular_file(path).as_ref().is_some_and(is_executable))
}

fn is_executable(file: &Metadata) -> bool {
    file.mode() & 0o111 != 0
}

fn is_code(path: &Path, file: &Metadata) -> bool {
    let extension = path.extension().unwrap_or_default();
    is_executable(file)
        || SCRIPTS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
}

fn is_mpi_launcher(word: &str) -> bool {
    let stem = Path::new(word).file_stem().unwrap_or_default();
    MPI_LAUNCHERS.iter().any(|&launcher| stem == launcher)
}

/// Where `python3 -m NAME` looks in the current folder.
fn module_paths(name: &str) -> [String; 2] {
    let path = name.replace('.', "/");
    [format!("{path}.py"), format!("{path}/__main__.py")]
}

/// The words outside the comment lines of a shell script. Any other file has none.
fn shell_words(path: &Path) -> Vec<String> {
    let is_small = regular_file(path).is_some_and(|file| file.len() <= MAX_WRAPPER_BYTES);
    let Some(Ok(script)) = is_small.then(|| fs::read_to_string(path)) else {
        return Vec::new();
    };
    let interpreter = script
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"));
    let is_shell = path.extension().is_some_and(|extension| extension == "sh")
        || interpreter.is_some_and(|line| line.split_whitespace().any(|word| word.ends_with("sh")));
    let code = script
        .lines()
        .filter(|line| is_shell && !line.trim_start().starts_with('#'));
    code.flat_map(possible_paths).map(String::from).collect()
}

/// An argument and the words in it, as in `--config=a.toml` or `sh -c 'python3 a.py | sort'`.
/// A file after `>` is written rather than read, and is left out.
fn possible_paths(argument: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c.is_whitespace() || "=;|&<()'\"@".contains(c);
    let words = argument
        .split('>')
        .enumerate()
        .flat_map(move |(index, part)| {
            let words = part.split(is_separator).filter(|word| !word.is_empty());
            words.skip(usize::from(index > 0))
        });
    std::iter::once(argument).chain(words)
}

/// `/dev/stdin` and its like can lead to regular files that are no part of the program.
fn regular_file(path: &Path) -> Option<Metadata> {
    let is_special = [
        "/dev/stdin",
        "/dev/stdout",
        "/dev/stderr",
        "/dev/fd",
        "/proc",
        "/sys",
    ]
    .iter()
    .any(|start| path.starts_with(start));
    fs::metadata(path)
        .ok()
        .filter(|found| found.is_file() && !is_special)
}

/// Whether an ELF file imports MPI_Init or MPI_Init_thread, in C's or Fortran's spelling.
fn links_mpi_init(file: File) -> bool {
    let cache = object::ReadCache::new(file);
    object::File::parse(&cache).is_ok_and(|elf| {
        let imports = elf.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        imports.filter_map(|symbol| symbol.name().ok()).any(|name| {
            let name = name.trim_end_matches('_').trim_end_matches("_f08");
            ["MPI_Init", "MPI_Init_thread"]
                .iter()
                .any(|init| name.eq_ignore_ascii_case(init))
        })
    })
}

/// Importing `mpi4py.MPI` calls MPI_Init.
fn imports_mpi4py(code: &str) -> bool {
    code.split(['\n', ';']).any(|statement| {
        let words: Vec<&str> = statement
            .split([' ', '\t', '\r', ','])
            .filter(|word| !word.is_empty())
            .collect();
        match words[..] {
            ["from", "mpi4py", "import", ref names @ ..] => names.contains(&"MPI"),
            ["from", "mpi4py.MPI", ..] => true,
            ["import", ref names @ ..] => names.contains(&"mpi4py.MPI"),
            _ => false,
        }
    })
}
