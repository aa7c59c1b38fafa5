//! Where a traced program's time went.

use mpi_model::ProcessId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CallSite, Process, Profile, SiteKind};

/// Shares from 0 to 1, of the launched ranks' time between MPI_Init and MPI_Finalize.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Efficiency {
    /// The mean computing time, over the greatest.
    pub load_balance: f64,
    /// The greatest computing time, over the elapsed time.
    pub communication: f64,
    /// Their product.
    pub parallel: f64,
}

pub struct LongestWait<'a> {
    pub site: &'a CallSite,
    /// The rank that the others most likely wait for there, unless they all wait alike.
    pub awaited: Option<ProcessId>,
}

impl Profile {
    fn launched(&self) -> impl Iterator<Item = &Process> + Clone {
        self.processes.iter().filter(|process| process.world == 0)
    }

    /// `None` until some rank has computed.
    pub fn efficiency(&self) -> Option<Efficiency> {
        let computing = self.launched().map(|process| process.computing_seconds);
        let greatest = computing
            .clone()
            .reduce(f64::max)
            .filter(|&greatest| greatest > 0.0)?;
        let mean = computing.clone().sum::<f64>() / computing.count() as f64;
        let elapsed = self.launched().map(|process| {
            process.computing_seconds + process.waiting_seconds - process.finalizing_seconds
        });
        let (load_balance, communication) =
            (mean / greatest, greatest / elapsed.fold(greatest, f64::max));
        Some(Efficiency {
            load_balance,
            communication,
            parallel: load_balance * communication,
        })
    }

    pub fn longest_wait(&self) -> Option<LongestWait<'_>> {
        let sites = self.sites.iter().filter(|site| !site.is_finalize());
        let site = sites.max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        Some(LongestWait {
            site,
            awaited: self.awaited_at(site),
        })
    }

    /// A trace keeps totals and no times of day. But the rank that comes last waits least, and one that has no call
    /// at the site holds the others up by computing for longer.
    fn awaited_at(&self, site: &CallSite) -> Option<ProcessId> {
        let waiter = site
            .ranks
            .iter()
            .max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
        let partners = self
            .pairs
            .iter()
            .flatten()
            .filter_map(|pair| pair.partner_of(waiter.process()));
        let mut candidates = match site.kind {
            SiteKind::PointToPoint | SiteKind::Completion => Vec::from_iter(partners),
            _ => Vec::new(),
        };
        if candidates.is_empty() && site.ranks.len() > 1 {
            candidates.extend(site.ranks.iter().map(|row| row.process()));
        } else if candidates.is_empty() {
            candidates.extend(self.processes.iter().map(Process::id));
        }
        let computing = |id: ProcessId| {
            let found = self.processes.binary_search_by_key(&id, Process::id);
            found.map_or(0.0, |index| self.processes[index].computing_seconds)
        };
        let lead = |id: ProcessId| match site.ranks.binary_search_by_key(&id, |row| row.process()) {
            Ok(index) => waiter.seconds - site.ranks[index].seconds,
            Err(_) => computing(id) - computing(waiter.process()),
        };
        let last = candidates
            .into_iter()
            .max_by(|&a, &b| lead(a).total_cmp(&lead(b)))?;
        (lead(last) > waiter.seconds / 2.0).then_some(last)
    }
}
