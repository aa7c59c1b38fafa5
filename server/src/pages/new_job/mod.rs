//! `/jobs/new`: a job from a form or from an example.

mod fields;
mod preview;

use askama::Template;
use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{Multipart, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use rules::Layout;
use wire::limits::{MAX_COMMAND_BYTES, MAX_FILES};
use wire::spec::{JobSpec, Kind};

use self::fields::{INPUT, OUTPUT, PROGRAM, READING, SETTING};
use self::preview::Preview;
use super::address::{Address, Choice};
use super::form::{Filled, Mistake};
use super::frame::Frame;
use super::{Page, check, render, words};
use crate::app::App;
use crate::error::{Problem, Result};
use crate::examples::{self, Example};
use crate::store::File;
use crate::{jobs, uploads};

/// A form on its way to becoming a job. Files are uploaded once, and then carried by their ids.
#[derive(Default)]
struct Draft {
    form: Filled,
    files: Vec<File>,
    input: Option<File>,
}

#[derive(Template)]
#[template(path = "new_job.html")]
struct NewJob {
    frame: Frame,
    draft: Draft,
    examples: Vec<Choice>,
    about: &'static str,
    preview: Option<Preview>,
    curl: String,
}

fn broken(error: MultipartError) -> Problem {
    Problem::new(
        error.status(),
        format!("The form did not arrive whole ({error}). Send it again."),
    )
}

async fn text(mut field: Field<'_>) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(part) = field.chunk().await.map_err(broken)? {
        bytes.extend_from_slice(&part);
        if bytes.len() > MAX_COMMAND_BYTES {
            return Err(Problem::too_large(
                "A field may hold 128 KiB. Upload the rest as a file.",
            ));
        }
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Draft {
    /// A file takes the place of one of the same name.
    fn keep(&mut self, field: &str, file: File) {
        if field == "files" {
            self.files.retain(|other| other.name != file.name);
            self.files.push(file);
        } else {
            self.input = Some(file);
        }
    }

    /// A refusal that the user can mend goes beside its field; any other is passed on.
    fn note(&mut self, field: Option<&str>, problem: Problem) -> Result<()> {
        if problem.status >= 500 {
            return Err(problem);
        }
        let named = problem.field.as_deref().unwrap_or_default();
        let message = problem
            .detail
            .strip_prefix(&format!("{named}: "))
            .unwrap_or(&problem.detail);
        let mistake = fields::mistake(field.unwrap_or(named), message);
        if !self.form.mistakes.contains(&mistake) {
            self.form.mistakes.push(mistake);
        }
        Ok(())
    }

    async fn receive(app: &App, mut parts: Multipart) -> Result<Self> {
        let (mut draft, mut fresh) = (Self::default(), Vec::new());
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            if draft.files.len() + fresh.len() > 2 * MAX_FILES {
                return Err(Problem::too_large(format!(
                    "A job may have {MAX_FILES} files."
                )));
            }
            match (name.as_str(), part.file_name().map(str::to_owned)) {
                ("files" | "input.file", Some(file_name)) if !file_name.is_empty() => {
                    match uploads::save(app, &file_name, part).await {
                        Ok(file) => fresh.push((name, file)),
                        Err(problem) => draft.note(Some(&name), problem)?,
                    }
                }
                ("kept.files" | "kept.input.file", None) => {
                    let field = &name["kept.".len()..];
                    match app.store.file(&text(part).await?).await? {
                        Some(file) => draft.keep(field, file),
                        None => draft.form.mistakes.push(Mistake::new(
                            field,
                            "An upload has expired. Choose the file again.",
                        )),
                    }
                }
                (_, None)
                    if ["action", "scripted"].contains(&&*name)
                        || fields::specs().any(|spec| spec.name == name) =>
                {
                    draft.form.set(&name, text(part).await?);
                }
                _ => {}
            }
        }
        for (field, file) in fresh {
            draft.keep(&field, file);
        }
        Ok(draft)
    }

    async fn of(app: &App, spec: &JobSpec) -> Result<Self> {
        let mut draft = Self {
            form: fields::write(spec),
            ..Self::default()
        };
        for id in &spec.files {
            draft.files.extend(app.store.file(id).await?);
        }
        if let Some(input) = &spec.input {
            draft.input = app.store.file(&input.file).await?;
        }
        Ok(draft)
    }

    fn spec(&self, form: &Filled) -> Result<JobSpec, Vec<Mistake>> {
        let files = self.files.iter().map(|file| file.id.as_str()).collect();
        fields::read(
            form,
            files,
            self.input.as_ref().map(|file| file.id.as_str()),
        )
    }

    /// The split can be shown before there is a command.
    async fn preview(&mut self, app: &App) -> Result<Option<Preview>> {
        let mut form = Filled {
            values: self.form.values.clone(),
            ..Filled::default()
        };
        form.set("command", "true");
        let Ok(spec) = self.spec(&form) else {
            return Ok(None);
        };
        match jobs::resolve(app, spec).await {
            Ok(resolved) => Ok(resolved
                .input
                .as_ref()
                .map(|input| Preview::new(&resolved.spec, input))),
            Err(problem) => self.note(None, problem).map(|()| None),
        }
    }

    fn kept(&self, field: &str) -> &[File] {
        match field {
            "files" => &self.files,
            "input.file" => self.input.as_slice(),
            _ => &[],
        }
    }

    /// Mistakes that no field shows.
    fn general(&self) -> Vec<&Mistake> {
        let placed = |mistake: &&Mistake| fields::specs().any(|spec| mistake.is_in(spec.name));
        self.form
            .mistakes
            .iter()
            .filter(|mistake| !placed(mistake))
            .collect()
    }
}

async fn page(app: &App, frame: Frame, mut draft: Draft, about: &'static str) -> Page {
    let preview = draft.preview(app).await?;
    let sound = draft
        .spec(&draft.form)
        .ok()
        .filter(|_| draft.form.mistakes.is_empty());
    let curl = sound.map(|spec| {
        let input = draft.input.iter().filter(|_| spec.input.is_some());
        preview::curl(&spec, &draft.files.iter().chain(input).collect::<Vec<_>>())
    });
    let example = |example: &Example| Choice {
        label: example.spec.display_name(),
        href: match &example.spec.layout {
            Some(layout) => check::link(&frame, layout),
            None => Address::new(frame.url("/jobs/new"), "").with(&[("example", &example.id)]),
        },
        current: frame.address.text("example") == example.id,
    };
    let examples = examples::ALL.iter().map(example).collect();
    render(NewJob {
        frame,
        draft,
        examples,
        about,
        preview,
        curl: curl.unwrap_or_default(),
    })
}

pub async fn show(State(app): State<App>, frame: Frame) -> Page {
    if !frame.can_write {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "This token is read-only. Sign in with the full token to start a job.",
        ));
    }
    let (draft, about) = match frame.address.text("example") {
        "" => {
            let mut draft = Draft::default();
            draft.form.set("ranks", "4");
            (draft, "")
        }
        id => {
            let example = Example::find(id)?;
            (
                Draft::of(&app, &example.install(&app).await?).await?,
                example.about.as_str(),
            )
        }
    };
    page(&app, frame, draft, about).await
}

