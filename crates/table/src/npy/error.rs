//! Why an array cannot be read or written as `.npy`.

use crate::element::ElementError;
use mpi_model::LayoutError;
use std::io::{self};

#[derive(Debug, thiserror::Error)]
pub enum NpyError {
    #[error(
        "The file is not a .npy array: it does not start with NumPy's mark. Save it with numpy.save."
    )]
    NotNpy,
    #[error("The file is a .npz archive. Save one array with numpy.save.")]
    Archive,
    #[error("The .npy file has version {0}, and only versions 1 to 3 are known.")]
    Version(u8),
    #[error("The .npy header is damaged: {0}. Save the array again.")]
    Damaged(&'static str),
    #[error(
        "The array holds Python objects, which are pickles and not data. Convert it with astype(float) or astype(str)."
    )]
    Objects,
    #[error(
        "The array's dtype `{0}` has no MPI datatype. View it as numbers, as in view('int64')."
    )]
    Dtype(String),
    #[error(
        "The array's fields differ in byte order. Convert it with astype(a.dtype.newbyteorder('<'))."
    )]
    MixedByteOrder,
    #[error("NumPy has no dtype for {0}. Take the result as CSV or raw bytes.")]
    NoDtype(String),
    #[error(transparent)]
    Element(#[from] ElementError),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for NpyError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Damaged("the file ends too early"),
            _ => Self::Io(error),
        }
    }
}

impl From<LayoutError> for NpyError {
    fn from(error: LayoutError) -> Self {
        Self::Element(error.into())
    }
}
