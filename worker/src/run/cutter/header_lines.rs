//! Takes the header off `lines` output: the leading lines that start with the job's prefix.

use table::records::trim_end;
use wire::frame::Heading;
use wire::plan::Header;

use super::ready::Ready;
use crate::run::protocol::Failure;

pub struct HeaderLines {
    prefix: String,
    last_line: Option<Vec<u8>>,
    bytes: Vec<u8>,
    pub has_ended: bool,
}

impl HeaderLines {
    pub fn new(of_input: &Header) -> Option<Self> {
        Some(Self {
            prefix: of_input.prefix.clone()?,
            last_line: of_input.last_line.clone(),
            bytes: Vec::new(),
            has_ended: false,
        })
    }

    /// Says how many of `bytes` belong to the header.
    pub fn take(&mut self, bytes: &[u8], eof: bool, ready: &mut Ready) -> Result<usize, Failure> {
        let mut taken = 0;
        self.has_ended = eof;
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !eof && !line.ends_with(b"\n") {
                break;
            }
            let is_header = line.starts_with(self.prefix.as_bytes());
            taken += if is_header { line.len() } else { 0 };
            if !is_header || self.last_line.as_deref() == Some(trim_end(line)) {
                self.has_ended = true;
                break;
            }
        }
        self.bytes.extend_from_slice(&bytes[..taken]);
        if self.bytes.len() > table::MAX_ROW_BYTES {
            return Err(Failure::new(
                "printed a header of more than 16 MiB",
                "give a prefix that its rows do not start with",
            ));
        }
        // A program that wrote nothing at all has no header to compare.
        if self.has_ended && self.bytes.len() + bytes.len() > 0 {
            ready.heading = Some(Heading {
                csv: Some(std::mem::take(&mut self.bytes)),
                ..Heading::default()
            });
        }
        Ok(taken)
    }
}
