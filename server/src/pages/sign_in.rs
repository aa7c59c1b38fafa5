//! Trades a token for the sign-in cookie, and offers the link that signs in to read only.

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};

use super::address::Address;
use super::frame::Frame;
use super::{Page, render};
use crate::app::App;
use crate::auth;
use crate::error::Result;

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    frame: Frame,
    /// Where to go afterwards, without the path prefix.
    next: String,
    mistake: &'static str,
}

pub fn page(frame: Frame, next: String, mistake: &'static str) -> Page {
    render(SignIn {
        frame,
        next,
        mistake,
    })
}

/// `next`, if it is a path on this site. Browsers read `//host` and `/\host` as another site.
fn local(next: &str) -> &str {
    let plain = next
        .bytes()
        .all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    if plain && next.starts_with('/') && !next.starts_with("//") {
        next
    } else {
        "/"
    }
}

fn admit(app: &App, frame: Frame, headers: &HeaderMap, sent: &Address) -> Result<Response> {
    let next = local(sent.text("next"));
    // People paste the whole sign-in link as often as the token.
    let token = sent
        .text("token")
        .rsplit("token=")
        .next()
        .and_then(|rest| rest.split(['&', '#']).next())
        .unwrap_or_default();
    Ok(match auth::sign_in(app, headers, token)? {
        Some(cookie) => (
            [(header::SET_COOKIE, cookie)],
            Redirect::to(&frame.url(next)),
        )
            .into_response(),
        None => {
            let page = page(
                frame,
                next.into(),
                "This service has no such token. Copy it again, whole.",
            )?;
            (StatusCode::UNAUTHORIZED, page).into_response()
        }
    })
}

pub async fn by_link(State(app): State<App>, frame: Frame, headers: HeaderMap) -> Result<Response> {
    let sent = frame.address.clone();
    match sent.text("token") {
        "" => Ok(page(frame, local(sent.text("next")).into(), "")?.into_response()),
        _ => admit(&app, frame, &headers, &sent),
    }
}

pub async fn by_form(
    State(app): State<App>,
    frame: Frame,
    headers: HeaderMap,
    body: String,
) -> Result<Response> {
    admit(&app, frame, &headers, &Address::of_form(&body))
}

pub async fn out(State(app): State<App>, frame: Frame, headers: HeaderMap) -> Result<Response> {
    let cookie = [(header::SET_COOKIE, auth::sign_out(&app, &headers)?)];
    Ok((cookie, Redirect::to(&frame.url("/sign-in"))).into_response())
}

#[derive(Template)]
#[template(path = "share.html")]
struct Share {
    frame: Frame,
    /// The page that is shared, without the path prefix.
    next: String,
    link: String,
    is_loopback: bool,
}

/// A page of its own, so that the token is in no page that someone saves or photographs.
pub async fn share(State(app): State<App>, frame: Frame) -> Page {
    let page = frame.address.text("page");
    let next = local(page.strip_prefix(&frame.prefix).unwrap_or(page));
    // The reader may not open the New job form.
    let next = if next.starts_with("/jobs/new") {
        "/"
    } else {
        next
    };
    let query = [("token", app.tokens.read_only.as_str()), ("next", next)];
    let host = frame.origin.split_once("//").unwrap_or_default().1;
    render(Share {
        link: Address::new(frame.absolute("/sign-in"), "").with(&query),
        next: next.into(),
        is_loopback: ["localhost", "127.", "[::1]"]
            .iter()
            .any(|own| host.starts_with(own)),
        frame,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_on_this_site_is_followed() {
        assert_eq!(local("/jobs/3?sort=-time"), "/jobs/3?sort=-time");
        for elsewhere in [
            "",
            "//example.org",
            "/\\example.org",
            "/\t/example.org",
            "https://example.org",
        ] {
            assert_eq!(local(elsewhere), "/");
        }
    }
}
