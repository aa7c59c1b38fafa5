//! A layout as text fields, which the command's flags and the page's form both fill.

use serde::{Deserialize, Serialize};

use super::statement::assigned_value;
use super::{parse_array, parse_number};
use crate::json::from_json;
use crate::model::packed;
use crate::{Counts, Layout};
use mpi_model::{Collective, Datatype, LayoutError, ReduceOp};

/// Fields are named as in [`Layout`], and an empty one is absent. A datatype is a name or JSON.
/// A switch is on if it is `true`, `on`, `yes` or `1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LayoutForm {
    /// By default `gatherv`, or `gather` if there is a `count`.
    pub collective: String,
    /// By default `MPI_INT`.
    pub datatype: String,
    pub count: String,
    pub ranks: String,
    pub counts: String,
    /// By default, each block follows the last.
    pub displs: String,
    pub buffer_len: String,
    pub buffer_bytes: String,
    pub buffer_lens: String,
    pub rank_counts: String,
    pub rank_displs: String,
    pub rank_datatype: String,
    pub rank_datatypes: String,
    pub rank_buffer_lens: String,
    pub rank_buffer_bytes: String,
    pub root: String,
    pub inter: String,
    pub in_place: String,
    pub large_count: String,
    pub buffer_offset_bytes: String,
    pub reduce_op: String,
}

#[derive(Default)]
struct Errors(Vec<LayoutError>);

impl Errors {
    fn read<T>(
        &mut self,
        field: &str,
        text: &str,
        parse: impl Fn(&str) -> Result<T, LayoutError>,
    ) -> Option<T> {
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let on_field = |error: LayoutError| match error.field.as_str() {
            "" => error.within(field),
            inner => LayoutError {
                field: field.into(),
                message: format!("{inner}: {}", error.message),
                ..error.clone()
            },
        };
        parse(text)
            .map_err(|error| self.0.push(on_field(error)))
            .ok()
    }
}

impl LayoutForm {
    /// The layout, or an error for each field that cannot be read.
    pub fn parse(&self) -> Result<Layout, Vec<LayoutError>> {
        let mut errors = Errors::default();
        macro_rules! read {
            ($field:ident, $parse:expr) => {
                errors.read(stringify!($field), &self.$field, $parse)
            };
        }
        let by_default = if self.count.trim().is_empty() {
            Collective::Gatherv
        } else {
            Collective::Gather
        };
        let collective = read!(collective, collective).unwrap_or(by_default);
        let array = |text: &str| {
            if collective == Collective::Alltoallv {
                matrix(text)
            } else {
                parse_array(text)
            }
        };
        let mut layout = Layout {
            collective,
            datatype: read!(datatype, datatype).unwrap_or(mpi_model::Primitive::Int.into()),
            count: read!(count, number),
            ranks: read!(ranks, natural),
            counts: read!(counts, array),
            displs: read!(displs, array),
            buffer_len: read!(buffer_len, natural),
            buffer_bytes: read!(buffer_bytes, natural),
            buffer_lens: read!(buffer_lens, sizes),
            rank_counts: read!(rank_counts, array),
            rank_displs: read!(rank_displs, array),
            rank_datatype: read!(rank_datatype, datatype),
            rank_datatypes: read!(rank_datatypes, datatypes),
            rank_buffer_lens: read!(rank_buffer_lens, sizes),
            rank_buffer_bytes: read!(rank_buffer_bytes, sizes),
            root: read!(root, natural).unwrap_or(0),
            inter: read!(inter, switch).unwrap_or(false),
            in_place: read!(in_place, switch).unwrap_or(false),
            large_count: read!(large_count, switch).unwrap_or(false),
            buffer_offset_bytes: read!(buffer_offset_bytes, natural).unwrap_or(0),
            reduce_op: read!(reduce_op, reduce_op),
        };
        if layout.displs.is_none() && collective.is_v() {
            layout.displs = layout.counts.clone();
            layout
                .displs
                .iter_mut()
                .flat_map(Counts::rows_mut)
                .for_each(|row| *row = packed(row));
        }
        if errors.0.is_empty() {
            Ok(layout)
        } else {
            Err(errors.0)
        }
    }

