//! Prepares what the binary embeds: the migrations, the checked queries and the probe.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The probe is optimised in every profile: it runs inside users' programs.
const PROFILE: [&str; 4] = [
    "profile.release.build-override.opt-level=0",
    "profile.release.lto='fat'",
    "profile.release.codegen-units=1",
    "profile.release.strip='debuginfo'",
];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    println!("cargo::rerun-if-changed=../migrations");
    // A user's DATABASE_URL names their service's database, which the query macros must not connect to.
    // Only scripts/describe-queries.sh sets this variable.
    println!("cargo::rerun-if-env-changed=SQLX_OFFLINE_DIR");
    if env::var_os("SQLX_OFFLINE_DIR").is_none() {
        println!("cargo::rustc-env=SQLX_OFFLINE=true");
    }
    build_probe();
}

/// The probe is embedded because `cargo install` ships nothing but binaries.
fn build_probe() {
    let probe = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../crates/probe");
    for source in [".", "../mpi-model/src", "../trace-format/src"] {
        println!("cargo::rerun-if-changed={}", probe.join(source).display());
    }
    println!("cargo::rerun-if-env-changed=MPICC");

    // A target folder of its own, because the outer build holds the lock on the usual one. It sits beside the
    // profiles' folders, so that checks, debug builds and release builds all share it.
    let out = PathBuf::from(variable("OUT_DIR"));
    let profiles = out
        .ancestors()
        .find(|folder| folder.ends_with("build"))
        .and_then(|build| build.ancestors().nth(2));
    let folder = profiles.unwrap_or(&out).join("probe");
    let target = variable("TARGET");

    let mut cargo = Command::new(variable("CARGO"));
    cargo
        .current_dir(&probe)
        .args(["build", "--release", "--target", &target, "--target-dir"])
        .arg(&folder);
    cargo.args(PROFILE.iter().flat_map(|setting| ["--config", setting]));
    // Neither clippy nor the outer build's instrumentation belongs in the probe.
    for name in [
        "RUSTC_WORKSPACE_WRAPPER",
        "CARGO_ENCODED_RUSTFLAGS",
        "RUSTFLAGS",
        "CARGO_BUILD_BUILD_DIR",
    ] {
        cargo.env_remove(name);
    }
    let status = cargo
        .stdout(std::io::stderr())
        .status()
        .expect("cargo can be run");
    assert!(status.success(), "the probe did not build");
    fs::copy(
        folder.join(target).join("release/libgatherboard_probe.so"),
        out.join("probe.so"),
    )
    .expect("the probe was built");
}
