//! The service's two tokens, and what each may do.

use axum::http::{HeaderMap, header};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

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

pub fn derived(purpose: &str, token: &str) -> String {
    hex::encode(Sha256::digest(format!("{purpose}:{token}")))
}

impl Tokens {
    pub fn find(&self, matches: impl Fn(&str) -> bool) -> Option<Caller> {
        let known = [(&self.full, true), (&self.read_only, false)];
        known
            .into_iter()
            .find(|(token, _)| matches(token))
            .map(|(_, can_write)| Caller { can_write })
    }

    /// Cookies ignore ports, so two services on one host need different names.
    pub fn cookie_name(&self) -> String {
        format!("gatherboard_{}", &derived("name", &self.full)[..8])
    }

    /// The values of our cookie in a request.
    pub fn cookies<'a>(&self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
        let name = self.cookie_name();
        let lines = headers.get_all(header::COOKIE).iter();
        lines
            .filter_map(|value| value.to_str().ok())
            .flat_map(|line| line.split(';'))
            .filter_map(|pair| pair.trim().split_once('='))
            .filter_map(move |(key, value)| (key == name).then_some(value))
    }
}
