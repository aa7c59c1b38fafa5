//! Whether a master on a cluster's host can reach the service at all.

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use ureq::http::Uri;

const TIMEOUT: Duration = Duration::from_secs(10);
const REMEDY: &str = "Set the launcher's service_url to an address that the cluster's hosts reach.";

/// Connects without sending the job's token, in case something else listens at that address.
pub fn check(url: &str, service_host: &str) -> Result<()> {
    let uri: Uri = url.parse()?;
    let name = uri.host().context("The service's address has no host.")?;
    let is_https = uri.scheme_str() == Some("https");
    let port = uri.port_u16().unwrap_or(if is_https { 443 } else { 80 });
    let (own, started) = (process_tree::host_name(), Instant::now());
    loop {
        let fault = match format!("{name}:{port}")
            .to_socket_addrs()
            .map(Vec::from_iter)
        {
            Ok(found) if own != service_host && is_loopback(&found) => bail!(
                "The master runs on {own}, where {name}:{port} is not the service on {service_host}. {REMEDY}"
            ),
            Ok(found) => match connect(&found) {
                Ok(()) => return Ok(()),
                Err(fault) => fault,
            },
            Err(fault) => fault,
        };
        if started.elapsed() > TIMEOUT {
            bail!(
                "The master, on {own}, cannot reach the service at {name}:{port}: {fault}. {REMEDY}"
            );
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn is_loopback(addresses: &[SocketAddr]) -> bool {
    addresses.iter().all(|address| address.ip().is_loopback())
}

fn connect(addresses: &[SocketAddr]) -> io::Result<()> {
    let nowhere = Err(io::ErrorKind::AddrNotAvailable.into());
    addresses.iter().fold(nowhere, |outcome, address| {
        outcome.or_else(|_| TcpStream::connect_timeout(address, TIMEOUT / 2).map(drop))
    })
}
