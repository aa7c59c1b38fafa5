//! Batches of frames: whatever is accepted is written and read back the same.
#![no_main]

use wire::frame::{append, begin, decode};

fn reads_back(bytes: &[u8]) {
    let Ok(batch) = decode(bytes) else { return };
    let mut again = begin(batch.sequence);
    for (frame, data) in &batch.frames {
        append(&mut again, frame, data);
    }
    assert_eq!(decode(&again).unwrap(), batch);
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    reads_back(bytes);
    reads_back(&[&begin(1), bytes].concat());
    // Most changes to a frame's JSON would stop at its length, so give it the right one.
    let length = (bytes.len() as u32).to_le_bytes();
    reads_back(&[&begin(1), &length[..], &[0; 4], bytes].concat());
});
