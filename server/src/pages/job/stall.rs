//! The card that shows who waits for whom in a trace that has stalled.

use std::collections::{BTreeMap, BTreeSet};

use mpi_model::ProcessId;
use rules::words::{capital, processes};
use trace::Profile;

use crate::pages::chart::waits::{self, Group};
use crate::pages::panel::ChartCard;
use crate::pages::words;

const MAX_GROUPS: usize = 10;

pub fn card(profile: &Profile) -> Option<ChartCard> {
    let awaited = BTreeSet::from_iter(
        profile
            .processes
            .iter()
            .flat_map(|process| process.waits_for.iter().flatten()),
    );
    // Those that wait alike share a box. So do those that are waited for, and have finished.
    let mut alike: BTreeMap<_, Vec<ProcessId>> = BTreeMap::new();
    for process in &profile.processes {
        if process.waits_for.is_some() || awaited.contains(&process.id()) {
            alike
                .entry((process.inside, process.waits_for.as_deref()))
                .or_default()
                .push(process.id());
        }
    }
    let mut all = Vec::from_iter(alike);
    all.sort_by_key(|(_, members)| members[0]);
    let left_out: usize = all
        .drain(MAX_GROUPS.min(all.len())..)
        .map(|(_, members)| members.len())
        .sum();
    let groups = all.iter().map(|((inside, others), members)| {
        let (names, several) = (
            capital(processes(members.iter().copied())),
            members.len() > 1,
        );
        let [waits, has] = if several {
            ["wait", "have"]
        } else {
            ["waits", "has"]
        };
        let site = profile.sites.iter().find(|site| Some(site.id) == *inside);
        let is_awaited = |index: &usize| {
            others.is_some_and(|others| {
                others
                    .iter()
                    .any(|other| all[*index].1.binary_search(other).is_ok())
            })
        };
        Group {
            rank: members[0].rank.0,
            more_ranks: members.len() - 1,
            title: match others {
                Some([]) => format!("{names} {waits}"),
                Some(others) => {
                    format!("{names} {waits} for {}", processes(others.iter().copied()))
                }
                None => format!("{names} {has} finished"),
            },
            place: site.map_or("and will make no more calls".into(), |site| {
                // A long folder would push the line out of the box.
                let place = site
                    .place
                    .rsplit('/')
                    .next()
                    .filter(|_| site.location.is_some());
                format!("in {} at {}", site.call, place.unwrap_or(&site.place))
            }),
            is_stuck: others.is_some(),
            awaited: (0..all.len()).filter(is_awaited).collect(),
        }
    });
    (!all.is_empty()).then(|| ChartCard {
        id: "waits",
        title: "Who waits for whom".into(),
        note: "An arrow points to the ranks that could have released these.".into(),
        canvas: waits::draw(&Vec::from_iter(groups)),
        footnote: match left_out {
            0 => String::new(),
            more => format!(
                "The table of processes has {} more.",
                words::counted(more as u64, "rank")
            ),
        },
        ..ChartCard::default()
    })
}
