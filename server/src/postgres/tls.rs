//! TLS to a Postgres server, by OpenSSL and with `psql`'s rules of trust.
//!
//! sqlx's own TLS cannot do that. With rustls it refuses the certificates that Postgres's manual
//! has people make, and with OpenSSL it reads only the first root of a file. So sqlx speaks plainly
//! to a local socket, and this module relays each connection.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{Ssl, SslContext, SslMethod, SslMode, SslVerifyMode, SslVersion};
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509Ref, X509VerifyResult};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};
use tokio_openssl::SslStream;

use super::settings::Settings;
use crate::data_dir::random_token;

/// The SQLSTATE by which the relay says that the server was reached, but TLS was not set up.
pub const TLS_FAILED: &str = "08004";
const UNREACHABLE: &str = "08001";
/// The protocol's SSLRequest: its length, and its code.
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
/// The code of AuthenticationSASL, which the names of the server's mechanisms follow.
const SASL_OFFER: [u8; 4] = [0, 0, 0, 10];
const BUFFER_BYTES: usize = 64 << 10;

pub struct Relay {
    pub settings: Arc<Settings>,
    /// Where to connect, which is `host` unless `hostaddr` was given.
    pub address: String,
    pub host: String,
    pub port: u16,
    pub verifies_chain: bool,
    pub verifies_host: bool,
}

impl Relay {
    /// Gives the host to connect to in the server's place: `@` and the name of an abstract socket.
    pub fn start(self) -> Result<String> {
        // A file that cannot be used must stop the start, not lead to a try without TLS.
        self.context()?;
        let name = format!("gatherboard-{}", random_token());
        let listener = UnixListener::bind(format!("\0{name}/.s.PGSQL.{}", self.port))?;
        let relay = Arc::new(self);
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((client, _)) => drop(tokio::spawn(relay.clone().serve(client))),
                    Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
                }
            }
        });
        Ok(format!("@{name}"))
    }

    async fn serve(self: Arc<Self>, mut client: UnixStream) -> Result<()> {
        // Any user can reach an abstract socket, and would be lent our client certificate.
        ensure!(client.peer_cred()?.uid() == rustix::process::geteuid().as_raw());
        let (code, error) = match TcpStream::connect((self.address.as_str(), self.port)).await {
            Ok(tcp) => match self.handshake(tcp).await {
                Ok(mut server) => {
                    relay_start(&mut client, &mut server).await?;
                    tokio::io::copy_bidirectional_with_sizes(
                        &mut client,
                        &mut server,
                        BUFFER_BYTES,
                        BUFFER_BYTES,
                    )
                    .await?;
                    return Ok(());
                }
                Err(error) => (TLS_FAILED, error),
            },
            Err(error) => (UNREACHABLE, error.into()),
        };
        // The protocol's ErrorResponse, so that the client reports the cause as it would the server's.
        let fields = format!("SFATAL\0C{code}\0M{error:#}\0\0");
        client
            .write_all(&[&b"E"[..], &counted(fields.as_bytes())].concat())
            .await?;
        tokio::io::copy(&mut client, &mut tokio::io::sink()).await?;
        Ok(())
    }

    async fn handshake(&self, mut tcp: TcpStream) -> Result<SslStream<TcpStream>> {
        tcp.set_nodelay(true)?;
        tcp.write_all(&SSL_REQUEST).await?;
        ensure!(
            tcp.read_u8().await? == b'S',
            "the server does not offer TLS"
        );
        let context = self.context()?;
        let mut ssl = Ssl::new(&context)?;
        let ip = self.host.parse::<IpAddr>().ok();
        if ip.is_none() && self.settings.get("sslsni") != Some("0") {
            ssl.set_hostname(&self.host)?;
        }
        if ip.is_none() && self.verifies_host {
            ssl.param_mut().set_host(&self.host)?;
        }
        let mut stream = SslStream::new(ssl, tcp)?;
        if let Err(error) = Pin::new(&mut stream).connect().await {
            let verdict = stream.ssl().verify_result();
            if verdict == X509VerifyResult::OK || stream.ssl().verify_mode() == SslVerifyMode::NONE
            {
                bail!("TLS failed: {error}");
            }
            bail!(
                "the server's certificate is not trusted ({verdict}); check the host's name and sslrootcert"
            );
        }
        if let Some(ip) = ip.filter(|_| self.verifies_host) {
            let certificate = stream.ssl().peer_certificate();
            ensure!(
                certificate.is_some_and(|certificate| is_for(&certificate, ip)),
                "the server's certificate is not for {ip}; give the name that it is for as the host"
            );
        }
        Ok(stream)
    }

    /// Made for each connection, so that renewed certificates are taken up.
    fn context(&self) -> Result<SslContext> {
        let settings = &self.settings;
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        context.set_mode(SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE);
        context.set_min_proto_version(Some(match settings.get("ssl_min_protocol_version") {
            Some("TLSv1.3") => SslVersion::TLS1_3,
            _ => SslVersion::TLS1_2,
        }))?;
        let roots = settings.file("sslrootcert", ".postgresql/root.crt");
        let is_system = |path: &PathBuf| path == Path::new("system");
        // Where there are roots, psql checks the chain in every mode.
        if self.verifies_chain
            || roots
                .as_ref()
                .is_some_and(|path| is_system(path) || path.exists())
        {
            context.set_verify(SslVerifyMode::PEER);
            match roots.filter(|path| !is_system(path)) {
                Some(path) => context
                    .set_ca_file(&path)
                    .map_err(|_| unusable("sslrootcert", &path))?,
                None => context.set_default_verify_paths()?,
            }
            let revoked = settings
                .file("sslcrl", ".postgresql/root.crl")
                .filter(|path| path.exists());
            let folder = settings.get("sslcrldir").map(Path::new);
            if revoked.is_some() || folder.is_some() {
                (context.load_verify_locations(revoked.as_deref(), folder))
                    .context("sslcrl or sslcrldir cannot be read")?;
                let whole_chain = X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL;
                context.verify_param_mut().set_flags(whole_chain)?;
            }
        }
        let own = settings.file("sslcert", ".postgresql/postgresql.crt");
        if let Some(path) = own.filter(|path| path.exists()) {
            context
                .set_certificate_chain_file(&path)
                .map_err(|_| unusable("sslcert", &path))?;
            let path = settings.file("sslkey", ".postgresql/postgresql.key");
            let path = path.context("there is a client certificate but no key; give sslkey")?;
            let bytes = std::fs::read(&path).map_err(|_| unusable("sslkey", &path))?;
            let passphrase = settings.get("sslpassword").unwrap_or_default();
            PKey::private_key_from_pem_passphrase(&bytes, passphrase.as_bytes())
                .or_else(|_| PKey::private_key_from_der(&bytes))
                .and_then(|key| context.set_private_key(&key))
                .map_err(|_| {
                    anyhow!(
                        "{} is not the key of sslcert, or needs its sslpassword",
                        path.display()
                    )
                })?;
        }
        Ok(context.build())
    }
}

