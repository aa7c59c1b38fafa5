//! What a job's programs printed: the end of it in a card, and all of it as a text file.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use wire::spec::Kind;

use super::Context;
use crate::error::{Problem, Result};
use crate::pages::panel::Log;
use crate::store::{LogEntry, LogQuery};

const TAIL_ENTRIES: u32 = 200;
const TAIL_BYTES: usize = 32 << 10;

/// Joins entries. With `labelled`, each line starts with its rank, and no two ranks share a line.
#[derive(Default)]
struct Joiner {
    labelled: bool,
    /// Whose line is unfinished.
    open: Option<Option<u32>>,
}

impl Joiner {
    fn text(&mut self, entries: &[LogEntry]) -> String {
        let mut text = String::new();
        for entry in entries {
            for line in entry.text.split_inclusive('\n') {
                if self.open != Some(entry.rank) {
                    text.extend(self.open.map(|_| '\n'));
                    text.extend(
                        entry
                            .rank
                            .filter(|_| self.labelled)
                            .map(|rank| format!("[{rank}] ")),
                    );
                }
                text += line;
                self.open = (!line.ends_with('\n')).then_some(entry.rank);
            }
        }
        text
    }
}

/// What a terminal would show: no colour codes, and of a redrawn line only the last drawing.
fn as_shown(text: &str) -> String {
    let line = |line: &str| {
        let mut parts = line
            .trim_end_matches('\r')
            .rsplit('\r')
            .next()
            .unwrap_or(line)
            .split("\x1b[");
        let first = parts.next().unwrap_or_default().to_owned();
        let after_code = |part: &str| {
            part.split_once(|c: char| c.is_ascii_alphabetic())
                .map_or("", |(_, rest)| rest)
                .to_owned()
        };
        first + &parts.map(after_code).collect::<String>()
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

pub async fn tail(context: &Context, rank: Option<u32>) -> Result<Log> {
    let wanted = LogQuery {
        rank,
        limit: Some(TAIL_ENTRIES),
        tail: Some(true),
        ..LogQuery::default()
    };
    let mut entries = context.app.store.logs(context.job.id, &wanted).await?;
    let mut cut = entries.len() == TAIL_ENTRIES as usize;
    let mut bytes = 0;
    let fits = |entry: &&LogEntry| {
        bytes += entry.text.len();
        bytes - entry.text.len() < TAIL_BYTES
    };
    let surplus = entries.len() - entries.iter().rev().take_while(fits).count();
    entries.drain(..surplus);
    let text = as_shown(
        &Joiner {
            labelled: rank.is_none(),
            open: None,
        }
        .text(&entries),
    );
    let start = text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES));
    cut |= surplus > 0 || start > 0;
    let query = rank.map_or(String::new(), |rank| format!("?rank={rank}"));
    Ok(Log {
        id: "log".into(),
        title: match rank {
            Some(rank) => format!("Stderr of rank {rank}"),
            None if context.job.kind == Kind::Trace => "The program's output".into(),
            None => "Stderr of all ranks".into(),
        },
        note: match (text.is_empty(), context.job.state.has_ended()) {
            (true, true) => "Nothing was written.",
            (true, false) => "Nothing yet. Lines appear as they are written.",
            _ if cut => "The end of it.",
            _ => "",
        }
        .into(),
        href: if text.is_empty() {
            String::new()
        } else {
            context.url(&format!("/log.txt{query}"))
        },
        text: text[start..].to_owned(),
    })
}

pub async fn whole(context: Context) -> Response {
    let rank = context.frame.address.get("rank");
    let joiner = Joiner {
        labelled: rank.is_none(),
        open: None,
    };
    let pages = stream::try_unfold(
        (context, joiner, None),
        move |(context, mut joiner, cursor)| async move {
            let wanted = LogQuery {
                rank,
                cursor,
                ..LogQuery::default()
            };
            let entries = context.app.store.logs(context.job.id, &wanted).await?;
            let text = joiner.text(&entries);
            Ok::<_, Problem>(
                entries
                    .last()
                    .map(|last| (text, (context, joiner, Some(last.id)))),
            )
        },
    );
    (
        [(header::CONTENT_TYPE, "text/plain; charset=utf-8")],
        Body::from_stream(pages),
    )
        .into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_never_share_a_line() {
        let entry = |rank, text: &str| LogEntry {
            id: 0,
            rank: Some(rank),
            stream: wire::frame::Stream::Stderr,
            text: text.into(),
        };
        let entries = [entry(0, "a\nb"), entry(0, "c"), entry(1, "d\n")];
        let text = Joiner {
            labelled: true,
            open: None,
        }
        .text(&entries);
        assert_eq!(text, "[0] a\n[0] bc\n[1] d\n");
    }

    #[test]
    fn progress_bars_and_colours_read_as_in_a_terminal() {
        assert_eq!(
            as_shown("10%\r90%\r\n\x1b[1;31merror\x1b[0m: x"),
            "90%\nerror: x"
        );
    }
}
