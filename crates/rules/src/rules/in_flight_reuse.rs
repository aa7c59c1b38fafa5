//! `in-flight-reuse`

use std::rc::Rc;

use mpi_model::function::{Kind, Role, Side};
use mpi_model::{Bytes, ProcessId};

use super::{Example, Rule, RuleDoc};
use crate::traced::{CallBuffer, Findings, Found, Place, Site, TracedCall};
use crate::{Language, Severity, words};

pub(super) const DOC: RuleDoc = RuleDoc {
    title: "A buffer used before its request completes",
    what: "A buffer of a nonblocking call or of a one-sided call is changed, freed or given to another call before that completes. So are its arrays of counts and displacements. It is a warning where two calls only receive into the same bytes, or where a window's memory is freed before the window.",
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
    /// It stored into a buffer that is being received into.
    Stored,
    /// The buffer's function returned.
    OutOfScope,
    /// It changed an array of counts or displacements, or freed one at this place.
    Array(Option<&'a Rc<Place>>),
}

impl From<InFlightReuse<'_>> for Found {
    fn from(
        InFlightReuse {
            site,
            process,
            reuse,
        }: InFlightReuse,
    ) -> Self {
        let is_window = site.function.kind == Kind::WindowCreate;
        let buffer = if is_window {
            "window's memory"
        } else {
            "buffer"
        };
        // Only the compiler can free something on the very line of the call.
        let is_copy = matches!(reuse, Reuse::Freed(place) if place.text == site.place.text)
            && site.language() == Some(Language::Fortran);
        let deed = match reuse {
            _ if is_copy => "passes an array section with gaps, and the compiler frees its temporary copy of that".into(),
            // Python frees inside its interpreter, and NumPy reuses a small block without freeing it.
            Reuse::Changed if site.is_python() => "changes or drops the send buffer".into(),
            Reuse::Freed(_) if site.is_python() => format!("drops the last reference to the {buffer}"),
            Reuse::Changed => "changes the send buffer".into(),
            Reuse::Freed(place) => format!("frees the {buffer}, at {},", place.text),
            Reuse::Passed(other) => format!("passes the same bytes to {other}"),
            Reuse::Stored => "stores into the receive buffer".into(),
            Reuse::OutOfScope => format!("returns from the function that has the {buffer} on its stack"),
            Reuse::Array(None) => "changes the counts or displacements".into(),
            Reuse::Array(Some(place)) => format!("frees the counts or displacements, at {},", place.text),
        };
        let subject = words::capital(words::process(process));
        let message = match is_window {
            true => format!("{subject} {deed} before the window is freed."),
            false => format!(
                "{subject} {deed} before this {} has completed.",
                site.function
            ),
        };
        let fix = match site.function.kind {
            _ if is_copy => {
                "Pass a contiguous array, or the section's first element with a datatype from MPI_Type_vector."
            }
            Kind::WindowCreate => "Call MPI_Win_free first.",
            Kind::OneSided(_) => "Close the epoch or flush first, or use another buffer.",
            _ => "Wait for its request first, or use another buffer.",
        };
        let mut found = Self::new(site, [process], Rule::InFlightReuse.finding(message, fix));
        // Programs receive into one scratch buffer on purpose, to discard messages. The standard forbids it all the same.
        let only_receives = |site: &Site| match site.function.kind {
            Kind::PointToPoint(_) => !site.function.has(Role::Peer(Side::Send)),
            kind => {
                matches!(kind, Kind::OneSided(_)) && site.function.has(Role::Buffer(Side::Receive))
            }
        };
        // A window that nobody accesses any more does not miss its memory.
        if is_window
            || matches!(reuse, Reuse::Passed(other) if only_receives(site) && only_receives(other))
        {
            found.finding.severity = Severity::Warning;
        }
        match reuse {
            Reuse::Freed(place) | Reuse::Array(Some(place)) if !site.is_python() && !is_copy => {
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
