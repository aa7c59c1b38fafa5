//! An upload in the one form that programs get: a clean text file, or an array in C order.

use std::{
    fs::File,
    io::{self, Read},
    ops::Range,
    path::{Path, PathBuf},
};

use mpi_model::Datatype;
use serde::{Deserialize, Serialize};
use table::{
    Format,
    clean::{Change, clean},
    dialect::{Detected, Overrides},
    index::RowIndex,
    npy,
    records::column_names,
};
use utoipa::ToSchema;
use wire::{plan::Array, valid::ArrayInput};

use super::{
    cache::Derived,
    error::{InputError, refuse},
};

const SHOWN_COLUMNS: usize = 64;

/// What was found in a job's input.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = InputFacts)]
pub struct About {
    /// One sentence for a person.
    pub detected: String,
    /// For a text file.
    pub dialect: Option<Detected>,
    /// Records, lines, or entries along an array's first axis.
    pub rows: u64,
    /// The first 64 names in a table's header.
    pub columns: Vec<String>,
    /// For an array.
    pub shape: Option<Vec<u64>>,
}

pub(super) struct Source {
    pub path: PathBuf,
    pub rows: Rows,
    /// How the file at `path` differs from the upload.
    pub changes: Vec<Change>,
}

pub(super) enum Rows {
    Text(RowIndex),
    Array {
        array: Array,
        offset: u64,
        item_bytes: u64,
    },
}

/// Whether the file is a `.npy` file, or unpacks to one.
pub(super) fn is_npy(path: &Path) -> io::Result<bool> {
    Ok(formats::compressed::start(path, npy::MAGIC.len())? == npy::MAGIC)
}

impl Source {
    pub fn text(
        upload: &Path,
        format: Format,
        overrides: &Overrides,
    ) -> Result<(Self, About), InputError> {
        let derived = Derived::new(upload, &(format, overrides))?;
        let (path, (detected, index, changes)): (_, (Detected, RowIndex, _)) = derived
            .get_or_make(|| {
                let cleaned = clean(&mut File::open(upload)?, format, overrides, || {
                    derived.scratch()
                })?;
                Ok((
                    cleaned.copy,
                    (cleaned.detected, cleaned.index, cleaned.changes),
                ))
            })?;
        let mut header = Vec::new();
        File::open(&path)?
            .take(index.header_bytes)
            .read_to_end(&mut header)?;
        let about = About {
            detected: detected.sentence(),
            dialect: Some(detected),
            rows: index.rows,
            columns: column_names(&header)
                .iter()
                .take(SHOWN_COLUMNS)
                .map(|name| table::excerpt(name.as_bytes()))
                .collect(),
            shape: None,
        };
        Ok((
            Self {
                path,
                rows: Rows::Text(index),
                changes,
            },
            about,
        ))
    }

    pub fn array(upload: &Path, given: &ArrayInput) -> Result<(Self, About), InputError> {
        let file = File::open(upload)?;
        let (source, detected) = if is_npy(upload)? {
            Self::npy(upload, file, given)?
        } else {
            Self::raw(upload, &file, given)?
        };
        let mut about = About {
            detected,
            ..About::default()
        };
        if let Rows::Array { array, .. } = &source.rows {
            (about.rows, about.shape) = (array.shape[0], Some(array.shape.clone()));
        }
        Ok((source, about))
    }

