//! A trace's call sites, folded by the function that makes them.

use std::collections::{BTreeMap, BTreeSet};

use rules::Severity;
use trace::{CallSite, Profile};

use super::sites::{self, PAGE, status, worst};
use crate::pages::address::Address;
use crate::pages::grid::{Cell, Column, Grid, Row};
use crate::pages::words;

/// The table that the address asks for. Without lines, or with many sites, functions say more.
pub fn or_sites(address: &Address, profile: &Profile, site_pages: &str) -> Grid {
    let is_crowded = profile.sites.len() as u64 > PAGE
        || profile.sites.iter().all(|site| site.location.is_none());
    // A saved page has no way from a function to its sites.
    let prefers_functions =
        address.is_live() && is_crowded && profile.sites.iter().any(|site| site.function.is_some());
    let views = match prefers_functions {
        true => [("", "By function"), ("site", "By site")],
        false => [("function", "By function"), ("", "By site")],
    };
    let grid = match address.text("by") == views[0].0 {
        true => table(&address.changed(&[("by", views[1].0)]), address, profile),
        false => sites::table(address, profile, site_pages),
    };
    Grid {
        views: address
            .changed(&[("at", ""), ("in", "")])
            .choices("by", &views),
        ..grid
    }
}

/// `by_site` is the address of the other view.
fn table(by_site: &Address, address: &Address, profile: &Profile) -> Grid {
    let mut by_name: BTreeMap<&str, Vec<&CallSite>> = BTreeMap::new();
    for site in &profile.sites {
        by_name
            .entry(site.function_or_place())
            .or_default()
            .push(site);
    }
    let seconds = |sites: &[&CallSite]| sites.iter().map(|site| site.seconds).sum::<f64>();
    // The profile has the worst site first.
    let severity = |sites: &[&CallSite]| worst(sites[0]).map_or(u8::MAX, |severity| severity as u8);
    let mut all = Vec::from_iter(by_name);
    all.sort_by(|(_, a), (_, b)| {
        severity(a)
            .cmp(&severity(b))
            .then(seconds(b).total_cmp(&seconds(a)))
    });
    let times = all.iter().map(|(_, sites)| seconds(sites));
    let (longest, total) = (times.clone().fold(0.0, f64::max), times.sum());
    let rows = address.page(&all, "at", PAGE).iter().map(|(name, sites)| {
        let calls = Vec::from_iter(BTreeSet::from_iter(sites.iter().map(|site| &*site.call)));
        let sum = |field: fn(&CallSite) -> u64| {
            sites
                .iter()
                .map(|site| field(site))
                .fold(0, u64::saturating_add)
        };
        Row::new(vec![
            Cell::View(
                words::clipped(name, 80),
                by_site.with(&[("in", name), ("at", "")]),
                "sites",
            ),
            Cell::text(words::clipped(&calls.join(", "), 120)),
            status(sites[0]),
            Cell::number(sites.len() as u64),
            Cell::number(sum(|site| site.calls)),
            Cell::bytes(sum(|site| site.bytes)),
            Cell::seconds(seconds(sites)),
            Cell::share(seconds(sites), longest, total),
        ])
        .faulty(worst(sites[0]) == Some(Severity::Error))
    });
    let columns = ["Function", "Calls to", "Findings"]
        .map(Column::text)
        .into_iter();
    let columns =
        columns.chain(["Sites", "Calls", "Bytes", "Time", "Share of MPI time"].map(Column::number));
    Grid::new("sites", "Call sites", columns.collect(), rows.collect())
        .noted("Figures are summed over ranks, and over each function's sites.")
        .paged(address.pager("at", PAGE, all.len() as u64, "function"))
}
