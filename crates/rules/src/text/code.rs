//! A layout as declarations to paste into C, Fortran or Python.

use crate::{Counts, Layout};
use mpi_model::Datatype;

/// Numbers written out in one array; a longer one is better computed than pasted.
const MAX_NUMBERS: usize = 2000;
const LINE_WIDTH: usize = 88;

mpi_model::named_enum! {
    pub enum Language: as_str {
        C "C",
        Fortran "Fortran",
        Python "Python",
    }
}

/// The layout's counts, displacements and buffer sizes, and any resizing of its types.
pub fn as_code(layout: &Layout, language: Language) -> String {
    let code = Code {
        language,
        wide: layout.large_count,
    };
    let suffix = if layout.large_count && language == Language::C {
        "_c"
    } else {
        ""
    };
    let mut lines = vec![code.comment(&format!(
        "{}{suffix} of {}",
        layout.collective.mpi_name(),
        layout.datatype
    ))];
    let arrays = [
        ("counts", &layout.counts),
        ("displs", &layout.displs),
        ("rank_counts", &layout.rank_counts),
        ("rank_displs", &layout.rank_displs),
    ];
    lines.extend(
        layout
            .count
            .map(|count| code.scalar("count", count.into(), code.argument("count"))),
    );
    for (name, array) in arrays {
        lines.extend(
            array
                .as_ref()
                .map(|array| code.array(name, array, code.argument(name))),
        );
    }
    let offset = Some(layout.buffer_offset_bytes).filter(|&offset| offset > 0);
    for (name, size) in [
        ("buffer_len", layout.buffer_len),
        ("buffer_bytes", layout.buffer_bytes),
        ("buffer_offset_bytes", offset),
    ] {
        lines.extend(size.map(|size| code.scalar(name, size.into(), Integer::Size)));
    }
    let sizes = [
        ("buffer_lens", &layout.buffer_lens),
        ("rank_buffer_lens", &layout.rank_buffer_lens),
        ("rank_buffer_bytes", &layout.rank_buffer_bytes),
    ];
    for (name, sizes) in sizes {
        let sizes = sizes
            .as_ref()
            .map(|sizes| sizes.iter().map(|&size| size as i64).collect());
        lines.extend(sizes.map(|sizes| code.array(name, &sizes, Integer::Size)));
    }
    if let Some(own) = &layout.rank_datatype {
        lines.push(code.comment(&format!("Each rank's own side: {own}")));
    }
    for (name, datatype) in [
        ("datatype", Some(&layout.datatype)),
        ("rank_datatype", layout.rank_datatype.as_ref()),
    ] {
        if let Some(Datatype::Resized { lb, extent, of }) = datatype {
            lines.push(code.resized(
                name,
                &format!("{}_type", of.name().to_ascii_lowercase()),
                *lb,
                *extent,
            ));
        }
    }
    lines.join("\n") + "\n"
}

#[derive(Clone, Copy, PartialEq)]
enum Integer {
    Int,
    Count,
    Address,
    Size,
}

struct Code {
    language: Language,
    wide: bool,
}

impl Code {
    fn argument(&self, name: &str) -> Integer {
        match (self.wide, name.ends_with("displs")) {
            (false, _) => Integer::Int,
            (true, false) => Integer::Count,
            (true, true) => Integer::Address,
        }
    }

