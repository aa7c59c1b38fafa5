//! Carries the probe into the programs that MPI_Comm_spawn starts, by starting them through `env`.

use std::ffi::{CStr, CString, c_char};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use record::env;
use record::functions::Kind;

use crate::entry::Invocation;
use crate::mpi::{self, Handle};

/// Owns what the rewritten arguments point to.
#[derive(Default)]
pub struct Commands {
    strings: Vec<CString>,
    arrays: Vec<Vec<usize>>,
}

impl Commands {
    fn keep(&mut self, array: Vec<usize>) -> usize {
        self.arrays.push(array);
        self.arrays
            .last()
            .map_or(0, |array| array.as_ptr() as usize)
    }

    /// The new command and argument list. A program that is not found is left for MPI to complain of.
    ///
    /// # Safety
    /// The three must be as MPI_Comm_spawn takes them at its root.
    unsafe fn wrap(
        &mut self,
        settings: &[String],
        command: usize,
        arguments: usize,
        info: Handle,
    ) -> Option<(usize, usize)> {
        // SAFETY: the caller vouches for the string.
        let name = (command != 0)
            .then(|| unsafe { CStr::from_ptr(command as *const c_char) })?
            .to_str()
            .ok()?;
        let program = resolve(name, info)?;
        let mut words = Vec::new();
        for word in record::with_environment(settings, program.to_str()?) {
            self.strings.push(CString::new(word).ok()?);
            words.push(self.strings.last()?.as_ptr() as usize);
        }
        if arguments != 0 {
            // SAFETY: the list ends in a null pointer.
            words.extend(
                (0..)
                    .map(|at| unsafe { *(arguments as *const usize).add(at) })
                    .take_while(|&word| word != 0),
            );
        }
        words.push(0);
        Some((words.remove(0), self.keep(words)))
    }
}

fn hint(info: Handle, key: &CStr) -> Option<String> {
    let (mut value, mut found) = ([0u8; 1025], 0i32);
    // SAFETY: the buffer holds the length given and its terminator.
    let read = info != mpi::INFO_NULL.get()
        && unsafe {
            pmpi!(
                Info_get,
                info,
                key.as_ptr(),
                1024,
                value.as_mut_ptr(),
                &raw mut found
            )
        };
    (read && found != 0).then(|| mpi::text(&value))
}

/// Launchers look in more places than `env` does.
fn resolve(name: &str, info: Handle) -> Option<PathBuf> {
    let runs = |path: &Path| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let folder = PathBuf::from(hint(info, c"wdir").unwrap_or_default());
    let mut folders = Vec::new();
    if !name.contains('/') {
        let lists = [hint(info, c"path"), std::env::var("PATH").ok()];
        folders.extend(lists.iter().flatten().flat_map(std::env::split_paths));
    }
    folders.extend([folder, PathBuf::new()]);
    std::path::absolute(
        folders
            .iter()
            .map(|folder| folder.join(name))
            .find(|path| runs(path))?,
    )
    .ok()
}

/// Rewrites the root's arguments so that the new processes are traced as `world`.
pub fn carry_probe(call: &mut Invocation, world: u64) -> Commands {
    let inherited = [
        "LD_PRELOAD",
        "LD_LIBRARY_PATH",
        env::FOLDER,
        env::HOST,
        env::KEEP_GOING,
    ];
    let mut settings: Vec<String> = inherited
        .iter()
        .filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)))
        .collect();
    settings.push(format!("{}={world}", env::WORLD));
    let mut commands = Commands::default();
    let words = &mut call.words;
    if call.function.kind == Kind::Spawn {
        // SAFETY: the program's own arguments, at the root.
        let wrapped =
            unsafe { commands.wrap(&settings, words[0], words[1], mpi::handle(words[3])) };
        if let Some(wrapped) = wrapped {
            (words[0], words[1]) = wrapped;
        }
    } else if words[1] != 0 && words[4] != 0 {
        // SAFETY: the program's own arrays, with an entry for each command; that of argument lists may be null.
        let wrapped = (0..(words[0] as i32).max(0) as usize).map(|at| unsafe {
            let entry = |array: usize| {
                if array == 0 {
                    0
                } else {
                    *(array as *const usize).add(at)
                }
            };
            commands.wrap(
                &settings,
                entry(words[1]),
                entry(words[2]),
                mpi::handle_at(words[4], at),
            )
        });
        if let Some((programs, lists)) = wrapped.collect::<Option<(Vec<_>, Vec<_>)>>() {
            (words[1], words[2]) = (commands.keep(programs), commands.keep(lists));
        }
    }
    commands
}
