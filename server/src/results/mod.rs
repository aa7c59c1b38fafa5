//! Reads results back: as exports, as pages of rows, and as summaries.

mod export;
mod form;
mod overview;
mod page;
mod placement;
mod read;
mod reports;
mod view;

pub use self::export::{Export, csv, exact, jsonl, npy};
pub use self::form::Form;
pub use self::overview::{Picture, digest, image, overview, prepare, summary};
pub use self::page::{Page, Row, page};
pub use self::placement::placement;
pub use self::read::chunks;
pub use self::reports::{contributions_csv, findings_csv};
pub use self::view::View;
