//! Checks the fields that say how a run's input is read and split, and what its output is.

use super::faults::{Faults, SpecError, refuse};
use crate::limits::MAX_SLICES;
use crate::spec::{JobSpec, OutputForm, SplitBy};
use crate::valid::{ArrayInput, Input, Split};
use mpi_model::Datatype;
use table::Format;
use table::dialect::Overrides;
use table::element::{Element, Scalar};

impl JobSpec {
    pub(super) fn check_input(&self, faults: &mut Faults) -> Option<Input> {
        let (input, format) = (self.input.clone()?, self.input_format()?);
        if let Some(folder) = &input.folder {
            return Some(self.check_folder(folder, format, faults));
        }
        faults.add(
            input.file.is_empty(),
            "input.file",
            "Give the id of an upload, or else input.folder.",
        );
        let dialect = input.dialect.unwrap_or_default();
        if let Err(bad) = dialect.validate(format) {
            faults.add(true, &format!("input.dialect.{}", bad.field), &bad.message);
        }
        let only_binary = "Only binary input takes this field. Set input.format to binary.";
        faults.add(
            format != Format::Binary && input.datatype.is_some(),
            "input.datatype",
            only_binary,
        );
        faults.add(
            format != Format::Binary && input.shape.is_some(),
            "input.shape",
            only_binary,
        );
        let bad_shape = input
            .shape
            .as_ref()
            .is_some_and(|shape| !(1..=32).contains(&shape.len()));
        faults.add(
            bad_shape,
            "input.shape",
            "Give from 1 to 32 axes, such as [61, 81].",
        );
        if let Some(datatype) = &input.datatype {
            faults.take(element(datatype, "input.datatype"));
        }
        let (datatype, shape) = (input.datatype, input.shape);
        Some(match format {
            Format::Binary => Input::Array(ArrayInput { datatype, shape }),
            _ => Input::Text(format, dialect),
        })
    }

    /// The service writes a folder's listing itself, so nothing in it is left to be detected.
    fn check_folder(&self, folder: &str, format: Format, faults: &mut Faults) -> Input {
        let is_placed = folder.starts_with('/') || self.cwd.is_some() && !folder.is_empty();
        faults.add(
            !is_placed || folder.contains('\0'),
            "input.folder",
            "Give an absolute path, such as /home/me/images.",
        );
        let has_dialect = self
            .input
            .as_ref()
            .is_some_and(|input| input.dialect.is_some());
        faults.add(
            format == Format::Binary || has_dialect,
            "input.folder",
            "A folder's rows are its files' paths. Leave out how the input is read.",
        );
        let dialect = match format {
            Format::Csv => Overrides {
                encoding: Some("utf-8".into()),
                delimiter: Some(','),
                decimal: Some('.'),
                skip_lines: Some(0),
                quotes: Some(true),
                verbatim: false,
            },
            _ => Overrides {
                verbatim: true,
                ..Overrides::default()
            },
        };
        Input::Text(format, dialect)
    }

    pub(super) fn check_split(&self, faults: &mut Faults) -> Split {
        let split = self.split();
        let needs_input = split.by != SplitBy::Block || split.halo > 0;
        faults.add(
            needs_input && self.input.is_none(),
            "split",
            "There is no input to split. Give input.file, or do not split.",
        );
        faults.add(
            split.rows.is_some() && split.by != SplitBy::Dynamic,
            "split.rows",
            "Only a dynamic split takes rows. Set split.by to dynamic.",
        );
        faults.add(
            split.rows == Some(0),
            "split.rows",
            "Give at least 1 row for each slice.",
        );
        faults.add(
            split.grid.is_some() && split.by != SplitBy::Tiles,
            "split.grid",
            "Only tiles take a grid. Set split.by to tiles.",
        );
        let grid = match split.by {
            SplitBy::Block => return Split::Block,
            SplitBy::Dynamic => return Split::Dynamic { rows: split.rows },
            SplitBy::Tiles => split.grid.unwrap_or_default(),
        };
        let tiles = grid
            .iter()
            .fold(1u64, |tiles, &parts| tiles.saturating_mul(parts));
        let fits = (2..=3).contains(&grid.len()) && (1..=MAX_SLICES).contains(&tiles);
        faults.add(
                !fits,
                "split.grid",
                &format!(
                    "Give the tiles along each of 2 or 3 axes, such as [2, 2]: from 1 to {MAX_SLICES} in all."
                ),
            );
        faults.add(
            self.input_format() != Some(Format::Binary),
            "input.format",
            "Tiles need an array: a .npy file, or binary input with a shape.",
        );
        faults.add(
            self.output().format != Format::Binary,
            "output.format",
            "A program writes its tile as binary.",
        );
        Split::Tiles { grid }
    }

    pub(super) fn check_output(&self, faults: &mut Faults) -> OutputForm {
        let (output, form) = (self.output.clone().unwrap_or_default(), self.output());
        let format = form.format;
        let only_binary = "Only binary output takes this field. Set output.format to binary.";
        faults.add(
            format != Format::Binary && output.datatype.is_some(),
            "output.datatype",
            only_binary,
        );
        faults.add(
            format != Format::Binary && output.reduce.is_some(),
            "output.reduce",
            only_binary,
        );
        let element = form
            .datatype
            .as_ref()
            .and_then(|datatype| faults.take(element(datatype, "output.datatype")));
        // Binary input may be a .npy file, and then the program's own output names its datatype.
        let untyped = element.is_none() && self.input_format() != Some(Format::Binary);
        if output.reduce.is_some() {
            faults.add(
                output.index.is_some(),
                "output.index",
                "Choose one of output.reduce and output.index.",
            );
            faults.add(
                self.split().halo > 0,
                "split.halo",
                "A reduction would count the halo's rows twice. Leave the halo out.",
            );
            faults.add(
                untyped,
                "output.datatype",
                "A reduction combines raw binary arrays, not text. Say what they hold, such as MPI_DOUBLE.",
            );
            let numbers = element
                .iter()
                .flat_map(|element| &element.columns)
                .all(|column| {
                    matches!(
                        column.scalar,
                        Scalar::Signed | Scalar::Unsigned | Scalar::Float
                    )
                });
            faults.add(
                !numbers,
                "output.datatype",
                "Only integers and floats can be reduced.",
            );
        }
        faults.add(
            output.length.is_some() && output.index.is_none(),
            "output.length",
            "Only output placed by index takes a length. Give output.index.",
        );
        if let Some(index) = &output.index {
            faults.add(
                format == Format::Lines,
                "output.index",
                "Lines have no columns. Set output.format to csv or binary.",
            );
            faults.add(
                self.split().by == SplitBy::Tiles,
                "output.index",
                "Tiles have their own places. Leave output.index out.",
            );
            let has_field =
                |element: &Element| element.columns.iter().any(|column| &column.name == index);
            let missing =
                format == Format::Binary && (untyped || !element.as_ref().is_none_or(has_field));
            faults.add(
                missing,
                "output.index",
                "Name a field of the struct in output.datatype.",
            );
        }
        form
    }
}

fn element(datatype: &Datatype, field: &str) -> Result<Element, SpecError> {
    let element =
        Element::new(datatype).map_err(|error| SpecError::new(field, error.to_string()))?;
    refuse(
        element.extent > table::MAX_ROW_BYTES,
        field,
        "One element may be 16 MiB.",
    )?;
    Ok(element)
}
