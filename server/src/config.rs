//! The operator's settings for `gatherboard serve`.

use std::net::SocketAddr;

use axum::http::Uri;
use clap::{Args, ValueEnum};

use crate::launch::LaunchOptions;
use crate::size;

#[derive(Clone, Debug, Args)]
pub struct Config {
    /// The address to serve on. Port 0 picks a free port
    #[arg(long, env = "GATHERBOARD_LISTEN", default_value = "127.0.0.1:7420")]
    pub listen: SocketAddr,
    #[command(flatten)]
    database: DatabaseOption,
    /// The address that browsers use through a reverse proxy, with any path prefix
    #[arg(long, env = "GATHERBOARD_PUBLIC_URL", value_name = "URL", value_parser = PublicUrl::parse)]
    pub public_url: Option<PublicUrl>,
    /// A further host name that requests may be addressed to
    #[arg(long, value_name = "NAME")]
    pub allow_host: Vec<String>,
    #[command(flatten)]
    pub launch: LaunchOptions,
    /// Run the example jobs, if no job was ever submitted
    #[arg(long)]
    pub examples: bool,
    /// How many jobs run at once
    #[arg(long, default_value_t = 4, value_name = "JOBS", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_running: u32,
    /// How many sets of local ranks wait for a job, started ahead of it. 0 turns that off
    #[arg(
        long,
        env = "GATHERBOARD_STANDBY",
        default_value_t = 2,
        value_name = "SETS"
    )]
    pub standby: usize,
    /// How many jobs may wait
    #[arg(long, default_value_t = 10_000, value_name = "JOBS")]
    pub max_queued: u32,
    /// The most ranks in one job, up to 4096
    #[arg(long, default_value_t = 512, value_name = "RANKS", value_parser = clap::value_parser!(u32).range(1..=i64::from(wire::limits::MAX_RANKS)))]
    pub max_ranks: u32,
    /// The largest upload
    #[arg(long, default_value = "256GiB", value_name = "SIZE", value_parser = size::parse)]
    pub max_upload: u64,
    /// The largest result of one job
    #[arg(long, default_value = "1TiB", value_name = "SIZE", value_parser = size::parse)]
    pub max_result: u64,
    /// Delete jobs this many days after they end
    #[arg(long, value_name = "DAYS", value_parser = days)]
    pub keep_days: Option<f64>,
    /// Delete the oldest ended jobs while all results together are larger than this
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub keep_size: Option<u64>,
    /// How the service writes its own log, on stderr
    #[arg(long, value_enum, default_value = "text")]
    pub log_format: LogFormat,
    /// Let a job's `env` shrink its rounds and inject faults
    #[arg(long, hide = true)]
    pub test_hooks: bool,
}

#[derive(Clone, Debug, Args)]
pub struct DatabaseOption {
    /// A Postgres server to use, in place of a private one in the data folder
    #[arg(long, env = "DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
}

impl DatabaseOption {
    pub fn url(&self) -> Option<&str> {
        self.database_url.as_deref().filter(|url| !url.is_empty())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Clone, Debug)]
pub struct PublicUrl {
    /// The scheme, host and port.
    pub origin: String,
    pub host: String,
    /// Empty, or a path without a final slash.
    pub prefix: String,
}

impl PublicUrl {
    fn parse(text: &str) -> Result<Self, String> {
        let read = |uri: Uri| {
            let scheme = uri
                .scheme_str()
                .filter(|scheme| ["http", "https"].contains(scheme))?;
            let prefix = uri.path().trim_end_matches('/');
            let plain = prefix
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
            (plain && uri.query().is_none()).then_some(Self {
                origin: format!("{scheme}://{}", uri.authority()?),
                host: uri.host()?.to_owned(),
                prefix: prefix.to_owned(),
            })
        };
        text.parse()
            .ok()
            .and_then(read)
            .ok_or_else(|| "give an address such as https://example.org/gatherboard".into())
    }
}

impl Config {
    /// None where the service is to run its own Postgres.
    pub fn database_url(&self) -> Option<&str> {
        self.database.url()
    }

    /// The path that every link starts with: empty, or without a final slash.
    pub fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| &url.prefix)
    }
}

fn days(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|days: &f64| *days > 0.0 && days.is_finite())
        .ok_or("give a number of days above 0")
}
