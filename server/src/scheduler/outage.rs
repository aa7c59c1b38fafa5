//! Waits out a database that is down or read-only.

use std::time::Duration;

use tokio::time::Instant;

use crate::app::App;
use crate::error::{Problem, Result};

const OUTAGE: Duration = Duration::from_secs(120);

/// Repeats a step while the database is down or read-only, for as long as a master would.
pub async fn despite_outage<T, E: Into<Problem>, F>(app: &App, step: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T, E>>,
{
    let deadline = Instant::now() + OUTAGE;
    loop {
        match step().await.map_err(Into::into) {
            Err(problem)
                if problem.is_passing()
                    && Instant::now() < deadline
                    && !app.stopping.is_cancelled() => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
