//! How much memory this process may still take, and how much it has taken.

use std::fs::read_to_string;
use std::path::Path;

/// The number after `key` in one of the kernel's tables.
fn entry(file: impl AsRef<Path>, key: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    text.lines().find_map(|line| {
        line.strip_prefix(key)?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    })
}

/// The host's available memory, or less where a container or a batch system sets a limit.
pub fn free() -> Option<u64> {
    let host = entry("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10);
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    host.into_iter()
        .chain(left_in_groups(Path::new("/sys/fs/cgroup"), &groups))
        .min()
}

fn left_in_groups(mount: &Path, membership: &str) -> Option<u64> {
    let left = membership.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (folder, limit, usage, cache) = match controllers {
            "" => ("", "memory.max", "memory.current", "inactive_file "),
            "memory" => (
                "memory",
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_inactive_file ",
            ),
            _ => return None,
        };
        let levels = Path::new(path.trim_start_matches('/'))
            .ancestors()
            .filter_map(|level| {
                let group = mount.join(folder).join(level);
                // The kernel drops idle page cache before it refuses memory.
                let used = entry(group.join(usage), "")?
                    .saturating_sub(entry(group.join("memory.stat"), cache).unwrap_or(0));
                Some(entry(group.join(limit), "")?.saturating_sub(used))
            });
        levels.min()
    });
    left.min()
}

pub fn peak() -> Option<u64> {
    entry("/proc/self/status", "VmHWM:").map(|kib| kib << 10)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_tightest_limit_above_a_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(mount.path().join("job/step")).unwrap();
        let files = [
            ("job/memory.max", "1000\n"),
            ("job/memory.current", "700\n"),
            ("job/memory.stat", "active_file 5\ninactive_file 200\n"),
            ("job/step/memory.max", "max\n"),
            ("job/step/memory.current", "10\n"),
        ];
        for (name, text) in files {
            std::fs::write(mount.path().join(name), text).unwrap();
        }
        assert_eq!(
            super::left_in_groups(mount.path(), "0::/job/step\n"),
            Some(500)
        );
        assert_eq!(super::left_in_groups(mount.path(), "0::/other\n"), None);
    }
}
