//! Where the master reads a slice's input from.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use wire::plan::{InputFile, RunPlan};
use wire::uplink::Uplink;

/// The slice's [`RunPlan::input_bytes`].
pub fn open(uplink: &Uplink, plan: &RunPlan, slice: usize) -> Box<dyn Read> {
    let download = |what| uplink.download(format!("{what}/{slice}"));
    let in_place = |file| read_in_place(file, plan.header.bytes, slice);
    let input: Box<dyn Read> = match plan.input_file.as_ref().map(in_place) {
        Some(Ok(input)) => Box::new(input),
        // A local launcher's own command may start the master in a container, or as another user.
        Some(Err(_)) | None => Box::new(download("input")),
    };
    match plan.remainders.contains_key(&slice) {
        true => Box::new(download("earlier-output").chain(input)),
        false => input,
    }
}

fn read_in_place(
    input: &InputFile,
    header_bytes: u64,
    slice: usize,
) -> io::Result<impl Read + use<>> {
    let (mut file, mut header) = (File::open(&input.path)?, vec![0; header_bytes as usize]);
    let Range { start, end } = input.ranges[slice];
    file.read_exact(&mut header)?;
    file.seek(SeekFrom::Start(start))?;
    Ok(io::Cursor::new(header).chain(file.take(end - start)))
}
