//! What a trace saw, beside its report: call sites with repeats folded, and each process's use of time.

use rules::{Finding, Layout, Location, Report};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// All that a trace has to say.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub report: Report,
    pub profile: Profile,
    /// The program ran to its end and exited with 0. It may have errors all the same.
    pub succeeded: bool,
    /// One sentence for a person.
    pub summary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Profile {
    /// Those with findings first, then by time.
    pub sites: Vec<CallSite>,
    /// The launched ranks in order, then spawned ones.
    pub processes: Vec<Process>,
}

impl Profile {
    /// The name under which a job keeps its profile.
    pub const KEY: &str = "sites";

    /// Keeps about `most` rows over all sites.
    pub fn limit_rows(&mut self, most: usize) {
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
            let blamed = |row: &SiteRank| {
                site.findings
                    .iter()
                    .any(|finding| finding.ranks.binary_search(&row.rank).is_ok())
            };
            site.ranks.sort_by(|a, b| {
                blamed(b)
                    .cmp(&blamed(a))
                    .then(b.seconds.total_cmp(&a.seconds))
            });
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
    /// For a person: `solver.c:50`, or `solver+0x11f3` without `-g`.
    pub place: String,
    pub excerpt: Option<Excerpt>,
    /// Summed over all ranks, as are `bytes` and `seconds`.
    pub calls: u64,
    /// Sent and received.
    pub bytes: u64,
    pub seconds: f64,
    pub ranks: Vec<SiteRank>,
    /// In a very large trace, how many ranks have no row: those without findings that spent least time here.
    #[serde(default)]
    pub ranks_left_out: usize,
    /// Also in the job's report.
    pub findings: Vec<Finding>,
    /// One call made here, for the buffer map and `/check`: the first with an error, or else the first that
    /// moved data. Absent where a layout cannot describe the call.
    pub layout: Option<Layout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SiteKind {
    Collective,
    PointToPoint,
    /// A Wait or Test form.
    Completion,
    /// A communicator's constructor, or MPI_Finalize.
    Management,
}

impl SiteKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Collective => "collective",
            Self::PointToPoint => "point-to-point",
            Self::Completion => "completion",
            Self::Management => "management",
        }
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
    /// The rest of the time since MPI_Init.
    pub computing_seconds: f64,
    /// It returned from MPI_Finalize.
    pub finalized: bool,
    /// The call that it was in when last seen, as a site's `id`.
    pub inside: Option<u32>,
}
