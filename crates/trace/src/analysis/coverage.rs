//! Says how much of a program's data was checked, and what would raise that most.

use std::collections::BTreeSet;

use mpi_model::function::Kind;
use rules::Coverage;
use rules::traced::{Findings, Gaps, SiteId};
use rules::words::{counted, listed};

use super::definitions::Definitions;
use crate::{CallSite, Profile, SiteKind};

const MOVING_DATA: [SiteKind; 4] = [
    SiteKind::Collective,
    SiteKind::PointToPoint,
    SiteKind::OneSided,
    SiteKind::File,
];

fn moving_data(profile: &Profile) -> impl Iterator<Item = &CallSite> + Clone {
    profile
        .sites
        .iter()
        .filter(|site| MOVING_DATA.contains(&site.kind))
}

/// Such as `8 collective calls and 4 point-to-point calls at 3 sites`. `None` if there were none.
pub fn calls_seen(profile: &Profile) -> Option<String> {
    let sites = moving_data(profile);
    let count = |kind: SiteKind| {
        let calls: u64 = sites
            .clone()
            .filter(|site| site.kind == kind)
            .map(|site| site.calls)
            .sum();
        (calls > 0).then(|| counted(calls, &format!("{kind} call")))
    };
    let calls = Vec::from_iter(MOVING_DATA.into_iter().filter_map(count));
    (!calls.is_empty()).then(|| {
        format!(
            "{} at {}",
            listed(&calls),
            counted(sites.count() as u64, "site")
        )
    })
}

/// Without `is_whole`, some records are missing, so no share of the program's bytes is known.
pub fn coverage(
    profile: &Profile,
    definitions: &Definitions,
    findings: &Findings,
    is_whole: bool,
) -> Coverage {
    let sites = moving_data(profile);
    let bytes = sites
        .clone()
        .fold(0, |sum, site| site.bytes.saturating_add(sum));
    let share = |has_gap: fn(&Gaps) -> bool| {
        let mut gaps = sites
            .clone()
            .filter(|site| findings.gaps(SiteId(site.id)).is_some_and(has_gap));
        let missed = gaps
            .clone()
            .fold(0, |sum, site| site.bytes.saturating_add(sum));
        match gaps.next() {
            _ if !is_whole => 0.0,
            None => 1.0,
            // A gap keeps the share below 1, however few bytes it has.
            Some(_) => ((bytes - missed) as f64 / bytes.max(1) as f64).min(0.9999),
        }
    };
    let unseen = definitions
        .sites
        .iter()
        .filter(|(site, _)| site.function.kind == Kind::Unjudged);
    let unseen: BTreeSet<&str> = unseen.map(|(site, _)| site.function.name).collect();
    Coverage {
        calls: sites.clone().map(|site| site.calls).sum(),
        bytes,
        bounds: share(|gaps| gaps.bounds),
        signatures: share(|gaps| gaps.signatures),
        declared_types: share(|gaps| gaps.declared_types),
        missing: None,
        unseen: unseen.into_iter().map(String::from).collect(),
    }
}

/// The shares, and the site with most bytes that were not checked in full.
pub fn sentences(coverage: &Coverage, profile: &Profile, findings: &Findings) -> String {
    let shares = [
        coverage.bounds,
        coverage.signatures,
        coverage.declared_types,
    ];
    let [bounds, signatures, types] = shares.map(|share| (share * 100.0).floor());
    let gaps =
        moving_data(profile).filter_map(|site| Some((site, findings.gaps(SiteId(site.id))?)));
    let largest = gaps.max_by_key(|(site, _)| (site.bytes, std::cmp::Reverse(site.id)));
    let largest = largest.map_or(String::new(), |(site, gaps)| {
        let advice = gaps
            .advice
            .map_or(String::new(), |advice| format!(": {advice}"));
        format!(
            " The largest gap is {} at {}{advice}.",
            site.call, site.place
        )
    });
    format!(
        "Bytes checked: {bounds}% for bounds, {signatures}% for signatures, {types}% for declared types.{largest}"
    )
}
