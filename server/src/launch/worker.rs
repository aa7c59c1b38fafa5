//! Finds the worker binary. The wheel has one for each family of MPI, and no MPI of its own.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

const NAME: &str = "gatherboard-worker";
/// Under the folder that holds `bin/mpiexec`.
const LIBRARY_FOLDERS: [&str; 5] = [
    "lib",
    "lib64",
    "lib/release",
    "lib/x86_64-linux-gnu",
    "lib/aarch64-linux-gnu",
];

struct Family {
    suffix: &'static str,
    /// One of these is in what `mpiexec --version` prints.
    words: [&'static str; 2],
    /// The name that its worker asks for, and then any other that the library goes by.
    libraries: &'static [&'static str],
}

const FAMILIES: [Family; 2] = [
    Family {
        suffix: "openmpi",
        words: ["Open MPI", "OpenRTE"],
        libraries: &["libmpi.so.40"],
    },
    Family {
        suffix: "mpich",
        words: ["HYDRA", "Intel(R) MPI"],
        libraries: &["libmpi.so.12", "libmpich.so.12"],
    },
];

/// The one beside this binary, or else that of the family of `mpiexec`, or else the one on PATH.
pub fn find_worker() -> Result<PathBuf> {
    let own = std::env::current_exe()?;
    let of = |family: &Family| own.with_file_name(format!("{NAME}-{}", family.suffix));
    if let Ok(beside) = which::which(own.with_file_name(NAME)) {
        return Ok(beside);
    }
    if !FAMILIES.iter().any(|family| of(family).exists()) {
        return which::which(NAME)
            .context("gatherboard-worker is neither beside gatherboard nor on PATH; install both");
    }
    let mpiexec = which::which("mpiexec").ok().context(
        "mpiexec is not on PATH. Load your site's MPI, or install one: `apt-get install openmpi-bin` or `pip install mpich`",
    )?;
    let said = Command::new(&mpiexec)
        .arg("--version")
        .stdin(Stdio::null())
        .output()?;
    let said = String::from_utf8_lossy(&[said.stdout, said.stderr].concat()).into_owned();
    let family = (FAMILIES.iter())
        .find(|family| family.words.iter().any(|word| said.contains(word)))
        .with_context(|| {
            let first = said.lines().next().unwrap_or_default();
            format!("{} is of neither Open MPI's family nor MPICH's ({first}). Build Gatherboard against that MPI with Cargo", mpiexec.display())
        })?;
    let real = mpiexec.canonicalize()?;
    let prefix = real.ancestors().nth(2).unwrap_or(&real);
    let places = LIBRARY_FOLDERS.iter().map(|folder| prefix.join(folder));
    let mut libraries =
        places.flat_map(|folder| family.libraries.iter().map(move |name| folder.join(name)));
    match libraries.find(|library| library.exists()) {
        Some(library) if prefix != "/usr" || !library.ends_with(family.libraries[0]) => {
            with_library(&of(family), &library, family.libraries[0])
                .with_context(|| format!("no worker can be set up for {}", library.display()))
        }
        // The loader finds it by itself, if at all.
        _ => Ok(of(family)),
    }
}

/// A copy of the worker in the user's cache, with a folder `mpi` beside it, which is where the wheel's workers look
/// for their library. LD_LIBRARY_PATH would do the same, but would reach users' programs too.
fn with_library(worker: &Path, library: &Path, wanted: &str) -> Result<PathBuf> {
    let cache = (std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from))
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("HOME is not set")?
        .join("gatherboard");
    let identity = format!(
        "{worker:?} {:?} {library:?}",
        worker.metadata()?.modified()?
    );
    let folder = cache.join(hex::encode(&Sha256::digest(identity)[..8]));
    let copy = folder.join(worker.file_name().unwrap_or_default());
    if !copy.exists() {
        fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
        let new = tempfile::tempdir_in(&cache)?;
        fs::copy(
            worker,
            new.path().join(worker.file_name().unwrap_or_default()),
        )?;
        let link = new.path().join("mpi");
        match library.parent().filter(|_| library.ends_with(wanted)) {
            // The library may find its own parts by where it lies.
            Some(whole) => symlink(whole, link)?,
            None => fs::create_dir(&link).and_then(|()| symlink(library, link.join(wanted)))?,
        }
        // Another service may have made the same meanwhile.
        fs::rename(new.path(), &folder)
            .or_else(|error| copy.exists().then_some(()).ok_or(error))?;
    }
    Ok(copy)
}
