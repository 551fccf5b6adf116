//! The program or one of its libraries, as it lies in memory.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(super) struct Module<'a> {
    /// Empty for the program itself.
    pub(super) name: &'a CStr,
    /// An address in memory, less the same address in the file.
    pub(super) bias: u64,
    pub(super) segments: Vec<Segment<'a>>,
    /// The address of this section, which indexes the unwind tables by function.
    pub(super) eh_frame_hdr: Option<u64>,
}

pub(super) struct Segment<'a> {
    pub(super) start: u64,
    /// Where it lies in the file.
    pub(super) offset: u64,
    pub(super) bytes: &'a [u8],
    pub(super) is_code: bool,
}

impl<'a> Module<'a> {
    /// The rest of the segment that holds `address`, and whether it is code.
    pub(super) fn bytes_from(&self, address: u64) -> Option<(&'a [u8], bool)> {
        self.segments.iter().find_map(|segment| {
            let rest = segment.bytes.get(address.checked_sub(segment.start)? as usize..)?;
            (!rest.is_empty()).then_some((rest, segment.is_code))
        })
    }

    pub(super) fn code(&self, start: u64, end: u64) -> Option<&'a [u8]> {
        let (bytes, _) = self.bytes_from(start).filter(|&(_, is_code)| is_code)?;
        bytes.get(..end.checked_sub(start)? as usize)
    }

    pub(super) fn identity(&self) -> Identity {
        let (head_offset, first) =
            self.segments.first().map_or((0, &[][..]), |it| (it.offset, it.bytes));
        let (path, head) =
            (OsStr::from_bytes(self.name.to_bytes()), &first[..first.len().min(HEAD)]);
        Identity { path: path.into(), bias: self.bias, head: head.to_vec(), head_offset }
    }
}

/// So much of a file has the sizes of its parts, and the id that the linker has given the build.
const HEAD: usize = 4096;

/// Tells a module from any other that has been loaded, and outlasts it.
#[derive(PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) path: PathBuf,
    pub(super) bias: u64,
    /// The start of its first read-only segment, which as a rule is that of its file.
    pub(super) head: Vec<u8>,
    pub(super) head_offset: u64,
}

impl Identity {
    pub(super) fn is_program(&self) -> bool {
        self.path.as_os_str().is_empty()
    }
}
