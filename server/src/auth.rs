//! Who may ask what: tokens, the sign-in cookie, and the host names that the service answers to.

mod session;

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use self::session::Sessions;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::tokens::{Caller, same};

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

pub fn caller(app: &App, headers: &HeaderMap) -> Option<Caller> {
    if let Some(given) = bearer(headers) {
        return app.tokens.find(|token| same(given, token));
    }
    let sessions = Sessions::of(app.data_dir.path());
    let mut cookies = app.tokens.cookies(headers);
    cookies.find_map(|cookie| app.tokens.find(|token| sessions.has(token, cookie)))
}

/// The `Set-Cookie` value that signs in the holder of `token`, if that is one of ours. It takes
/// the place of any cookie in `headers`.
pub fn sign_in(app: &App, headers: &HeaderMap, token: &str) -> Result<Option<String>> {
    let token = token.trim();
    if app.tokens.find(|known| same(token, known)).is_none() {
        return Ok(None);
    }
    let cookie = Sessions::of(app.data_dir.path()).start(token)?;
    sign_out(app, headers)?;
    Ok(Some(set_cookie(app, &cookie, session::LIFETIME.as_secs())))
}

/// Ends the sign-in in `headers`, for every copy of its cookie. Gives the `Set-Cookie` value that removes it.
pub fn sign_out(app: &App, headers: &HeaderMap) -> Result<String> {
    let sessions = Sessions::of(app.data_dir.path());
    for cookie in app.tokens.cookies(headers) {
        sessions.end(&app.tokens.full, cookie)?;
        sessions.end(&app.tokens.read_only, cookie)?;
    }
    Ok(set_cookie(app, "", 0))
}

fn set_cookie(app: &App, value: &str, seconds: u64) -> String {
    let public_url = app.config.public_url.as_ref();
    let https = public_url.is_some_and(|url| url.origin.starts_with("https:"));
    let path = match app.config.prefix() {
        "" => "/",
        prefix => prefix,
    };
    let secure = if https { "; Secure" } else { "" };
    format!(
        "{}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}",
        app.tokens.cookie_name()
    )
}

/// Refuses a request without a token, and a change asked for with the read-only one.
pub async fn require_token(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let path = request.uri().path();
    let caller = caller(&app, request.headers());
    // A master's routes check the job's own token.
    let open = ["/healthz", "/sign-in", "/sign-out"].contains(&path)
        || ["/static/", "/master/"]
            .iter()
            .any(|start| path.starts_with(start));
    let only_reads = [Method::GET, Method::HEAD].contains(request.method())
        || ["/check", "/api/v1/check"].contains(&path);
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
