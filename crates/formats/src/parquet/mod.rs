//! Parquet, in and out, a column chunk at a time and without Arrow.

mod read;
mod write;

pub use self::{read::to_csv, write::Writer};
pub use ::parquet::errors::ParquetError;
