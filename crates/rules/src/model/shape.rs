//! A datatype prepared for the rules: measured once, with its signature and footprint.

use std::cell::OnceCell;

use crate::geometry::{Budget, Lattice, Range, footprint};
use crate::limits::MAX_TYPE_RUNS;
use mpi_model::{Datatype, Element, LayoutError, Measure, Typemap};

pub struct Shape<'a> {
    pub datatype: &'a Datatype,
    pub measure: Measure,
    pub element: Option<Element>,
    pub typemap: Typemap,
    pub footprint: Vec<Lattice>,
    /// Bytes that one item covers twice, once that has been asked.
    pub inner_collision: OnceCell<Option<Range>>,
}

impl<'a> Shape<'a> {
    pub fn new(datatype: &'a Datatype, runs: &mut Budget) -> Result<Self, LayoutError> {
        let typemap = Typemap::new(datatype)?;
        let footprint = footprint(&typemap, runs).map_err(|_| {
            let message = format!(
                "The datatypes come to more than {MAX_TYPE_RUNS} separate runs of bytes. Describe regular parts with a vector."
            );
            LayoutError::too_large("", message)
        })?;
        Ok(Self {
            datatype,
            measure: datatype.measure()?,
            element: datatype.element(),
            typemap,
            footprint,
            inner_collision: OnceCell::new(),
        })
    }

    pub fn extent(&self) -> i128 {
        self.measure.extent.into()
    }

    pub fn size(&self) -> i128 {
        self.measure.size.into()
    }

    /// Bytes in a base element, or 1 where there is none.
    pub fn unit(&self) -> i128 {
        self.element
            .as_ref()
            .map_or(1, |element| element.size.into())
    }

    /// An item reaches past its extent, in among its neighbours.
    pub fn interleaves(&self) -> bool {
        i128::from(self.measure.true_extent) > self.extent().abs()
    }

    /// One run per item, within its extent: no block of it can run into itself.
    pub fn is_plain(&self) -> bool {
        self.footprint.len() <= 1
            && self.footprint.iter().all(Lattice::is_run)
            && !self.interleaves()
    }

    /// A block of it covers every byte of its range.
    pub fn is_dense(&self) -> bool {
        self.is_plain() && self.size() == self.extent().abs()
    }

    pub fn lattices(&self, block: Block) -> impl Iterator<Item = Lattice> {
        let extent = self.extent();
        self.footprint
            .iter()
            .map(move |lattice| lattice.repeated(block.displ * extent, block.count, extent))
    }
}

/// `count` items, starting `displ` extents from the pointer.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    /// Its place among the buffer's blocks: the rank at the other end, where there are several.
    pub index: u32,
    pub displ: i128,
    pub count: i128,
}

impl Block {
    pub fn end(&self) -> i128 {
        self.displ + self.count
    }
}
