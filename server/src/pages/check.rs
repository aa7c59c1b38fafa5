//! `/check`: a layout as a form, judged and drawn.

use askama::Template;
use axum::body::Body;
use rules::limits::MAX_JSON_BYTES;
use rules::{Layout, Report, Verdict};

use super::address::{Address, Choice};
use super::check_form::{self, CALL, OPTIONS, RANK_SIDE};
use super::check_link::{LONGEST_QUERY, link};
use super::figure::{Figure, VIEW};
use super::findings::{self, Checks, Findings, Look};
use super::fix::Fix;
use super::form::{Control, Filled, Mistake, Spec};
use super::frame::Frame;
use super::{Page, layout_map, render};
use crate::api::read_body;
use crate::error::Problem;

/// For the browser's own address.
const LONGEST_ADDRESS: usize = 1_000_000;

const JSON: &[Spec] = &[Spec::new("layout", "A layout as JSON", Control::Area)
    .hint("As gatherboard check and the API take it. It replaces the fields above.")];

pub const EXAMPLES: [(&str, &str); 6] = [
    (
        "Short buffer",
        r#"{"collective": "gatherv", "datatype": "MPI_INT", "counts": [1, 2, 4, 6], "displs": [0, 1, 3, 7], "buffer_len": 10}"#,
    ),
    (
        "Shared edges",
        r#"{"collective": "scatterv", "datatype": "MPI_DOUBLE", "counts": [16, 17, 16, 16, 16, 16, 15], "displs": [0, 14, 29, 43, 57, 71, 85], "buffer_len": 100}"#,
    ),
    (
        "Displacements in bytes",
        r#"{"collective": "gatherv", "datatype": "MPI_INT", "counts": [3, 4, 2], "displs": [0, 12, 28], "buffer_len": 9}"#,
    ),
    (
        "Matrix columns",
        r#"{"collective": "gather", "count": 2, "ranks": 4, "buffer_len": 40,
        "datatype": {"resized": {"lb": 0, "extent": 8, "of": {"vector": {"count": 5, "blocklength": 1, "stride": 8, "of": "MPI_DOUBLE"}}}}}"#,
    ),
    (
        "One in a billion",
        r#"{"collective": "gatherv", "datatype": "MPI_CHAR", "counts": [250000000, 250000000, 250000000, 250000001],
        "displs": [0, 250000000, 500000000, 750000000], "buffer_len": 1000000000}"#,
    ),
    (
        "100,000 ranks",
        r#"{"collective": "gather", "datatype": "MPI_FLOAT", "count": 64, "ranks": 100000, "buffer_len": 6399936}"#,
    ),
];

struct Judged {
    report: Report,
    /// Or why there is none.
    figure: Result<Figure, String>,
    fix: Option<Fix>,
}

#[derive(Template)]
#[template(path = "check.html")]
struct CheckPage {
    frame: Frame,
    form: Filled,
    examples: Vec<Choice>,
    judged: Option<Judged>,
}

fn judge(frame: &Frame, form: &Filled) -> Result<Judged, Vec<Mistake>> {
    let layout = check_form::read(form)?;
    let report = rules::check(&layout).map_err(|error| vec![check_form::mistake(error)])?;
    let figure = layout_map::figure(&frame.address, &layout, &report.findings, &[]);
    Ok(Judged {
        figure: figure.map_err(|error| error.to_string()),
        fix: report
            .fixed
            .as_ref()
            .map(|fixed| Fix::new(frame, &layout, fixed)),
        report,
    })
}

