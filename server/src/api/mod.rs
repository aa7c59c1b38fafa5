//! The REST API. Each route is registered together with its OpenAPI description.

mod check;
mod diff;
mod events;
mod files;
mod handler;
mod jobs;
mod master;
mod outputs;
mod records;
mod results;
mod trace;
pub mod types;

use std::sync::LazyLock;

use axum::Router;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, OpenApi, Ref, ResponseBuilder};
use utoipa_axum::routes;

pub use self::handler::{Routes, read_body};
use crate::app::App;
use crate::error::Problem;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Gatherboard", description = "Run MPI jobs, and see what each rank contributed and whether the buffers were right."),
    components(schemas(Problem)),
    security(("token" = []))
)]
struct Base;

fn routes() -> Routes {
    let v1 = Routes::new()
        .merge(files::routes())
        .merge(jobs::routes())
        .merge(records::routes())
        .merge(events::routes())
        .merge(results::routes())
        .merge(diff::routes())
        .merge(outputs::routes())
        .merge(check::routes())
        .merge(trace::routes())
        .routes(routes!(openapi_json));
    Routes::with_openapi(<Base as utoipa::OpenApi>::openapi()).nest("/api/v1", v1)
}

pub fn router() -> Router<App> {
    Router::from(routes()).merge(master::router())
}

pub static DESCRIPTION: LazyLock<OpenApi> = LazyLock::new(|| {
    let mut api = routes().into_openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components
        .get_or_insert_default()
        .add_security_scheme("token", bearer);
    let problem = ContentBuilder::new()
        .schema(Some(Ref::from_schema_name("Problem")))
        .build();
    let refusal = ResponseBuilder::new()
        .description("A refusal, with its remedy")
        .content("application/problem+json", problem)
        .build();
    for path in api.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.delete]
            .into_iter()
            .flatten()
        {
            operation
                .responses
                .responses
                .insert("default".into(), refusal.clone().into());
        }
    }
    api
});

/// This description
#[utoipa::path(get, path = "/openapi.json", tag = "service", responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
async fn openapi_json(axum::extract::State(app): axum::extract::State<App>) -> axum::Json<OpenApi> {
    let mut api = DESCRIPTION.clone();
    api.servers = Some(app.config.prefix())
        .filter(|prefix| !prefix.is_empty())
        .map(|prefix| vec![utoipa::openapi::Server::new(prefix)]);
    axum::Json(api)
}
