//! The curl commands that pages offer, which work as they are pasted.

use askama::Template;

use super::frame::Frame;
use super::words;
use crate::app::App;

/// Drawn, it says where the commands get their token.
#[derive(Template)]
#[template(path = "parts/curl_note.html")]
pub struct Curl {
    /// The service's address, as the page's reader reaches it.
    url: String,
    /// The file that holds the reader's own token. The token itself is in no page.
    token_file: String,
}

impl Curl {
    pub fn new(app: &App, frame: &Frame) -> Self {
        let name = if frame.can_write {
            "token"
        } else {
            "read-token"
        };
        Self {
            url: frame.absolute(""),
            token_file: app.data_dir.path().join(name).display().to_string(),
        }
    }

    /// A command up to its options. `target` goes between double quotes, so it may use a variable.
    pub fn request(&self, target: &str) -> String {
        let token = format!(
            "${{GATHERBOARD_TOKEN:-$(cat {})}}",
            quoted(&self.token_file)
        );
        let url = &self.url;
        format!("curl -gsS \"{url}{target}\" \\\n  -H \"Authorization: Bearer {token}\"")
    }
}

pub fn quoted(word: &str) -> String {
    words::command(&[word.to_owned()])
}

/// The options that send `json` as the body.
pub fn json_body(json: &serde_json::Value) -> String {
    let json = json.to_string().replace('\'', "'\\''");
    format!(" \\\n  -H 'Content-Type: application/json' \\\n  -d '{json}'")
}
