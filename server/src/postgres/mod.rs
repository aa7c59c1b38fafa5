//! Reaches Postgres: the server that the operator names, or a private one in the data folder.

mod cluster;
mod server;
mod settings;
mod tls;
mod tools;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::cluster::Cluster;
pub use self::server::{Endpoint, Server};
pub use self::tools::Tools;

/// The server at `url`, or else the private cluster that `private` gives, which must be kept.
pub fn open(
    url: Option<&str>,
    private: impl FnOnce() -> Result<Cluster>,
) -> Result<(Option<Cluster>, Server)> {
    if let Some(url) = url {
        return Ok((None, Server::at(url)?));
    }
    let cluster = private()?;
    let server = cluster.server();
    Ok((Some(cluster), server))
}

/// A client program such as `pg_dump`: of the private cluster's version, or else the one on PATH.
pub fn client(name: &str, cluster: Option<&Cluster>) -> Result<PathBuf> {
    let own = cluster.and_then(|cluster| which::which(cluster.bin.join(name)).ok());
    own.or_else(|| which::which(name).ok()).with_context(|| {
        format!("{name} is not on PATH. Install it: apt-get install postgresql-client")
    })
}