    fn type_name(&self, integer: Integer) -> &'static str {
        let names = match self.language {
            Language::C => ["int", "MPI_Count", "MPI_Aint", "size_t"],
            _ => [
                "integer",
                "integer(MPI_COUNT_KIND)",
                "integer(MPI_ADDRESS_KIND)",
                "integer(MPI_ADDRESS_KIND)",
            ],
        };
        names[integer as usize]
    }

    /// All of a Fortran array's literals must be of one kind.
    fn literal(&self, value: i128, integer: Integer) -> String {
        match (self.language, integer) {
            (Language::Fortran, Integer::Count) => format!("{value}_MPI_COUNT_KIND"),
            (Language::Fortran, Integer::Address | Integer::Size) => {
                format!("{value}_MPI_ADDRESS_KIND")
            }
            _ => value.to_string(),
        }
    }

    fn comment(&self, text: &str) -> String {
        match self.language {
            Language::C => format!("/* {text} */"),
            Language::Fortran => format!("! {text}"),
            Language::Python => format!("# {text}"),
        }
    }

    /// In Fortran, a size that fits a plain integer reads better as one.
    fn narrowed(&self, integer: Integer, largest: i128) -> Integer {
        let plain = self.language == Language::Fortran
            && integer == Integer::Size
            && largest <= i32::MAX.into();
        if plain { Integer::Int } else { integer }
    }

    fn scalar(&self, name: &str, value: i128, integer: Integer) -> String {
        let integer = self.narrowed(integer, value);
        let (kind, value) = (self.type_name(integer), self.literal(value, integer));
        match self.language {
            Language::C => format!("{kind} {name} = {value};"),
            Language::Fortran => format!("{kind} :: {name} = {value}"),
            Language::Python => format!("{name} = {value}"),
        }
    }

    fn array(&self, name: &str, array: &Counts, integer: Integer) -> String {
        let rows = array.rows();
        let total: usize = rows.iter().map(Vec::len).sum();
        if total > MAX_NUMBERS {
            return self.comment(&format!(
                "{name} has {total} entries: take them from the JSON report"
            ));
        }
        let integer = self.narrowed(
            integer,
            rows.iter().flatten().copied().max().unwrap_or(0).into(),
        );
        let (kind, height, width) = (
            self.type_name(integer),
            rows.len(),
            rows.first().map_or(0, Vec::len),
        );
        let listed = |row: &[i64]| {
            row.iter()
                .map(|&value| self.literal(value.into(), integer))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let nested = |open: char, close: char| {
            rows.iter()
                .map(|row| format!("{open}{}{close}", listed(row)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let line = match (self.language, array) {
            (Language::C, Counts::Flat(row)) => {
                format!("{kind} {name}[{width}] = {{{}}};", listed(row))
            }
            (Language::C, _) => format!(
                "{kind} {name}[{height}][{width}] = {{{}}};",
                nested('{', '}')
            ),
            (Language::Fortran, Counts::Flat(row)) => {
                format!("{kind} :: {name}({width}) = [{}]", listed(row))
            }
            (Language::Fortran, _) => {
                format!(
                    "{kind} :: {name}({width}, 0:{}) = reshape([{}], [{width}, {height}])",
                    height.saturating_sub(1),
                    listed(&rows.concat())
                )
            }
            (Language::Python, Counts::Flat(row)) => format!("{name} = [{}]", listed(row)),
            (Language::Python, _) => format!("{name} = [{}]", nested('[', ']')),
        };
        self.wrapped(&line)
    }

    /// Breaks a line after commas, since Fortran compilers limit its length.
    fn wrapped(&self, line: &str) -> String {
        let (mut text, mut column) = (String::new(), 0);
        for part in line.split_inclusive(", ") {
            if column > 0 && column + part.len() > LINE_WIDTH {
                text.pop();
                text += if self.language == Language::Fortran {
                    " &\n    "
                } else {
                    "\n    "
                };
                column = 4;
            }
            text += part;
            column += part.len();
        }
        text
    }

    fn resized(&self, name: &str, old: &str, lb: i64, extent: i64) -> String {
        match self.language {
            Language::C => format!(
                "MPI_Type_create_resized({old}, {lb}, {extent}, &{name});\nMPI_Type_commit(&{name});"
            ),
            Language::Fortran => format!(
                "call MPI_Type_create_resized({old}, {lb}_MPI_ADDRESS_KIND, {extent}_MPI_ADDRESS_KIND, {name}, ierror)\ncall MPI_Type_commit({name}, ierror)"
            ),
            Language::Python => format!("{name} = {old}.Create_resized({lb}, {extent}).Commit()"),
        }
    }
}
