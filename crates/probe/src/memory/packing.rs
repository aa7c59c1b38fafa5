//! Reads a buffer's values in the order in which MPI sends them, without the gaps between them.

use std::fs::File;
use std::os::unix::fs::FileExt;

use mpi_model::{ByteRange, Bytes, Items};

use super::Access;
use crate::abi::process;

const COPY_BYTES: usize = 256 << 10;

pub struct Packer<'a> {
    access: &'a Access,
    /// The buffer of a nonblocking call may have been freed since its memory was found.
    is_mapped: bool,
    /// Memory of unknown extent is read through the kernel, which refuses where a load would crash.
    kernel: Option<(File, Vec<u8>)>,
}

impl<'a> Packer<'a> {
    pub fn new(access: &'a Access) -> Self {
        let ends = [access.span.start, access.span.end - 1];
        Self {
            access,
            is_mapped: !ends.into_iter().any(process::is_unmapped),
            kernel: None,
        }
    }

    /// Gives one block's bytes to `take`, piece by piece. `None` if they cannot all be read.
    pub fn block(&mut self, block: usize, take: &mut impl FnMut(&[u8])) -> Option<()> {
        let items = self.access.buffer.block(block);
        let items = Items {
            offset: items.offset + self.access.pointer as i128,
            ..items
        };
        if items.bytes() == Bytes(0) {
            return Some(());
        }
        // A derived datatype with no gaps may still list its values out of order.
        if items.datatype.is_predefined() && items.datatype.is_contiguous() {
            return self.read(items.span(), take);
        }
        let mut adjacent = 0..0;
        for run in items.runs()? {
            if run.offset != adjacent.end {
                self.read(
                    std::mem::replace(&mut adjacent, run.offset..run.offset),
                    take,
                )?;
            }
            adjacent.end += run.values * run.primitive.size() as i128;
        }
        self.read(adjacent, take)
    }

    fn read(&mut self, piece: ByteRange, take: &mut impl FnMut(&[u8])) -> Option<()> {
        let memory = self.access.memory.as_ref().filter(|_| self.is_mapped);
        if let Some(bytes) = memory.and_then(|memory| memory.bytes(&piece)) {
            take(bytes);
            return Some(());
        }
        for start in piece.clone().step_by(COPY_BYTES) {
            if self.kernel.is_none() {
                self.kernel = Some((File::open("/proc/self/mem").ok()?, Vec::new()));
            }
            let (file, copy) = self.kernel.as_mut()?;
            copy.resize((piece.end - start).min(COPY_BYTES as i128) as usize, 0);
            file.read_exact_at(copy, start.try_into().ok()?).ok()?;
            take(copy);
        }
        Some(())
    }
}
