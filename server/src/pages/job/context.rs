//! The job that a page is about, and the frame around all of its pages.

use super::head::Head;
use super::{contributions, head};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::model::Sort;
use crate::pages::frame::Frame;
use crate::pages::grid::Grid;
use crate::pages::no_page;
use crate::pages::panel::Parts;
use crate::pages::{Page, render};
use crate::store::{ContributionQuery, Job};
use askama::Template;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts as Request;
use rules::Verdict;
use trace::{Captured, Profile};
use wire::spec::{Kind, SplitBy};

pub(super) const SLICES: u64 = 16;

pub(super) const ROWS: u64 = 50;

/// The job that a page's address names.
pub struct Context {
    pub(super) app: App,
    pub(super) frame: Frame,
    pub(super) job: Job,
    /// The rank, round or site that the address names after the job.
    pub(super) part: Option<u32>,
    pub(super) earlier: Option<JobId>,
    /// Of a trace that has a result.
    pub(super) captured: Option<Captured>,
}

impl FromRequestParts<App> for Context {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Request, app: &App) -> Result<Self> {
        let frame = Frame::of(request, app);
        let path = RawPathParams::from_request_parts(request, app)
            .await
            .map_err(|_| no_page())?;
        let mut values = path.iter().map(|(_, value)| value);
        let id = values
            .next()
            .and_then(|id| id.parse().ok())
            .ok_or_else(no_page)?;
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
pub(super) struct JobPage<'a> {
    pub(super) frame: &'a Frame,
    pub(super) job: &'a Job,
    pub(super) earlier: Option<JobId>,
    pub(super) subtitle: &'a str,
    pub(super) parts: Parts,
}

impl JobPage<'_> {
    pub(super) fn head(&self) -> Head<'_> {
        Head {
            frame: self.frame,
            job: self.job,
            earlier: self.earlier,
        }
    }
}

impl Context {
    pub(super) fn url(&self, rest: &str) -> String {
        self.frame.url(&format!("/jobs/{}{rest}", self.job.id))
    }

    /// A captured gather may be from spawned ranks, which can outnumber the job's own.
    pub(super) fn ranks(&self) -> u32 {
        let captured = self.captured.as_ref().map_or(0, |captured| captured.ranks);
        self.job.ranks.max(captured)
    }

    pub(super) fn rank_pages(&self) -> String {
        self.url("/ranks/")
    }

    pub(super) fn page(&self, subtitle: &str, parts: Parts) -> Page {
        render(JobPage {
            frame: &self.frame,
            job: &self.job,
            earlier: self.earlier,
            subtitle,
            parts,
        })
    }

    pub(super) fn missing(&self, what: &str) -> Problem {
        Problem::not_found(format!("Job {} has no such {what}.", self.job.id))
    }

    pub(super) async fn profile(&self) -> Result<Profile> {
        let profile = self.app.store.detail(self.job.id, Profile::KEY, 0).await?;
        Ok(profile.unwrap_or_default())
    }

    /// A page of the `total` contributions of one rank or of all, in the order asked for.
    pub(super) async fn slices(&self, title: &str, rank: Option<u32>, total: u64) -> Result<Grid> {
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
