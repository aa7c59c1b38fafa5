//! A trace's captured result: the card that says what it is, and the offer to capture a site.

use askama::Template;
use mpi_model::function::Function;
use trace::{CallSite, Captured};
use trace_format::capture::{Selector, can_capture};

use super::Context;

#[derive(Template)]
#[template(path = "parts/captured.html")]
pub struct About<'a> {
    captured: &'a Captured,
    /// Empty in a saved report.
    sites_href: String,
}

/// `None` unless the job is a trace with a result.
pub fn about(context: &Context) -> Option<About<'_>> {
    Some(About {
        captured: context.captured.as_ref()?,
        sites_href: context.url("/sites"),
    })
}

#[derive(Template)]
#[template(path = "parts/capture_offer.html")]
pub struct Offer {
    site: String,
    /// Empty for a recording, which only its user can make again.
    action: String,
}

pub fn offer(context: &Context, site: &CallSite) -> Option<Offer> {
    let (name, spec) = (
        format!("{} at {}", site.call, site.place),
        &context.job.spec,
    );
    let is_offered = context.frame.can_write
        && can_capture(Function::named(&site.call)?)
        && (site.ranks_left_out > 0 || site.ranks.iter().any(|row| row.receive.is_some()))
        && name.parse::<Selector>().is_ok()
        && spec.capture.as_ref() != Some(&name);
    is_offered.then(|| Offer {
        site: name,
        action: match spec.recording {
            Some(_) => String::new(),
            None => context.url("/capture"),
        },
    })
}
