//! Reads a database's address as `psql` does: a URL or `key=value` words, then the service file
//! that they name, then the `PG…` variables.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

/// The keys that are acted on, each with the variable that gives its default.
const KEYS: [(&str, Option<&str>); 20] = [
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("port", Some("PGPORT")),
    ("dbname", Some("PGDATABASE")),
    ("user", Some("PGUSER")),
    ("password", Some("PGPASSWORD")),
    ("passfile", Some("PGPASSFILE")),
    ("service", Some("PGSERVICE")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslsni", Some("PGSSLSNI")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslpassword", None),
    // sqlx reads PGOPTIONS itself.
    ("options", None),
    ("statement-cache-capacity", None),
];
/// The service sets these itself, and always looks for a server that it can write to.
const OVERRIDDEN: [&str; 4] = [
    "application_name",
    "fallback_application_name",
    "client_encoding",
    "target_session_attrs",
];

#[derive(Debug, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// No error quotes `address`, which may hold a password.
    pub fn read(address: &str) -> Result<Self> {
        let mut settings = Self::parse(address)?;
        let service = settings.get("service").map(String::from);
        if let Some(name) = service.or(std::env::var("PGSERVICE").ok()) {
            for (key, value) in service_entry(&name)? {
                settings.0.entry(key).or_insert(value);
            }
        }
        for (key, variable) in KEYS {
            if let Some(value) = variable.and_then(|name| std::env::var(name).ok()) {
                settings.0.entry(key.into()).or_insert(value);
            }
        }
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// The keys that were given and have no effect.
    pub fn ignored(&self) -> impl Iterator<Item = &str> {
        let is_known =
            |key: &&str| OVERRIDDEN.contains(key) || KEYS.iter().any(|known| known.0 == *key);
        self.0
            .keys()
            .map(String::as_str)
            .filter(move |key| !is_known(key))
    }

    /// The file that `key` names, or else the one at `usual` in the home folder if that exists.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        let usual = || Some(std::env::home_dir()?.join(usual)).filter(|path| path.exists());
        self.get(key).map(PathBuf::from).or_else(usual)
    }

    /// The password that was given, or else the first in the password file for any of `hosts`.
    pub fn password(
        &self,
        hosts: &[&str],
        port: u16,
        database: &str,
        user: &str,
    ) -> Option<String> {
        if let Some(given) = self.get("password") {
            return Some(given.into());
        }
        let file = self.file("passfile", ".pgpass")?;
        if file.metadata().ok()?.permissions().mode() & 0o077 != 0 {
            tracing::warn!(
                "{} is ignored until only its owner can read it (chmod 600)",
                file.display()
            );
            return None;
        }
        let port = port.to_string();
        let wanted = [hosts, &[&port], &[database], &[user]];
        fs::read_to_string(file).ok()?.lines().find_map(|mut line| {
            let fits = wanted.iter().all(|names| {
                let field = take_until(&mut line, |c| c == ':');
                field == "*" || names.contains(&field.as_str())
            });
            fits.then(|| take_until(&mut line, |c| c == ':'))
        })
    }

    fn parse(address: &str) -> Result<Self> {
        let mut settings = Self::default();
        match address.trim_start().split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['=', ' ']) => settings.parse_url(rest)?,
            _ if address.contains('=') => settings.parse_words(address)?,
            _ if address.contains([':', '@']) => bail!("it is neither a URL nor key=value words"),
            _ => settings.set("dbname", address.into()),
        }
        Ok(settings)
    }

    /// `[user[:password]@][host[:port][,…]][/dbname][?key=value[&…]]`
    fn parse_url(&mut self, url: &str) -> Result<()> {
        let decode = |text: &str| {
            let decoded = percent_decode_str(text).decode_utf8();
            decoded
                .map(String::from)
                .context("a part of it is not UTF-8")
        };
        let before_path = url.split('/').next().unwrap_or(url);
        // An @ after `?user=` belongs to that value.
        let is_login = |at: &usize| {
            !url[..*at]
                .split_once('?')
                .is_some_and(|(_, query)| query.contains('='))
        };
        let (login, rest) = match before_path
            .rmatch_indices('@')
            .map(|found| found.0)
            .find(is_login)
        {
            Some(at) => (&url[..at], &url[at + 1..]),
            None => ("", url),
        };
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (servers, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (hosts, ports): (Vec<_>, Vec<_>) = (servers.split(','))
            .map(|server| match server.rsplit_once(':') {
                Some((host, port)) if !port.contains(']') => (host, port),
                _ => (server, ""),
            })
            .map(|(host, port)| (host.trim_matches(['[', ']']), port))
            .unzip();
        let (hosts, ports) = (hosts.join(","), ports.join(","));
        let parts = [
            ("user", user),
            ("password", password),
            ("host", &hosts),
            ("port", &ports),
            ("dbname", database),
        ];
        for (key, value) in parts.into_iter().filter(|part| !part.1.is_empty()) {
            self.set(key, decode(value)?);
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            // A plus is itself, except where a form's encoding has put it for the space after -c.
            match key == "options" && value.starts_with("-c+") {
                true => self.set(key, decode(&value.replace('+', " "))?),
                false => self.set(&decode(key)?, decode(value)?),
            }
        }
        Ok(())
    }

    fn parse_words(&mut self, mut text: &str) -> Result<()> {
        while !text.trim().is_empty() {
            let (key, rest) = text.split_once('=').unwrap_or(("", ""));
            ensure!(
                key.split_whitespace().count() == 1,
                "a word lacks its `=`; put a value that has spaces in single quotes"
            );
            text = rest.trim_start();
            let value = match text.strip_prefix('\'') {
                Some(quoted) => {
                    text = quoted;
                    take_until(&mut text, |c| c == '\'')
                }
                None => take_until(&mut text, char::is_whitespace),
            };
            self.set(key.trim(), value);
        }
        Ok(())
    }

    /// Also takes the older spellings of libpq, and those of sqlx.
    fn set(&mut self, key: &str, value: String) {
        let option = key
            .strip_prefix("options[")
            .and_then(|key| key.strip_suffix(']'));
        let (key, value) = match (key, value.as_str()) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require".into()),
            ("ssl-mode", _) => ("sslmode", value),
            ("ssl-root-cert" | "ssl-ca", _) => ("sslrootcert", value),
            ("ssl-cert", _) => ("sslcert", value),
            ("ssl-key", _) => ("sslkey", value),
            _ if let Some(name) = option => {
                let escaped = value.replace('\\', r"\\").replace(' ', r"\ ");
                return self.set("options", format!("-c {name}={escaped}"));
            }
            ("options", _) if let Some(earlier) = self.get(key) => {
                (key, format!("{earlier} {value}"))
            }
            _ => (key, value),
        };
        self.0.insert(key.into(), value);
    }
}