    /// Empties the fields that the chosen operation does not take, as a page does with those it hides.
    pub fn clear_unused(&mut self) {
        let Ok(chosen) = collective(self.collective.trim()) else {
            return;
        };
        let unused = [
            (&mut self.count, chosen.is_v()),
            (&mut self.counts, !chosen.is_v()),
            (&mut self.displs, !chosen.is_v()),
            (&mut self.rank_displs, chosen != Collective::Alltoallv),
            (&mut self.buffer_lens, chosen != Collective::Alltoallv),
            (&mut self.reduce_op, !chosen.is_reduction()),
            (&mut self.root, !chosen.has_root()),
        ];
        unused
            .into_iter()
            .filter(|entry| entry.1)
            .for_each(|entry| entry.0.clear());
    }
}

/// The fields that read back as this layout.
impl From<&Layout> for LayoutForm {
    fn from(layout: &Layout) -> Self {
        let mut fields = serde_json::to_value(layout).unwrap_or_default();
        for value in fields
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
        {
            let text = match &*value {
                serde_json::Value::String(_) => continue,
                serde_json::Value::Array(items)
                    if items.iter().all(|item| item.is_number()) && !items.is_empty() =>
                {
                    items
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                }
                other => other.to_string(),
            };
            *value = text.into();
        }
        serde_json::from_value(fields).unwrap_or_default()
    }
}

/// `MPI_Igatherv`, `comm.Gatherv` and `gatherv` all describe the same buffers.
fn collective(text: &str) -> Result<Collective, LayoutError> {
    let text = text.to_ascii_lowercase();
    let name = text
        .rsplit('.')
        .next()
        .unwrap_or(&text)
        .trim_start_matches("mpi_");
    name.strip_prefix('i')
        .and_then(|blocking| blocking.parse().ok())
        .map_or_else(|| name.parse(), Ok)
}

fn reduce_op(text: &str) -> Result<ReduceOp, LayoutError> {
    match assigned_value(text)?
        .to_ascii_uppercase()
        .trim_start_matches("MPI_")
        .trim_start_matches("MPI.")
    {
        "USER" => Ok(ReduceOp::User),
        name => format!("MPI_{name}").parse(),
    }
}

fn datatype(text: &str) -> Result<Datatype, LayoutError> {
    if text.starts_with('{') {
        from_json(text.as_bytes())
    } else {
        Datatype::named(&assigned_value(text)?)
    }
}

fn datatypes(text: &str) -> Result<Vec<Datatype>, LayoutError> {
    if text.starts_with('[') && text.contains('"') {
        return from_json(text.as_bytes());
    }
    text.trim_matches(['[', ']', '{', '}'])
        .split([',', '\n'])
        .map(Datatype::named)
        .collect()
}

/// Rows in brackets, or else a row per line or per semicolon.
fn matrix(text: &str) -> Result<Counts, LayoutError> {
    Ok(match parse_array(text)? {
        Counts::Flat(_) if !text.contains(['[', '{', '(', '=']) => {
            let rows = text
                .split(['\n', ';'])
                .map(|row| Ok(parse_array(row)?.rows().concat()));
            let rows = rows.collect::<Result<Vec<Vec<i64>>, LayoutError>>()?;
            rows.into_iter()
                .filter(|row| !row.is_empty())
                .collect::<Vec<_>>()
                .into()
        }
        Counts::Flat(row) => vec![row].into(),
        rows => rows,
    })
}

fn within_range<T: TryFrom<i64>>(value: i64) -> Result<T, LayoutError> {
    let remedy = if value < 0 {
        "is negative. Use 0 or more."
    } else {
        "is too large. Use a smaller number."
    };
    T::try_from(value).map_err(|_| LayoutError::invalid("", format!("{value} {remedy}")))
}

fn number(text: &str) -> Result<i64, LayoutError> {
    parse_number(&assigned_value(text)?)
}

fn natural<T: TryFrom<i64>>(text: &str) -> Result<T, LayoutError> {
    within_range(number(text)?)
}

fn sizes(text: &str) -> Result<Vec<u64>, LayoutError> {
    match parse_array(text)? {
        Counts::Flat(sizes) => sizes.into_iter().map(within_range).collect(),
        Counts::PerRank(_) => Err(LayoutError::invalid(
            "",
            "Give one number per rank, such as 4, 4, 3.",
        )),
    }
}

fn switch(text: &str) -> Result<bool, LayoutError> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Ok(true),
        "false" | "off" | "no" | "0" => Ok(false),
        _ => Err(LayoutError::invalid("", "Use true or false.")),
    }
}
