//! Style sheets, scripts and fonts, from inside the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;
use sha2::{Digest, Sha256};

#[derive(Embed)]
#[folder = "../static"]
struct Assets;

/// Part of every asset's address, and different whenever any asset is, so browsers may keep them for good.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Sha256::new();
    for file in Assets::iter().filter_map(|name| Assets::get(&name)) {
        digest.update(file.metadata.sha256_hash());
    }
    hex::encode(&digest.finalize()[..6])
});

/// The style sheets that need no other file.
pub const STYLE_SHEETS: [&str; 4] = ["base", "controls", "content", "charts"];

pub fn inline_styles() -> String {
    let sheets = STYLE_SHEETS.iter();
    sheets
        .filter_map(|name| Assets::get(&format!("css/{name}.css")))
        .map(|file| String::from_utf8_lossy(&file.data).into_owned())
        .collect()
}

pub async fn serve(Path((version, name)): Path<(String, String)>) -> Response {
    let Some(file) = Assets::get(&name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "text/plain; charset=utf-8",
    };
    let keep = match version == *VERSION {
        true => "public, max-age=31536000, immutable",
        false => "no-cache",
    };
    let headers = [
        (header::CONTENT_TYPE, media_type),
        (header::CACHE_CONTROL, keep),
    ];
    (headers, file.data).into_response()
}
