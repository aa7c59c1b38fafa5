//! A form on its way to becoming a job. Files are uploaded once, and then carried by their ids.

use axum::extract::Multipart;
use axum::extract::multipart::{Field, MultipartError};
use wire::limits::{MAX_COMMAND_BYTES, MAX_FILES};
use wire::spec::{HIDDEN, JobSpec};

use super::fields;
use super::preview::Preview;
use crate::app::App;
use crate::error::{Problem, Result};
use crate::pages::form::{Filled, Mistake};
use crate::store::File;
use crate::{input, jobs, uploads};

/// The form's fields that are no part of a job.
const CONTROLS: [&str; 4] = ["action", "scripted", "key", "from"];
const GONE: &str = "The service no longer has it.";

/// A file that was chosen and is not there. It stays in the form, and stops the job, until it is
/// replaced or unticked.
pub struct Refused {
    field: String,
    pub name: String,
    why: String,
}

impl Refused {
    /// As the form carries it. No file's name has a slash.
    pub fn value(&self) -> String {
        format!("{}/{}", self.name, self.why)
    }
}

#[derive(Default)]
pub struct Draft {
    pub form: Filled,
    files: Vec<File>,
    input: Option<File>,
    refused: Vec<Refused>,
}

pub fn broken(error: MultipartError) -> Problem {
    Problem::new(
        error.status(),
        format!("The form did not arrive whole ({error}). Send it again."),
    )
}

pub async fn text(mut field: Field<'_>) -> Result<String> {
    let mut bytes = Vec::new();
    while let Some(part) = field.chunk().await.map_err(broken)? {
        bytes.extend_from_slice(&part);
        if bytes.len() > MAX_COMMAND_BYTES {
            return Err(Problem::too_large(
                "A field may hold 128 KiB. Upload the rest as a file.",
            ));
        }
    }
    // A browser sends each end of a line as CRLF.
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
}

/// The field and the words of a refusal that the user can mend. Any other is passed on.
fn mendable(problem: Problem) -> Result<Mistake> {
    if problem.status >= 500 {
        return Err(problem);
    }
    let field = problem.field.as_deref().unwrap_or_default();
    let message = problem.detail.strip_prefix(&format!("{field}: "));
    Ok(fields::mistake(field, message.unwrap_or(&problem.detail)))
}

impl Draft {
    /// A file takes the place of the input, or of another file of its name, even if it is refused.
    fn place(&mut self, field: &str, name: &str, outcome: Result<File, String>) {
        let is_input = field == "input.file";
        self.refused
            .retain(|other| other.field != field || !is_input && other.name != name);
        match is_input {
            true => self.input = None,
            false => self.files.retain(|other| other.name != name),
        }
        match outcome {
            Ok(file) if is_input => self.input = Some(file),
            Ok(file) => self.files.push(file),
            Err(why) => self.refused.push(Refused {
                field: field.into(),
                name: name.into(),
                why,
            }),
        }
    }

    /// Takes an earlier upload. One that the service has forgotten goes by `name`.
    async fn keep(&mut self, app: &App, field: &str, id: &str, name: &str) -> Result<()> {
        match app.store.use_file(id).await? {
            Some(file) if uploads::path(app, &file).exists() => {
                self.place(field, &file.name.clone(), Ok(file));
            }
            Some(file) => self.place(field, &file.name, Err(GONE.into())),
            None => self.place(field, name, Err(GONE.into())),
        }
        Ok(())
    }

