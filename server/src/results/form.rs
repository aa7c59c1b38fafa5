//! What a result's bytes are, from its job's spec and from what its programs wrote first.

use mpi_model::Datatype;
use table::{Format, element::Element, records::column_names, schema::Schema};
use wire::{frame::Heading, spec::OutputForm};

use crate::{
    error::{Problem, Result},
    store::Job,
};

#[derive(Clone, Debug)]
pub struct Form {
    pub format: Format,
    /// As the program wrote it; empty unless the result is CSV.
    pub header: Vec<u8>,
    /// Of a binary result's elements.
    pub datatype: Datatype,
    /// Whether the exact result is a `.npy` file.
    pub npy: bool,
    axes: Option<Vec<u64>>,
}

impl Form {
    pub fn new(output: &OutputForm, heading: &Heading) -> Self {
        let datatype = heading.datatype.as_ref().or(output.datatype.as_ref());
        Self {
            format: output.format,
            header: heading.csv.clone().unwrap_or_default(),
            datatype: datatype.cloned().unwrap_or(Datatype::byte()),
            npy: heading.npy,
            axes: heading.shape.clone(),
        }
    }

    pub fn of(job: &Job) -> Self {
        let output = job.spec.output();
        let mut form = Self::new(&output, &job.heading);
        // Parts that were never put together are just elements, one after another.
        if output.assembly.is_some() && !job.assembled {
            form.axes = None;
        }
        form
    }

    pub fn schema(&self) -> Result<Schema> {
        Ok(match self.format {
            Format::Csv => Schema::Csv(column_names(&self.header)),
            Format::Lines => Schema::Lines,
            Format::Binary => Schema::Binary(
                Element::new(&self.datatype)
                    .map_err(|error| Problem::conflict(error.to_string()))?,
            ),
        })
    }

    /// The shape of a binary result of so many elements: flat, unless they fill the later axes.
    pub fn shape(&self, elements: u64) -> Vec<u64> {
        match self.axes.as_deref() {
            Some([]) if elements == 1 => Vec::new(),
            Some(axes @ [_, later @ ..]) => match later
                .iter()
                .fold(1u64, |row, &axis| row.saturating_mul(axis))
            {
                0 if elements == 0 => axes.to_vec(),
                row if elements.is_multiple_of(row) => [&[elements / row], later].concat(),
                _ => vec![elements],
            },
            _ => vec![elements],
        }
    }
}