    fn npy(
        upload: &Path,
        mut file: File,
        given: &ArrayInput,
    ) -> Result<(Self, String), InputError> {
        let header = npy::read_header(&mut file)?;
        let dtype = npy::dtype_name(&header.datatype)?;
        let shown = table::excerpt(dtype.as_bytes());
        let shape = if header.shape.is_empty() {
            vec![1]
        } else {
            header.shape.clone()
        };
        if given
            .datatype
            .as_ref()
            .is_some_and(|given| npy::dtype_name(given).ok().as_ref() != Some(&dtype))
        {
            return Err(refuse(
                "input.datatype",
                format!("The .npy file holds `{shown}`. Leave this field out."),
            ));
        }
        if given.shape.as_ref().is_some_and(|given| *given != shape) {
            return Err(refuse(
                "input.shape",
                format!("The .npy file has the shape {shape:?}. Leave this field out."),
            ));
        }
        let held = file.metadata()?.len().saturating_sub(header.data_offset);
        if held != header.data_bytes {
            let message = format!(
                "The .npy header promises {} bytes of data, but the file holds {held}. Save one whole array, and upload it again.",
                header.data_bytes
            );
            return Err(refuse("input.file", message));
        }
        let (path, offset, note) = if header.is_plain() {
            (upload.to_owned(), header.data_offset, "")
        } else {
            let derived = Derived::new(upload, &"C order")?;
            let (path, ()) = derived.get_or_make(|| {
                let mut copy = derived.scratch()?;
                npy::copy_in_c_order(&header, &mut file, &mut copy)?;
                Ok((Some(copy), ()))
            })?;
            (path, 0, ", converted to little-endian C order")
        };
        let reordered =
            "The array was converted to little-endian C order; its values are the same.";
        let changes =
            Vec::from_iter((!header.is_plain()).then(|| Change::certain(reordered.into())));
        let detected =
            format!("Read as a NumPy array of `{shown}` with the shape {shape:?}{note}.");
        let array = Array {
            datatype: header.datatype,
            shape,
            npy: true,
        };
        Ok((
            Self {
                path,
                changes,
                rows: Rows::Array {
                    array,
                    offset,
                    item_bytes: header.item_bytes,
                },
            },
            detected,
        ))
    }

    fn raw(upload: &Path, file: &File, given: &ArrayInput) -> Result<(Self, String), InputError> {
        let datatype = given.datatype.clone().unwrap_or(Datatype::byte());
        let extent = datatype
            .measure()
            .map_err(|error| refuse("input.datatype", error))?
            .extent;
        let (item_bytes, bytes, name) = (
            extent.max(1) as u64,
            file.metadata()?.len(),
            datatype.name(),
        );
        if !bytes.is_multiple_of(item_bytes) {
            let message = format!(
                "The file's {bytes} bytes are not a whole number of {name} elements of {item_bytes} bytes. Check the datatype, and that the file has no header."
            );
            return Err(refuse("input.datatype", message));
        }
        let elements = bytes / item_bytes;
        let shape = given.shape.clone().unwrap_or(vec![elements]);
        let product = |axes: &[u64]| {
            axes.iter()
                .try_fold(item_bytes, |bytes, &length| bytes.checked_mul(length))
        };
        // An axis of zero must not hide an overflow of the others.
        let longest: Vec<u64> = shape.iter().map(|&length| length.max(1)).collect();
        if shape.is_empty() || product(&longest).and(product(&shape)) != Some(bytes) {
            let message = format!(
                "The file holds {elements} {name} elements, which is not the product of {shape:?}. Check the shape and input.datatype."
            );
            return Err(refuse("input.shape", message));
        }
        let note = match given.datatype {
            None => "; set input.datatype so that slices do not cut a longer value in two",
            Some(_) => "",
        };
        let detected = format!("Read as raw {name} elements with the shape {shape:?}{note}.");
        let array = Array {
            datatype,
            shape,
            npy: false,
        };
        Ok((
            Self {
                path: upload.to_owned(),
                changes: Vec::new(),
                rows: Rows::Array {
                    array,
                    offset: 0,
                    item_bytes,
                },
            },
            detected,
        ))
    }

    /// The bytes of each run of the file's own rows.
    pub fn ranges(&self, runs: impl Iterator<Item = Range<u64>>) -> io::Result<Vec<Range<u64>>> {
        let edges: Vec<u64> = runs.flat_map(|rows| [rows.start, rows.end]).collect();
        let offsets = match &self.rows {
            Rows::Text(index) => index.offsets(&mut File::open(&self.path)?, &edges)?,
            Rows::Array {
                array,
                offset,
                item_bytes,
            } => {
                let row_bytes = array.shape[1..].iter().product::<u64>() * item_bytes;
                edges.iter().map(|row| offset + row * row_bytes).collect()
            }
        };
        Ok(offsets
            .as_chunks()
            .0
            .iter()
            .map(|&[start, end]| start..end)
            .collect())
    }
}
