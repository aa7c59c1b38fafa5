//! A job's first page, which is also its saved report.

use ::replay::Replay;
use rules::{Finding, Report, Severity, Verdict};
use trace::{CallSite, Profile};
use wire::frame::Contribution;
use wire::spec::Kind;

use super::head::{has_capture, has_result, noun, slice_noun};
use super::{
    Context, activity, attempts, capture, contributions, details, functions, logs, outputs, replay,
    result_map, results, sites, speed_up, stall, traffic,
};
use crate::error::Result;
use crate::model::State;
use crate::pages::chart::map::PIECES;
use crate::pages::findings::{self, Checks, Findings, Look};
use crate::pages::fix::Fix;
use crate::pages::frame::Frame;
use crate::pages::grid::Grid;
use crate::pages::panel::{Banner, ChartCard, Parts};
use crate::pages::{check_link, layout_map, words};
use crate::results::View;
use crate::store::{ContributionQuery, Job};

const FIRST_ROWS: usize = 8;
const ROUNDS: u64 = 5;

pub fn banner(job: &Job, report: &Report) -> Banner {
    let (sentence, more) = job.summary.split_once('\n').unwrap_or((&job.summary, ""));
    let mut banner = Banner {
        look: match job.state {
            State::Succeeded if report.passed_with_gaps() => Look::NO_ERRORS_FOUND,
            State::Succeeded => job.verdict.into(),
            state => state.into(),
        },
        sentence: words::clipped(sentence, 2000),
        more: words::clipped(more.trim_end(), 4000),
        detail: String::new(),
        progress: None,
    };
    let waiting = job
        .launch
        .as_ref()
        .and_then(|launch| launch.waiting.as_ref());
    if let Some(reason) = waiting.filter(|_| !job.state.has_ended()) {
        banner.look = Look::QUEUED;
        banner.detail = format!("The cluster has not started it: {reason}");
    } else if job.state == State::Running && job.kind == Kind::Run && job.slices > 0 {
        banner.progress = Some((job.slices_done, job.slices));
        banner.detail = format!(
            "{} of {} done. {} so far, {}.",
            words::number(job.slices_done),
            words::counted(job.slices, "slice"),
            words::counted(job.result_rows, noun(job)),
            words::bytes(job.result_bytes)
        );
    } else if job.state.has_ended() && !report.checks.is_empty() {
        let subject = if job.kind == Kind::Run {
            "Buffer validation: "
        } else {
            ""
        };
        banner.detail = format!("{subject}{}", findings::tally(&report.checks));
    }
    banner
}

pub async fn parts(context: &Context) -> Result<Parts> {
    let (job, store) = (&context.job, &context.app.store);
    let report = store.report(job.id).await?;
    let mut parts = Parts::default();
    parts.add(banner(job, &report));
    // It is what a rerun on other ranks was for, unless there is a fault to see first.
    let leads_with_speed_up = job.rerun_of.is_some() && job.verdict == Verdict::Passed;
    if leads_with_speed_up {
        speed_up::add(context, &mut parts).await?;
    }
    match job.kind {
        Kind::Run => run(context, &report, &mut parts).await?,
        Kind::Replay => replayed(context, &report, &mut parts).await?,
        Kind::Trace if has_capture(job) => captured(context, &report, &mut parts).await?,
        Kind::Trace => traced(context, &report, &mut parts).await?,
    }
    if !leads_with_speed_up {
        speed_up::add(context, &mut parts).await?;
    }
    let checks = Checks::new(&context.frame, &report.checks);
    parts.add_pair(checks, details::facts(context).await?);
    Ok(parts)
}

async fn contribution_table(context: &Context) -> Result<Grid> {
    let (job, address) = (&context.job, &context.frame.address);
    let has_several = job.slices > context.ranks();
    let by_slice = format!("By {}", slice_noun(job));
    let each = if has_several { &by_slice } else { "By rank" };
    let mut views = vec![("", each), ("host", "By host")];
    if has_several {
        views.insert(1, ("rank", "By rank"));
    }
    let grid = match address.text("by") {
        by @ ("host" | "rank") => {
            let totals = context.app.store.totals(job.id, by == "host").await?;
            activity::grouped(address, job, totals, by == "host", &context.rank_pages())
        }
        _ => {
            context
                .slices("Contributions", None, job.slices.into())
                .await?
        }
    };
    let note = if address.text("sort").is_empty() && job.kind != Kind::Trace {
        "Worst first: faults, then the slowest."
    } else {
        ""
    };
    Ok(Grid {
        views: address.changed(&[("at", "")]).choices("by", &views),
        ..grid.noted(note)
    })
}

