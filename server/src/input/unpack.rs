//! A compressed upload is unpacked, and Parquet or a workbook becomes CSV, before it is read as any other.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use formats::{Container, ReadError};
use serde::{Serialize, de::DeserializeOwned};
use table::{Format, dialect::Overrides};
use tempfile::NamedTempFile;
use wire::valid::{self, RunSpec};

use super::{
    Input,
    cache::Derived,
    error::{InputError, refuse},
    source::is_npy,
};
use crate::{data_dir::DataDir, size};

/// A job's input as it was uploaded.
pub struct Upload {
    pub path: PathBuf,
    pub name: String,
    pub sheet: Option<String>,
    /// The most that it may unpack to.
    pub max_bytes: u64,
    pub data_dir: DataDir,
}

/// A file that leaves the data folder's disk its reserve.
struct GuardedFile<'a>(&'a mut NamedTempFile, &'a DataDir);

impl Write for GuardedFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.check_room()?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Upload {
    /// Unpacks and converts it if need be, and then [opens](super::open) what comes out.
    pub fn open(&self, reading: &valid::Input, spec: &RunSpec) -> Result<Input, InputError> {
        let (mut path, mut reading) = (self.path.clone(), reading.clone());
        let (limit, mut steps) = (self.max_bytes, String::new());
        if let Some(Container::Compressed(codec)) = Container::of(&path)?
            && self.is_to_be_unpacked(&reading)?
        {
            (path, ()) = self.derive(&path, |out| codec.unpack(&path, limit, out))?;
            steps += &format!("Unpacked from {}. ", codec.name());
        }
        match (Container::of(&path)?, &mut reading) {
            (Some(Container::Workbook), valid::Input::Text(format, dialect)) => {
                settle_dialect(*format, dialect, "a workbook")?;
                let sheet: String;
                (path, sheet) = self.derive(&path, |out| {
                    formats::workbook::to_csv(&path, self.sheet.as_deref(), limit, out)
                })?;
                let sheet = table::excerpt(sheet.as_bytes());
                steps += &format!("Converted from the sheet `{sheet}` to CSV. ");
            }
            _ if self.sheet.is_some() => {
                let message = "Only an .xlsx workbook has sheets. Leave it out.";
                return Err(refuse("input.sheet", message));
            }
            (Some(Container::Parquet), valid::Input::Text(format, dialect)) => {
                settle_dialect(*format, dialect, "Parquet")?;
                if *format == Format::Csv {
                    // Its names are the header, whatever they look like.
                    dialect.skip_lines.get_or_insert(0);
                }
                (path, ()) =
                    self.derive(&path, |out| formats::parquet::to_csv(&path, limit, out))?;
                steps += "Converted from Parquet to CSV. ";
            }
            (Some(Container::Parquet), valid::Input::Array(array)) if array.datatype.is_some() => {
                let message = "The file is Parquet, which is read as a table. Leave it out.";
                return Err(refuse("input.datatype", message));
            }
            _ => {}
        }
        let mut input = super::open(&path, &reading, spec)?;
        input.about.detected.insert_str(0, &steps);
        Ok(input)
    }

    /// Of a file with the signature of gzip or zstd. Raw values can start with any bytes, so their
    /// file's name must agree; and plain bytes, with no datatype, are never changed.
    fn is_to_be_unpacked(&self, reading: &valid::Input) -> io::Result<bool> {
        let valid::Input::Array(array) = reading else {
            return Ok(true);
        };
        let name = self.name.to_lowercase();
        let is_named_so = [".gz", ".zst", ".zstd"]
            .iter()
            .any(|end| name.ends_with(end));
        Ok(array.datatype.is_some() && is_named_so || is_npy(&self.path)?)
    }

    /// The copy of `source` that `write` makes, and what that gives. Both are kept for the next time.
    fn derive<T: Serialize + DeserializeOwned>(
        &self,
        source: &Path,
        write: impl FnOnce(&mut dyn Write) -> Result<T, ReadError>,
    ) -> Result<(PathBuf, T), InputError> {
        let derived = Derived::new(source, &("unpacked", &self.sheet))?;
        derived.get_or_make(|| {
            let mut file = derived.scratch()?;
            let mut out = BufWriter::with_capacity(1 << 20, GuardedFile(&mut file, &self.data_dir));
            let note = write(&mut out).map_err(|error| self.refusal(error))?;
            out.into_inner().map_err(io::IntoInnerError::into_error)?;
            Ok((Some(file), note))
        })
    }

    fn refusal(&self, error: ReadError) -> InputError {
        match error {
            ReadError::Io(error) => error.into(),
            ReadError::Sheet(message) => refuse("input.sheet", message),
            ReadError::TooLarge => {
                let limit = size::text(self.max_bytes);
                let message = format!(
                    "The file unpacks to more than {limit}, which is the most that an upload may be. Send less, or raise --max-upload."
                );
                refuse("input.file", message)
            }
            _ => refuse("input.file", error),
        }
    }
}

/// The CSV that `kind` of file becomes is our own, so its spelling is neither guessed nor given.
fn settle_dialect(format: Format, dialect: &mut Overrides, kind: &str) -> Result<(), InputError> {
    let given = [
        ("encoding", dialect.encoding.is_some()),
        ("delimiter", dialect.delimiter.is_some()),
        ("quotes", dialect.quotes.is_some()),
    ];
    if let Some((field, _)) = given.into_iter().find(|&(_, is_given)| is_given) {
        let message = format!("`{field}` has no meaning for {kind}. Leave it out.");
        return Err(refuse(&format!("input.dialect.{field}"), message));
    }
    if format == Format::Csv {
        (dialect.delimiter, dialect.quotes) = (Some(','), Some(true));
    }
    Ok(())
}
