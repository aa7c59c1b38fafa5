//! What a job's programs printed: the end of it in a card, and all of it as a text file.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use wire::spec::Kind;

use super::Context;
use crate::error::{Problem, Result};
use crate::model::JobId;
use crate::pages::panel::Log;
use crate::store::{LogEntry, LogQuery, Store};

const TAIL_ENTRIES: u32 = 200;
const TAIL_BYTES: usize = 32 << 10;

/// Joins entries. With `labelled`, each line starts with its rank, and so does each redrawing of
/// it after a `\r`. No two ranks share a line.
#[derive(Default)]
struct Joiner {
    labelled: bool,
    /// Whose line is unfinished.
    open: Option<Option<u32>>,
    /// The last character was a `\r`.
    returned: bool,
}

impl Joiner {
    fn new(labelled: bool) -> Self {
        Self {
            labelled,
            ..Self::default()
        }
    }

    fn text(&mut self, entries: &[LogEntry]) -> String {
        let mut text = String::new();
        for entry in entries {
            for part in entry.text.split_inclusive(['\n', '\r']) {
                let starts = self.open != Some(entry.rank);
                text.extend(self.open.filter(|_| starts).map(|_| '\n'));
                if self.labelled && (starts || self.returned && !part.starts_with(['\n', '\r'])) {
                    text.extend(entry.rank.map(|rank| format!("[{rank}] ")));
                }
                text += part;
                self.open = (!part.ends_with('\n')).then_some(entry.rank);
                self.returned = part.ends_with('\r');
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

/// The end of a log as it would be shown, and whether there is more before it.
async fn end_of(
    store: &Store,
    id: JobId,
    rank: Option<u32>,
    slice: Option<u32>,
) -> Result<(String, bool)> {
    let wanted = LogQuery {
        rank,
        slice,
        limit: Some(TAIL_ENTRIES),
        tail: Some(true),
        ..LogQuery::default()
    };
    let mut entries = store.logs(id, &wanted).await?;
    let is_full = entries.len() == TAIL_ENTRIES as usize;
    let mut bytes = 0;
    let fits = |entry: &&LogEntry| {
        bytes += entry.text.len();
        bytes - entry.text.len() < TAIL_BYTES
    };
    let surplus = entries.len() - entries.iter().rev().take_while(fits).count();
    entries.drain(..surplus);
    let text = as_shown(&Joiner::new(rank.is_none()).text(&entries));
    let start = text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES));
    // Half a line would have lost its rank.
    let whole_lines = text[start..].split_once('\n').filter(|_| start > 0);
    let shown = whole_lines.map_or(&text[start..], |(_, rest)| rest);
    Ok((shown.to_owned(), is_full || surplus > 0 || start > 0))
}

/// The stderr of all ranks, of one, or of one of its slices.
pub async fn tail(context: &Context, rank: Option<u32>, slice: Option<u32>) -> Result<Log> {
    let (store, job) = (&context.app.store, &context.job);
    let sources = store.log_sources(job.id, rank, slice).await?;
    // Slices that a rerun kept did not run again, so what they wrote is with the job that ran them.
    let source = match sources[..] {
        [only] if rank.is_some() => only,
        _ => job.id,
    };
    // Logs stored by 0.1.0 do not tell a rank's slices apart.
    let slice = match slice {
        Some(_) if !store.has_logs_of_slices(source, rank).await? => None,
        slice => slice,
    };
    let (text, cut) = end_of(store, source, rank, slice).await?;
    let address = |id: JobId, page: &str| {
        let query = [("rank", rank), ("slice", slice)]
            .into_iter()
            .filter(|pair| pair.1.is_some());
        let query = serde_urlencoded::to_string(Vec::from_iter(query)).unwrap_or_default();
        context
            .frame
            .url(format!("/jobs/{id}/{page}?{query}").trim_end_matches('?'))
    };
    let mut links = Vec::from_iter(
        (!text.is_empty()).then(|| ("Whole log".into(), address(source, "log.txt"))),
    );
    let is_gone = |id| async move { store.has_job(id).await.map(|exists| !exists) };
    let mut notes = vec![match (text.is_empty(), job.state.has_ended()) {
        _ if source != job.id && is_gone(source).await? => {
            format!("This was kept from job {source}, whose stderr was deleted with it.")
        }
        (true, _) if source != job.id => {
            format!("This was kept from job {source}, where nothing was written.")
        }
        _ if source != job.id => format!("This was kept from job {source}, and written there."),
        (true, true) if sources.iter().any(|&id| id != job.id) => {
            "The slices that ran in this job wrote nothing.".into()
        }
        (true, true) => "Nothing was written.".into(),
        (true, false) => "Nothing yet. Lines appear as they are written.".into(),
        _ => String::new(),
    }];
    notes.extend(cut.then(|| "The end of it.".into()));
    for &id in sources.iter().filter(|&&id| id != source && id != job.id) {
        if is_gone(id).await? {
            notes.push(format!(
                "The stderr of slices kept from job {id} was deleted with it."
            ));
        } else {
            notes.push(format!(
                "The stderr of slices kept from job {id} is with that job."
            ));
            links.push((format!("Log of job {id}"), address(id, "log.txt")));
        }
    }
    Ok(Log {
        id: "log".into(),
        title: match (rank, slice) {
            (Some(rank), Some(slice)) => format!("Stderr of slice {slice}, on rank {rank}"),
            (Some(rank), None) => format!("Stderr of rank {rank}"),
            _ if job.kind == Kind::Trace => "The program's output".into(),
            _ => "Stderr of all ranks".into(),
        },
        note: notes.join(" ").trim_start().into(),
        text,
        links,
    })
}

/// The stderr of the first slice that failed, which is the one that the job's summary tells of, or
/// of the first on one `rank`. `None` if nothing was written that is known to be that slice's.
pub async fn of_failure(context: &Context, rank: Option<u32>) -> Result<Option<Log>> {
    let (store, job) = (&context.app.store, &context.job);
    let log = match store.first_failure(job.id, rank).await? {
        None if rank.is_some() => return Ok(None),
        None => tail(context, None, None).await?,
        Some((rank, _, true)) => tail(context, Some(rank), None).await?,
        Some((rank, slice, _)) if store.has_logs_of_slices(job.id, Some(rank)).await? => {
            tail(context, Some(rank), Some(slice)).await?
        }
        Some(_) => return Ok(None),
    };
    Ok(Some(log).filter(|log| !log.text.is_empty()))
}

pub async fn whole(context: Context) -> Response {
    let address = &context.frame.address;
    let (rank, slice) = (address.get("rank"), address.get("slice"));
    let joiner = Joiner::new(rank.is_none());
    let pages = stream::try_unfold(
        (context, joiner, None),
        move |(context, mut joiner, cursor)| async move {
            let wanted = LogQuery {
                rank,
                slice,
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

    fn joined(entries: &[(u32, &str)]) -> String {
        let entry = |&(rank, text): &(u32, &str)| LogEntry {
            id: 0,
            rank: Some(rank),
            stream: wire::frame::Stream::Stderr,
            text: text.into(),
        };
        Joiner::new(true).text(&Vec::from_iter(entries.iter().map(entry)))
    }

    #[test]
    fn ranks_never_share_a_line() {
        assert_eq!(
            joined(&[(0, "a\nb"), (0, "c"), (1, "d\n")]),
            "[0] a\n[0] bc\n[1] d\n"
        );
    }

    #[test]
    fn a_redrawn_line_keeps_its_rank() {
        let entries = [
            (0, "\r10%\r"),
            (0, "20%\r"),
            (1, "dos\r"),
            (1, "\na\rb\r\r\n"),
        ];
        assert_eq!(as_shown(&joined(&entries)), "[0] 20%\n[1] dos\n[1] b");
    }

    #[test]
    fn progress_bars_and_colours_read_as_in_a_terminal() {
        assert_eq!(
            as_shown("10%\r90%\r\n\x1b[1;31merror\x1b[0m: x"),
            "90%\nerror: x"
        );
    }
}
