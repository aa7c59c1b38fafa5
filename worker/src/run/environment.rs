//! The command that starts the user's program on one slice, and the variables that it sees.

use std::path::Path;
use std::process::Command;

use wire::plan::RunPlan;

/// A program that inherits MPI's or Slurm's variables and uses MPI itself would fail or hang.
const HIDDEN: &[&str] = &[
    "OMPI_",
    "OPAL_",
    "ORTE_",
    "PMIX_",
    "PRTE_",
    "PMI_",
    "HYDRA_",
    "HYDI_",
    "MPIR_",
    "MPI_LOCAL",
    "SLURM_",
    "SLURMD_",
    "GATHERBOARD_",
    "DATABASE_URL",
    "PGPASS",
    "EVENT_NOEPOLL",
];
/// These only describe the allocation, and no MPI takes them for a launch by Slurm.
const SHOWN: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_CPUS_PER_TASK",
    "SLURM_JOB_ID",
    "SLURM_TMPDIR",
];

pub fn command(plan: &RunPlan, index: usize, rank: u32, scratch: &Path) -> Command {
    let (spec, slice) = (&plan.spec, &plan.slices[index]);
    let cwd = spec.program.cwd.as_deref().map_or(scratch, Path::new);
    let words = spec.program.command_with(&plan.files, scratch);
    let name = &words[0];
    // Whether a relative path is taken from the old folder or the new is left open by Rust.
    let mut command = if name.contains('/') {
        Command::new(cwd.join(name.trim_start_matches("./")))
    } else {
        Command::new(name)
    };
    command.args(&words[1..]).current_dir(cwd).env_clear();
    command.envs(std::env::vars_os().filter(|(name, _)| {
        SHOWN.iter().any(|shown| name == shown)
            || !HIDDEN
                .iter()
                .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    }));
    command.env("PWD", cwd).envs(&spec.program.env);

    let list = |values: &[u64]| {
        values
            .iter()
            .map(u64::to_string)
            .collect::<Vec<_>>()
            .join(",")
    };
    let span = slice.span.unwrap_or_default();
    let [offset, count, before, after] = match &slice.tile {
        Some(tile) => [&tile.start, &tile.size, &tile.before, &tile.after].map(|axes| list(axes)),
        None => [span.start, span.count, span.before, span.after].map(|rows| rows.to_string()),
    };
    let shape = plan.array.as_ref().map(|array| match &slice.tile {
        Some(tile) => list(&tile.size_with_halo()),
        None => list(&[&[span.before + span.count + span.after], &array.shape[1..]].concat()),
    });
    let own = [
        ("RANK", rank.to_string()),
        ("SIZE", spec.program.ranks.to_string()),
        ("OFFSET", offset),
        ("COUNT", count),
        ("HALO_BEFORE", before),
        ("HALO_AFTER", after),
    ];
    command.envs(
        own.into_iter()
            .chain(shape.map(|shape| ("SHAPE", shape)))
            .map(|(name, value)| (format!("GATHERBOARD_{name}"), value)),
    );
    if !plan.files.is_empty() {
        command.env("GATHERBOARD_FILES", scratch);
    }
    command
}
