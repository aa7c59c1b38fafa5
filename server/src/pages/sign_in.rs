//! Trades a token for the sign-in cookie.

use askama::Template;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};

use super::address::Address;
use super::frame::Frame;
use super::{Page, render};
use crate::app::App;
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

fn admit(app: &App, frame: Frame, sent: &Address) -> Result<Response> {
    let next = local(sent.text("next"));
    // People paste the whole sign-in link as often as the token.
    let token = sent
        .text("token")
        .rsplit("token=")
        .next()
        .unwrap_or_default();
    Ok(match app.tokens.sign_in(&app.config, token) {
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

pub async fn by_link(State(app): State<App>, frame: Frame) -> Result<Response> {
    let sent = frame.address.clone();
    match sent.text("token") {
        "" => Ok(page(frame, local(sent.text("next")).into(), "")?.into_response()),
        _ => admit(&app, frame, &sent),
    }
}

pub async fn by_form(State(app): State<App>, frame: Frame, body: String) -> Result<Response> {
    admit(&app, frame, &Address::of_form(&body))
}

pub async fn out(State(app): State<App>, frame: Frame) -> Response {
    let cookie = [(header::SET_COOKIE, app.tokens.sign_out(&app.config))];
    (cookie, Redirect::to(&frame.url("/sign-in"))).into_response()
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
