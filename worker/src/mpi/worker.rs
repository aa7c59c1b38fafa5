//! A worker's end of the intercommunicator.

use std::ptr::{null, null_mut};

use ::mpi::ffi;
use anyhow::{Result, ensure};

use super::connection::Connection;
use super::{Element, MASTER, Pending, address, address_mut, count, ok};

pub struct Master {
    pub(super) connection: Connection,
    peers: ffi::MPI_Comm,
    rank: u32,
    byte: Element,
}

impl Master {
    pub(super) fn new(connection: Connection, peers: ffi::MPI_Comm) -> Result<Self> {
        let mut rank = 0;
        // SAFETY: `peers` is live, and `rank` is a place for one int.
        let code = unsafe { ffi::MPI_Comm_rank(peers, &mut rank) };
        ok(code, "MPI_Comm_rank")?;
        Ok(Self {
            connection,
            peers,
            rank: rank.cast_unsigned(),
            byte: Element::byte()?,
        })
    }

    fn comm(&self) -> ffi::MPI_Comm {
        self.connection.comm
    }

    /// This worker's rank.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The workers' own communicator.
    pub fn peers(&self) -> ffi::MPI_Comm {
        self.peers
    }

    pub fn send_words<const N: usize>(&self, words: [u64; N]) -> Result<()> {
        let (from, len) = (words.as_ptr().cast(), count(N)?);
        // SAFETY: `words` holds N, and outlives the wait.
        unsafe {
            let word = ffi::RSMPI_UINT64_T;
            Pending::start("MPI_Igather", |request| {
                ffi::MPI_Igather(
                    from,
                    len,
                    word,
                    null_mut(),
                    0,
                    word,
                    MASTER,
                    self.comm(),
                    request,
                )
            })?
            .wait()
        }
    }

    pub fn receive_words<const N: usize>(&self) -> Result<[u64; N]> {
        let mut words = [0; N];
        let (into, len) = (words.as_mut_ptr().cast(), count(N)?);
        // SAFETY: `words` holds N, and outlives the wait.
        unsafe {
            let word = ffi::RSMPI_UINT64_T;
            Pending::start("MPI_Iscatter", |request| {
                ffi::MPI_Iscatter(
                    null(),
                    0,
                    word,
                    into,
                    len,
                    word,
                    MASTER,
                    self.comm(),
                    request,
                )
            })?
            .wait()?;
        }
        Ok(words)
    }

    pub fn start_gatherv<'a>(&self, from: &'a [u8], element: &'a Element) -> Result<Pending<'a>> {
        ensure!(
            from.len().is_multiple_of(element.extent),
            "A piece ends inside an element."
        );
        let (len, datatype) = (count(from.len() / element.extent)?, element.handle.raw());
        // SAFETY: `from` holds `len` elements, and both arguments are borrowed for 'a.
        unsafe {
            Pending::start("MPI_Igatherv", |request| {
                ffi::MPI_Igatherv(
                    address(from),
                    len,
                    datatype,
                    null_mut(),
                    null(),
                    null(),
                    datatype,
                    MASTER,
                    self.comm(),
                    request,
                )
            })
        }
    }

    pub fn start_scatterv<'a>(&'a self, into: &'a mut [u8]) -> Result<Pending<'a>> {
        let (len, byte) = (count(into.len())?, self.byte.handle.raw());
        // SAFETY: `into` holds `len` bytes, and is borrowed for 'a.
        unsafe {
            Pending::start("MPI_Iscatterv", |request| {
                ffi::MPI_Iscatterv(
                    null(),
                    null(),
                    null(),
                    byte,
                    address_mut(into),
                    len,
                    byte,
                    MASTER,
                    self.comm(),
                    request,
                )
            })
        }
    }

    pub fn receive_broadcast(&self) -> Result<Vec<u8>> {
        let [len] = self.receive_words()?;
        let mut bytes = vec![0u8; len as usize];
        let (into, len) = (address_mut(&mut bytes), count(bytes.len())?);
        // SAFETY: `bytes` holds `len`, and outlives the wait.
        unsafe {
            Pending::start("MPI_Ibcast", |request| {
                ffi::MPI_Ibcast(
                    into,
                    len,
                    self.byte.handle.raw(),
                    MASTER,
                    self.comm(),
                    request,
                )
            })?
            .wait()?;
        }
        Ok(bytes)
    }

    pub fn send_bytes(&self, bytes: &[u8]) -> Result<()> {
        self.send_words([bytes.len() as u64])?;
        self.start_gatherv(bytes, &self.byte)?.wait()
    }
}