/// Passes on the client's start-up message and the server's first answer, less any offer of channel
/// binding. `pg_dump` sees no TLS on its side of the relay, and would take that offer for an attack.
async fn relay_start(client: &mut UnixStream, server: &mut SslStream<TcpStream>) -> Result<()> {
    let start = read_counted(client).await?;
    server.write_all(&counted(&start)).await?;
    let kind = server.read_u8().await?;
    let mut answer = read_counted(server).await?;
    if let (b'R', Some(mechanisms)) = (kind, answer.strip_prefix(&SASL_OFFER)) {
        let names = mechanisms.split_inclusive(|&byte| byte == 0);
        let unbound = names.filter(|name| !name.ends_with(b"-PLUS\0")).flatten();
        answer = SASL_OFFER.iter().chain(unbound).copied().collect();
    }
    let message = [&[kind][..], &counted(&answer)].concat();
    Ok(client.write_all(&message).await?)
}

/// In the protocol a message's body follows its length, which counts its own four bytes.
fn counted(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

async fn read_counted(from: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>> {
    let (length, mut body) = (from.read_u32().await?.saturating_sub(4), Vec::new());
    from.take(length.into()).read_to_end(&mut body).await?;
    Ok(body)
}

fn unusable(key: &str, path: &Path) -> anyhow::Error {
    match std::fs::File::open(path) {
        Ok(_) => anyhow!("{key} {} is not in PEM format", path.display()),
        Err(error) => anyhow!("{key} {} cannot be read: {error}", path.display()),
    }
}

/// Unlike OpenSSL, psql also finds an address among the names, and in the common name if the
/// certificate lists no address.
fn is_for(certificate: &X509Ref, ip: IpAddr) -> bool {
    let octets = match ip {
        IpAddr::V4(ip) => ip.octets().to_vec(),
        IpAddr::V6(ip) => ip.octets().to_vec(),
    };
    let text = ip.to_string();
    let names = certificate.subject_alt_names();
    let names = || names.iter().flatten();
    let mut common = certificate.subject_name().entries_by_nid(Nid::COMMONNAME);
    names().any(|name| name.ipaddress() == Some(&octets) || name.dnsname() == Some(&text))
        || names().all(|name| name.ipaddress().is_none())
            && common
                .next()
                .is_some_and(|name| name.data().as_slice() == text.as_bytes())
}
