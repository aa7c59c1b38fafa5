//! The REST API for people, rendered from its OpenAPI description.

use askama::Template;
use axum::extract::State;
use serde_json::Value;
use wire::spec::Kind;

use super::curl::{Curl, json_body, quoted};
use super::frame::Frame;
use super::{Page, render};
use crate::app::App;
use crate::model;
use crate::model::JobId;
use crate::store::JobFilter;

/// A type in words, and the schema that it leads to, if any.
#[derive(Default)]
struct TypeName {
    text: String,
    schema: String,
}

/// A parameter, a response or a property.
struct Row {
    name: String,
    note: String,
    kind: TypeName,
    description: String,
}

struct Operation {
    method: String,
    path: String,
    summary: String,
    description: String,
    request: Vec<Row>,
    responses: Vec<Row>,
    curl: String,
}

struct Schema {
    name: String,
    description: String,
    kind: TypeName,
    /// One list of properties for each form that the value may take.
    forms: Vec<Vec<Row>>,
}

#[derive(Template)]
#[template(path = "api_docs.html")]
struct ApiDocs {
    frame: Frame,
    curl: Curl,
    description: String,
    groups: Vec<(String, Vec<Operation>)>,
    schemas: Vec<Schema>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    let all = ["oneOf", "anyOf", "allOf"].into_iter();
    all.flat_map(|key| items(&schema[key]))
}

fn type_name(schema: &Value) -> TypeName {
    if let Some(reference) = schema["$ref"].as_str() {
        let name = reference.rsplit('/').next().unwrap_or_default().to_owned();
        return TypeName {
            text: name.clone(),
            schema: name,
        };
    }
    if schema["items"].is_object() {
        let inner = type_name(&schema["items"]);
        return TypeName {
            text: format!("array of {}", inner.text),
            ..inner
        };
    }
    let parts: Vec<TypeName> = alternatives(schema).map(type_name).collect();
    let mut names: Vec<String> = match &schema["type"] {
        _ if schema["enum"].is_array() => items(&schema["enum"]).map(Value::to_string).collect(),
        Value::String(name) => vec![name.clone()],
        Value::Array(names) => names.iter().map(text).collect(),
        _ => parts.iter().map(|part| part.text.clone()).collect(),
    };
    names.dedup();
    names.sort_by_key(|name| name == "null");
    let mut schemas = parts.into_iter().map(|part| part.schema);
    TypeName {
        text: names.join(" | "),
        schema: schemas.find(|name| !name.is_empty()).unwrap_or_default(),
    }
}

/// A row for a request's or a response's body.
fn body(name: &str, body: &Value) -> Row {
    let content = entries(&body["content"]).next();
    Row {
        name: name.into(),
        note: content.map(|(media, _)| media.clone()).unwrap_or_default(),
        kind: content
            .map(|(_, c)| type_name(&c["schema"]))
            .unwrap_or_default(),
        description: text(&body["description"]),
    }
}

/// The newest job of each kind that has something to read.
async fn sample_jobs(app: &App) -> Vec<(Kind, JobId)> {
    let mut samples = Vec::new();
    for kind in Kind::ALL {
        let filter = JobFilter {
            kind: Some(kind),
            state: (kind != Kind::Trace).then_some(model::State::Succeeded),
            ..JobFilter::default()
        };
        // The page is of use without a database too.
        let found = app.store.jobs(&filter, 1).await;
        let Ok((jobs, _)) = found else { break };
        samples.extend(jobs.iter().map(|job| (kind, job.id)));
    }
    samples
}

/// The shell's word for the job in `path`. Only a command that reads falls back on a sample.
fn job_word(method: &str, path: &str, samples: &[(Kind, JobId)]) -> String {
    let wanted = match path.rsplit('/').next().unwrap_or_default() {
        "replay" => Kind::Replay,
        "sites" | "sites.csv" | "traffic" | "traffic.csv" | "sizes.csv" => Kind::Trace,
        _ => Kind::Run,
    };
    match samples.iter().find(|(kind, _)| *kind == wanted) {
        Some((_, id)) if method == "get" => format!("${{JOB:-{id}}}"),
        _ => "${JOB:?set it to the id of a job}".into(),
    }
}

