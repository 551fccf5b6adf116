//! A cgroup that limits one process to half a core.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use crate::error::Result;

/// A tenth of the usual period, so that a round spans several.
const PERIOD_MICROS: u32 = 10_000;
const QUOTA_MICROS: u32 = PERIOD_MICROS / 2;

pub struct Quota(PathBuf);

impl Quota {
    /// Makes it below this process's own cgroup, whose limits so still apply, and changes no other.
    pub fn new() -> Result<Self> {
        let listing = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let (parent, is_v1) = own_cgroup(&listing).ok_or("this system has none")?;
        let path = parent.join(format!("steadypool-bench-{}", process::id()));
        fs::create_dir(&path)
            .map_err(|error| format!("cannot make {}: {error}", path.display()))?;
        let quota = Self(path);
        if is_v1 {
            quota.set("cpu.cfs_period_us", &PERIOD_MICROS.to_string())?;
            quota.set("cpu.cfs_quota_us", &QUOTA_MICROS.to_string())?;
        } else {
            quota.set("cpu.max", &format!("{QUOTA_MICROS} {PERIOD_MICROS}"))?;
        }
        Ok(quota)
    }

    fn set(&self, file: &str, value: &str) -> Result<()> {
        let path = self.0.join(file);
        // Never made here: outside a cgroup file system, that would pass for success.
        let open = fs::OpenOptions::new().write(true).open(&path);
        open.and_then(|mut file| std::io::Write::write_all(&mut file, value.as_bytes()))
            .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
    }

    /// The same command, which enters the cgroup before it starts any thread.
    pub fn confine(&self, command: &Command) -> Command {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"echo $$ > "$0" && exec "$@""#]).arg(self.0.join("cgroup.procs"));
        shell.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir(&self.0) {
            eprintln!("bench: cannot remove {}: {error}", self.0.display());
        }
    }
}

/// The directory that rules this process's CPU, and whether it is of cgroup v1.
fn own_cgroup(listing: &str) -> Option<(PathBuf, bool)> {
    let below = |mount, controller| {
        listing.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            controllers.split(',').any(|it| it == controller).then(|| Path::new(mount).join(path))
        })
    };
    let v1 = below("/sys/fs/cgroup/cpu", "cpu").map(|path| (path, true));
    v1.or_else(|| Some((below("/sys/fs/cgroup", "")?, false)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cgroup_is_the_one_with_the_cpu_controller() {
        let both = "3:cpuset:/a\n2:cpu,cpuacct:/b\n0::/c";
        assert_eq!(own_cgroup(both), Some(("/sys/fs/cgroup/cpu/b".into(), true)));
        assert_eq!(own_cgroup("0::/c/d"), Some(("/sys/fs/cgroup/c/d".into(), false)));
        assert_eq!(own_cgroup(""), None);
    }
}
