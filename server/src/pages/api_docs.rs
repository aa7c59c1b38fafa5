//! The REST API for people, rendered from its OpenAPI description.

use askama::Template;
use serde_json::Value;

use super::frame::Frame;
use super::{Page, render};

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

fn operation(method: &str, path: String, about: &Value) -> Operation {
    let parameter = |parameter: &Value| Row {
        name: text(&parameter["name"]),
        note: format!("in {}", text(&parameter["in"])),
        kind: type_name(&parameter["schema"]),
        description: text(&parameter["description"]),
    };
    let sent = about.get("requestBody").map(|sent| body("body", sent));
    let verb = match method {
        "get" => String::new(),
        _ => format!(" -X {}", method.to_uppercase()),
    };
    let data = match sent.as_ref().map(|row| row.note.as_str()) {
        Some("application/json") => " --json @body.json",
        Some(_) => " --data-binary @FILE",
        None => "",
    };
    let responses = entries(&about["responses"]);
    Operation {
        curl: format!(
            "curl{verb} -H \"Authorization: Bearer $GATHERBOARD_TOKEN\"{data} \"$GATHERBOARD_URL{}\"",
            path.replace("{id}", "$ID")
        ),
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
        Row {
            name: name.clone(),
            note: if required { "required" } else { "" }.into(),
            kind: type_name(property),
            description: described
                .find_map(|part| part.get("description"))
                .map(text)
                .unwrap_or_default(),
        }
    };
    let own: Vec<Row> = entries(&schema["properties"]).map(property).collect();
    let own = Some(own).filter(|rows| !rows.is_empty());
    own.into_iter()
        .chain(alternatives(schema).flat_map(forms))
        .collect()
}

pub async fn show(frame: Frame) -> Page {
    render(ApiDocs::new(
        frame,
        &serde_json::json!(*crate::api::DESCRIPTION),
    ))
}

impl ApiDocs {
    fn new(frame: Frame, openapi: &Value) -> Self {
        let mut groups: Vec<(String, Vec<Operation>)> = Vec::new();
        for (path, methods) in entries(&openapi["paths"]) {
            let path = format!("/api/v1{}", path.trim_start_matches("/api/v1"));
            for (method, about) in entries(methods).filter(|(_, about)| about.is_object()) {
                let tag = super::words::capitalised(about["tags"][0].as_str().unwrap_or("routes"));
                let found = operation(method, path.clone(), about);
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
            description: text(&openapi["info"]["description"]),
            groups,
            schemas: entries(&openapi["components"]["schemas"])
                .map(schema)
                .collect(),
        }
    }
}
