//! What differs in what was seen of two jobs: each rank's time, the findings and the call sites.

use std::collections::{BTreeMap, HashMap};

use rules::{Finding, Outcome, Report, Rule};
use serde::{Deserialize, Serialize};
use trace::{CallSite, Profile};
use utoipa::ToSchema;
use wire::spec::Kind;

use crate::error::Result;
use crate::store::{Job, Store};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RankTimes {
    /// 0, but for ranks that a traced program spawned.
    pub world: u32,
    pub rank: u32,
    /// Null where the job had no such rank, or it ran nothing.
    pub computing_seconds: [Option<f64>; 2],
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FindingChanges {
    /// Only the second job has them.
    pub new: Vec<Finding>,
    /// Only the first job has them.
    pub gone: Vec<Finding>,
    /// How many both have.
    pub kept: usize,
    /// The rules in `gone` that the second job did not check in full, so that the fault may remain.
    pub unchecked: Vec<Rule>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SiteChange {
    /// Such as `MPI_Gatherv`.
    pub call: String,
    /// Null where the trace made no call there.
    pub totals: [Option<SiteTotals>; 2],
}

/// Over all ranks.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SiteTotals {
    pub id: u32,
    pub place: String,
    pub calls: u64,
    pub bytes: u64,
    pub seconds: f64,
}

pub(super) struct Observed {
    report: Report,
    profile: Profile,
    /// By world and rank.
    computing: Vec<((u32, u32), f64)>,
}

impl Observed {
    pub async fn of(store: &Store, job: &Job) -> Result<Self> {
        let profile: Option<Profile> = store.detail(job.id, Profile::KEY, 0).await?;
        let profile = profile.unwrap_or_default();
        let computing = match job.kind {
            Kind::Trace => (profile.processes.iter())
                .map(|one| ((one.world, one.rank), one.computing_seconds))
                .collect(),
            _ => (store.totals(job.id, false).await?.iter())
                .filter(|one| one.started_ms.is_some())
                .map(|one| ((0, one.rank.cast_unsigned()), one.computed_ms as f64 / 1e3))
                .collect(),
        };
        Ok(Self {
            report: store.report(job.id).await?,
            profile,
            computing,
        })
    }
}

pub(super) fn ranks(seen: &[Observed; 2]) -> Vec<RankTimes> {
    let mut times = BTreeMap::<_, [Option<f64>; 2]>::new();
    for (side, seen) in seen.iter().enumerate() {
        for &(process, seconds) in &seen.computing {
            times.entry(process).or_default()[side] = Some(seconds);
        }
    }
    let row = |((world, rank), computing_seconds)| RankTimes {
        world,
        rank,
        computing_seconds,
    };
    times.into_iter().map(row).collect()
}

/// Pairs the items of two lists whose first keys are equal, then those of the rest whose second
/// are, and so on. What is left over stands alone.
fn pair_up<T, const KEYS: usize>(
    sides: [&[T]; 2],
    keys: impl Fn(usize, &T) -> [Option<String>; KEYS],
) -> Vec<[Option<&T>; 2]> {
    let [mut ours, mut theirs] = [0, 1].map(|side| {
        let keyed = sides[side]
            .iter()
            .map(|item| Some((keys(side, item), item)));
        keyed.collect::<Vec<_>>()
    });
    let mut pairs = Vec::new();
    for turn in 0..KEYS {
        let mut places = HashMap::<String, Vec<usize>>::new();
        for (place, item) in theirs.iter_mut().enumerate().rev() {
            if let Some(key) = item.as_mut().and_then(|item| item.0[turn].take()) {
                places.entry(key).or_default().push(place);
            }
        }
        for item in &mut ours {
            let key = item.as_ref().and_then(|item| item.0[turn].as_ref());
            if let Some(place) = key.and_then(|key| places.get_mut(key)?.pop()) {
                pairs.push([item.take(), theirs[place].take()].map(|item| Some(item?.1)));
            }
        }
    }
    pairs.extend(ours.into_iter().flatten().map(|item| [Some(item.1), None]));
    pairs.extend(
        theirs
            .into_iter()
            .flatten()
            .map(|item| [None, Some(item.1)]),
    );
    pairs
}

/// The site's file and the text of its line, which stay the same when an edit moves the line.
fn source(site: &CallSite) -> Option<String> {
    let (location, excerpt) = site.location.as_ref().zip(site.excerpt.as_ref())?;
    let line = excerpt
        .lines
        .get(location.line.checked_sub(excerpt.first_line)? as usize)?;
    let file = location.file.rsplit('/').next()?;
    Some(format!("{file}\n{}", line.trim()))
}

/// A finding is the same one if its rule, severity and place are, whatever numbers it now gives.
pub(super) fn findings(seen: &[Observed; 2], has_second_succeeded: bool) -> FindingChanges {
    let keys = |side: usize, finding: &Finding| {
        let kind = format!("{} {}", finding.rule, finding.severity);
        let site = seen[side].profile.site_of(finding);
        let place = format!("{kind} {:?}", site.map(|site| &site.place));
        [
            Some(format!("{place} {}", finding.message)),
            site.and_then(source)
                .map(|source| format!("{kind} {source}")),
            Some(place),
        ]
    };
    let pairs = pair_up(seen.each_ref().map(|seen| &seen.report.findings[..]), keys);
    let only = |side: usize| {
        let alone = pairs.iter().filter(|pair| pair[1 - side].is_none());
        alone
            .filter_map(|pair| pair[side].cloned())
            .collect::<Vec<_>>()
    };
    let (gone, new) = (only(0), only(1));
    let mut unchecked = Vec::new();
    for rule in gone.iter().map(|finding| finding.rule) {
        let outcome = |seen: &Observed| {
            let check = seen.report.checks.iter().find(|check| check.rule == rule);
            check.map(|check| check.outcome)
        };
        let was_left_out = match outcome(&seen[1]) {
            Some(outcome) => outcome == Outcome::Unchecked,
            None => outcome(&seen[0]).is_some(),
        };
        if (was_left_out || !has_second_succeeded) && !unchecked.contains(&rule) {
            unchecked.push(rule);
        }
    }
    FindingChanges {
        kept: pairs.len() - gone.len() - new.len(),
        new,
        gone,
        unchecked,
    }
}

pub(super) fn sites(seen: &[Observed; 2]) -> Vec<SiteChange> {
    let keys = |_, site: &CallSite| {
        let (place, source) = (format!("{} {}", site.call, site.place), source(site));
        [
            Some(format!("{place} {source:?}")),
            source.map(|source| format!("{} {source}", site.call)),
            Some(place),
        ]
    };
    let mut pairs = pair_up(seen.each_ref().map(|seen| &seen.profile.sites[..]), keys);
    let change = |pair: &[Option<&CallSite>; 2]| {
        let [a, b] = pair.map(|site| site.map_or(0.0, |site| site.seconds));
        (a - b).abs()
    };
    pairs.sort_by(|a, b| change(b).total_cmp(&change(a)));
    let totals = |site: &CallSite| SiteTotals {
        id: site.id,
        place: site.place.clone(),
        calls: site.calls,
        bytes: site.bytes,
        seconds: site.seconds,
    };
    let row = |pair: [Option<&CallSite>; 2]| {
        Some(SiteChange {
            call: pair[0].or(pair[1])?.call.clone(),
            totals: pair.map(|site| site.map(totals)),
        })
    };
    pairs.into_iter().filter_map(row).collect()
}
