//! What differs in what two jobs were given: their specs, and their programs' files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use wire::frame::{PROGRAM_FILES, ProgramFile};
use wire::spec::HIDDEN;

use crate::error::Result;
use crate::model::JobId;
use crate::store::{Job, Store};
use crate::words;

const LONGEST_VALUE: usize = 2000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// A field's path, such as `split.halo`, or a file's name.
    pub name: String,
    /// Null where the job has none.
    pub values: [Option<String>; 2],
}

type Named = BTreeMap<String, String>;

fn changes(sides: &[Named; 2]) -> Vec<Change> {
    let names: BTreeSet<&String> = sides.iter().flat_map(Named::keys).collect();
    let change = |name: &String| {
        let values = sides.each_ref().map(|side| side.get(name));
        (values[0] != values[1]).then(|| Change {
            name: name.clone(),
            values: values.map(|value| value.map(|value| words::clipped(value, LONGEST_VALUE))),
        })
    };
    names.into_iter().filter_map(change).collect()
}

fn flatten(path: &str, value: &Value, fields: &mut Named) {
    match value {
        Value::Object(parts) => {
            for (name, part) in parts {
                let dot = if path.is_empty() { "" } else { "." };
                flatten(&format!("{path}{dot}{name}"), part, fields);
            }
        }
        Value::Null => {}
        Value::String(text) => drop(fields.insert(path.into(), text.clone())),
        other => drop(fields.insert(path.into(), other.to_string())),
    }
}

/// An upload's name, and the start of its SHA-256.
async fn upload(store: &Store, id: &str) -> Result<(String, String)> {
    Ok(match store.file(id).await? {
        Some(file) => (file.name, format!("sha256:{:.16}", file.hash)),
        None => (id.into(), id.into()),
    })
}

async fn fields(store: &Store, job: &Job) -> Result<Named> {
    let (spec, mut fields) = (store.secret_spec(job).await?, Named::new());
    flatten("", &json!(spec), &mut fields);
    if !spec.command.is_empty() {
        fields.insert("command".into(), words::command(&spec.command));
    }
    if let Some(input) = &spec.input {
        let (name, hash) = upload(store, &input.file).await?;
        fields.insert("input.file".into(), format!("{name} ({hash})"));
    }
    fields.remove("files");
    for id in &spec.files {
        let (name, hash) = upload(store, id).await?;
        fields.insert(format!("files.{name}"), hash);
    }
    Ok(fields)
}

pub(super) async fn spec(store: &Store, jobs: [&Job; 2]) -> Result<Vec<Change>> {
    let sides = [fields(store, jobs[0]).await?, fields(store, jobs[1]).await?];
    let mut changes = changes(&sides);
    for change in changes
        .iter_mut()
        .filter(|one| one.name.starts_with("env."))
    {
        change
            .values
            .iter_mut()
            .flatten()
            .for_each(|value| HIDDEN.clone_into(value));
    }
    Ok(changes)
}

pub(super) async fn program(store: &Store, ids: [JobId; 2]) -> Result<Option<Vec<Change>>> {
    let files_of = |id| store.detail::<Vec<ProgramFile>>(id, PROGRAM_FILES, 0);
    let Some((a, b)) = files_of(ids[0]).await?.zip(files_of(ids[1]).await?) else {
        return Ok(None);
    };
    // A file that the program writes is no part of it.
    let written = a.iter().chain(&b).filter(|file| file.is_output);
    let written: Vec<&str> = written.map(|file| file.name.as_str()).collect();
    let digests = [&a, &b].map(|files| {
        let read = files
            .iter()
            .filter(|file| !written.contains(&file.name.as_str()));
        read.map(|file| (file.name.clone(), file.digest.clone()))
            .collect()
    });
    Ok(Some(changes(&digests)))
}
