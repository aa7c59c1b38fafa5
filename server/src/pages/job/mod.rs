//! A job's pages. Each is the job's head, and below it a list of cards.

mod activity;
mod assembled;
mod attempts;
mod capture;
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

use askama::Template;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::header;
use axum::http::request::Parts as Request;
use axum::response::{Html, IntoResponse, Response};
use rules::Verdict;
use trace::{Captured, Profile};
use wire::spec::{Kind, SplitBy};

use self::head::Head;
pub use self::saved_trace::saved_trace;
use super::frame::Frame;
use super::grid::Grid;
use super::panel::{Parts, Stats, Subhead};
use super::{Page, layout_map, render, words};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::Sort;
use crate::store::{ContributionQuery, Job};

const SLICES: u64 = 16;
const ROWS: u64 = 50;

/// The job that a page's address names.
pub struct Context {
    app: App,
    frame: Frame,
    job: Job,
    /// The rank, round or site that the address names after the job.
    part: Option<u32>,
    earlier: Option<i64>,
    /// Of a trace that has a result.
    captured: Option<Captured>,
}

impl FromRequestParts<App> for Context {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Request, app: &App) -> Result<Self> {
        let frame = Frame::of(request, app);
        let path = RawPathParams::from_request_parts(request, app)
            .await
            .map_err(|_| super::no_page())?;
        let mut values = path.iter().map(|(_, value)| value);
        let id = values
            .next()
            .and_then(|id| id.parse().ok())
            .ok_or_else(super::no_page)?;
        let job = app.store.job(id).await?;
        Ok(Self {
            earlier: match job.state.has_ended() {
                true => app.store.earlier_run(&job).await?,
                false => None,
            },
            captured: match head::has_capture(&job) {
                true => app.store.detail(id, Captured::KEY, 0).await?,
                false => None,
            },
            job,
            part: values.next().and_then(|part| part.parse().ok()),
            app: app.clone(),
            frame,
        })
    }
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    frame: &'a Frame,
    job: &'a Job,
    earlier: Option<i64>,
    subtitle: &'a str,
    parts: Parts,
}

impl JobPage<'_> {
    fn head(&self) -> Head<'_> {
        Head {
            frame: self.frame,
            job: self.job,
            earlier: self.earlier,
        }
    }
}

#[derive(Template)]
#[template(path = "report.html")]
struct SavedReport<'a> {
    head: Head<'a>,
    parts: Parts,
    saved_at: String,
}

impl Context {
    fn url(&self, rest: &str) -> String {
        self.frame.url(&format!("/jobs/{}{rest}", self.job.id))
    }

    /// A captured gather may be from spawned ranks, which can outnumber the job's own.
    fn ranks(&self) -> u32 {
        let captured = self.captured.as_ref().map_or(0, |captured| captured.ranks);
        self.job.ranks.max(captured)
    }

    fn rank_pages(&self) -> String {
        self.url("/ranks/")
    }

    fn page(&self, subtitle: &str, parts: Parts) -> Page {
        render(JobPage {
            frame: &self.frame,
            job: &self.job,
            earlier: self.earlier,
            subtitle,
            parts,
        })
    }

    fn missing(&self, what: &str) -> Problem {
        Problem::not_found(format!("Job {} has no such {what}.", self.job.id))
    }

    async fn profile(&self) -> Result<Profile> {
        let profile = self.app.store.detail(self.job.id, Profile::KEY, 0).await?;
        Ok(profile.unwrap_or_default())
    }

    /// A page of the `total` contributions of one rank or of all, in the order asked for.
    async fn slices(&self, title: &str, rank: Option<u32>, total: u64) -> Result<Grid> {
        let address = &self.frame.address;
        let key = address.text("sort").trim_start_matches('-');
        let is_sound_capture = self.job.kind == Kind::Trace && self.job.verdict != Verdict::Errors;
        let default = if rank.is_some() || is_sound_capture {
            Sort::Slice
        } else {
            Sort::Worst
        };
        let wanted = ContributionQuery {
            rank,
            sort: Some(serde_json::from_value(key.into()).unwrap_or(default)),
            descending: Some(address.text("sort").starts_with('-')),
            cursor: Some(address.offset("at", SLICES, total) as u32),
            limit: Some(SLICES as u32),
            since: None,
        };
        let (page, _) = self.app.store.contributions(self.job.id, &wanted).await?;
        let total_bytes = match self.job.kind != Kind::Replay && !self.job.assembled {
            true => self.job.result_bytes,
            false => self
                .app
                .store
                .totals(self.job.id, true)
                .await?
                .iter()
                .map(|host| host.bytes.cast_unsigned())
                .sum(),
        };
        let listing = contributions::Listing {
            address,
            rank_pages: &self.rank_pages(),
            round_pages: &self.url("/rounds/"),
            total_bytes,
            sliced: self.job.spec.split().by != SplitBy::Block,
        };
        Ok(listing.grid(title, &page).paged(address.pager(
            "at",
            SLICES,
            total,
            head::slice_noun(&self.job),
        )))
    }
}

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
