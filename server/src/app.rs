//! What every handler and task shares.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::data_dir::DataDir;
use crate::launch::Launchers;
use crate::running::Registry;
use crate::store::{Changes, Store};
use crate::tokens::Tokens;

pub type App = Arc<Service>;

pub struct Service {
    /// Names this process in the leases that it holds.
    pub id: String,
    /// Where this process is reached from its own host.
    pub url: String,
    pub config: Config,
    pub data_dir: DataDir,
    pub tokens: Tokens,
    pub store: Store,
    pub changes: Changes,
    pub launchers: Launchers,
    pub running: Registry,
    /// Fires when the service begins to stop. Streams that could go on for ever end on it.
    pub stopping: CancellationToken,
}
