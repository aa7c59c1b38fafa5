//! What a trace has found so far, with repeats folded, and what it could not check.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use mpi_model::function::{Pattern, Side};
use mpi_model::{Bytes, Primitive, ProcessId};

use super::matched::Disagreement;
use super::{CallBuffer, Drawing, Participant, Place, Site, SiteId, TracedCall};
use crate::{Finding, Frame, Layout, Related, Rule, Severity, words};

/// Sites named in the reason for a check that was not made.
const MAX_NAMED_SITES: usize = 3;
/// Call stacks kept for one finding.
const MAX_STACKS: usize = 64;
const UNINITIALISED: &str = "If it happens only when traced, look for an uninitialised variable: tracing can change what that holds.";

/// What a finding is about. Findings of one rule at one site are folded into one if this is the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Aspect {
    Call,
    Buffer(Side),
    /// A pointer variable that is passed in place of what it points to.
    Pointer,
    /// Values that are passed as this type, in a variable whose elements have this size.
    Declared(Primitive, Bytes),
}

impl Aspect {
    pub fn side(call: &TracedCall, buffer: &CallBuffer) -> Self {
        // A broadcast has one buffer, which the root reads and the others write.
        match call.site.pattern() {
            Some(Pattern::Bcast) => Self::Buffer(Side::Both),
            _ => Self::Buffer(buffer.side),
        }
    }
}

/// Another line that a finding involves.
#[derive(Clone)]
struct OtherLine {
    /// What happens there, such as `freed`.
    verb: &'static str,
    place: Rc<Place>,
    site: Option<SiteId>,
    processes: BTreeSet<ProcessId>,
}

/// A finding at a call site. Its `fix` is still apart from its message, so that a cause can replace it.
#[derive(Clone)]
pub struct Found {
    pub(crate) site: Rc<Site>,
    pub(crate) aspect: Aspect,
    pub(crate) finding: Finding,
    /// A sentence to follow the fix.
    pub(crate) postscript: Option<String>,
    /// The processes that the message is about.
    pub(crate) blamed: BTreeSet<ProcessId>,
    /// Others with the same fault.
    pub(crate) alike: BTreeSet<ProcessId>,
    lines: Vec<OtherLine>,
    /// Other rules that the same mistake breaks.
    pub(crate) consequences: BTreeSet<Rule>,
    /// The same fault with other call stacks, which a suppression of this one's stack must not hide.
    other_stacks: Vec<Found>,
    /// Another finding has taken it in.
    is_folded: bool,
}

impl Found {
    pub(crate) fn new(
        site: &Rc<Site>,
        blamed: impl IntoIterator<Item = ProcessId>,
        finding: Finding,
    ) -> Self {
        Self {
            site: site.clone(),
            aspect: Aspect::Call,
            finding,
            postscript: None,
            blamed: blamed.into_iter().collect(),
            alike: BTreeSet::new(),
            lines: Vec::new(),
            consequences: BTreeSet::new(),
            other_stacks: Vec::new(),
            is_folded: false,
        }
    }

    /// A finding at `first`'s line about all of `involved`, whose lines it names too.
    pub(crate) fn between(first: Participant, involved: &[Participant], finding: Finding) -> Self {
        let blamed = involved.iter().map(|one| one.call.process);
        let mut found = Self::new(&first.call.site, blamed, finding);
        involved
            .iter()
            .for_each(|one| found.relate_call("called", one.call));
        found
    }

    /// Lays it at `site`, which is then no other line.
    pub(crate) fn move_to(&mut self, site: &Rc<Site>) {
        self.lines.retain(|line| line.site != Some(site.id));
        self.site = site.clone();
    }

    pub(crate) fn about(self, aspect: Aspect) -> Self {
        Self { aspect, ..self }
    }

    pub(crate) fn relate_call(&mut self, verb: &'static str, call: &TracedCall) {
        self.relate_site(verb, &call.site, call.process);
    }

    pub(crate) fn relate_site(&mut self, verb: &'static str, site: &Site, process: ProcessId) {
        self.relate(verb, &site.place, Some(site.id), [process]);
    }

