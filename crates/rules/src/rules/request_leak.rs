//! `request-leak`

use std::rc::Rc;

use mpi_model::ProcessId;

use super::{Example, Rule, RuleDoc};
use crate::traced::{Found, Site};
use crate::{Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A request that is never completed",
    what: "A nonblocking call is started, and no wait or test completes it before MPI_Finalize. It is a warning if a receive's request is freed, as the program then cannot know when its data has come.",
    why: "Its data may never move, and other ranks may wait for it for ever.",
    example: Example::C("MPI_Ibcast(x, n, MPI_INT, 0, comm, &request);\nMPI_Finalize();"),
    remedy: "Call MPI_Wait on every request. A collective's request may not be freed or cancelled.",
    standard: "MPI 4.1, §6.12 Nonblocking Collective Operations, and §11.2.2 Finalizing MPI.",
};

/// A request that a process started at `site`, and left pending.
pub struct RequestLeak<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
}

impl From<RequestLeak<'_>> for Found {
    fn from(RequestLeak { site, process }: RequestLeak) -> Self {
        let subject = words::capital(words::process(process));
        let message = format!(
            "{subject} reaches MPI_Finalize without completing this {}.",
            site.function
        );
        let fix = "Keep each request, and pass it to MPI_Wait or MPI_Test.";
        Self::new(site, [process], Rule::RequestLeak.finding(message, fix))
    }
}

/// A receive that a process started at `site`, and whose request it freed while it was pending.
pub struct FreedReceive<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    pub freed: &'a Site,
}

impl From<FreedReceive<'_>> for Found {
    fn from(
        FreedReceive {
            site,
            process,
            freed,
        }: FreedReceive,
    ) -> Self {
        let subject = words::capital(words::process(process));
        let message = format!(
            "{subject} frees the request of this receive, and so cannot know when its data has come."
        );
        let finding =
            Rule::RequestLeak.finding(message, "Complete it with MPI_Wait, or cancel it first.");
        let mut found = Self::new(site, [process], finding.with_severity(Severity::Warning));
        found.relate_site("freed", freed, process);
        found
    }
}
