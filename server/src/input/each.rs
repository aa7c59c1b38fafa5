//! The input of a job whose command runs for each row.

use rules::words::listed;
use table::Format;
use wire::spec::JobSpec;
use wire::template;

use super::error::{InputError, refuse};

/// The parts of a file's name that say that it is a table, and so has a header.
const TABLES: [&str; 5] = ["csv", "tsv", "tab", "parquet", "xlsx"];
const NAMED_COLUMNS: usize = 20;

/// A list that only `{}` is taken from has no header, unless the spec or its `name` says that it is
/// a table. As CSV it would lose its first row.
pub fn settle_list(name: &str, spec: &mut JobSpec) {
    let is_table = name
        .split('.')
        .skip(1)
        .any(|part| TABLES.contains(&&*part.to_lowercase()));
    let uses_columns = spec.tag || template::columns(&spec.command).next().is_some();
    let is_open =
        spec.each && !is_table && !uses_columns && spec.input_format() == Some(Format::Csv);
    if let Some(input) = spec
        .input
        .as_mut()
        .filter(|input| is_open && input.format.is_none() && input.folder.is_none())
        && input
            .dialect
            .as_ref()
            .is_none_or(|dialect| dialect.validate(Format::Lines).is_ok())
    {
        input.format = Some(Format::Lines);
    }
}

/// Refuses a command that names a column which the table lacks, or has twice.
pub(super) fn check_columns(command: &[String], columns: &[String]) -> Result<(), InputError> {
    let quoted = |name: &String| format!("`{}`", table::excerpt(name.as_bytes()));
    for name in template::columns(command) {
        let message = match columns.iter().filter(|column| **column == name).count() {
            1 => continue,
            0 => {
                let mut known = Vec::from_iter(columns.iter().take(NAMED_COLUMNS).map(quoted));
                known.extend((columns.len() > NAMED_COLUMNS).then(|| "more".into()));
                format!(
                    "The input has no column {}; it has {}. {}",
                    quoted(&name),
                    listed(&known),
                    template::FOR_A_BRACE
                )
            }
            count => format!(
                "The input has {count} columns named {}. Rename all but one.",
                quoted(&name)
            ),
        };
        return Err(refuse("command", message));
    }
    Ok(())
}
