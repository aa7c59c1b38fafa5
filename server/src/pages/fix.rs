//! A corrected layout, as code to paste.

use askama::Template;
use rules::{Language, Layout, as_code};

use super::check_link;
use super::frame::Frame;

/// Longer code is cut short by `as_code`; this guards against a huge datatype.
const LONGEST: usize = 48 << 10;

struct Listing {
    language: &'static str,
    text: String,
}

#[derive(Template)]
#[template(path = "parts/fix.html")]
pub struct Fix {
    changes: String,
    listings: Vec<Listing>,
    /// The one that is shown first.
    language: Language,
    href: String,
}

fn changes(before: &Layout, after: &Layout) -> String {
    macro_rules! differing {
        ($($field:ident)*) => {
            [$((before.$field != after.$field).then_some(stringify!($field))),*]
        };
    }
    let names = differing!(collective datatype count counts displs buffer_len buffer_bytes buffer_lens
        buffer_offset_bytes rank_counts rank_displs rank_datatype rank_datatypes rank_buffer_lens
        rank_buffer_bytes root in_place large_count reduce_op);
    let names: Vec<&str> = names.into_iter().flatten().collect();
    match names.is_empty() {
        true => String::new(),
        false => format!("Changes {}.", names.join(", ")),
    }
}

impl Fix {
    pub fn new(frame: &Frame, layout: &Layout, fixed: &Layout) -> Self {
        let listing = |&language: &Language| Listing {
            language: language.as_str(),
            text: as_code(layout, fixed, language),
        };
        let mut listings: Vec<Listing> = Language::ALL.iter().map(listing).collect();
        if listings.iter().any(|listing| listing.text.len() > LONGEST) {
            listings.clear();
        }
        Self {
            changes: changes(layout, fixed),
            listings,
            language: Language::C,
            href: check_link::link(frame, fixed),
        }
    }

    pub fn opened_in(self, language: Language) -> Self {
        Self { language, ..self }
    }
}