    /// Names another line, unless it is the finding's own.
    pub(crate) fn relate(
        &mut self,
        verb: &'static str,
        place: &Rc<Place>,
        site: Option<SiteId>,
        processes: impl IntoIterator<Item = ProcessId>,
    ) {
        let is_same = |line: &&mut OtherLine| line.site == site && line.place.text == place.text;
        match self.lines.iter_mut().find(is_same) {
            _ if site == Some(self.site.id) => {}
            Some(line) => line.processes.extend(processes),
            None => self.lines.push(OtherLine {
                verb,
                place: place.clone(),
                site,
                processes: processes.into_iter().collect(),
            }),
        }
    }

    /// The line that freed its buffer while that was in flight.
    fn freed_at(&self) -> Option<String> {
        let line = self.lines.first().filter(|line| line.site.is_none())?;
        (self.finding.rule == Rule::InFlightReuse).then(|| line.place.text.clone())
    }

    fn relate_all(&mut self, other: &Self) {
        for line in &other.lines {
            self.relate(
                line.verb,
                &line.place,
                line.site,
                line.processes.iter().copied(),
            );
        }
        self.relate(
            "called",
            &other.site.place,
            Some(other.site.id),
            other.blamed.iter().copied(),
        );
    }

    /// Takes in a finding of the same fault.
    pub(crate) fn absorb(&mut self, other: Self) {
        let is_same = |one: &Self| one.site.is_same_stack(&other.site);
        let is_known = is_same(self) || self.other_stacks.iter().any(is_same);
        if !is_known && self.other_stacks.len() < MAX_STACKS {
            self.other_stacks.push(other.clone());
        }
        self.relate_all(&other);
        self.consequences.extend(other.consequences);
        let processes = other.blamed.into_iter().chain(other.alike);
        self.alike
            .extend(processes.filter(|process| !self.blamed.contains(process)));
    }

    /// Takes in a finding of another fault with the same cause.
    pub(crate) fn absorb_consequence(&mut self, other: Self) {
        self.relate_all(&other);
        if other.finding.rule != self.finding.rule {
            self.consequences.insert(other.finding.rule);
        }
        self.blamed.extend(
            other
                .blamed
                .into_iter()
                .filter(|process| !self.alike.contains(process)),
        );
    }

    /// The finding as a report has it, and the sites that it involves.
    fn finish(&self) -> (Finding, Vec<SiteId>) {
        let mut finding = self.finding.clone();
        let alike = (!self.alike.is_empty() && finding.severity != Severity::Note).then(|| {
            let verb = if self.alike.len() > 1 { "have" } else { "has" };
            let names = words::capital(words::processes(self.alike.iter().copied()));
            format!("{names} {verb} the same fault.")
        });
        let rules: Vec<String> = self
            .consequences
            .iter()
            .map(|rule| format!("a {rule}"))
            .collect();
        let consequences =
            (!rules.is_empty()).then(|| format!("That also leads to {}.", words::listed(&rules)));
        // Only these can come and go with a variable's value while every buffer stays in bounds.
        let may_be_chance = finding.severity == Severity::Error
            && matches!(
                finding.rule,
                Rule::Stall | Rule::SequenceMismatch | Rule::CountMismatch | Rule::RootMismatch
            );
        for sentence in [
            consequences,
            finding.fix.take(),
            self.postscript.clone(),
            may_be_chance.then(|| UNINITIALISED.into()),
            alike,
        ]
        .into_iter()
        .flatten()
        {
            finding.message = format!("{} {sentence}", finding.message);
        }
        finding = finding.with_processes(self.blamed.union(&self.alike).copied());
        finding.stack = self.site.stack();
        finding.location = (self.site.place.location.clone())
            .or_else(|| finding.stack.iter().find_map(Frame::location));
        let related = self.lines.iter().map(|line| {
            let (verb, by) = (line.verb, words::processes(line.processes.iter().copied()));
            let location = line.place.location.as_ref();
            Related {
                message: match location {
                    Some(_) => format!("{verb} here, by {by}"),
                    None => format!("{verb} at {}, by {by}", line.place.text),
                },
                file: location.map(|location| location.file.clone()),
                line: location.map(|location| location.line),
            }
        });
        finding.related = related.collect();
        let others = self.lines.iter().filter_map(|line| line.site);
        (finding, [self.site.id].into_iter().chain(others).collect())
    }
}

/// The checks that were not made on every call at a site.
#[derive(Clone, Default)]
pub struct Gaps {
    pub bounds: bool,
    pub signatures: bool,
    pub declared_types: bool,
    /// How to have one of them made, if the user can.
    pub advice: Option<&'static str>,
}

