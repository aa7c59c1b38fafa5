//! The HTTP client by which the command line and a master reach the service.

use std::time::Duration;

use ureq::http::Response;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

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

/// What a refusal says: its problem's `detail`, or else its status.
pub fn refusal(response: &mut Response<Body>) -> String {
    let body = response.body_mut().read_to_vec().unwrap_or_default();
    let problem: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    problem["detail"].as_str().map_or_else(
        || format!("The answer was {}.", response.status()),
        str::to_owned,
    )
}
