//! Names the kinds of file that are not text, by the signature that each starts with.

use super::error::CleanError;

const UNPACK: &str = "Unpack it first.";

/// The signature, the kind of file, and what to do with it.
const SIGNATURES: &[(&[u8], &str, &str)] = &[
    (
        b"\xD0\xCF\x11\xE0",
        "an .xls workbook, or one with a password",
        "Save it as .xlsx or CSV, with no password.",
    ),
    (b"\x89HDF", "HDF5", "Save it as CSV or .npy."),
    (b"\x1F\x8B", "compressed with gzip", UNPACK),
    (b"\x28\xB5\x2F\xFD", "compressed with zstd", UNPACK),
    (b"\xFD7zXZ", "compressed with xz", UNPACK),
    (b"BZh91AY", "compressed with bzip2", UNPACK),
    (b"\x93NUMPY", "a NumPy array", "Use the format `binary`."),
    (b"\xFF\xFE\0\0", "UTF-32", "Save it as UTF-8."),
    (b"\0\0\xFE\xFF", "UTF-32", "Save it as UTF-8."),
];

/// `start` is the file's first eight bytes.
pub(super) fn require_text(start: &[u8]) -> Result<(), CleanError> {
    let mut signatures = SIGNATURES.iter();
    match signatures.find(|(signature, ..)| start.starts_with(signature)) {
        Some(&(_, kind, remedy)) => Err(CleanError::NotText { kind, remedy }),
        None => Ok(()),
    }
}
