//! What every page knows: where it is, under which path prefix, and what its reader may do.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::header;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use rules::Rule;

use super::address::{Address, Choice};
use super::assets;
use crate::app::App;
use crate::auth;

#[derive(Clone, Default)]
pub struct Frame {
    /// The scheme, host and port by which the reader came.
    pub origin: String,
    /// The path prefix, without a final slash.
    pub prefix: String,
    pub address: Address,
    pub signed_in: bool,
    pub can_write: bool,
}

impl FromRequestParts<App> for Frame {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self::of(request, app))
    }
}

impl Frame {
    pub fn of(request: &Parts, app: &App) -> Self {
        let (prefix, caller) = (app.config.prefix(), auth::caller(app, &request.headers));
        let path = format!("{prefix}{}", request.uri.path());
        let host = request.headers.get(header::HOST);
        let host = host.and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
        let origin = match (&app.config.public_url, host) {
            (Some(public), _) => public.origin.clone(),
            (None, Some(host)) => match host.port() {
                Some(port) => format!("http://{}:{port}", host.host()),
                None => format!("http://{}", host.host()),
            },
            (None, None) => app.url.clone(),
        };
        Self {
            origin,
            prefix: prefix.into(),
            address: Address::new(path, request.uri.query().unwrap_or_default()),
            signed_in: caller.is_some(),
            can_write: caller.is_some_and(|caller| caller.can_write),
        }
    }

    /// For a report that is saved as a file, and so has no links.
    pub fn saved() -> Self {
        Self::default()
    }

    pub fn url(&self, path: &str) -> String {
        match self.address.is_live() {
            true => format!("{}{path}", self.prefix),
            false => String::new(),
        }
    }

    /// For use outside the page.
    pub fn absolute(&self, path: &str) -> String {
        format!("{}{}", self.origin, self.url(path))
    }

    /// Where the read-only link to this page is offered.
    pub fn share(&self) -> String {
        Address::new(self.url("/share"), "").with(&[("page", &self.address.href())])
    }

    pub fn asset(&self, name: &str) -> String {
        self.url(&format!("/static/{}/{name}", *assets::VERSION))
    }

    pub fn rule(&self, rule: Rule) -> String {
        self.url(&format!("/rules/{rule}"))
    }

    pub fn sections(&self) -> Vec<Choice> {
        let sections = [
            ("/", "Jobs"),
            ("/jobs/new", "New job"),
            ("/check", "Check"),
            ("/rules", "Rules"),
            ("/docs", "API"),
        ];
        let here = sections
            .iter()
            .rposition(|(path, _)| self.address.path().starts_with(&self.url(path)));
        let section = |(index, (path, label)): (usize, (&str, &str))| Choice {
            label: label.into(),
            href: self.url(path),
            current: here == Some(index),
        };
        let open = |(_, (path, _)): &(usize, (&str, &str))| self.can_write || *path != "/jobs/new";
        sections
            .into_iter()
            .enumerate()
            .filter(open)
            .map(section)
            .collect()
    }
}
