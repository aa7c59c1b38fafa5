//! Lists the symbols that the probe exports: each function of the table, under all of its names.

use std::path::PathBuf;
use std::{env, fs};

use mpi_model::function::FUNCTIONS;

fn main() {
    let mut exports = String::new();
    for (row, function) in FUNCTIONS.iter().enumerate() {
        let forms = [Some(function.name.to_owned()), function.large_count_name()];
        for (form, name) in forms.into_iter().flatten().enumerate() {
            // The numbers are those of `abi::Entry`. Open MPI's Fortran bindings call only the PMPI names.
            let id = 4 * row + 2 * form;
            exports += &format!("export!({id}, {name});\nexport!({}, P{name});\n", id + 1);
        }
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("exports.rs"), exports).expect("OUT_DIR is writable");
}
