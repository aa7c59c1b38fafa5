//! The HTTP client by which the command line and a master reach the service.

use std::time::Duration;

use ureq::http::{Response, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

/// The remedy for a large body that never reached the service.
pub const PROXY_LIMIT: &str = "If a proxy stands before the service, raise its limit on a request's size: in nginx, client_max_body_size.";

/// A client for `url`. It trusts the system's certificates, or those in `SSL_CERT_FILE`, and
/// leaves error statuses to its caller. It uses no proxy, which would see the token.
pub fn agent(url: &str, patience: Option<Duration>) -> Agent {
    let mut config = Agent::config_builder()
        .proxy(None)
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_send_body(patience)
        .timeout_recv_response(patience);
    if url.starts_with("https:") {
        let found = rustls_native_certs::load_native_certs().certs;
        let roots = found
            .iter()
            .map(|der| Certificate::from_der(der).to_owned());
        config = config.tls_config(
            TlsConfig::builder()
                .root_certs(RootCerts::from(roots))
                .build(),
        );
    }
    config.build().into()
}

/// Whether TLS was refused, as it is for a certificate that is not trusted. Another try would not help.
pub fn is_tls_fault(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => error.kind() == std::io::ErrorKind::InvalidData,
        other => matches!(other, ureq::Error::Rustls(_) | ureq::Error::Tls(_)),
    }
}

/// What a refusal says: its problem's `detail`, or else its status.
pub fn refusal(response: &mut Response<Body>) -> String {
    let body = response.body_mut().read_to_vec().unwrap_or_default();
    let problem: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    match (problem["detail"].as_str(), response.status()) {
        (Some(detail), _) => detail.into(),
        (None, status @ StatusCode::PAYLOAD_TOO_LARGE) => {
            format!("The answer was {status}. {PROXY_LIMIT}")
        }
        (None, status) => format!("The answer was {status}."),
    }
}
