//! Holds the files that one module's names come from, and notices when they are no longer of use.
//!
//! # Rule
//!
//! 1. What is mapped is read only while one stack is named, before which it was opened or
//!    [`Files::are_current`] found it unchanged. A file that is cut short meanwhile still raises
//!    `SIGBUS`. Only a copy would rule that out, and debug information can take gigabytes.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use typed_arena::Arena;

/// Changes when a path leads to another file, or its file is written to.
type Stamp = (u64, u64, i64, i64);

#[derive(Default)]
pub(super) struct Files {
    contents: Arena<Box<dyn AsRef<[u8]> + Send>>,
    /// Each path that was tried, and what was there.
    tried: RefCell<Vec<(PathBuf, Option<Stamp>)>>,
}

impl Files {
    pub(super) fn map(&self, path: &Path) -> Option<&[u8]> {
        let stamp = stamp_of(path);
        // SAFETY: rule 1.
        let mapped = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        // For want of descriptors or memory a file is taken to be absent, so that it is tried again.
        let code = mapped.as_ref().err().and_then(io::Error::raw_os_error);
        let is_shortage = matches!(code, Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM));
        self.tried.borrow_mut().push((path.into(), stamp.filter(|_| !is_shortage)));
        Some(self.keep(mapped.ok()?))
    }

    pub(super) fn keep(&self, bytes: impl AsRef<[u8]> + Send + 'static) -> &[u8] {
        (**self.contents.alloc(Box::new(bytes))).as_ref()
    }

    pub(super) fn are_current(&self) -> bool {
        self.tried.borrow().iter().all(|(path, stamp)| stamp_of(path) == *stamp)
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()))
}
