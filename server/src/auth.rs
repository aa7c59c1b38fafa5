//! Who may ask what: tokens, the sign-in cookie, and the host names that the service answers to.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::app::App;
use crate::config::Config;
use crate::error::{Problem, Result};

/// A request's extensions hold one once its token or cookie is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    pub can_write: bool,
}

pub struct Tokens {
    pub full: String,
    pub read_only: String,
}

pub fn same(given: &str, known: &str) -> bool {
    given.as_bytes().ct_eq(known.as_bytes()).into()
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then_some(token.trim())
}

fn derived(purpose: &str, token: &str) -> String {
    hex::encode(Sha256::digest(format!("{purpose}:{token}")))
}

impl Tokens {
    fn find(&self, matches: impl Fn(&str) -> bool) -> Option<Caller> {
        let known = [(&self.full, true), (&self.read_only, false)];
        known
            .into_iter()
            .find(|(token, _)| matches(token))
            .map(|(_, can_write)| Caller { can_write })
    }

    /// Cookies ignore ports, so two services on one host need different names.
    fn cookie_name(&self) -> String {
        format!("gatherboard_{}", &derived("name", &self.full)[..8])
    }

    pub fn caller(&self, headers: &HeaderMap) -> Option<Caller> {
        if headers.contains_key(header::AUTHORIZATION)
            && let Some(given) = bearer(headers)
        {
            return self.find(|token| same(given, token));
        }
        let name = self.cookie_name();
        let cookies = headers
            .get_all(header::COOKIE)
            .iter()
            .filter_map(|value| value.to_str().ok());
        let pairs = cookies
            .flat_map(|line| line.split(';'))
            .filter_map(|pair| pair.trim().split_once('='));
        pairs
            .filter(|pair| pair.0 == name)
            .find_map(|(_, given)| self.find(|token| same(given, &derived("cookie", token))))
    }

    /// The `Set-Cookie` value that signs in the holder of `token`, if that is one of ours.
    pub fn sign_in(&self, config: &Config, token: &str) -> Option<String> {
        let token = token.trim();
        self.find(|known| same(token, known))?;
        Some(self.cookie(config, &derived("cookie", token), 30 * 86_400))
    }

    /// The `Set-Cookie` value that signs out.
    pub fn sign_out(&self, config: &Config) -> String {
        self.cookie(config, "", 0)
    }

    fn cookie(&self, config: &Config, value: &str, seconds: u32) -> String {
        let https = config
            .public_url
            .as_ref()
            .is_some_and(|url| url.origin.starts_with("https:"));
        let path = if config.prefix().is_empty() {
            "/"
        } else {
            config.prefix()
        };
        let secure = if https { "; Secure" } else { "" };
        format!(
            "{}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
            self.cookie_name()
        )
    }
}

/// Refuses a request without a token, and a change asked for with the read-only one.
pub async fn require_token(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let path = request.uri().path();
    let caller = app.tokens.caller(request.headers());
    // A master's routes check the job's own token.
    let open = ["/healthz", "/sign-in"].contains(&path)
        || ["/static/", "/master/"]
            .iter()
            .any(|start| path.starts_with(start));
    let only_reads = [Method::GET, Method::HEAD].contains(request.method())
        || ["/check", "/api/v1/check", "/sign-out"].contains(&path);
    match caller {
        _ if open => {}
        None => {
            let detail = "Send `Authorization: Bearer TOKEN`, with the token from access.json in the service's data folder.";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        }
        Some(Caller { can_write: false }) if !only_reads => {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "This token is read-only. Use the full token to change anything.",
            ));
        }
        Some(_) => {}
    }
    if let Some(caller) = caller {
        request.extensions_mut().insert(caller);
    }
    Ok(next.run(request).await)
}

/// A web page elsewhere can point a name of its own at this address, but not make the browser
/// send one of ours, or a bare address.
pub async fn check_host(State(app): State<App>, request: Request, next: Next) -> Result<Response> {
    let given = request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    let host = given.as_ref().map_or("", Authority::host);
    let public = app.config.public_url.iter().map(|url| url.host.as_str());
    let mut names = app
        .config
        .allow_host
        .iter()
        .map(String::as_str)
        .chain(public)
        .chain(["localhost"]);
    let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if is_address
        || request.uri().path().starts_with("/master/")
        || names.any(|name| name.eq_ignore_ascii_case(host))
    {
        return Ok(next.run(request).await);
    }
    let detail = format!(
        "This service does not answer to the host name `{host}`. Start it with --public-url or --allow-host."
    );
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}
