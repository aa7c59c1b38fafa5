//! Reads results back: as exports, as pages of rows, and as summaries.

mod cache;
mod digests;
mod export;
mod form;
pub mod outputs;
mod overview;
mod page;
mod placement;
mod prepare;
mod read;
mod reports;
mod rows;
mod view;

pub use self::digests::Digester;
pub use self::export::{Export, csv, exact, jsonl, npy, parquet};
pub use self::form::Form;
pub use self::overview::{Picture, image, overview, summary};
pub use self::page::{Page, Row, page};
pub use self::placement::placement;
pub use self::prepare::{prepare, traced_layout};
pub use self::read::chunks;
pub use self::reports::{contributions_csv, findings_csv};
pub use self::rows::Rows;
pub use self::view::View;
