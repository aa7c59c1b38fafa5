//! A page's address. Every view (a sort, a zoom, a page of rows) is a query, so it is a plain link
//! that can be shared and that works without scripts.

use std::str::FromStr;

#[derive(Clone, Debug, Default)]
pub struct Address {
    /// With the path prefix. Empty in a saved report, which has nowhere to link to.
    path: String,
    query: Vec<(String, String)>,
}

/// One of several views, as a link.
pub struct Choice {
    pub label: String,
    pub href: String,
    pub current: bool,
}

/// Links to the pages around this one; empty where there is none.
#[derive(Default)]
pub struct Pager {
    pub summary: String,
    pub several: bool,
    pub first: String,
    pub previous: String,
    pub next: String,
    pub last: String,
}

impl Address {
    pub fn new(path: String, query: &str) -> Self {
        let query = serde_urlencoded::from_str(query).unwrap_or_default();
        Self { path, query }
    }

    /// The fields of a posted form.
    pub fn of_form(body: &str) -> Self {
        Self::new(String::new(), body)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_live(&self) -> bool {
        !self.path.is_empty()
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.query
    }

    pub fn text(&self, name: &str) -> &str {
        let found = self.query.iter().find(|(key, _)| key == name);
        found.map_or("", |(_, value)| value)
    }

    /// A value that cannot be read counts as absent: it only chooses a view.
    pub fn get<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).trim().parse().ok()
    }

    /// This address with some values changed. An empty value takes its name out.
    pub fn changed(&self, changes: &[(&str, &str)]) -> Self {
        let kept = self.query.iter().map(|(key, value)| (&**key, &**value));
        let query = kept
            .filter(|(key, _)| changes.iter().all(|(name, _)| name != key))
            .chain(changes.iter().copied())
            .filter(|(_, value)| !value.is_empty())
            .map(|(key, value)| (key.to_owned(), value.to_owned()));
        Self {
            path: self.path.clone(),
            query: query.collect(),
        }
    }

    pub fn href(&self) -> String {
        match serde_urlencoded::to_string(&self.query) {
            Ok(query) if self.is_live() && !query.is_empty() => format!("{}?{query}", self.path),
            _ => self.path.clone(),
        }
    }

    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        self.changed(changes).href()
    }

    /// A link for each `(value, label)` of `name`. The first is the default.
    pub fn choices(&self, name: &str, options: &[(&str, &str)]) -> Vec<Choice> {
        let chosen = options
            .iter()
            .position(|(value, _)| *value == self.text(name));
        let choice = |(index, &(value, label)): (usize, &(&str, &str))| Choice {
            label: label.into(),
            href: self.with(&[(name, value)]),
            current: index == chosen.unwrap_or(0),
        };
        let live = options.iter().filter(|_| self.is_live());
        live.enumerate().map(choice).collect()
    }

    /// Where the page named by `name` starts, within `total` items.
    pub fn offset(&self, name: &str, size: u64, total: u64) -> u64 {
        self.get(name).unwrap_or(0).min(total.saturating_sub(1)) / size * size
    }

    pub fn page<'a, T>(&self, items: &'a [T], name: &str, size: u64) -> &'a [T] {
        let rest = &items[self.offset(name, size, items.len() as u64) as usize..];
        &rest[..rest.len().min(size as usize)]
    }

    pub fn pager(&self, name: &str, size: u64, total: u64, noun: &str) -> Pager {
        let offset = self.offset(name, size, total);
        let link = |exists: bool, to: u64| match exists {
            true => self.with(&[(name, &to.to_string())]),
            false => String::new(),
        };
        let (before, after) = (offset > 0, offset + size < total);
        let all = super::words::counted(total, noun);
        let pages = total.div_ceil(size);
        Pager {
            summary: match pages {
                ..=1 => all,
                _ => format!(
                    "{all}, page {} of {}",
                    super::words::number(offset / size + 1),
                    super::words::number(pages)
                ),
            },
            several: pages > 1,
            first: link(before, 0),
            previous: link(before, offset.saturating_sub(size)),
            next: link(after, offset + size),
            last: link(after, pages.saturating_sub(1) * size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_keeps_the_rest_and_escapes_it() {
        let address = Address::new("/p/".into(), "q=a%26b&sort=time&at=3");
        assert_eq!(
            address.with(&[("sort", "rank"), ("at", "")]),
            "/p/?q=a%26b&sort=rank"
        );
    }

    #[test]
    fn an_offset_past_the_end_is_the_last_page() {
        let address = Address::new("/".into(), "row=18446744073709551615");
        assert_eq!(address.offset("row", 50, 120), 100);
        assert_eq!(address.pager("row", 50, 120, "row").next, "");
    }
}
