//! Nouns that stand for a number of things, in the messages of every crate.

/// `1 row`, `2 rows`.
pub fn counted(count: impl Into<i128>, noun: &str) -> String {
    let count = count.into();
    format!("{count} {noun}{}", plural(count))
}

/// The ending of a noun that stands for `count` things.
pub fn plural(count: impl Into<i128>) -> &'static str {
    if count.into() == 1 { "" } else { "s" }
}
