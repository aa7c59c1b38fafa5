//! The ways to reach a database, and the choice among them.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{ConnectOptions, PgConnection};

use super::settings::Settings;
use super::tls::{Relay, TLS_FAILED};

const DEFAULT_PORT: u16 = 5432;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// After these, a host is tried with TLS if it was tried without, or the other way round: TLS was
/// not set up, pg_hba.conf refused, PgBouncer refused.
const TRY_THE_OTHER_WAY: [&str; 3] = [TLS_FAILED, "28000", "08P01"];

/// A database. Its hosts are tried in order, each in the ways that `sslmode` allows.
#[derive(Clone)]
pub struct Server {
    hosts: Vec<Vec<Endpoint>>,
    timeout: Duration,
}

#[derive(Clone)]
pub struct Endpoint {
    pub options: PgConnectOptions,
    /// For messages.
    name: String,
    /// As libpq takes it: a name, a socket's folder, or `@` and an abstract socket.
    host: String,
    password: String,
}

impl Server {
    /// The private cluster, by the folder of its socket.
    pub fn private(socket_dir: &Path, user: &str) -> Self {
        let options = PgConnectOptions::new_without_pgpass().port(DEFAULT_PORT);
        let options = options.username(user).database("postgres");
        let host = socket_dir.to_string_lossy();
        let mut endpoint = Endpoint::new(options, "the private cluster".into(), &host, "");
        endpoint.options = endpoint.options.socket(socket_dir);
        Self {
            hosts: vec![vec![endpoint]],
            timeout: CONNECT_TIMEOUT,
        }
    }

    /// Must be called inside the runtime, which then relays the connections that use TLS.
    pub fn at(address: &str) -> Result<Self> {
        let settings = Settings::read(address).context(
            "the database URL cannot be read; give one such as postgres://user@host/name",
        )?;
        for key in settings.ignored() {
            tracing::warn!("the database URL's `{key}` is not supported, and has no effect");
        }
        let settings = Arc::new(settings);
        let list = |key| Vec::from_iter(settings.get(key).unwrap_or_default().split(','));
        let (names, addresses, ports) = (list("host"), list("hostaddr"), list("port"));
        let count = names.len().max(addresses.len());
        ensure!(
            ports.len() == 1 || ports.len() == count,
            "the database URL has {} ports for {count} hosts",
            ports.len()
        );
        let hosts = (0..count).map(|index| {
            let port = match ports.get(index).unwrap_or(&ports[0]).trim() {
                "" => DEFAULT_PORT,
                port => port
                    .parse()
                    .context("the database URL's port is not a port number")?,
            };
            let [name, address] = [&names, &addresses]
                .map(|list| list.get(index).copied().filter(|item| !item.is_empty()));
            let name = name.or(address).unwrap_or_else(|| default_host(port));
            endpoints(&settings, name, address.unwrap_or(name), port)
        });
        let seconds = settings
            .get("connect_timeout")
            .and_then(|seconds| seconds.parse().ok());
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            timeout: seconds
                .filter(|&seconds| seconds > 0)
                .map_or(CONNECT_TIMEOUT, Duration::from_secs),
        })
    }

    pub fn has_alternatives(&self) -> bool {
        self.hosts.iter().flatten().count() > 1
    }

    /// Connects to the first host whose connection `is_wanted`, or else to the first that answers.
    pub async fn connect<F>(
        &self,
        is_wanted: impl Fn(PgConnection) -> F,
    ) -> Result<(PgConnection, &Endpoint)>
    where
        F: Future<Output = (PgConnection, bool)>,
    {
        let (mut second_best, mut faults) = (None, Vec::new());
        for host in &self.hosts {
            for endpoint in host {
                let fault =
                    match tokio::time::timeout(self.timeout, endpoint.options.connect()).await {
                        Ok(Ok(connection)) => match is_wanted(connection).await {
                            (connection, true) => return Ok((connection, endpoint)),
                            (connection, false) => {
                                second_best.get_or_insert((connection, endpoint));
                                break;
                            }
                        },
                        Ok(Err(fault)) => fault,
                        Err(_) => sqlx::Error::Io(std::io::ErrorKind::TimedOut.into()),
                    };
                let refusal = fault.as_database_error();
                let why =
                    refusal.map_or_else(|| fault.to_string(), |refusal| refusal.message().into());
                faults.push(format!("{}: {why}", endpoint.name));
                let code = refusal.and_then(|refusal| refusal.code());
                if !code.is_some_and(|code| TRY_THE_OTHER_WAY.contains(&&*code)) {
                    break;
                }
            }
        }
        second_best
            .with_context(|| format!("cannot connect to Postgres at {}", faults.join("; nor at ")))
    }
}

