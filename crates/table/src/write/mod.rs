//! Writes a result's rows as CSV, JSON Lines or `.npy` records, a run of rows at a time.

pub mod csv;
pub mod jsonl;
pub mod typed;

use std::collections::HashSet;

use crate::schema::Schema;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Puts `rank` and `index` columns first.
    pub provenance: bool,
    /// Leaves every cell's text as it is.
    pub exact: bool,
}

/// Whole rows from one rank.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    pub bytes: &'a [u8],
    /// `None` where no one rank wrote them.
    pub rank: Option<u32>,
    /// Of the first row, in the result.
    pub index: u64,
}

impl Options {
    /// The names of the columns that are written, for a format in which no two may be the same.
    pub fn distinct_names(&self, schema: &Schema) -> Vec<String> {
        distinct(self.names(schema.names()))
    }

    fn names<'a>(&self, columns: Vec<&'a str>) -> Vec<&'a str> {
        let first = if self.provenance {
            &["rank", "index"][..]
        } else {
            &[]
        };
        [first, &columns].concat()
    }
}

/// Keys must differ, so a repeated `x` becomes `x.1`, as pandas names it.
pub(crate) fn distinct<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let (mut seen, mut repeats) = (HashSet::new(), std::collections::HashMap::new());
    let unused = |name: &'a str| {
        let mut key = name.to_owned();
        while !seen.insert(key.clone()) {
            let count = repeats.entry(name).or_insert(0);
            *count += 1;
            key = format!("{name}.{count}");
        }
        key
    };
    names.into_iter().map(unused).collect()
}
