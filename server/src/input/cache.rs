//! What is worked out from an upload is kept beside it, so that a preview, the job, its reruns
//! and its verification read a large file once between them.

use std::{
    ffi::OsString,
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::{
    error::InputError,
    hash::{has_hash, hash_of},
};

/// Raise it when a file is to be read in another way, so that what was kept is made again.
const READER_VERSION: u32 = 2;

/// What was made from an upload with one set of options: a note in JSON, and a converted copy if it needs one.
pub(super) struct Derived<'a> {
    upload: &'a Path,
    key: String,
}

impl<'a> Derived<'a> {
    /// `reading` is everything besides the upload that the outcome depends on.
    pub fn new(upload: &'a Path, reading: &impl Serialize) -> io::Result<Self> {
        let reading = serde_json::to_vec(&(env!("CARGO_PKG_VERSION"), READER_VERSION, reading))?;
        Ok(Self {
            upload,
            key: hex::encode(&Sha256::digest(reading)[..12]),
        })
    }

    /// A new file beside the upload, which is removed unless it is kept.
    pub fn scratch(&self) -> io::Result<NamedTempFile> {
        tempfile::Builder::new()
            .prefix(&prefix(self.upload))
            .tempfile_in(folder(self.upload))
    }

    /// The file to read (the copy, or else the upload) and the note.
    pub fn get_or_make<T: Serialize + DeserializeOwned>(
        &self,
        make: impl FnOnce() -> Result<(Option<NamedTempFile>, T), InputError>,
    ) -> Result<(PathBuf, T), InputError> {
        let [note_path, copy_path] = ["json", "data"].map(|kind| {
            self.upload
                .with_added_extension(format!("{}.{kind}", self.key))
        });
        // A note that a crash cut short does not parse. It is made again, as is a damaged copy.
        let kept = fs::read(&note_path)
            .ok()
            .and_then(|json| serde_json::from_slice::<(Option<String>, T)>(&json).ok());
        match kept {
            Some((None, note)) => return Ok((self.upload.to_owned(), note)),
            Some((Some(hash), note)) if has_hash(&copy_path, &hash) => {
                return Ok((copy_path, note));
            }
            _ => {}
        }
        let (copy, note) = make()?;
        let (mut path, mut copy_hash) = (self.upload.to_owned(), None);
        if let Some(copy) = copy {
            copy.as_file().sync_data()?;
            copy.persist(&copy_path).map_err(io::Error::from)?;
            (copy_hash, path) = (Some(hash_of(&copy_path)?), copy_path);
        }
        let mut file = self.scratch()?;
        file.write_all(&serde_json::to_vec(&(copy_hash, &note)).map_err(io::Error::from)?)?;
        file.persist(note_path).map_err(io::Error::from)?;
        Ok((path, note))
    }
}

fn folder(upload: &Path) -> &Path {
    upload.parent().unwrap_or(Path::new("."))
}

fn prefix(upload: &Path) -> OsString {
    let mut prefix = upload.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    prefix
}

/// Removes the copies and notes made from an upload.
pub fn remove_derived(upload: &Path) -> io::Result<()> {
    let prefix = prefix(upload);
    for entry in fs::read_dir(folder(upload))? {
        let entry = entry?;
        if entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(prefix.as_encoded_bytes())
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
