//! The list of rules, and a page for each.

use askama::Template;
use axum::extract::Path;
use rules::{Cause, Example, Layout, Rule, RuleDoc, Severity};

use super::address::Address;
use super::figure::Figure;
use super::frame::Frame;
use super::{Page, check_link, layout_map, render};
use crate::error::Problem;

#[derive(Template)]
#[template(path = "rules.html")]
struct RuleList {
    frame: Frame,
}

/// A rule's example, judged and drawn.
struct Worked {
    message: String,
    figure: Option<Figure>,
    check_href: String,
}

#[derive(Template)]
#[template(path = "rule.html")]
struct RulePage {
    frame: Frame,
    rule: Rule,
    doc: &'static RuleDoc,
    worked: Option<Worked>,
}

fn worked(frame: &Frame, rule: Rule) -> Option<Worked> {
    let Example::Layout(json) = rule.doc().example else {
        return None;
    };
    let layout = Layout::parse(json.as_bytes()).ok()?;
    let findings = rules::check(&layout).ok()?.findings;
    Some(Worked {
        message: findings.iter().find(|f| f.rule == rule)?.message.clone(),
        figure: layout_map::figure(&Address::default(), &layout, &findings, &[]).ok(),
        check_href: check_link::link(frame, &layout),
    })
}

pub async fn list(frame: Frame) -> Page {
    render(RuleList { frame })
}

pub async fn show(frame: Frame, Path(id): Path<String>) -> Page {
    let rule: Rule = id
        .parse()
        .map_err(|_| Problem::not_found("There is no such rule."))?;
    render(RulePage {
        worked: worked(&frame, rule),
        doc: rule.doc(),
        frame,
        rule,
    })
}
