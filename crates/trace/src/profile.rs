//! What a trace saw, beside its report: call sites with repeats folded, and each process's use of time.

use mpi_model::function::{Function, Kind};
use mpi_model::{ProcessId, Rank, WorldId};
use rules::{Finding, Layout, Location, Report, Severity};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Pair, SizeClass};

/// All that a trace has to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub report: Report,
    pub profile: Profile,
    /// The program ran to its end and exited with 0. It may have errors all the same.
    pub succeeded: bool,
    /// One sentence for a person.
    pub summary: String,
    /// `None` unless a gather was to be captured.
    pub capture: Option<crate::Captured>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Profile {
    /// Those with findings first, then by time.
    pub sites: Vec<CallSite>,
    /// The launched ranks in order, then spawned ones.
    pub processes: Vec<Process>,
    /// Served as the job's traffic. Absent from a trace of a release that did not count it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(ignore)]
    pub pairs: Option<Vec<Pair>>,
    /// In a very large trace, how many pairs of ranks its traffic lacks: those that sent least.
    #[serde(default)]
    pub pairs_left_out: usize,
}

impl Profile {
    /// The name under which a job keeps its profile.
    pub const KEY: &str = "sites";

    /// The site that a finding is laid at, of all that it involves.
    pub fn site_of(&self, finding: &Finding) -> Option<&CallSite> {
        let involved = self
            .sites
            .iter()
            .filter(|site| site.findings.contains(finding));
        let is_own = |site: &CallSite| {
            site.own_findings
                .iter()
                .any(|&own| site.findings.get(own) == Some(finding))
        };
        // A site that 0.1.0 stored has only its location to go by.
        involved.min_by_key(|site| (!is_own(site), site.location != finding.location))
    }

    /// Keeps about `most` rows over all sites, and twice as many pairs.
    pub fn limit_rows(&mut self, most: usize) {
        if let Some(pairs) = self.pairs.as_mut().filter(|pairs| pairs.len() > 2 * most) {
            pairs.sort_by_key(|pair| std::cmp::Reverse(pair.bytes));
            self.pairs_left_out += pairs.drain(2 * most..).len();
            pairs.sort_by_key(|pair| (pair.from_world, pair.from, pair.to_world, pair.to));
        }
        if self
            .sites
            .iter()
            .map(|site| site.ranks.len())
            .sum::<usize>()
            <= most
        {
            return;
        }
        let each = (most / self.sites.len()).max(1);
        for site in &mut self.sites {
            let mut rows = std::mem::take(&mut site.ranks);
            rows.sort_by(|a, b| {
                let at_fault = site.is_at_fault(b).cmp(&site.is_at_fault(a));
                at_fault.then(b.seconds.total_cmp(&a.seconds))
            });
            site.ranks = rows;
            site.ranks_left_out += site.ranks.drain(each.min(site.ranks.len())..).len();
            site.ranks.sort_by_key(|row| (row.world, row.rank));
        }
    }
}

/// All calls of one MPI function from one line.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CallSite {
    /// Stays the same while the job runs.
    pub id: u32,
    /// Such as `MPI_Gatherv`.
    pub call: String,
    pub kind: SiteKind,
    pub location: Option<Location>,
    /// For a person: `solver.c:50`, or `exchange+0x4f in solver` without `-g`.
    pub place: String,
    /// The function that makes the call, if its name is known.
    #[serde(default)]
    pub function: Option<String>,
    pub excerpt: Option<Excerpt>,
    /// Summed over all ranks, as are `bytes` and `seconds`.
    pub calls: u64,
    /// Sent and received.
    pub bytes: u64,
    pub seconds: f64,
    /// Of its messages, over all ranks.
    #[serde(default)]
    pub sizes: Vec<SizeClass>,
    pub ranks: Vec<SiteRank>,
    /// In a very large trace, how many ranks have no row: those without errors that spent least time here.
    #[serde(default)]
    pub ranks_left_out: usize,
    /// Those that involve this site. They are also in the job's report.
    pub findings: Vec<Finding>,
    /// The indices of those of them that are laid at this site.
    #[serde(default)]
    pub own_findings: Vec<usize>,
    /// One call made here, for the buffer map and `/check`: the first with an error, or else the first that
    /// moved data. Absent where a layout cannot describe the call.
    pub layout: Option<Layout>,
    /// How the layout differs from the call: in its operation, or in how it numbers ranks.
    #[serde(default)]
    pub layout_note: Option<String>,
    /// The layout with the fix for the findings, if a layout can show that.
    #[serde(default)]
    pub fixed: Option<Layout>,
}

impl CallSite {
    /// A site whose function has no name stands by itself.
    pub fn function_or_place(&self) -> &str {
        self.function.as_deref().unwrap_or(&self.place)
    }

    pub(crate) fn is_finalize(&self) -> bool {
        Function::named(&self.call)
            .is_some_and(|function| matches!(function.kind, Kind::Finalize | Kind::SessionFinalize))
    }

    pub fn is_at_fault(&self, row: &SiteRank) -> bool {
        (self.findings.iter())
            .any(|finding| finding.severity == Severity::Error && finding.concerns(row.process()))
    }
}

mpi_model::named_enum! {
    pub enum SiteKind: as_str {
        Collective "collective",
        PointToPoint "point-to-point",
        OneSided "one-sided",
        /// A read or a write.
        File "file",
        /// A call that starts, tests or waits for others, such as MPI_Wait or MPI_Win_fence.
        Completion "completion",
        /// Any other, such as one that makes or frees a communicator or a datatype.
        Management "management",
    }
}

/// The source around a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Excerpt {
    /// The number of `lines[0]`, from 1.
    pub first_line: u32,
    pub lines: Vec<String>,
}

/// One process's share of a call site.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SiteRank {
    /// 0 for the launched ranks; each MPI_Comm_spawn adds a world.
    pub world: u32,
    /// In that world's MPI_COMM_WORLD.
    pub rank: u32,
    pub calls: u64,
    pub bytes: u64,
    pub seconds: f64,
    /// From its first call with an error, or else its first that moved data; likewise `receive`.
    pub send: Option<TracedBuffer>,
    pub receive: Option<TracedBuffer>,
}

impl SiteRank {
    pub fn process(&self) -> ProcessId {
        ProcessId {
            world: WorldId(self.world),
            rank: Rank(self.rank),
        }
    }
}

/// A buffer as one rank passed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TracedBuffer {
    /// Items of `datatype`, over all blocks.
    pub count: i64,
    pub datatype: String,
    /// For a person: ``the stack variable `sums` ``, `the heap block allocated at solver.c:31`.
    pub description: String,
    /// The size of the allocation; null if unknown, and then it was not checked.
    pub allocated_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Process {
    pub world: u32,
    pub rank: u32,
    pub host: String,
    pub program: String,
    /// Inside the MPI calls that are followed.
    pub waiting_seconds: f64,
    /// The part of that in MPI_Finalize.
    #[serde(default)]
    pub finalizing_seconds: f64,
    /// The rest of the time since MPI_Init.
    pub computing_seconds: f64,
    /// It returned from MPI_Finalize.
    pub finalized: bool,
    /// The call that it was in when last seen, as a site's `id`.
    pub inside: Option<u32>,
    /// Only if it is stuck in a stall: the processes that could have released it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<Vec<ProcessId>>,
}

impl Process {
    pub fn id(&self) -> ProcessId {
        ProcessId {
            world: WorldId(self.world),
            rank: Rank(self.rank),
        }
    }
}
