//! Rewrites the commands that the root passes to MPI_Comm_spawn or MPI_Comm_spawn_multiple.

use std::ffi::{CStr, CString, c_char};

use mpi_model::function::Role;

use super::{Handle, Invocation};

/// Owns what the rewritten arguments point to. It must outlive the call.
#[derive(Default)]
pub struct Commands {
    strings: Vec<CString>,
    arrays: Vec<Vec<usize>>,
}

impl Commands {
    fn keep(&mut self, array: Vec<usize>) -> usize {
        let address = array.as_ptr() as usize;
        self.arrays.push(array);
        address
    }
}

/// `wrap` is given each program's name and info, and gives the words that take the name's place.
/// If it gives `None`, the call is left as it is.
pub fn rewrite(
    call: &mut Invocation,
    wrap: impl Fn(&str, Handle) -> Option<Vec<String>>,
) -> Option<Commands> {
    let mut kept = Commands::default();
    let mut rewrite_one = |command: usize, arguments: usize, info: Handle| {
        // SAFETY: at the root, MPI reads a string there.
        let name = (command != 0).then(|| unsafe { CStr::from_ptr(command as *const c_char) })?;
        let mut words = Vec::new();
        for word in wrap(name.to_str().ok()?, info)? {
            kept.strings.push(CString::new(word).ok()?);
            words.push(kept.strings.last()?.as_ptr() as usize);
        }
        words.extend(
            (0..)
                .map(|index| pointer_at(arguments, index))
                .take_while(|&word| word != 0),
        );
        words.push(0);
        Some((words.remove(0), kept.keep(words)))
    };
    let changes = if let Some(command) = call.word(Role::Command) {
        let (command, arguments) = rewrite_one(
            command,
            call.word(Role::Arguments)?,
            call.handle(Role::Info)?,
        )?;
        [(Role::Command, command), (Role::Arguments, arguments)]
    } else {
        let (commands, lists) = (call.word(Role::Commands)?, call.word(Role::ArgumentLists)?);
        let rewritten = (0..call.int(Role::Length)?.max(0) as usize).map(|index| {
            let info = call.handle_at(Role::Infos, index)?;
            rewrite_one(pointer_at(commands, index), pointer_at(lists, index), info)
        });
        let (commands, lists) = rewritten.collect::<Option<_>>()?;
        [
            (Role::Commands, kept.keep(commands)),
            (Role::ArgumentLists, kept.keep(lists)),
        ]
    };
    for (role, word) in changes {
        call.words[call.function.position(role)?] = word;
    }
    Some(kept)
}

/// An entry of one of the call's arrays. One that is null, as MPI_ARGV_NULL is, counts as all null.
fn pointer_at(array: usize, index: usize) -> usize {
    match array {
        0 => 0,
        // SAFETY: MPI reads the same entries: one for each command, or all up to a null pointer.
        _ => unsafe { *(array as *const usize).add(index) },
    }
}