pub async fn submit(State(app): State<App>, frame: Frame, parts: Multipart) -> Result<Response> {
    let mut draft = Draft::receive(&app, parts).await?;
    let wanted = draft.form.text("action") != "preview";
    match draft.spec(&draft.form) {
        Ok(spec) if wanted && draft.form.mistakes.is_empty() => {
            match jobs::submit(&app, spec, None).await {
                Ok(job) => {
                    return Ok(
                        Redirect::to(&frame.url(&format!("/jobs/{}", job.id))).into_response()
                    );
                }
                Err(problem) => draft.note(None, problem)?,
            }
        }
        Ok(_) => {}
        Err(mistakes) => draft.form.mistakes.extend(mistakes),
    }
    // A browser logs a refused request as an error, though the page's script deals with it.
    let refused = wanted && draft.form.text("scripted").is_empty();
    let status = if refused {
        StatusCode::UNPROCESSABLE_ENTITY
    } else {
        StatusCode::OK
    };
    Ok((status, page(&app, frame, draft, "").await?).into_response())
}

/// Replays the layout that `/check` shows.
pub async fn replay(State(app): State<App>, frame: Frame, body: String) -> Result<Redirect> {
    let layout = Layout::parse(Address::of_form(&body).text("layout").as_bytes())?;
    let spec = JobSpec {
        kind: Kind::Replay,
        layout: Some(layout),
        ..JobSpec::default()
    };
    let job = jobs::submit(&app, spec, None).await?;
    Ok(Redirect::to(&frame.url(&format!("/jobs/{}", job.id))))
}