#[derive(Clone, Default)]
pub struct Findings {
    found: Vec<Found>,
    index: HashMap<(SiteId, Rule, Aspect, Severity), usize>,
    /// For each line that freed a buffer in flight, the first site whose buffer that was.
    first_freed: HashMap<(String, Severity), SiteId>,
    /// For each rule, reason and advice, the sites where the rule was not applied.
    skipped: BTreeMap<(Rule, &'static str, Option<&'static str>), BTreeSet<String>>,
    gaps: HashMap<SiteId, Gaps>,
    /// With how well each stands for its site.
    drawings: HashMap<SiteId, (u8, Rc<Drawing>)>,
    /// The corrected layout of the first call with an error that has one.
    pub fixed: Option<Layout>,
}

impl Findings {
    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn add(&mut self, found: impl Into<Found>) {
        let (found, next) = (found.into(), self.found.len());
        // One `free` under many pending requests is one mistake.
        let first_freed = (found.freed_at().zip(Some(found.finding.severity)))
            .map(|(place, severity)| self.first_freed.entry((place, severity)));
        let key = (
            first_freed.map_or(found.site.id, |first| *first.or_insert(found.site.id)),
            found.finding.rule,
            found.aspect,
            found.finding.severity,
        );
        match self.found.get_mut(*self.index.entry(key).or_insert(next)) {
            Some(first) => first.absorb(found),
            None => self.found.push(found),
        }
    }

    /// Adds a finding as a consequence of a wrong buffer or datatype at `cause`, or by itself if there is none.
    pub(crate) fn add_consequence(&mut self, found: Found, cause: SiteId) {
        let is_cause = |first: &&mut Found| {
            (first.site.id, first.finding.severity, first.is_folded)
                == (cause, Severity::Error, false)
                && matches!(first.finding.rule, Rule::BufferOverrun | Rule::TypeMismatch)
        };
        match self.found.iter_mut().find(is_cause) {
            Some(first) => {
                let blamed = found.blamed.difference(&first.blamed).copied();
                first.relate(
                    "received",
                    &found.site.place,
                    Some(found.site.id),
                    Vec::from_iter(blamed),
                );
                found.lines.iter().for_each(|line| {
                    first.relate(line.verb, &line.place, line.site, line.processes.clone())
                });
                first
                    .consequences
                    .extend(Some(found.finding.rule).filter(|&rule| rule != first.finding.rule));
            }
            None => self.add(found),
        }
    }

    /// Whether an error of this rule has been laid at `site`, with `other` among its lines.
    pub(crate) fn has_between(&self, rule: Rule, site: SiteId, other: SiteId) -> bool {
        let index = self.index.get(&(site, rule, Aspect::Call, Severity::Error));
        index.is_some_and(|&index| {
            self.found[index]
                .lines
                .iter()
                .any(|line| line.site == Some(other))
        })
    }

    /// Makes one finding of the errors of one rule and aspect at two sites.
    pub(crate) fn fold(&mut self, sites: [SiteId; 2], rule: Rule, aspect: Aspect) {
        let indices = sites.map(|site| {
            self.index
                .get(&(site, rule, aspect, Severity::Error))
                .copied()
        });
        if let [Some(a), Some(b)] = indices
            && a != b
        {
            let (kept, folded) = (a.min(b), a.max(b));
            let other = self.found[folded].clone();
            self.found[kept].absorb(other);
            self.found[folded].is_folded = true;
            self.index
                .values_mut()
                .filter(|index| **index == folded)
                .for_each(|index| *index = kept);
        }
    }

    pub fn has(&self, rule: Rule) -> bool {
        self.found.iter().any(|found| found.finding.rule == rule)
    }

    /// Whether a rule was broken by a mistake that is reported under another.
    pub fn is_consequence(&self, rule: Rule) -> bool {
        (self.found.iter()).any(|found| found.consequences.contains(&rule))
    }

    /// The sites that an error involves.
    pub fn faulty_sites(&self) -> BTreeSet<SiteId> {
        let errors = (self.found.iter()).filter(|found| found.finding.severity == Severity::Error);
        errors.flat_map(|found| found.finish().1).collect()
    }

