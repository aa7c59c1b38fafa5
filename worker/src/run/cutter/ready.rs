//! What the cutters of text and of binary output both give.

use rules::words::counted;
use wire::frame::Heading;

use crate::run::protocol::Failure;

/// What has been cut and not yet taken.
#[derive(Default)]
pub struct Ready {
    pub heading: Option<Heading>,
    pub bytes: Vec<u8>,
    pub rows: u64,
}

impl Ready {
    pub fn keep(&mut self, bytes: &[u8], rows: u64) {
        self.bytes.extend_from_slice(bytes);
        self.rows += rows;
    }
}

pub fn not_row_for_row(written: u64, read: u64, unit: &str) -> Failure {
    let what = format!(
        "wrote {} for the {read} that it read, halo included,",
        counted(written, unit)
    );
    Failure::new(
        what,
        format!(
            "with a halo or tiles the program must write one {unit} for each {unit} read, so that each can be put in its place"
        ),
    )
}
