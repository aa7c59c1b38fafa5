//! A recording as one file: a tar archive, which may be compressed with gzip.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tempfile::NamedTempFile;
use trace::analysis::Recording;
use trace_format::watched::SOURCES;
use trace_format::{STATUS_EXTENSION, packed};

pub const MAX_FILES: usize = 500_000;
const MAX_BYTES: u64 = 16 << 30;

/// Where a recording's file goes: its name, under the name of its watcher's folder. Neither can lead elsewhere.
/// `None` for a file that is no part of a recording.
pub fn place_of(path: &Path) -> Option<PathBuf> {
    let watcher = path.parent()?.file_name()?;
    Recording::has_use_for(path).then_some(Path::new(watcher).join(path.file_name()?))
}

pub fn create(folder: &Path, place: &Path) -> io::Result<File> {
    let path = folder.join(place);
    fs::create_dir_all(path.parent().unwrap_or(folder))?;
    File::create(path)
}

/// `sources` is the content of one more file of kept source lines.
pub fn pack(recording: &Recording, sources: Option<&[u8]>) -> io::Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let mut archive = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
    let mut append = |place: PathBuf, bytes: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes);
        header.set_mode(0o644);
        archive.append_data(&mut header, place, content.take(bytes))
    };
    // If the program still runs, a status must be older than its log. Segments sort before the log that they move to.
    let mut files = Vec::from_iter(&recording.files);
    files.sort_by_key(|path| path.extension() != Some(STATUS_EXTENSION.as_ref()));
    for path in files {
        if let Some((place, mut file)) =
            place_of(&std::path::absolute(path)?).zip(packed::open(path))
        {
            append(place, file.metadata()?.len(), &mut file)?;
        }
    }
    if let Some(sources) = sources.map(packed::pack) {
        append(
            Path::new("import").join(SOURCES),
            sources.len() as u64,
            &mut &sources[..],
        )?;
    }
    archive.into_inner()?.finish()
}

/// Takes only the plain files that a recording has. An error is a sentence.
pub fn unpack(archive: &Path, folder: &Path) -> Result<Recording, String> {
    let copy = || -> io::Result<()> {
        fs::create_dir_all(folder)?;
        let mut file = BufReader::new(File::open(archive)?);
        let content: Box<dyn Read> = match file.fill_buf()?.starts_with(b"\x1f\x8b") {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        let (mut archive, mut bytes) = (tar::Archive::new(content), 0u64);
        for (number, entry) in archive.entries()?.enumerate() {
            let mut entry = entry?;
            bytes = bytes.saturating_add(entry.size());
            if number > MAX_FILES || bytes > MAX_BYTES {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            let is_plain = entry.header().entry_type().is_file();
            if let Some(place) = place_of(&entry.path()?).filter(|_| is_plain) {
                io::copy(&mut entry, &mut create(folder, &place)?)?;
            }
        }
        Ok(())
    };
    copy().map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => format!("It may unpack to 16 GiB, in {MAX_FILES} files."),
        _ if error.raw_os_error().is_some() => format!("It cannot be unpacked: {error}."),
        _ => "It is not a whole tar archive. Make one with `tar -czf run1.tar.gz run1`.".into(),
    })?;
    Recording::open(folder)
}
