//! Why a program cannot be started, where the system's one error code stands for several causes.

use std::io::ErrorKind;
use std::path::Path;

pub const CLOSED: &str = "is closed to the user that jobs run as";

/// Whether a folder on the way to `path` may not be entered.
pub fn is_closed(path: &Path) -> bool {
    path.metadata()
        .is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// What keeps a program from starting in `folder`, as the rest of a sentence about that folder.
pub fn folder_problem(folder: &Path) -> Option<String> {
    // The dot makes the system enter it.
    let inside = folder.join(".");
    match inside.is_dir() {
        true => None,
        false if is_closed(&inside) => Some(format!(
            "{CLOSED}; work in a folder which that user can enter"
        )),
        false => Some("does not exist on the job's host".into()),
    }
}