/// Takes `text` up to and past the first `end` that has no backslash before it.
fn take_until(text: &mut &str, end: impl Fn(char) -> bool) -> String {
    let (mut taken, mut rest) = (String::new(), text.chars());
    while let Some(next) = rest.next().filter(|&next| !end(next)) {
        taken.extend(if next == '\\' {
            rest.next()
        } else {
            Some(next)
        });
    }
    *text = rest.as_str();
    taken
}

/// The keys under `[name]` in the user's service file, or else in the system's.
fn service_entry(name: &str) -> Result<Vec<(String, String)>> {
    let path = |variable| std::env::var_os(variable).map(PathBuf::from);
    let own =
        path("PGSERVICEFILE").or(std::env::home_dir().map(|home| home.join(".pg_service.conf")));
    let system = path("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
    let files = own.into_iter().chain([system.join("pg_service.conf")]);
    let heading = format!("[{name}]");
    let entry = files.flat_map(fs::read_to_string).find_map(|text| {
        let mut lines = text.lines().map(str::trim);
        lines.find(|line| line.starts_with(&heading))?;
        let pairs = lines
            .take_while(|line| !line.starts_with('['))
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once('='));
        Some(
            pairs
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        )
    });
    entry.with_context(|| format!("no pg_service.conf has the service `{name}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_address_gives_its_keys() {
        let cases = [
            ("postgresql://", ""),
            ("lab", "dbname=lab"),
            ("postgres://ann@/lab", "dbname=lab|user=ann"),
            ("postgres://:5433", "port=5433"),
            (
                "postgres://ann:p%40ss#?@[::1]:6/a%20b",
                "dbname=a b|host=::1|password=p@ss#?|port=6|user=ann",
            ),
            (
                "postgres://a:1,[::1],c:3/d",
                "dbname=d|host=a,::1,c|port=1,,3",
            ),
            ("postgres://%2Frun%2Fpg/d", "dbname=d|host=/run/pg"),
            (
                "postgres://h?user=ann@lab&password=a+b",
                "host=h|password=a+b|user=ann@lab",
            ),
            (
                "postgres://h?ssl=true&ssl-ca=r",
                "host=h|sslmode=require|sslrootcert=r",
            ),
            (
                "postgres://?options=-c+a%3D1&options[b]=2",
                "options=-c a=1 -c b=2",
            ),
            (
                r"host = h password='it\'s a://b' user=a\ b",
                "host=h|password=it's a://b|user=a b",
            ),
        ];
        for (address, keys) in cases {
            let found = Settings::parse(address).unwrap().0;
            let found = Vec::from_iter(found.iter().map(|(key, value)| format!("{key}={value}")));
            assert_eq!(found.join("|"), keys, "{address}");
        }
    }

    #[test]
    fn a_wrong_address_is_refused_without_its_password() {
        for address in [
            "host=h password=two hunter2",
            "ann:hunter2@h/d",
            "postgres://a:hunter2%ff@h",
        ] {
            let error = Settings::parse(address).unwrap_err();
            assert!(!format!("{error:#}").contains("hunter2"));
        }
    }
}
