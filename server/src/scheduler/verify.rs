//! Runs a job again on another split, and compares the two results.

use super::Running;
use crate::app::App;
use crate::store::Ending;

pub async fn verify(_app: &App, _first: &Running, _ending: Ending) -> Ending {
    Ending::failed("This build cannot verify.")
}
