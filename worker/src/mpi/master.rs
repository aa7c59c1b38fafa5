//! The master's end of the intercommunicator, where it is `MPI_ROOT`.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr::{null, null_mut};

use ::mpi::ffi;
use anyhow::{Result, ensure};

use super::connection::Connection;
use super::{Element, Pending, address, address_mut, count};

pub struct Workers {
    pub(super) connection: Connection,
    size: usize,
    byte: Element,
}

/// Each rank's count and displacement, in elements.
#[derive(Clone, Debug, Default)]
pub struct Blocks {
    pub counts: Vec<c_int>,
    pub displs: Vec<c_int>,
}

impl Blocks {
    /// One after another, in rank order.
    pub fn packed(counts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut blocks, mut total) = (Self::default(), 0);
        for elements in counts {
            blocks.displs.push(count(total)?);
            blocks.counts.push(count(elements)?);
            total += elements;
        }
        Ok(blocks)
    }

    pub fn total(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }

    /// The bytes of one rank's block.
    pub fn range(&self, rank: usize, extent: usize) -> Range<usize> {
        let start = self.displs[rank] as usize * extent;
        start..start + self.counts[rank] as usize * extent
    }
}

impl Workers {
    pub(super) fn new(connection: Connection, size: usize) -> Result<Self> {
        Ok(Self {
            connection,
            size,
            byte: Element::byte()?,
        })
    }

    fn comm(&self) -> ffi::MPI_Comm {
        self.connection.comm
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn check_blocks_fit(&self, blocks: &Blocks, extent: usize, buffer_bytes: usize) -> Result<()> {
        let fits = |rank| {
            blocks.counts[rank] >= 0
                && blocks.displs[rank] >= 0
                && blocks.range(rank, extent).end <= buffer_bytes
        };
        let complete = blocks.counts.len() == self.size && blocks.displs.len() == self.size;
        ensure!(
            complete && (0..self.size).all(fits),
            "The master's blocks do not fit its own memory."
        );
        Ok(())
    }

    /// `MPI_Igather` of `N` numbers from each worker.
    pub fn gather_words<const N: usize>(&self) -> Result<Vec<[u64; N]>> {
        let mut words = vec![[0; N]; self.size];
        let (into, each) = (words.as_mut_ptr().cast(), count(N)?);
        // SAFETY: `words` holds N for each worker, and outlives the wait.
        unsafe {
            let word = ffi::RSMPI_UINT64_T;
            Pending::start("MPI_Igather", |request| {
                ffi::MPI_Igather(
                    null(),
                    0,
                    word,
                    into,
                    each,
                    word,
                    ffi::MPI_ROOT,
                    self.comm(),
                    request,
                )
            })?
            .wait()?;
        }
        Ok(words)
    }

    /// `MPI_Iscatter` of `N` numbers to each worker.
    pub fn scatter_words<const N: usize>(&self, words: &[[u64; N]]) -> Result<()> {
        ensure!(words.len() == self.size, "Each worker needs its words.");
        let (from, each) = (words.as_ptr().cast(), count(N)?);
        // SAFETY: `words` holds N for each worker, and outlives the wait.
        unsafe {
            let word = ffi::RSMPI_UINT64_T;
            Pending::start("MPI_Iscatter", |request| {
                ffi::MPI_Iscatter(
                    from,
                    each,
                    word,
                    null_mut(),
                    0,
                    word,
                    ffi::MPI_ROOT,
                    self.comm(),
                    request,
                )
            })?
            .wait()
        }
    }

    pub fn start_gatherv<'a>(
        &self,
        into: &'a mut [u8],
        blocks: &'a Blocks,
        element: &'a Element,
    ) -> Result<Pending<'a>> {
        self.check_blocks_fit(blocks, element.extent, into.len())?;
        let (counts, displs, datatype) = (
            blocks.counts.as_ptr(),
            blocks.displs.as_ptr(),
            element.handle.raw(),
        );
        // SAFETY: every block lies within `into`, and all three arguments are borrowed for 'a.
        unsafe {
            Pending::start("MPI_Igatherv", |request| {
                ffi::MPI_Igatherv(
                    null(),
                    0,
                    datatype,
                    address_mut(into),
                    counts,
                    displs,
                    datatype,
                    ffi::MPI_ROOT,
                    self.comm(),
                    request,
                )
            })
        }
    }

    pub fn start_scatterv<'a>(&'a self, from: &'a [u8], blocks: &'a Blocks) -> Result<Pending<'a>> {
        self.check_blocks_fit(blocks, 1, from.len())?;
        let (counts, displs, byte) = (
            blocks.counts.as_ptr(),
            blocks.displs.as_ptr(),
            self.byte.handle.raw(),
        );
        // SAFETY: every block lies within `from`, and both are borrowed for 'a.
        unsafe {
            Pending::start("MPI_Iscatterv", |request| {
                ffi::MPI_Iscatterv(
                    address(from),
                    counts,
                    displs,
                    byte,
                    null_mut(),
                    0,
                    byte,
                    ffi::MPI_ROOT,
                    self.comm(),
                    request,
                )
            })
        }
    }

    /// The same bytes to every worker, each of which calls `receive_broadcast`.
    pub fn broadcast(&self, bytes: &[u8]) -> Result<()> {
        self.scatter_words(&vec![[bytes.len() as u64]; self.size])?;
        let (from, len) = (address(bytes).cast_mut(), count(bytes.len())?);
        // SAFETY: the root of a broadcast only reads its buffer, which outlives the wait.
        unsafe {
            Pending::start("MPI_Ibcast", |request| {
                ffi::MPI_Ibcast(
                    from,
                    len,
                    self.byte.handle.raw(),
                    ffi::MPI_ROOT,
                    self.comm(),
                    request,
                )
            })?
            .wait()
        }
    }

    /// A short message from every worker, each of which calls `send_bytes`.
    pub fn gather_bytes(&self) -> Result<Vec<Vec<u8>>> {
        let blocks = Blocks::packed(self.gather_words()?.into_iter().map(|[len]| len as usize))?;
        let mut all = vec![0; blocks.total()];
        self.start_gatherv(&mut all, &blocks, &self.byte)?.wait()?;
        Ok((0..self.size)
            .map(|rank| all[blocks.range(rank, 1)].to_vec())
            .collect())
    }
}
