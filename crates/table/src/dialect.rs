//! How a text file was saved: what the job spec says of it, and what was found.

use encoding_rs::Encoding;
use mpi_model::counted;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Format;

/// Settles what would otherwise be detected.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Dialect)]
pub struct Overrides {
    /// A WHATWG label, such as `utf-8`, `utf-16le`, `windows-1252` or `shift_jis`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
    /// The character between cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<char>,
    /// `,` turns decimal commas into points; `.` leaves every number as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal: Option<char>,
    /// The number of lines above the header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_lines: Option<u64>,
    /// `false` if a `"` is text, such as a ditto mark; `true` if it quotes cells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quotes: Option<bool>,
    /// Give the program the file's own lines, with no byte changed. The format is then `lines`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub verbatim: bool,
}

/// An override that cannot be followed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct BadOverride {
    /// Its name within the dialect.
    pub field: &'static str,
    pub message: String,
}

impl Overrides {
    pub fn validate(&self, format: Format) -> Result<(), BadOverride> {
        let bad = |field, message: String| Err(BadOverride { field, message });
        let given = [
            ("delimiter", self.delimiter.is_some(), format == Format::Csv),
            ("decimal", self.decimal.is_some(), format == Format::Csv),
            ("quotes", self.quotes.is_some(), format == Format::Csv),
            ("verbatim", self.verbatim, format == Format::Lines),
            (
                "encoding",
                self.encoding.is_some(),
                format != Format::Binary,
            ),
            (
                "skip_lines",
                self.skip_lines.is_some(),
                format != Format::Binary,
            ),
        ];
        if let Some((field, ..)) = given
            .into_iter()
            .find(|&(_, given, applies)| given && !applies)
        {
            return bad(
                field,
                format!("`{field}` has no meaning for `{format}` input. Leave it out."),
            );
        }
        if self.verbatim && (self.encoding.is_some() || self.skip_lines.is_some()) {
            return bad(
                "verbatim",
                "`verbatim` changes no byte, so it cannot go with `encoding` or `skip_lines`."
                    .into(),
            );
        }
        if let (Some(label), None) = (&self.encoding, self.encoding()) {
            let label = crate::excerpt(label.as_bytes());
            return bad(
                "encoding",
                format!(
                    "`{label}` is not a known encoding. Use a name such as `utf-8`, `utf-16le` or `windows-1252`."
                ),
            );
        }
        if self
            .delimiter
            .is_some_and(|delimiter| !can_delimit(delimiter))
        {
            return bad("delimiter", "The delimiter must be a tab, a space or an ASCII punctuation mark other than `\"`.".into());
        }
        if !matches!(self.decimal, None | Some('.' | ',')) {
            return bad("decimal", "The decimal mark must be `.` or `,`.".into());
        }
        Ok(())
    }

    pub(crate) fn encoding(&self) -> Option<&'static Encoding> {
        let label = self.encoding.as_ref()?;
        // Python's spellings, such as `latin-1` and `utf_8`, differ by a dash or an underscore.
        [
            label.clone(),
            label.replace('_', "-"),
            label.replace(['-', '_'], ""),
        ]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
    }
}

pub(crate) fn can_delimit(delimiter: char) -> bool {
    delimiter != '"' && (delimiter.is_ascii_punctuation() || matches!(delimiter, '\t' | ' '))
}

/// What had to be done to a file to make it clean.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Detected {
    pub encoding: String,
    pub bom: bool,
    pub delimiter: char,
    pub decimal: char,
    /// Whether some lines ended in CRLF or CR.
    pub carriage_returns: bool,
    /// Lines above the header: a title, a `sep=` line, empty rows.
    pub skipped_lines: u64,
    /// Empty rows dropped below the header.
    pub empty_rows: u64,
    pub final_newline_added: bool,
    /// Whether cells that start with a `"` were quoted, because it is text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quotes_are_text: bool,
}

impl Default for Detected {
    fn default() -> Self {
        Self {
            encoding: "UTF-8".into(),
            bom: false,
            delimiter: ',',
            decimal: '.',
            carriage_returns: false,
            skipped_lines: 0,
            empty_rows: 0,
            final_newline_added: false,
            quotes_are_text: false,
        }
    }
}

impl Detected {
    /// Whether the file was used as it is.
    pub fn is_clean(&self) -> bool {
        *self == Self::default()
    }

    /// One sentence for a person.
    pub fn sentence(&self) -> String {
        if self.is_clean() {
            return "Read as UTF-8 and used as it is.".into();
        }
        let traits = [
            self.bom.then(|| "a byte-order mark".into()),
            (self.delimiter != ',')
                .then(|| format!("{} between cells", delimiter_name(self.delimiter))),
            (self.decimal == ',').then(|| "decimal commas".into()),
            self.quotes_are_text.then(|| "quotes as text".into()),
            self.carriage_returns.then(|| "CRLF or CR line ends".into()),
            self.final_newline_added.then(|| "no final newline".into()),
        ];
        let skipped = [
            (self.skipped_lines > 0)
                .then(|| format!("{} at the top", counted(self.skipped_lines, "line"))),
            (self.empty_rows > 0).then(|| counted(self.empty_rows, "empty row")),
        ];
        format!(
            "Read as {}{}{}.",
            self.encoding,
            listed(" with ", traits),
            listed("; skipped ", skipped)
        )
    }
}

pub(crate) fn delimiter_name(delimiter: char) -> String {
    match delimiter {
        ',' => "commas".into(),
        ';' => "semicolons".into(),
        '\t' => "tabs".into(),
        ' ' => "spaces".into(),
        other => format!("`{other}`"),
    }
}

fn listed(lead: &str, items: impl IntoIterator<Item = Option<String>>) -> String {
    match items.into_iter().flatten().collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => format!("{lead}{only}"),
        [most @ .., last] => format!("{lead}{} and {last}", most.join(", ")),
    }
}
