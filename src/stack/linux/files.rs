//! Holds the files that one module's names come from, and notices when they are no longer of use.
//!
//! # Rule
//!
//! 1. What is mapped is read only just after it was opened, or after [`Files::are_current`] has
//!    found it unchanged. A file that is cut short during those milliseconds still raises `SIGBUS`.
//!    Only a copy would rule that out, and debug information can take gigabytes.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use typed_arena::Arena;

#[derive(Default)]
pub(super) struct Files {
    contents: Arena<Box<dyn AsRef<[u8]> + Send>>,
    /// The files that are mapped, as each was then.
    mapped: RefCell<Vec<(PathBuf, Metadata)>>,
    /// One could not be opened for want of descriptors or memory.
    is_incomplete: Cell<bool>,
}

impl Files {
    pub(super) fn map(&self, path: &Path) -> Option<&[u8]> {
        let is_shortage = |code| [libc::EMFILE, libc::ENFILE, libc::ENOMEM].contains(&code);
        match self.try_to_map(path) {
            Ok(bytes) => return Some(bytes),
            Err(error) if error.raw_os_error().is_some_and(is_shortage) => {
                self.is_incomplete.set(true)
            }
            Err(_) => {}
        }
        None
    }

    pub(super) fn keep(&self, bytes: impl AsRef<[u8]> + Send + 'static) -> &[u8] {
        (**self.contents.alloc(Box::new(bytes))).as_ref()
    }

    /// False if a file has been written over, as `cp` does, or if another try may find more.
    pub(super) fn are_current(&self) -> bool {
        let is_overwritten = |(path, then): &(PathBuf, Metadata)| {
            let stamp = |it: &Metadata| (it.size(), it.mtime(), it.mtime_nsec());
            fs::metadata(path)
                .is_ok_and(|now| now.ino() == then.ino() && stamp(&now) != stamp(then))
        };
        !self.is_incomplete.get() && !self.mapped.borrow().iter().any(is_overwritten)
    }

    fn try_to_map(&self, path: &Path) -> io::Result<&[u8]> {
        let file = File::open(path)?;
        self.mapped.borrow_mut().push((std::path::absolute(path)?, file.metadata()?));
        // SAFETY: rule 1.
        Ok(self.keep(unsafe { Mmap::map(&file) }?))
    }
}
