//! How much memory the process may use.

use std::fs;
use std::path::Path;

/// The least of the machine's memory, the process's limits and its container's.
pub fn usable_memory() -> u64 {
    // SAFETY: sysconf has no preconditions.
    let [pages, page_size] =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    let of_process = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` can be written.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    });
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let of_container = cgroup_limit(&groups, Path::new("/sys/fs/cgroup"));
    of_process.into_iter().chain(of_container).fold(pages.max(0) as u64 * page_size.max(0) as u64, u64::min)
}

/// The tightest limit of the process's control groups and of those around them. Version 1 names its controllers.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let file = match controllers {
            "" => "memory.max",
            "memory" => "memory.limit_in_bytes",
            _ => return None,
        };
        let read = |group| {
            fs::read_to_string(mount.join(controllers).join(group).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(group).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_group_of_either_version_counts() {
        let mount = std::env::temp_dir().join(format!("cgroups-{}", std::process::id()));
        for (file, text) in [
            ("job/memory.max", "5000\n"),
            ("job/step/memory.max", "max\n"),
            ("memory/memory.limit_in_bytes", "70\n"),
        ] {
            fs::create_dir_all(mount.join(file).parent().unwrap()).unwrap();
            fs::write(mount.join(file), text).unwrap();
        }
        let limits =
            ["0::/job/step\n", "5:cpu:/\n4:memory:/docker/1\n", "0::/\n"].map(|it| cgroup_limit(it, &mount));
        fs::remove_dir_all(&mount).unwrap();
        assert_eq!(limits, [Some(5000), Some(70), None]);
    }
}
