//! `in-flight-reuse`

use std::rc::Rc;

use mpi_model::function::{Kind, Role, Side};
use mpi_model::{Bytes, ProcessId};

use super::{Example, Rule, RuleDoc};
use crate::traced::{CallBuffer, Findings, Found, Place, Site, TracedCall};
use crate::{Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A buffer used before its request completes",
    what: "A buffer of a nonblocking call is changed, freed or given to another call before the request completes.",
    why: "The library may read or write it at any time until then, so what is sent or kept depends on timing.",
    example: Example::C(
        "MPI_Ibcast(x, n, MPI_INT, 0, comm, &request);\nx[0] = 1;\nMPI_Wait(&request, MPI_STATUS_IGNORE);",
    ),
    remedy: "Wait for the request first, or give each pending call its own buffer.",
    standard: "MPI 4.1, §6.12 Nonblocking Collective Operations, and §3.7.2 Communication Initiation.",
};

/// NumPy keeps freed blocks smaller than this for its next arrays, so the allocator never sees them go.
const NUMPY_CACHES: Bytes = Bytes(1024);

/// What a process did to a buffer of the request that it started at `site`.
pub struct InFlightReuse<'a> {
    pub site: &'a Rc<Site>,
    pub process: ProcessId,
    pub reuse: Reuse<'a>,
}

pub enum Reuse<'a> {
    Changed,
    Freed(&'a Rc<Place>),
    Passed(&'a Rc<Site>),
}

impl From<InFlightReuse<'_>> for Found {
    fn from(
        InFlightReuse {
            site,
            process,
            reuse,
        }: InFlightReuse,
    ) -> Self {
        let deed = match reuse {
            // Python frees inside its interpreter, and NumPy reuses a small block without freeing it.
            Reuse::Changed if site.is_python() => "changes or drops the send buffer".into(),
            Reuse::Freed(_) if site.is_python() => "drops the last reference to the buffer".into(),
            Reuse::Changed => "changes the send buffer".into(),
            Reuse::Freed(place) => format!("frees the buffer, at {},", place.text),
            Reuse::Passed(other) => format!("passes the same bytes to {other}"),
        };
        let subject = words::capital(words::process(process));
        let message = format!(
            "{subject} {deed} before this {} has completed.",
            site.function
        );
        let fix = "Wait for its request first, or use another buffer.";
        let mut found = Self::new(site, [process], Rule::InFlightReuse.finding(message, fix));
        // Programs receive into one scratch buffer on purpose, to discard messages. The standard forbids it all the same.
        let only_receives = |site: &Site| {
            site.function.kind == Kind::PointToPoint && !site.function.has(Role::Peer(Side::Send))
        };
        if matches!(reuse, Reuse::Passed(other) if only_receives(site) && only_receives(other)) {
            found.finding.severity = Severity::Warning;
        }
        match reuse {
            Reuse::Freed(place) if !site.is_python() => {
                found.relate("freed", place, None, [process])
            }
            Reuse::Passed(other) => found.relate_site("passed again", other, process),
            _ => {}
        }
        found
    }
}

impl Findings {
    /// Notes that the probe may not read the send buffer of a site's request.
    pub fn skip_unwatched(&mut self, site: &Site) {
        let reason = "The send buffer of {} lies in memory of unknown extent, so changes to it were not looked for.";
        self.skip(&[Rule::InFlightReuse], site, reason);
    }
}

pub(super) fn note_limits(call: &TracedCall, buffer: &CallBuffer, findings: &mut Findings) {
    let is_small = buffer
        .region()
        .is_some_and(|region| region.bytes < NUMPY_CACHES);
    if is_small && buffer.python_array().is_some() && call.site.function.is_nonblocking() {
        let reason = "An array of {} is too small to be seen if it is dropped early. Keep a reference to it until the request completes.";
        findings.skip(&[Rule::InFlightReuse], &call.site, reason);
    }
}
