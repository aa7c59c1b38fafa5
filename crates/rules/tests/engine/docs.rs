//! The rules' documentation is true and current.

use gatherboard_rules::{Example, Layout, Rule, check, rules_markdown};

#[test]
fn each_example_breaks_its_rule() {
    for &rule in Rule::ALL {
        if let Example::Layout(json) = rule.doc().example {
            let report = check(&Layout::parse(json.as_bytes()).unwrap()).unwrap();
            assert!(
                report.findings.iter().any(|finding| finding.rule == rule),
                "{rule}"
            );
        }
    }
}

#[test]
fn the_rules_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, rules_markdown()).unwrap();
    }
    let current = std::fs::read_to_string(path).unwrap() == rules_markdown();
    assert!(
        current,
        "Run: UPDATE_DOCS=1 cargo test -p gatherboard-rules docs"
    );
}