fn default_host(port: u16) -> &'static str {
    let has_socket = |folder: &&str| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists();
    ["/var/run/postgresql", "/tmp"]
        .into_iter()
        .find(has_socket)
        .unwrap_or("localhost")
}

/// The ways to reach one host, in the order in which psql tries them.
fn endpoints(
    settings: &Arc<Settings>,
    host: &str,
    address: &str,
    port: u16,
) -> Result<Vec<Endpoint>> {
    // sqlx takes the server's options as they stand only from a URL.
    let passed_on = ["options", "statement-cache-capacity", "user", "dbname"];
    let query = Vec::from_iter(
        passed_on
            .into_iter()
            .filter_map(|key| Some((key, settings.get(key)?))),
    );
    let options: PgConnectOptions =
        format!("postgres://?{}", serde_urlencoded::to_string(query)?).parse()?;
    let is_socket = address.starts_with(['/', '@']);
    let user = options.get_username();
    let names = [host, if is_socket { "localhost" } else { host }];
    let password = settings.password(&names, port, options.get_database().unwrap_or(user), user);
    let endpoint = |through: &str, how: &str| {
        let password = password.as_deref().unwrap_or_default();
        Endpoint::new(
            options.clone().port(port),
            format!("{host} port {port}{how}"),
            through,
            password,
        )
    };
    let usual = match settings.get("sslrootcert") {
        Some("system") => "verify-full",
        _ => "prefer",
    };
    let mode = settings.get("sslmode").unwrap_or(usual).to_lowercase();
    let tls = || -> Result<_> {
        let relay = Relay {
            settings: settings.clone(),
            address: address.into(),
            host: host.into(),
            port,
            verifies_chain: mode.starts_with("verify-"),
            verifies_host: mode == "verify-full",
        };
        Ok(endpoint(&relay.start()?, " with TLS"))
    };
    let plain = endpoint(address, "");
    Ok(match mode.as_str() {
        _ if is_socket => vec![plain],
        "disable" => vec![plain],
        "allow" => vec![plain, tls()?],
        "prefer" => vec![tls()?, plain],
        "require" | "verify-ca" | "verify-full" => vec![tls()?],
        _ => bail!(
            "sslmode is `{mode}`; give disable, allow, prefer, require, verify-ca or verify-full"
        ),
    })
}

impl Endpoint {
    fn new(options: PgConnectOptions, name: String, host: &str, password: &str) -> Self {
        let options = match host.strip_prefix('@') {
            Some(socket) => options.socket(format!("\0{socket}")),
            None if host.starts_with('/') => options.socket(host),
            // sqlx would otherwise keep an address that it took from PGHOSTADDR.
            None if let Ok(ip) = host.parse::<std::net::IpAddr>() => {
                options.host(host).hostaddr(ip)
            }
            None => options.host(host),
        };
        let options = options
            .password(password)
            .ssl_mode(PgSslMode::Disable)
            .application_name("gatherboard")
            // PgBouncer refuses a client that sets this, and numbers travel in binary anyway.
            .extra_float_digits(None)
            .disable_statement_logging();
        Self {
            options,
            name,
            host: host.into(),
            password: password.into(),
        }
    }

    /// Has one of Postgres's own programs connect this way. No secret goes on its command line.
    pub fn direct(&self, program: &mut Command) {
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"PG") {
                program.env_remove(name);
            }
        }
        let mut host = self.host.as_str();
        // A folder's path may be too long for a socket, or hold the comma that parts hosts.
        if let Some(folder) = self.options.get_socket().filter(|_| host.starts_with('/')) {
            program.current_dir(folder);
            host = "/proc/self/cwd";
        }
        let options = &self.options;
        let user = options.get_username();
        program.env("PGPORT", options.get_port().to_string()).envs([
            ("PGHOST", host),
            ("PGUSER", user),
            ("PGPASSWORD", &self.password),
            ("PGDATABASE", options.get_database().unwrap_or(user)),
            ("PGOPTIONS", options.get_options().unwrap_or_default()),
            ("PGSSLMODE", "disable"),
        ]);
    }
}
