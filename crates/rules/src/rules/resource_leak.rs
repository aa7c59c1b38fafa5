//! `resource-leak`

use std::rc::Rc;

use mpi_model::ProcessId;
use mpi_model::function::Resource;

use super::parameter::noun;
use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, Site};
use crate::{Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "An object that is never freed",
    what: "A communicator, datatype, group, operation, window or file is still there as MPI is finalized. It is a warning if one line leaves 32 or more on one rank.",
    why: "A few that last for the whole run do no harm. But MPI has room for only so many, about 2,000 communicators in some, so a line that leaks at every step ends a long job. A file that is not closed may lack its last data.",
    example: Example::C(
        "for (int step = 0; step < steps; step++) {\n    MPI_Comm_split(comm, colour, rank, &team);\n    solve(team);\n}",
    ),
    remedy: "Free each one after its last use, or make it once and keep it.",
    standard: "MPI 4.1, §2.5.1 Opaque Objects, and §11.2.2 Finalizing MPI.",
};

/// More than the 26 datatypes that a three-dimensional halo may keep for the whole run.
const AGAIN_AND_AGAIN: u64 = 32;

/// The objects that a process made at `site`, and left.
pub struct ResourceLeak<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    pub resource: Resource,
    pub count: u64,
}

impl From<ResourceLeak<'_>> for Found {
    fn from(
        ResourceLeak {
            site,
            process,
            resource,
            count,
        }: ResourceLeak,
    ) -> Self {
        let free = match resource {
            Resource::Comm => "MPI_Comm_free",
            Resource::Datatype => "MPI_Type_free",
            Resource::Group => "MPI_Group_free",
            Resource::Op => "MPI_Op_free",
            Resource::Window => "MPI_Win_free",
            Resource::File => "MPI_File_close",
        };
        let (subject, objects) = (
            words::capital(words::process(process)),
            words::counted(count, noun(resource)),
        );
        let finding = Rule::ResourceLeak.finding(
            format!("{subject} never frees {objects} that it gets here."),
            format!("Call {free} after the last use."),
        );
        let severity = if count < AGAIN_AND_AGAIN {
            Severity::Note
        } else {
            Severity::Warning
        };
        Self::new(site, [process], finding.with_severity(severity))
    }
}