async fn run(context: &Context, report: &Report, parts: &mut Parts) -> Result<()> {
    let (app, job, frame) = (&context.app, &context.job, &context.frame);
    if job.state == State::Queued {
        return Ok(());
    }
    let all = all_contributions(context).await?;
    let figure = result_map::figure(context, all.as_deref(), &report.findings).await?;
    let mapped = figure.is_some();
    parts.add_any(figure);
    parts.add(Findings::new(frame, &report.findings, |finding| {
        mapped && result_map::is_drawable(finding)
    }));
    parts.add_any(details::verification(context).await?);
    parts.add_any(attempts::table(context).await?);
    parts.add_any(outputs::table(context).await?);
    parts.add_any(results::picture(context, &frame.address).await?);
    parts.add(contribution_table(context).await?);
    let totals = app.store.totals(job.id, false).await?;
    if job.state == State::Failed {
        parts.add_any(logs::of_failure(context, None).await?);
    }
    // Ranks count time from the master's start, which a cluster's queue can put long after the job's.
    let queued = job
        .launch
        .as_ref()
        .is_some_and(|launch| launch.slurm_id.is_some());
    let now = job
        .elapsed()
        .filter(|_| job.state == State::Running && !queued);
    let lanes = activity::lanes(
        &totals,
        all.as_deref(),
        now.map(|seconds| (seconds * 1e3) as u64),
    );
    let timeline = activity::timeline(lanes, job.state.has_ended());
    parts.add_any(timeline.map(|card| ChartCard {
        rank_pages: context.rank_pages(),
        ..card
    }));
    first_rows(context, parts).await?;
    rounds(context, parts).await
}

/// In result order, unless there are too many to draw.
async fn all_contributions(context: &Context) -> Result<Option<Vec<Contribution>>> {
    let (store, job) = (&context.app.store, &context.job);
    if job.slices as usize > PIECES {
        return Ok(None);
    }
    let (all, _) = (store.contributions(job.id, &ContributionQuery::default())).await?;
    Ok(Some(all))
}

/// A trace with a result leads with that. Its calls have a page of their own, but for in a saved report.
async fn captured(context: &Context, report: &Report, parts: &mut Parts) -> Result<()> {
    if context.frame.address.is_live() {
        let all = all_contributions(context).await?;
        parts.add_any(capture::about(context));
        parts.add_any(result_map::figure(context, all.as_deref(), &[]).await?);
        parts.add(Findings::new(&context.frame, &report.findings, |_| false));
    } else {
        traced(context, report, parts).await?;
        parts.add_any(capture::about(context));
    }
    parts.add(contribution_table(context).await?);
    first_rows(context, parts).await?;
    rounds(context, parts).await
}

async fn rounds(context: &Context, parts: &mut Parts) -> Result<()> {
    let (app, job, frame) = (&context.app, &context.job, &context.frame);
    if job.rounds > 0 {
        let first = frame.address.offset("round", ROUNDS, job.rounds);
        let rounds = app
            .store
            .rounds(job.id, first.cast_signed(), ROUNDS as u32)
            .await?;
        let pager = frame.address.pager("round", ROUNDS, job.rounds, "round");
        parts.add(contributions::rounds(&rounds, &context.url("/rounds/")).paged(pager));
    }
    Ok(())
}

async fn first_rows(context: &Context, parts: &mut Parts) -> Result<()> {
    let (app, job, address) = (&context.app, &context.job, &context.frame.address);
    let Some(view) = View::of(job).filter(|_| has_result(job) && job.result_rows > 0) else {
        return Ok(());
    };
    let page = view.page(&app.store, job, 0, FIRST_ROWS, 0).await?;
    let title = results::titled(job, &format!("First {}s", results::row_noun(job, &view)));
    let partial = if job.state == State::Succeeded {
        ""
    } else {
        "?partial=true"
    };
    let csv = context
        .frame
        .url(&format!("/api/v1/jobs/{}/results.csv{partial}", job.id));
    parts.add(Grid {
        links: vec![
            ("Download CSV for spreadsheets", csv),
            ("All rows and plots", context.url("/results")),
        ],
        ..results::rows(context, &view, &title, &page, None)
    });
    // A saved report has no second page for these.
    if !address.is_live() {
        let overview = crate::results::overview(&app.store, job, &view, 0).await?;
        parts.add_any(results::plot(context, address, &overview, &view));
        parts.add(results::summaries(address, &overview));
    }
    Ok(())
}