/// A whole request, made of the description's examples.
fn command(curl: &Curl, method: &str, target: &str, about: &Value) -> String {
    let needed =
        items(&about["parameters"]).filter(|one| one["in"] == "query" && one["required"] == true);
    let query: Vec<_> = needed
        .map(|one| (text(&one["name"]), text(&one["example"])))
        .collect();
    let target = match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{target}?{query}"),
        _ => target.to_owned(),
    };
    let request = curl.request(&target);
    let answers = &about["responses"]["200"]["content"];
    let only_gives = |media: &str| entries(answers).map(|(name, _)| name).eq([media]);
    match entries(&about["requestBody"]["content"]).next() {
        Some((media, body)) if media == "application/json" => {
            request + &json_body(&body["example"])
        }
        Some(_) if target.ends_with("/imports") => format!(
            "tar -c -C \"${{RECORDING:?set it to the folder that record wrote}}\" . | {request} \\\n  --data-binary @-"
        ),
        Some((_, body)) => {
            let lines = quoted(&text(&body["example"]).replace('\n', "\\n"));
            format!("printf {lines} | {request} \\\n  --data-binary @-")
        }
        None if method != "get" => format!("{request} -X {}", method.to_uppercase()),
        None if only_gives("text/event-stream") => request + " --no-buffer",
        // curl does not write binary data to a terminal.
        None if only_gives("application/octet-stream") || only_gives("application/x-tar") => {
            request + " --remote-name"
        }
        None => request,
    }
}

fn operation(method: &str, path: String, about: &Value, curl: String) -> Operation {
    let parameter = |parameter: &Value| Row {
        name: text(&parameter["name"]),
        note: format!("in {}", text(&parameter["in"])),
        kind: type_name(&parameter["schema"]),
        description: text(&parameter["description"]),
    };
    let sent = about.get("requestBody").map(|sent| body("body", sent));
    let responses = entries(&about["responses"]);
    Operation {
        curl,
        method: method.into(),
        path,
        summary: text(&about["summary"]),
        description: text(&about["description"]),
        request: items(&about["parameters"])
            .map(parameter)
            .chain(sent)
            .collect(),
        responses: responses.map(|(status, sent)| body(status, sent)).collect(),
    }
}

fn forms(schema: &Value) -> Vec<Vec<Row>> {
    let property = |(name, property): (&String, &Value)| {
        let required = items(&schema["required"]).any(|other| other == name);
        let mut described = std::iter::once(property).chain(alternatives(property));
        let row = Row {
            name: name.clone(),
            note: if required { "required" } else { "" }.into(),
            kind: type_name(property),
            description: described
                .find_map(|part| part.get("description"))
                .map(text)
                .unwrap_or_default(),
        };
        // An object that has no schema of its own is spelt out here.
        let within = forms(property).into_iter().flatten().map(|inner| Row {
            name: format!("{name}.{}", inner.name),
            ..inner
        });
        std::iter::once(row).chain(within).collect::<Vec<_>>()
    };
    let own: Vec<Row> = entries(&schema["properties"]).flat_map(property).collect();
    let own = Some(own).filter(|rows| !rows.is_empty());
    own.into_iter()
        .chain(alternatives(schema).flat_map(forms))
        .collect()
}

pub async fn show(State(app): State<App>, frame: Frame) -> Page {
    let (curl, samples) = (Curl::new(&app, &frame), sample_jobs(&app).await);
    let openapi = serde_json::json!(*crate::api::DESCRIPTION);
    render(ApiDocs::new(frame, curl, &samples, &openapi))
}

impl ApiDocs {
    fn new(frame: Frame, curl: Curl, samples: &[(Kind, JobId)], openapi: &Value) -> Self {
        let mut groups: Vec<(String, Vec<Operation>)> = Vec::new();
        for (path, methods) in entries(&openapi["paths"]) {
            let path = format!("/api/v1{}", path.trim_start_matches("/api/v1"));
            for (method, about) in entries(methods).filter(|(_, about)| about.is_object()) {
                let tag = super::words::capitalised(about["tags"][0].as_str().unwrap_or("routes"));
                let job = job_word(method, &path, samples);
                let other = job.replace("JOB", "OTHER");
                let target = path.replace("{id}", &job).replace("{other}", &other);
                let target = target.replace(
                    "{output}",
                    "${OUTPUT:?set it to the number that ends a url}",
                );
                let command = command(&curl, method, &target, about);
                let found = operation(method, path.clone(), about, command);
                match groups.iter_mut().find(|(name, _)| *name == tag) {
                    Some((_, operations)) => operations.push(found),
                    None => groups.push((tag, vec![found])),
                }
            }
        }
        let schema = |(name, schema): (&String, &Value)| Schema {
            name: name.clone(),
            description: text(&schema["description"]),
            kind: type_name(schema),
            forms: forms(schema),
        };
        Self {
            frame,
            curl,
            description: text(&openapi["info"]["description"]),
            groups,
            schemas: entries(&openapi["components"]["schemas"])
                .map(schema)
                .collect(),
        }
    }
}
