//! What has been found so far, with repeats folded, and what could not be checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rules::limits::MAX_LISTED_RANKS;
use rules::{Finding, Layout, Rule, Severity};

use super::model::{Site, Who, capital, listed, name_all};

/// Sites named in the reason for a check that was not made.
const MAX_NAMED_SITES: usize = 3;

#[derive(Clone)]
struct Entry {
    finding: Finding,
    /// Those that the message is about.
    named: BTreeSet<Who>,
    /// Those that were later found to have the same fault.
    others: BTreeSet<Who>,
}

/// Tells apart findings of one rule at one site.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Call,
    Send,
    Receive,
}

#[derive(Clone, Default)]
pub struct Findings {
    entries: Vec<(u32, Entry)>,
    index: HashMap<(u32, Rule, u8, Severity), usize>,
    /// For each rule and reason, the sites where it was not applied.
    gaps: BTreeMap<(Rule, String), BTreeSet<String>>,
    /// The call that stands for each site, and how interesting it is.
    layouts: HashMap<u32, (u8, Layout)>,
    pub fixed: Option<Layout>,
    /// How many errors have been added, repeats too.
    pub errors_seen: u64,
}

impl Findings {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn error(
        &mut self,
        site: &Site,
        rule: Rule,
        who: impl IntoIterator<Item = Who>,
        message: String,
    ) {
        self.add(
            site,
            Aspect::Call,
            who,
            Finding::new(rule, Vec::new(), message),
        );
    }

    pub fn add(
        &mut self,
        site: &Site,
        aspect: Aspect,
        who: impl IntoIterator<Item = Who>,
        mut finding: Finding,
    ) {
        self.errors_seen += u64::from(finding.severity == Severity::Error);
        let next = self.entries.len();
        let index = *self
            .index
            .entry((site.id, finding.rule, aspect as u8, finding.severity))
            .or_insert(next);
        if let Some((_, entry)) = self.entries.get_mut(index) {
            entry
                .others
                .extend(who.into_iter().filter(|who| !entry.named.contains(who)));
        } else {
            finding.location = site.spot.location.clone();
            self.entries.push((
                site.id,
                Entry {
                    finding,
                    named: who.into_iter().collect(),
                    others: BTreeSet::new(),
                },
            ));
        }
    }

    pub fn has_error_at(&self, site: &Site) -> bool {
        self.entries
            .iter()
            .any(|(at, entry)| *at == site.id && entry.finding.severity == Severity::Error)
    }

    pub fn has_error(&self) -> bool {
        self.errors_seen > 0
    }

    /// Notes that `rules` were not applied at a site. In `reason`, `{}` stands for the sites.
    pub fn skip(&mut self, rules: &[Rule], site: &Site, reason: &str) {
        for &rule in rules {
            self.gaps
                .entry((rule, reason.to_owned()))
                .or_default()
                .insert(site.to_string());
        }
    }

    pub fn reasons(&self, rule: Rule) -> Vec<String> {
        let gaps = self
            .gaps
            .iter()
            .filter(|((skipped, _), _)| *skipped == rule);
        gaps.map(|((_, reason), sites)| {
            let mut named: Vec<String> = sites.iter().take(MAX_NAMED_SITES).cloned().collect();
            named.extend(
                (sites.len() > MAX_NAMED_SITES)
                    .then(|| format!("{} more", sites.len() - MAX_NAMED_SITES)),
            );
            reason.replace("{}", &listed(&named))
        })
        .collect()
    }

    pub fn wants_layout(&self, site: &Site, interest: u8) -> bool {
        self.layouts
            .get(&site.id)
            .is_none_or(|(best, _)| *best < interest)
    }

    pub fn set_layout(&mut self, site: &Site, interest: u8, layout: Layout) {
        self.layouts.insert(site.id, (interest, layout));
    }

    pub fn layout(&self, site: &Site) -> Option<Layout> {
        self.layouts.get(&site.id).map(|(_, layout)| layout.clone())
    }

    /// Each finding with its site's id: the worst first, and then site by site as they were found.
    pub fn finish(&self) -> Vec<(u32, Finding)> {
        let mut all: Vec<_> = self
            .entries
            .iter()
            .map(|(site, entry)| (*site, entry.finish()))
            .collect();
        let first_found = |site: u32| self.entries.iter().position(|(at, _)| *at == site);
        all.sort_by_cached_key(|(site, finding)| {
            (finding.severity, first_found(*site), finding.rule)
        });
        all
    }
}

impl Entry {
    fn finish(&self) -> Finding {
        let mut finding = self.finding.clone();
        let ranks: BTreeSet<u32> = self.named.union(&self.others).map(|who| who.rank).collect();
        finding.rank_total = (ranks.len() > MAX_LISTED_RANKS).then_some(ranks.len() as u32);
        finding.ranks = ranks.into_iter().take(MAX_LISTED_RANKS).collect();
        if !self.others.is_empty() && finding.severity != Severity::Note {
            let verb = if self.others.len() > 1 { "have" } else { "has" };
            finding.message += &format!(
                " {} {verb} the same fault.",
                capital(name_all(self.others.iter().copied()))
            );
        }
        finding
    }
}
