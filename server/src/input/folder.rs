//! Lists a folder, so that each of its files is a row.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rules::words::counted;
use table::Format;

use super::error::{InputError, refuse};

/// The one column of a listing that is a table.
const COLUMN: &str = "path";

pub struct Listing {
    /// A name for it as an upload, which says what was left out.
    pub name: String,
    pub content: Vec<u8>,
}

/// The paths of the files in `folder`, as it is spelled, sorted by their bytes. Like a shell's `*`,
/// this leaves out hidden files and does not look into other folders.
pub fn list(folder: &str, cwd: Option<&str>, format: Format) -> Result<Listing, InputError> {
    let wrong = |why: String| {
        refuse(
            "input.folder",
            format!("The folder `{}` {why}.", table::excerpt(folder.as_bytes())),
        )
    };
    let unreadable = |error| wrong(format!("cannot be read by the service: {error}"));
    let (mut paths, mut left_out) = (Vec::new(), 0u64);
    for entry in fs::read_dir(Path::new(cwd.unwrap_or("/")).join(folder)).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let is_file = entry.file_type().is_ok_and(|kind| kind.is_file()) || entry.path().is_file();
        match is_file && !entry.file_name().as_bytes().starts_with(b".") {
            true => paths.push(Path::new(folder).join(entry.file_name()).into_os_string()),
            false => left_out += 1,
        }
    }
    if paths.is_empty() {
        return Err(wrong(
            "holds no files. Hidden files and those in its folders do not count".into(),
        ));
    }
    paths.sort_unstable();
    let mut content = Vec::new();
    if format == Format::Csv {
        table::write::csv::record([COLUMN], true, &mut content);
    }
    for path in paths.iter().map(|path| path.as_bytes()) {
        let unfit = |why| {
            wrong(format!(
                "holds `{}`, whose name {why}. Rename it",
                table::excerpt(path)
            ))
        };
        match format {
            // A table's line ends are converted, also inside its cells.
            Format::Csv if str::from_utf8(path).is_err() || path.contains(&b'\r') => {
                return Err(unfit("is not plain UTF-8 text"));
            }
            Format::Csv => table::write::csv::record([path], true, &mut content),
            _ if path.contains(&b'\n') => return Err(unfit("has a newline")),
            _ => content.extend([path, b"\n"].concat()),
        }
    }
    let name = match left_out {
        0 => "The folder's listing".into(),
        _ => format!(
            "The folder's listing, less {}",
            counted(left_out, "subfolder or hidden file")
        ),
    };
    Ok(Listing { name, content })
}
