//! How a result is shown as a table: a row for each stored row, or for each row of its array.

use table::{
    element::{Column, Element},
    schema::Schema,
};
use wire::spec::Assembly;

use super::Form;
use crate::model::State;
use crate::store::Job;

/// A wider array is shown as its elements, so that a page of rows stays cheap to read.
const MAX_ARRAY_COLUMNS: u64 = 4096;

#[derive(Clone, Debug)]
pub struct View {
    pub schema: Schema,
    /// How many stored rows make one row of the view.
    pub width: u64,
}

impl View {
    /// The rows as exports give them. `None` for elements that cannot be shown as columns.
    pub fn stored(job: &Job) -> Option<Self> {
        let schema = Form::of(job).schema().ok()?;
        Some(Self { schema, width: 1 })
    }

    /// The rows of a 2-D array, where each is whole and one rank's.
    pub fn array(job: &Job) -> Option<Self> {
        let form = Form::of(job);
        let has_whole_rows = job.state == State::Succeeded
            && matches!(job.spec.output().assembly, None | Some(Assembly::Reduce(_)));
        let (true, Ok(Schema::Binary(element)), &[_, width @ (2..)]) = (
            has_whole_rows,
            form.schema(),
            &form.shape(job.result_rows)[..],
        ) else {
            return None;
        };
        if width.saturating_mul(element.columns.len() as u64) > MAX_ARRAY_COLUMNS {
            return None;
        }
        let extent = element.extent;
        let columns_at = |at: usize| {
            element.columns.iter().map(move |column| Column {
                name: format!("{}[:, {at}]", column.name),
                offset: at * extent + column.offset,
                ..*column
            })
        };
        let schema = Schema::Binary(Element {
            extent: extent * width as usize,
            columns: (0..width as usize).flat_map(columns_at).collect(),
        });
        Some(Self { schema, width })
    }

    /// The view that pages start with.
    pub fn of(job: &Job) -> Option<Self> {
        Self::array(job).or_else(|| Self::stored(job))
    }

    /// Adds a chunk's `bytes` to what is `left` of those before, and takes out the whole rows. A
    /// chunk may end inside a row of an array.
    pub(super) fn whole_rows(&self, left: &mut Vec<u8>, bytes: bytes::Bytes) -> bytes::Bytes {
        match &self.schema {
            Schema::Binary(row) if self.width > 1 => {
                left.extend_from_slice(&bytes);
                let rest = left.split_off(left.len() / row.extent * row.extent);
                std::mem::replace(left, rest).into()
            }
            _ => bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_chunks_cut_comes_out_whole() {
        let schema = Schema::Binary(Element {
            extent: 3,
            columns: Vec::new(),
        });
        let (view, mut left) = (View { schema, width: 3 }, Vec::new());
        let rows = ["abcd", "e", "fghi"].map(|chunk| view.whole_rows(&mut left, chunk.into()));
        assert_eq!(rows, ["abc", "", "defghi"]);
    }
}