    /// Notes that `rules` were not applied at a site. In `reason`, `{}` stands for the sites.
    pub fn skip(&mut self, rules: &[Rule], site: &Site, reason: &'static str) {
        self.skip_with_advice(rules, site, reason, None);
    }

    /// `advice` says how to have the rules applied. It is a clause that ends the reason's sentence.
    pub(crate) fn skip_with_advice(
        &mut self,
        rules: &[Rule],
        site: &Site,
        reason: &'static str,
        advice: Option<&'static str>,
    ) {
        for &rule in rules {
            let sites = self.skipped.entry((rule, reason, advice)).or_default();
            sites.insert(site.to_string());
        }
        // Counts and types are both skipped where ends are not compared, and types alone where a variable's is unknown.
        let has = |rule| rules.contains(&rule);
        let gaps = self.gaps.entry(site.id).or_default();
        gaps.bounds |= has(Rule::BufferOverrun);
        gaps.signatures |= has(Rule::CountMismatch);
        gaps.declared_types |= has(Rule::TypeMismatch) && !has(Rule::CountMismatch);
        gaps.advice = gaps.advice.or(advice);
    }

    /// Notes a datatype that could not be decoded, and whose values were therefore compared with nothing.
    pub(crate) fn skip_undecoded(&mut self, site: &Site) {
        let reason = "A datatype of {} could not be decoded, so only its size was compared.";
        self.skip(&[Rule::TypeMismatch], site, reason);
        self.gaps.entry(site.id).or_default().signatures = true;
    }

    /// `None` for a site where nothing was skipped.
    pub fn gaps(&self, site: SiteId) -> Option<&Gaps> {
        self.gaps.get(&site)
    }

    /// Why a rule was not applied everywhere, a sentence or two for each reason.
    pub fn reasons(&self, rule: Rule) -> Vec<String> {
        let skipped = self.skipped.iter().filter(|(key, _)| key.0 == rule);
        let reasons = skipped.map(|((_, reason, advice), sites)| {
            let mut named: Vec<String> = sites.iter().take(MAX_NAMED_SITES).cloned().collect();
            let more = sites.len() - named.len();
            named.extend((more > 0).then(|| format!("{more} more")));
            let advice = advice.map_or(String::new(), |advice| format!("; {advice}."));
            reason.replace("{}", &words::listed(&named)) + &advice
        });
        reasons.collect()
    }

    /// Gives `sites` a drawing, but for those that have one of as much `interest`.
    pub(crate) fn offer_drawing(
        &mut self,
        sites: impl Iterator<Item = SiteId>,
        interest: u8,
        draw: impl FnOnce() -> Option<Drawing>,
    ) {
        let is_better =
            |site: &SiteId| self.drawings.get(site).is_none_or(|best| best.0 < interest);
        let sites: BTreeSet<SiteId> = sites.filter(is_better).collect();
        if let Some(drawing) = (!sites.is_empty()).then(draw).flatten().map(Rc::new) {
            self.drawings.extend(
                sites
                    .into_iter()
                    .map(|site| (site, (interest, drawing.clone()))),
            );
        }
    }

    pub fn drawing(&self, site: SiteId) -> Option<&Drawing> {
        self.drawings.get(&site).map(|(_, drawing)| &**drawing)
    }

    /// Each finding with the sites that it involves: the worst first, then site by site as they were found.
    /// After one that `is_suppressed` comes the same fault by a call stack that is not, if there was one.
    pub fn finish(&self, is_suppressed: impl Fn(&Finding) -> bool) -> Vec<(Finding, Vec<SiteId>)> {
        let mut all = Vec::new();
        for found in self.found.iter().filter(|found| !found.is_folded) {
            let first = found.finish();
            let mut others = found.other_stacks.iter().map(Found::finish);
            let other =
                is_suppressed(&first.0).then(|| others.find(|other| !is_suppressed(&other.0)));
            all.extend([first].into_iter().chain(other.flatten()));
        }
        let first_found = |site| self.found.iter().position(|found| found.site.id == site);
        all.sort_by_cached_key(|(finding, sites)| {
            (finding.severity, first_found(sites[0]), finding.rule)
        });
        all
    }
}

impl<T> Disagreement<'_, T> {
    /// Puts a finding at the line that differs from the first, and names every other line.
    pub fn found(&self, finding: Finding) -> Found {
        Found::between(self.examples[1], &self.involved, finding)
    }
}
