//! All routes, behind the checks and headers that every request gets.

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::csrf::{CsrfLayer, ProtectionError};

use crate::app::App;
use crate::error::{Problem, Result};
use crate::{api, auth, metrics, pages};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(app: &App) -> anyhow::Result<Router> {
    let mut csrf = CsrfLayer::new();
    if let Some(url) = &app.config.public_url {
        csrf = csrf.add_trusted_origin(&url.origin)?;
    }
    let routes = Router::new()
        .merge(api::router())
        .merge(pages::router())
        .route("/healthz", get(healthz))
        .route("/metrics", get(metrics::report))
        .fallback(async || Problem::not_found("Nothing is at this address."))
        .layer(CatchPanicLayer::custom(|_| {
            Problem::internal("a bug stopped this request").into_response()
        }))
        .layer(csrf)
        .layer(from_fn(explain_refusals))
        .layer(from_fn_with_state(app.clone(), auth::require_token))
        .layer(from_fn_with_state(app.clone(), pages::draw_problems))
        .layer(from_fn_with_state(app.clone(), auth::check_host))
        .layer(from_fn(metrics::observe))
        .layer(from_fn(secure_headers))
        .with_state(app.clone());
    // A router's own layers run after routing, so the prefix comes off one level up.
    Ok(Router::new()
        .fallback_service(routes)
        .layer(from_fn_with_state(app.clone(), strip_prefix)))
}

async fn healthz(State(app): State<App>) -> Result<&'static str> {
    app.store.ping().await?;
    Ok("ok\n")
}

/// A proxy may pass the prefix on or take it off.
async fn strip_prefix(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let target = request
        .uri()
        .path_and_query()
        .map_or("", |target| target.as_str());
    let rest = target
        .strip_prefix(app.config.prefix())
        .filter(|_| !app.config.prefix().is_empty());
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']));
    if let Some(uri) = rest.and_then(|rest| {
        format!("/{}", rest.strip_prefix('/').unwrap_or(rest))
            .parse()
            .ok()
    }) {
        *request.uri_mut() = uri;
    }
    next.run(request).await
}

/// Gives the framework's own refusals the form of ours.
async fn explain_refusals(request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    let status = response.status();
    let is_plain = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_none_or(|kind| kind.as_bytes().starts_with(b"text/plain"));
    if !status.is_client_error() || !is_plain {
        return response;
    }
    if response.extensions().get::<ProtectionError>().is_some() {
        return Problem::new(
            status,
            "This request came from another site's page. Make it from Gatherboard's own.",
        )
        .into_response();
    }
    let allow = response.headers().get(header::ALLOW).cloned();
    let text = axum::body::to_bytes(response.into_body(), 4096)
        .await
        .unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let problem = match (
        status,
        text.strip_prefix("Failed to deserialize query string: "),
    ) {
        (_, Some(fault)) => {
            let (field, remedy) = fault.split_once(": ").unwrap_or(("query", fault));
            Problem::invalid(field, remedy)
        }
        _ if text.starts_with("Invalid URL") => {
            Problem::not_found("Nothing is at this address. An id in it must be a whole number.")
        }
        (StatusCode::METHOD_NOT_ALLOWED, _) => {
            Problem::new(status, "This address does not take that method.")
        }
        _ => Problem::new(status, text),
    };
    let mut response = problem.into_response();
    response
        .headers_mut()
        .extend(allow.map(|allow| (header::ALLOW, allow)));
    response
}

async fn secure_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