    pub async fn receive(app: &App, mut parts: Multipart) -> Result<Self> {
        let (mut draft, mut fresh) = (Self::default(), Vec::new());
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            if draft.files.len() + draft.refused.len() + fresh.len() > 2 * MAX_FILES {
                return Err(Problem::too_large(format!(
                    "A job may have {MAX_FILES} files."
                )));
            }
            match (name.as_str(), part.file_name().map(str::to_owned)) {
                ("files" | "input.file", Some(file_name)) if !file_name.is_empty() => {
                    let outcome = match uploads::save(app, &file_name, part).await {
                        Ok(file) => Ok(file),
                        Err(problem) => Err(mendable(problem)?.message),
                    };
                    fresh.push((name, file_name, outcome));
                }
                ("kept.files" | "kept.input.file", None) => {
                    let value = text(part).await?;
                    let (id, file_name) = value.split_once('/').unwrap_or((&value, &value));
                    draft
                        .keep(app, &name["kept.".len()..], id, file_name)
                        .await?;
                }
                ("refused.files" | "refused.input.file", None) => {
                    let value = text(part).await?;
                    let (file_name, why) = value.split_once('/').unwrap_or_default();
                    draft.place(&name["refused.".len()..], file_name, Err(why.into()));
                }
                (name, None)
                    if CONTROLS.contains(&name)
                        || fields::specs().any(|spec| spec.name == name) =>
                {
                    draft.form.set(name, text(part).await?);
                }
                _ => {}
            }
        }
        for (field, name, outcome) in fresh {
            draft.place(&field, &name, outcome);
        }
        Ok(draft)
    }

    pub async fn of(app: &App, spec: &JobSpec) -> Result<Self> {
        let mut draft = Self {
            form: fields::write(spec),
            ..Self::default()
        };
        for id in &spec.files {
            draft.keep(app, "files", id, id).await?;
        }
        // A folder is listed anew.
        if let Some(input) = spec.input.as_ref().filter(|input| input.folder.is_none()) {
            draft
                .keep(app, "input.file", &input.file, &input.file)
                .await?;
        }
        Ok(draft)
    }

    /// A field shows one mistake, its first.
    fn add(&mut self, mistake: Mistake) {
        if self
            .form
            .mistakes
            .iter()
            .all(|other| other.field != mistake.field)
        {
            self.form.mistakes.push(mistake);
        }
    }

    pub fn note(&mut self, problem: Problem) -> Result<()> {
        self.add(mendable(problem)?);
        Ok(())
    }

    /// Finds every mistake that can be found without reading the input. Gives the job that the
    /// other fields describe.
    pub fn judge(&mut self, app: &App) -> Result<JobSpec> {
        let missing = |one: &Refused| {
            let remedy = "Choose a file again, or untick it to go without.";
            Mistake::new(
                &one.field,
                format!("{} is not uploaded. {} {remedy}", one.name, one.why),
            )
        };
        let in_use = |one: &&Refused| fields::applies(&one.field, &self.form);
        let mut mistakes: Vec<Mistake> = self.refused.iter().filter(in_use).map(missing).collect();
        let files = self.files.iter().map(|file| file.id.as_str()).collect();
        let input = self.input.as_ref();
        let (spec, unread) = fields::read(&self.form, files, input.map(|file| file.id.as_str()));
        mistakes.extend(unread);

        let mut settled = spec.clone();
        if let Some(file) = input {
            input::settle_format(&uploads::path(app, file), &mut settled)?;
        }
        let faults = settled
            .faults()
            .into_iter()
            .chain(jobs::beyond_service(app, &spec));
        mistakes.extend(faults.map(|fault| fields::mistake(&fault.field, &fault.message)));
        mistakes.extend(self.hidden_upload(&spec));
        mistakes.into_iter().for_each(|mistake| self.add(mistake));
        Ok(spec)
    }

    /// An upload that the command names is passed over for a file of its name in the folder to run in.
    fn hidden_upload(&self, spec: &JobSpec) -> Option<Mistake> {
        let folder = std::path::Path::new(spec.cwd.as_ref()?);
        let is_named = |name: &str| {
            spec.command
                .iter()
                .any(|word| word.trim_start_matches("./") == name)
        };
        let mut names = self.files.iter().map(|file| &file.name);
        let name = names.find(|name| is_named(name) && folder.join(name).exists())?;
        let message = format!(
            "This folder has its own {name}, which would be used in place of the upload. Untick the upload, or clear this field."
        );
        Some(Mistake::new("cwd", message))
    }

    /// Whether `spec` keeps some variable's value from the job that is being edited.
    pub fn keeps_secrets(&self, spec: &JobSpec) -> bool {
        !self.form.text("from").is_empty() && spec.env.values().any(|value| value == HIDDEN)
    }

    /// Puts in the values that [`Self::keeps_secrets`] is about. No page shows them.
    pub async fn restore_secrets(&self, app: &App, spec: &mut JobSpec) -> Result<()> {
        let Some(id) = self
            .form
            .text("from")
            .parse()
            .ok()
            .filter(|_| self.keeps_secrets(spec))
        else {
            return Ok(());
        };
        let known = match app.store.job(id).await {
            Ok(job) => app.store.secret_spec(&job).await?.env,
            Err(error) => mendable(error.into()).map(|_| Default::default())?,
        };
        for (name, value) in spec.env.iter_mut().filter(|(_, value)| *value == HIDDEN) {
            let unknown = || {
                Problem::invalid(
                    "env",
                    format!("Job {id} has no value of {name} to keep. Type it."),
                )
            };
            value.clone_from(known.get(name).ok_or_else(unknown)?);
        }
        Ok(())
    }

    /// The split can be shown whatever is wrong with the rest of the job.
    pub async fn preview(&mut self, app: &App, spec: &JobSpec) -> Result<Option<Preview>> {
        let matters = |mistake: &Mistake| {
            ["ranks", "input", "split", "each"]
                .iter()
                .any(|part| mistake.is_in(part))
        };
        if spec.input.is_none() || self.form.mistakes.iter().any(matters) {
            return Ok(None);
        }
        let split_alone = JobSpec {
            ranks: spec.ranks,
            // A command for each row has a say in how the input is read.
            command: match spec.each
                && self.form.mistake("command").is_empty()
                && !spec.command.is_empty()
            {
                true => spec.command.clone(),
                false => vec!["true".into()],
            },
            each: spec.each,
            cwd: spec.cwd.clone(),
            input: spec.input.clone(),
            split: spec.split.clone(),
            ..JobSpec::default()
        };
        match jobs::resolve(app, split_alone).await {
            Ok(resolved) => Ok(resolved
                .input
                .as_ref()
                .map(|input| Preview::new(&resolved.spec, input))),
            Err(problem) => self.note(problem).map(|()| None),
        }
    }

    pub fn kept(&self, field: &str) -> &[File] {
        match field {
            "files" => &self.files,
            "input.file" => self.input.as_slice(),
            _ => &[],
        }
    }

    pub fn refused(&self, field: &str) -> Vec<&Refused> {
        self.refused
            .iter()
            .filter(|one| one.field == field)
            .collect()
    }

    /// Why the job was not submitted: the fields to mend, and the mistakes that no field shows.
    pub fn refusal(&self) -> String {
        let wrong = fields::specs().filter(|spec| !self.form.mistake(spec.name).is_empty());
        let labels: Vec<String> = wrong.map(|spec| format!("“{}”", spec.label)).collect();
        let mut sentences = vec!["Not submitted.".to_owned()];
        sentences.extend((!labels.is_empty()).then(|| format!("See {}.", labels.join(", "))));
        let unplaced = |mistake: &&Mistake| !fields::specs().any(|spec| mistake.is_in(spec.name));
        let general = self.form.mistakes.iter().filter(unplaced);
        sentences.extend(general.map(|mistake| mistake.message.clone()));
        sentences.join(" ")
    }
}