/// The fields as they were sent, or those of a pasted JSON layout, or else the first example's.
fn fill(sent: &Address) -> Filled {
    let known = |name: &str| check_form::specs().any(|spec| spec.name == name);
    let typed = sent.pairs().iter().filter(|(name, _)| known(name));
    let mut form = Filled {
        values: typed.cloned().collect(),
        brief: sent.text("whole").is_empty(),
        ..Filled::default()
    };
    let json = match sent.text("layout").trim() {
        "" if !form.values.is_empty() => return form,
        "" if !sent.text("long").is_empty() => {
            let message = "This layout is too long for an address, so only the part of its link after the # holds it, which needs scripts. Open the whole link, or paste the layout again.";
            form.mistakes.push(Mistake::new("", message));
            return form;
        }
        "" => EXAMPLES[0].1,
        json => json,
    };
    match Layout::parse(json.as_bytes()) {
        Ok(layout) => form.values = check_form::write(&layout).into_iter().collect(),
        Err(error) => {
            form.set("layout", json);
            form.mistakes
                .push(Mistake::new("layout", error.to_string()));
        }
    }
    form
}

/// The layout that a posted form holds.
pub fn layout_of(sent: &Address) -> Result<Layout, Problem> {
    match sent.text("layout") {
        "" if !sent.text("collective").is_empty() => {
            check_form::read(&fill(sent)).map_err(|mistakes| {
                let messages: Vec<&str> =
                    mistakes.iter().map(|mistake| &*mistake.message).collect();
                Problem::invalid("layout", messages.join(" "))
            })
        }
        json => Ok(Layout::parse(json.as_bytes())?),
    }
}

pub async fn read_form(body: Body) -> Result<Address, Problem> {
    let body = read_body(body, MAX_JSON_BYTES).await?;
    let parse = move || Address::of_form(&String::from_utf8_lossy(&body));
    Ok(tokio::task::spawn_blocking(parse).await?)
}

/// The page's own address, from which its links are made.
fn canonical(frame: &Frame, sent: &Address, form: &Filled) -> Address {
    let fields = check_form::specs().map(|spec| (spec.name, form.text(spec.name)));
    let fields: Vec<(&str, &str)> = fields.collect();
    let view = VIEW.map(|name| (name, sent.text(name)));
    let page = Address::new(frame.url("/check"), "");
    let short = fields.iter().map(|(_, text)| text.len()).sum::<usize>() <= LONGEST_QUERY;
    let whole = short.then(|| page.changed(&fields));
    let whole = whole.filter(|address| address.href().len() <= LONGEST_QUERY + page.path().len());
    whole
        .unwrap_or_else(|| page.changed(&[("long", "true")]))
        .changed(&view)
}

pub async fn show(frame: Frame) -> Page {
    // What fits in an address fits in the form.
    let sent = frame.address.changed(&[("whole", "true")]);
    draw(frame, sent).await
}

pub async fn posted(frame: Frame, body: Body) -> Page {
    draw(frame, read_form(body).await?).await
}

async fn draw(frame: Frame, sent: Address) -> Page {
    tokio::task::spawn_blocking(move || render(CheckPage::new(frame, &sent))).await?
}

impl CheckPage {
    fn new(mut frame: Frame, sent: &Address) -> Self {
        let mut form = fill(sent);
        frame.address = canonical(&frame, sent, &form);
        let mut judged = None;
        if form.mistakes.is_empty() {
            match judge(&frame, &form) {
                Ok(found) => judged = Some(found),
                Err(mistakes) => form.mistakes = mistakes,
            }
        }
        let example = |&(label, json): &(&str, &str)| {
            let href = link(&frame, &Layout::parse(json.as_bytes()).ok()?);
            Some(Choice {
                label: label.into(),
                href,
                current: false,
            })
        };
        let examples = EXAMPLES.iter().filter_map(example).collect();
        Self {
            frame,
            form,
            examples,
            judged,
        }
    }

    fn findings<'a>(&self, judged: &'a Judged) -> Findings<'a> {
        let on_map = |finding: &_| judged.figure.is_ok() && layout_map::is_drawable(finding);
        Findings::new(&self.frame, &judged.report.findings, on_map)
    }

    fn look(verdict: &Verdict) -> Look {
        Look::from(*verdict)
    }
}
