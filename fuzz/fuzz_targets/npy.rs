//! `.npy` files: an accepted header can be written again, and its data reordered whole.
#![no_main]

use std::io::Cursor;

use table::npy;

fn check(file: &[u8]) {
    let mut source = Cursor::new(file);
    let Ok(header) = npy::read_header(&mut source) else {
        return;
    };
    assert_eq!(source.position(), header.data_offset);
    if let Ok(written) = npy::header(&header.datatype, &header.shape) {
        let again = npy::read_header(&mut written.as_slice()).unwrap();
        assert_eq!(again.data_bytes, header.data_bytes);
    }
    // As the service does, since a header may promise more than the file has.
    if header.data_offset + header.data_bytes <= file.len() as u64 {
        let mut copy = Cursor::new(Vec::new());
        if npy::copy_in_c_order(&header, &mut source, &mut copy).is_ok() {
            assert_eq!(copy.into_inner().len() as u64, header.data_bytes);
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // The same bytes as the text of a header that has the right length.
    let length = (bytes.len() as u32).to_le_bytes();
    check(&[npy::MAGIC, &[3, 0], &length, bytes, &[1; 512]].concat());
});
