//! `/jobs/new`: a job from a form, from an example, or from an earlier job.

mod command;
mod draft;
mod fields;
mod preview;

use askama::Template;
use axum::extract::{Multipart, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use wire::spec::JobSpec;

use self::draft::Draft;
pub use self::draft::{broken, text};
use self::fields::{INPUT, OUTPUT, PROGRAM, READING, SETTING, TASKS};
use self::preview::Preview;
use super::address::{Address, Choice};
use super::curl::Curl;
use super::frame::Frame;
use super::{Page, actions, check_link, render, words};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::examples::{self, Example};

#[derive(Template)]
#[template(path = "new_job.html")]
struct NewJob {
    frame: Frame,
    draft: Draft,
    examples: Vec<Choice>,
    about: String,
    preview: Option<Preview>,
    curl: Curl,
    /// The same job with curl; empty while it has mistakes.
    commands: String,
    keeps_secrets: bool,
    /// Whether the job was asked for.
    was_refused: bool,
}

async fn page(app: &App, frame: Frame, mut draft: Draft, spec: &JobSpec, about: String) -> Page {
    let preview = draft.preview(app, spec).await?;
    let (curl, keeps_secrets) = (Curl::new(app, &frame), draft.keeps_secrets(spec));
    let is_sound = draft.form.mistakes.is_empty() && !spec.command.is_empty();
    let commands = (is_sound && !keeps_secrets).then(|| {
        let input = draft
            .kept("input.file")
            .iter()
            .filter(|_| spec.input.is_some());
        preview::commands(&curl, spec, draft.kept("files").iter().chain(input))
    });
    let example = |example: &Example| Choice {
        label: example.spec.display_name(),
        href: match &example.spec.layout {
            Some(layout) => check_link::link(&frame, layout),
            None => Address::new(frame.url("/jobs/new"), "").with(&[("example", &example.id)]),
        },
        current: frame.address.text("example") == example.id,
    };
    let examples = examples::ALL.iter().map(example).collect();
    render(NewJob {
        was_refused: is_wanted(&draft),
        frame,
        draft,
        examples,
        about,
        preview,
        curl,
        commands: commands.unwrap_or_default(),
        keeps_secrets,
    })
}

/// Whether the form was sent to be run, rather than to be previewed.
fn is_wanted(draft: &Draft) -> bool {
    draft.form.text("action") == "run"
}

pub async fn show(State(app): State<App>, frame: Frame) -> Result<Response> {
    if !frame.can_write {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "This token is read-only. Sign in with the full token to start a job.",
        ));
    }
    let (mut draft, about) = match (frame.address.get("from"), frame.address.text("example")) {
        (Some(id), _) => {
            let spec = app.store.job(id).await?.spec;
            if spec.layout.is_some() || spec.recording.is_some() {
                // A layout is edited in Check, to which its job's page leads. A recording is not edited at all.
                return Ok(Redirect::to(&frame.url(&format!("/jobs/{id}"))).into_response());
            }
            let mut draft = Draft::of(&app, &spec).await?;
            draft.form.set("from", id.to_string());
            let about = format!("Filled in from job {id}, which stays as it is.");
            (draft, about)
        }
        (None, "") => {
            let mut draft = Draft::default();
            draft.form.set("ranks", "4");
            (draft, String::new())
        }
        (None, id) => {
            let example = Example::find(id)?;
            let spec = example.install(&app).await?;
            (Draft::of(&app, &spec).await?, example.about.clone())
        }
    };
    let spec = draft.judge(&app)?;
    // A form that is yet to be filled in has no mistakes.
    if spec.command.is_empty() {
        draft.form.mistakes.clear();
    }
    Ok(page(&app, frame, draft, &spec, about)
        .await?
        .into_response())
}

pub async fn submit(State(app): State<App>, frame: Frame, parts: Multipart) -> Result<Response> {
    let mut draft = Draft::receive(&app, parts).await?;
    if draft.form.text("action") != "preview" {
        draft.form.set("action", "run");
    }
    let spec = draft.judge(&app)?;
    let mut whole = spec.clone();
    if let Err(problem) = draft.restore_secrets(&app, &mut whole).await {
        draft.note(problem)?;
    }
    if is_wanted(&draft) && draft.form.mistakes.is_empty() {
        match actions::submit(&app, &frame, whole, draft.form.text("key")).await {
            Ok(to_job) => return Ok(to_job.into_response()),
            Err(problem) => draft.note(problem)?,
        }
    }
    // A browser logs a refused request as an error, though the page's script deals with it.
    let status = match is_wanted(&draft) && draft.form.text("scripted").is_empty() {
        true => StatusCode::UNPROCESSABLE_ENTITY,
        false => StatusCode::OK,
    };
    Ok((
        status,
        page(&app, frame, draft, &spec, String::new()).await?,
    )
        .into_response())
}
