//! The directories that hold sockets, and whether they can be trusted.

use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, ensure};

const PREFIX: &str = "steadypool-";
const ROOT: u32 = 0;

pub struct Directory {
    pub path: PathBuf,
    /// The user who must own it.
    owner: u32,
}

impl Directory {
    /// Where to look, this user's own directory first.
    pub fn all() -> Vec<Self> {
        match env::var_os("STEADYPOOL_CONTROL_DIR").filter(|chosen| !chosen.is_empty()) {
            // Collecting drops a trailing slash, which would make the system follow a link.
            Some(chosen) => {
                vec![Self { path: Path::new(&chosen).components().collect(), owner: this_user() }]
            }
            None => Self::under(Path::new("/tmp"), this_user()),
        }
    }

    fn under(parent: &Path, user: u32) -> Vec<Self> {
        let mut owners = vec![user];
        if user == ROOT {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            owners.extend(entries.filter_map(|entry| {
                entry.file_name().to_str()?.strip_prefix(PREFIX)?.parse::<u32>().ok()
            }));
            owners.sort_unstable();
            owners.dedup();
        }
        let of = |owner| Self { path: parent.join(format!("{PREFIX}{owner}")), owner };
        owners.into_iter().map(of).collect()
    }

    pub fn is_ours(&self) -> bool {
        self.owner == this_user()
    }

    /// Refuses a directory in which someone else could have planted a socket.
    pub fn entries(&self) -> Result<Vec<fs::DirEntry>> {
        let found = match fs::symlink_metadata(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            found => found?,
        };
        let (owner, mode) = (found.uid(), found.mode() & 0o777);
        ensure!(found.is_dir(), "it is a link or a file, not a directory");
        ensure!(owner == self.owner, "it belongs to user {owner}, not to user {}", self.owner);
        ensure!(mode & 0o022 == 0, "other users can write to it (mode {mode:o})");
        Ok(fs::read_dir(&self.path)?.flatten().collect())
    }
}

fn this_user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_root_looks_in_other_users_directories() {
        let parent = tempfile::tempdir().unwrap();
        for name in ["steadypool-1000", "steadypool-0", "steadypool-notes", "steadypool-33"] {
            fs::create_dir(parent.path().join(name)).unwrap();
        }
        let owners =
            |user| Vec::from_iter(Directory::under(parent.path(), user).iter().map(|d| d.owner));
        assert_eq!(owners(ROOT), [0, 33, 1000]);
        assert_eq!(owners(1000), [1000]);
    }

    #[test]
    fn a_directory_must_belong_to_the_user_in_its_name() {
        let (parent, me) = (tempfile::tempdir().unwrap(), this_user());
        fs::create_dir(parent.path().join(format!("steadypool-{}", me + 1))).unwrap();
        let refusal = Directory::under(parent.path(), ROOT).pop().unwrap().entries().unwrap_err();
        assert_eq!(refusal.to_string(), format!("it belongs to user {me}, not to user {}", me + 1));
    }
}
