//! Asks the MPI that `MPICC` names for its constants and functions, so that the probe assumes no one ABI.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use mpi_model::function::FUNCTIONS;

fn output(command: &mut Command) -> String {
    let name = command.get_program().display().to_string();
    let done = command.output().unwrap_or_else(|error| {
        panic!("cannot run {name}: {error}. Install an MPI's development package, or set MPICC.")
    });
    assert!(
        done.status.success(),
        "{name} failed:\n{}",
        String::from_utf8_lossy(&done.stderr)
    );
    String::from_utf8_lossy(&done.stdout).into_owned()
}

fn main() {
    println!("cargo::rerun-if-changed=abi.c");
    println!("cargo::rerun-if-env-changed=MPICC");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let compiler = env::var_os("MPICC").unwrap_or_else(|| "mpicc".into());
    output(
        Command::new(&compiler)
            .args(["abi.c", "-fPIC", "-rdynamic", "-ldl", "-o"])
            .arg(out.join("abi")),
    );

    // Each with its number, as `abi::Entry` reads it.
    let mut candidates = Vec::new();
    for (row, function) in FUNCTIONS.iter().enumerate() {
        candidates.push((4 * row, format!("P{function}")));
        candidates.extend(
            function
                .large_count_name()
                .map(|name| (4 * row + 2, format!("P{name}"))),
        );
    }
    // An MPI in a prefix of its own, as conda's is, may not be on the loader's path.
    let beside = PathBuf::from(compiler)
        .ancestors()
        .nth(2)
        .map(|prefix| prefix.join("lib"));
    let search = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let search = env::join_paths(env::split_paths(&search).chain(beside)).unwrap_or(search);
    let names = candidates.iter().map(|(_, name)| name);
    let abi = output(
        Command::new(out.join("abi"))
            .args(names)
            .env("LD_LIBRARY_PATH", search),
    );

    // Open MPI's Fortran bindings call only the PMPI names, so both are exported.
    let mut exports = String::new();
    for (id, name) in candidates
        .iter()
        .filter(|(_, name)| abi.contains(&format!("// has {name}\n")))
    {
        writeln!(
            exports,
            "export!({}, {name});\nexport!({id}, {});",
            id + 1,
            &name[1..]
        )
        .expect("a string grows");
    }
    let library = abi
        .lines()
        .find_map(|line| line.strip_prefix("// library "));
    println!(
        "cargo::rustc-env=MPI_LIBRARY={}",
        library.expect("abi.c names it")
    );
    fs::write(out.join("family.rs"), abi).expect("OUT_DIR is writable");
    fs::write(out.join("exports.rs"), exports).expect("OUT_DIR is writable");
}