async fn replayed(context: &Context, report: &Report, parts: &mut Parts) -> Result<()> {
    let (job, frame, address) = (&context.job, &context.frame, &context.frame.address);
    let Some(layout) = &job.spec.layout else {
        return Ok(());
    };
    let outcome: Option<Replay> = context.app.store.detail(job.id, Replay::DETAIL, 0).await?;
    let damage = outcome.as_ref().map(replay::damage).unwrap_or_default();
    let figure = layout_map::figure(address, layout, &report.findings, &damage).ok();
    let mapped = figure.is_some();
    parts.add_any(figure.map(|figure| figure.linked(check_link::link(frame, layout))));
    parts.add(Findings::new(frame, &report.findings, |finding| {
        mapped && layout_map::is_drawable(finding)
    }));
    if let Some(outcome) = outcome.filter(|outcome| outcome.refusal.is_none()) {
        parts.add(replay::deliveries(address, &outcome));
        parts.add(replay::guards(address, layout, &outcome));
        parts.add(replay::pieces(address, &outcome));
    }
    parts.add_any(
        report
            .fixed
            .as_ref()
            .map(|fixed| Fix::new(frame, layout, fixed)),
    );
    if job.slices > 0 && job.state != State::Queued {
        parts.add(contribution_table(context).await?);
    }
    first_rows(context, parts).await
}

/// `findings`, and then a site's map and source. The site's own findings can be lit on that map.
pub fn site(
    frame: &Frame,
    site: &CallSite,
    findings: &[Finding],
    on_map: impl Fn(&Finding) -> bool,
    parts: &mut Parts,
) {
    let own = |finding: &Finding| match site.findings.contains(finding) {
        // The map may number ranks within a communicator, and then it lights bytes alone.
        true if site.layout_note.is_some() => Finding {
            ranks: Vec::new(),
            ..finding.clone()
        },
        true => finding.clone(),
        false => Finding {
            buffer: None,
            bytes: None,
            ..finding.clone()
        },
    };
    let own: Vec<Finding> = findings.iter().map(own).collect();
    parts.add(Findings::new(frame, findings, on_map));
    let figure = site
        .layout
        .as_ref()
        .map(|layout| layout_map::figure(&frame.address, layout, &own, &[]));
    parts.add_any(
        figure
            .and_then(|figure| figure.ok())
            .map(|figure| match &site.layout_note {
                Some(note) => figure.at(&format!("{}. {note}", site.place)),
                None => figure.at(&site.place),
            }),
    );
    let (source, fix) = sites::source_and_fix(frame, site);
    parts.add(source);
    parts.add_any(fix);
}

pub async fn traced(context: &Context, report: &Report, parts: &mut Parts) -> Result<()> {
    if context.job.state == State::Queued {
        return Ok(());
    }
    let profile = context.profile().await?;
    trace_cards(&context.frame, &context.job, report, &profile, parts);
    parts.add_any(Some(logs::tail(context, None, None).await?).filter(|log| !log.text.is_empty()));
    Ok(())
}

/// All of a trace's page that needs no store.
pub fn trace_cards(
    frame: &Frame,
    job: &Job,
    report: &Report,
    profile: &Profile,
    parts: &mut Parts,
) {
    let address = &frame.address;
    let site_of = |finding: &Finding| profile.site_of(finding);
    let selected = address
        .get("finding")
        .and_then(|at: usize| report.findings.get(at));
    let worst = report
        .findings
        .iter()
        .min_by_key(|finding| finding.severity);
    let drawable = profile.sites.iter().filter(|site| site.layout.is_some());
    let drawable = drawable.max_by_key(|site| site.bytes / site.calls.max(1));
    let site_pages = frame.url(&format!("/jobs/{}/sites/", job.id));
    let add_traffic = |parts: &mut Parts| {
        // A program that was cut short has times that say little of it.
        parts.add_any(traffic::time(profile, &site_pages).filter(|_| job.state != State::Failed));
        parts.add_any(traffic::matrix(address, profile));
    };
    let has_fault = worst.is_some_and(|finding| finding.severity != Severity::Note);
    parts.add_any(stall::card(profile));
    if !has_fault {
        add_traffic(parts);
    }
    match selected.or(worst).and_then(site_of).or(drawable) {
        Some(shown) => {
            let on_map = |finding: &Finding| {
                layout_map::is_drawable(finding)
                    && site_of(finding).is_some_and(|site| site.layout.is_some())
            };
            site(frame, shown, &report.findings, on_map, parts);
        }
        None => parts.add(Findings::new(frame, &report.findings, |_| false)),
    }
    parts.add_any(super::suppressed::table(report));
    if has_fault {
        add_traffic(parts);
    }
    parts.add(functions::or_sites(address, profile, &site_pages));
    let timeline = activity::timeline(sites::lanes(profile), job.state == State::Succeeded);
    parts.add_any(timeline.map(|card| ChartCard {
        title: "Time per rank".into(),
        ..card
    }));
    if !profile.processes.is_empty() {
        parts.add(sites::processes(address, profile));
    }
}
