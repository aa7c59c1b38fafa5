//! A job's pages. Each is the job's head, and below it a list of cards.

mod activity;
mod assembled;
mod attempts;
mod capture;
mod context;
mod contributions;
mod details;
mod functions;
pub mod head;
pub mod logs;
mod outputs;
mod overview;
mod rank;
mod replay;
pub mod result_map;
mod results;
pub mod round;
mod saved_trace;
mod sites;
mod speed_up;
mod stall;
mod suppressed;
mod traffic;

use axum::http::header;
use axum::response::{Html, IntoResponse, Response};
use wire::spec::Kind;

use self::context::{Context, ROWS};
use self::head::Head;
use self::saved_trace::SavedReport;
pub use self::saved_trace::saved_trace;
use super::frame::Frame;
use super::panel::{Parts, Stats, Subhead};
use super::{Page, layout_map, render, words};
use crate::error::Result;

pub async fn overview(context: Context) -> Page {
    context.page("", overview::parts(&context).await?)
}

pub async fn report(mut context: Context) -> Result<Response> {
    context.frame = Frame::saved();
    let report = SavedReport {
        parts: overview::parts(&context).await?,
        head: Head {
            frame: &context.frame,
            job: &context.job,
            earlier: None,
        },
        saved_at: head::moment(&chrono::Utc::now()),
    };
    let name = format!(
        "attachment; filename=\"job-{}-report.html\"",
        context.job.id
    );
    let html: Html<String> = render(report)?;
    Ok(([(header::CONTENT_DISPOSITION, name)], html).into_response())
}

pub async fn results(context: Context) -> Page {
    if !head::has_result(&context.job) {
        return Err(context.missing("page: it keeps no result"));
    }
    context.page("Results", results::parts(&context).await?)
}

pub async fn log_page(context: Context) -> Page {
    let mut parts = Parts::default();
    parts.add(logs::tail(&context, None, None).await?);
    context.page("Logs", parts)
}

pub async fn rank(context: Context) -> Page {
    let rank = context.part.filter(|&rank| rank < context.ranks());
    let rank = rank.ok_or_else(|| context.missing("rank"))?;
    context.page(&format!("Rank {rank}"), rank::parts(&context, rank).await?)
}

/// What a trace's first page has, unless that shows a captured result.
pub async fn call_sites(context: Context) -> Page {
    if context.job.kind != Kind::Trace {
        return Err(context.missing("page: it is no trace"));
    }
    let (mut parts, store) = (Parts::default(), &context.app.store);
    overview::traced(&context, &store.report(context.job.id).await?, &mut parts).await?;
    context.page("Call sites", parts)
}

pub async fn site(context: Context) -> Page {
    let profile = context.profile().await?;
    let at = profile
        .sites
        .iter()
        .position(|site| Some(site.id) == context.part);
    let at = at.ok_or_else(|| context.missing("call site"))?;
    let site = &profile.sites[at];
    let neighbour = |at: Option<usize>| {
        let site = at.and_then(|at| profile.sites.get(at));
        site.map(|site| context.url(&format!("/sites/{}", site.id)))
            .unwrap_or_default()
    };
    let title = format!("{} at {}", site.call, site.place);
    let mut parts = Parts::default();
    parts.add(Subhead {
        title: title.clone(),
        rank: None,
        previous: neighbour(at.checked_sub(1)),
        next: neighbour(Some(at + 1)),
    });
    parts.add(Stats(vec![
        ("Ranks", words::number(sites::rank_count(site))),
        ("Calls, over all ranks", words::number(site.calls)),
        ("Sent and received", words::bytes(site.bytes)),
        ("Time, over all ranks", words::seconds(site.seconds)),
    ]));
    parts.add_any(capture::offer(&context, site));
    let on_map = |finding: &_| site.layout.is_some() && layout_map::is_drawable(finding);
    overview::site(&context.frame, site, &site.findings, on_map, &mut parts);
    parts.add_any(traffic::sizes(site));
    parts.add(sites::ranks(&context.frame.address, site));
    context.page(&title, parts)
}
