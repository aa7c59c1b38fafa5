//! Uploading files.

use axum::Json;
use axum::body::{Body, HttpBody};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use super::types::Upload;
use crate::app::App;
use crate::error::Result;
use crate::uploads;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(upload))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Named {
    /// The name that a program finds the file under.
    #[serde(default)]
    #[param(required = true, example = "data.csv")]
    name: String,
}

/// Upload a file
///
/// The body is the file itself. Its id goes in a job's `input.file` or `files`.
#[utoipa::path(post, path = "/files", tag = "files", params(Named),
    request_body(content = String, content_type = "application/octet-stream", example = "x,y\n1,2\n"),
    responses((status = 201, description = "The upload", body = Upload)))]
async fn upload(
    State(app): State<App>,
    Query(named): Query<Named>,
    body: Body,
) -> Result<(StatusCode, Json<Upload>)> {
    if body.size_hint().lower() > app.config.max_upload {
        return Err(uploads::too_large(&app));
    }
    let file = uploads::save(&app, &named.name, body.into_data_stream()).await?;
    Ok((StatusCode::CREATED, Json(file.into())))
}
