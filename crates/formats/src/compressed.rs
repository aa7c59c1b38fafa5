//! gzip and zstd. Several members or frames in a row, as `bgzip` and `cat` make them, are one file.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use crate::{Container, ReadError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "zstd",
        }
    }

    fn open(self, path: &Path) -> io::Result<Box<dyn Read>> {
        let file = File::open(path)?;
        Ok(match self {
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::new(file)?),
        })
    }

    /// Writes the file's content to `out`. It is read through once before that, so a file that is
    /// damaged, or that unpacks to more than `limit` bytes, takes no room on the disk.
    pub fn unpack(self, path: &Path, limit: u64, mut out: impl Write) -> Result<(), ReadError> {
        if declared_bytes(path)?.is_some_and(|bytes| bytes > limit) {
            return Err(ReadError::TooLarge);
        }
        if start(path, 262)?.get(257..) == Some(b"ustar") {
            return Err(ReadError::Unsupported(
                "The file is a tar archive. Unpack it, and give one of its files or its folder."
                    .into(),
            ));
        }
        count_bytes(self.open(path)?, limit, self.name())?;
        io::copy(&mut self.open(path)?, &mut out)?;
        Ok(())
    }
}

/// The size that a zstd file gives for its first frame, if it does.
fn declared_bytes(path: &Path) -> io::Result<Option<u64>> {
    let mut header = Vec::new();
    File::open(path)?.take(18).read_to_end(&mut header)?;
    Ok(zstd::zstd_safe::get_frame_content_size(&header).unwrap_or(None))
}

/// Reads `content` to its end, where its checksum is checked.
pub(crate) fn count_bytes(
    content: impl Read,
    limit: u64,
    kind: &'static str,
) -> Result<u64, ReadError> {
    match io::copy(&mut content.take(limit.saturating_add(1)), &mut io::sink()) {
        Ok(bytes) if bytes > limit => Err(ReadError::TooLarge),
        Ok(bytes) => Ok(bytes),
        Err(error) => Err(ReadError::damaged(kind, error)),
    }
}

/// The first `bytes` of a file's content, whether or not it is compressed. Fewer if it is damaged,
/// which unpacking it reports.
pub fn start(path: &Path, bytes: usize) -> io::Result<Vec<u8>> {
    let content = match Container::of(path)? {
        Some(Container::Compressed(codec)) => codec.open(path)?,
        _ => Box::new(File::open(path)?),
    };
    let mut start = Vec::new();
    let _ = content.take(bytes as u64).read_to_end(&mut start);
    Ok(start)
}
