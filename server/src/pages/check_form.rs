//! The form of `/check`. Its fields have the names of a layout's JSON, and so does its address.

use mpi_model::LayoutError;
use rules::{Layout, LayoutForm};
use serde_json::json;

use super::form::{Control, Filled, Mistake, Spec};

const COLLECTIVES: &[(&str, &str)] = &[
    ("gatherv", "MPI_Gatherv"),
    ("gather", "MPI_Gather"),
    ("scatterv", "MPI_Scatterv"),
    ("scatter", "MPI_Scatter"),
    ("allgatherv", "MPI_Allgatherv"),
    ("allgather", "MPI_Allgather"),
    ("alltoallv", "MPI_Alltoallv"),
    ("alltoall", "MPI_Alltoall"),
    ("bcast", "MPI_Bcast"),
    ("reduce", "MPI_Reduce"),
    ("allreduce", "MPI_Allreduce"),
];

pub const CALL: &[Spec] = &[
    Spec::new("collective", "Operation", Control::Select(COLLECTIVES)),
    Spec::new("datatype", "Datatype", Control::Area)
        .hint("int, MPI.DOUBLE, float64, or a type as JSON."),
    Spec::new("counts", "Counts", Control::Area).hint("As in your code: {1,2}, (/1,2/), [1,2]."),
    Spec::new("displs", "Displacements", Control::Area)
        .hint("In extents of the datatype. If empty, each block follows the last."),
    Spec::new("count", "Count per rank", Control::Code).half(),
    Spec::new("ranks", "Ranks", Control::Code).half(),
    Spec::new("buffer_len", "Buffer, in elements", Control::Code).half(),
    Spec::new("buffer_bytes", "or in bytes", Control::Code).half(),
];

pub const RANK_SIDE: &[Spec] = &[
    Spec::new("rank_counts", "Each rank's own count", Control::Area)
        .hint("By default, what the root expects."),
    Spec::new("rank_displs", "Send displacements", Control::Area).hint("One array per rank."),
    Spec::new("rank_datatype", "Their datatype", Control::Area).hint("By default, the root's."),
    Spec::new("rank_datatypes", "or a datatype per rank", Control::Area).example("int, long, int"),
    Spec::new(
        "rank_buffer_lens",
        "Their buffers, in elements",
        Control::Area,
    ),
    Spec::new("rank_buffer_bytes", "or in bytes", Control::Area),
    Spec::new(
        "buffer_lens",
        "Receive buffers, where they differ",
        Control::Area,
    ),
];

pub const OPTIONS: &[Spec] = &[
    Spec::new("root", "Root", Control::Code).example("0").half(),
    Spec::new(
        "buffer_offset_bytes",
        "Pointer offset, bytes",
        Control::Code,
    )
    .example("0")
    .half(),
    Spec::new("reduce_op", "Reduce operation", Control::Code).example("MPI_SUM"),
    Spec::new("in_place", "MPI_IN_PLACE", Control::Tick),
    Spec::new("inter", "On an intercommunicator", Control::Tick),
    Spec::new("large_count", "Large-count (_c) form", Control::Tick),
];

pub fn specs() -> impl Iterator<Item = &'static Spec> {
    CALL.iter().chain(RANK_SIDE).chain(OPTIONS)
}

pub fn mistake(error: LayoutError) -> Mistake {
    let within = error.field.contains(['.', '[']);
    let message = if within {
        error.to_string()
    } else {
        error.message
    };
    Mistake::new(&error.field, message)
}

/// Fields that do not apply are hidden by the style sheet, and keep their text for when they do again.
pub fn read(form: &Filled) -> Result<Layout, Vec<Mistake>> {
    let mut fields: LayoutForm = serde_json::from_value(json!(form.values)).unwrap_or_default();
    fields.clear_unused();
    let mistakes = |errors: Vec<LayoutError>| errors.into_iter().map(mistake).collect();
    fields.parse().map_err(mistakes)
}

/// What `read` would turn into `layout`.
pub fn write(layout: &Layout) -> Vec<(String, String)> {
    let fields = json!(LayoutForm::from(layout));
    let filled = |spec: &Spec| {
        let text = fields[spec.name].as_str().filter(|text| !text.is_empty())?;
        Some((spec.name.into(), text.into()))
    };
    specs().filter_map(filled).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::check::EXAMPLES;

    #[test]
    fn every_example_survives_the_form() {
        let of_rules = rules::Rule::ALL
            .iter()
            .filter_map(|rule| match rule.doc().example {
                rules::Example::Layout(json) => Some(json),
                rules::Example::C(_) => None,
            });
        for json in EXAMPLES.iter().map(|(_, json)| *json).chain(of_rules) {
            let layout = Layout::parse(json.as_bytes()).unwrap();
            let form = Filled {
                values: write(&layout).into_iter().collect(),
                ..Filled::default()
            };
            assert_eq!(read(&form), Ok(layout));
        }
    }

    #[test]
    fn every_operation_can_be_chosen() {
        for call in mpi_model::Collective::ALL {
            assert!(COLLECTIVES.contains(&(call.as_str(), &call.mpi_name())));
        }
    }
}
