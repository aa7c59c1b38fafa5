//! A corrected layout as code to paste into C, Fortran or Python.

use mpi_model::{Datatype, ReduceOp};

use crate::{Counts, Layout};

/// Numbers written out in one array; a longer one is better computed than pasted.
const MAX_NUMBERS: usize = 2000;
/// Ranks whose own datatypes are written out.
const MAX_DATATYPES: usize = 16;
const LINE_WIDTH: usize = 88;

mpi_model::named_enum! {
    pub enum Language: as_str {
        C "C",
        Fortran "Fortran",
        Python "Python",
    }
}

/// The counts, displacements and buffer sizes of `layout`, and all else in which it differs from `given`.
pub fn as_code(given: &Layout, layout: &Layout, language: Language) -> String {
    let code = Code {
        language,
        wide: layout.large_count,
    };
    let mut lines = vec![code.comment(&format!("{} of {}", code.call(layout), layout.datatype))];
    lines.extend(code.changed_arguments(given, layout));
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
    // Fortran wants these statements after all declarations.
    let op = layout.reduce_op.filter(|&op| Some(op) != given.reduce_op);
    lines.extend(op.map(|op| code.operation(op, layout)));
    for (name, before, after) in [
        ("datatype", Some(&given.datatype), Some(&layout.datatype)),
        (
            "rank_datatype",
            given.rank_datatype.as_ref(),
            layout.rank_datatype.as_ref(),
        ),
    ] {
        // A rank's type that was the root's stays as the program has it.
        let changed = after.filter(|&after| after != before.unwrap_or(&given.datatype));
        lines.extend(changed.map(|datatype| code.datatype(name, datatype)));
    }
    let each = given
        .rank_datatypes
        .iter()
        .flatten()
        .zip(layout.rank_datatypes.iter().flatten());
    let changed = each
        .enumerate()
        .filter(|(_, (before, after))| before != after);
    for (rank, (_, datatype)) in changed.take(MAX_DATATYPES) {
        lines.push(code.datatype(&format!("rank_{rank}_datatype"), datatype));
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
    /// Only C has a name of its own for the large-count form.
    fn call(&self, layout: &Layout) -> String {
        let is_large = layout.large_count && self.language == Language::C;
        layout.collective.mpi_name() + if is_large { "_c" } else { "" }
    }

    /// What changed besides the numbers, the operation and the types' definitions.
    fn changed_arguments(&self, given: &Layout, fixed: &Layout) -> Vec<String> {
        let mut lines = Vec::new();
        let mut say = |text: String| lines.push(self.comment(&text));
        if self.call(given) != self.call(fixed) {
            say(format!("Call it in place of {}", self.call(given)));
        } else if given.large_count != fixed.large_count {
            say("Pass 64-bit counts, which needs MPI 4".into());
        }
        if given.in_place && !fixed.in_place {
            say("Pass a buffer where the program has MPI_IN_PLACE".into());
        }
        let has_own_type =
            |layout: &Layout| layout.rank_datatype.is_some() || layout.rank_datatypes.is_some();
        if has_own_type(given) && !has_own_type(fixed) {
            say(format!(
                "Every rank passes {} on both sides",
                fixed.datatype
            ));
        }
        if given.rank_counts.is_some() && fixed.rank_counts.is_none() {
            say("Every rank passes the count that the other side expects".into());
        }
        if given.root != fixed.root {
            lines.push(self.scalar("root", fixed.root.into(), Integer::Int));
        }
        lines
    }

    fn operation(&self, op: ReduceOp, layout: &Layout) -> String {
        if op != ReduceOp::User {
            return self.handle("MPI_Op", "op", op.as_str());
        }
        let made = match self.language {
            Language::C => "MPI_Op op;\nMPI_Op_create(combine, 1, &op);",
            Language::Fortran => "call MPI_Op_create(combine, .true., op, ierror)",
            Language::Python => "op = MPI.Op.Create(combine, commute=True)",
        };
        let advice = format!(
            "Reduce with op, where combine is your own function on {}",
            layout.datatype
        );
        format!("{}\n{made}", self.comment(&advice))
    }

    /// One of MPI's constants, such as `MPI_INT`.
    fn constant(&self, name: &str) -> String {
        match self.language {
            Language::Python => name.replacen('_', ".", 1),
            _ => name.into(),
        }
    }

    fn handle(&self, c_type: &str, name: &str, constant: &str) -> String {
        match self.language {
            Language::C => format!("{c_type} {name} = {constant};"),
            _ => format!("{name} = {}", self.constant(constant)),
        }
    }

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

    /// A fix builds a type from a predefined one, or from the program's own, which is named by its constructor.
    fn datatype(&self, name: &str, datatype: &Datatype) -> String {
        let old = |of: &Datatype| match of.is_predefined() {
            true => self.constant(of.name()),
            false => format!("{}_type", of.name()),
        };
        let address = |bytes: i64| self.literal(bytes.into(), Integer::Address);
        let (constructor, arguments, method) = match datatype {
            Datatype::Resized { lb, extent, of } => (
                "MPI_Type_create_resized",
                format!("{}, {}, {}", old(of), address(*lb), address(*extent)),
                format!("{}.Create_resized({lb}, {extent})", old(of)),
            ),
            Datatype::Contiguous { count, of } => (
                "MPI_Type_contiguous",
                format!("{count}, {}", old(of)),
                format!("{}.Create_contiguous({count})", old(of)),
            ),
            _ if datatype.is_predefined() => {
                return self.handle("MPI_Datatype", name, datatype.name());
            }
            _ => return self.comment(&format!("{name} is a {datatype}")),
        };
        match self.language {
            Language::C => {
                format!("{constructor}({arguments}, &{name});\nMPI_Type_commit(&{name});")
            }
            Language::Fortran => {
                let made =
                    self.wrapped(&format!("call {constructor}({arguments}, {name}, ierror)"));
                format!("{made}\ncall MPI_Type_commit({name}, ierror)")
            }
            Language::Python => format!("{name} = {method}.Commit()"),
        }
    }
}
