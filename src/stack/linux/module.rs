//! The program or one of its libraries, as it lies in memory, and the names of its addresses.

use std::env;
use std::ffi::{CStr, c_void};

use super::sys::with_module;
use crate::stack::StackFrame;

/// How every linker begins `.eh_frame_hdr`: the version, then the encodings of the pointer to
/// `.eh_frame`, of the count of functions, and of their table. All three take 32 bits a value.
const INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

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

    /// Where the function that holds `address` begins.
    pub(super) fn function_start(&self, address: u64) -> Option<u64> {
        let (index, words) = self.index_words()?;
        let count = u32::from_ne_bytes(*words.get(2)?) as usize;
        let table = words.get(3..)?.as_chunks::<2>().0.get(..count)?;
        let after = table.partition_point(|&[start, _]| offset(index, start) <= address);
        table[..after].last().map(|&[start, _]| offset(index, start))
    }

    pub(super) fn unwind_tables(&self) -> Option<framehop::Module<&'a [u8]>> {
        let (index, words) = self.index_words()?;
        let frames = offset(index + 4, *words.get(1)?);
        // Memory does not say where a section ends, and a search by the index need not know.
        let section = |start: u64| {
            let (bytes, _) = self.bytes_from(start)?;
            let in_file = start.checked_sub(self.bias)?;
            Some((Some(bytes), Some(in_file..in_file + bytes.len() as u64)))
        };
        let mut sections = framehop::ExplicitModuleSectionInfo::default();
        (sections.eh_frame_hdr, sections.eh_frame_hdr_svma) = section(index)?;
        (sections.eh_frame, sections.eh_frame_svma) = section(frames)?;
        Some(framehop::Module::new(String::new(), self.bias..u64::MAX, self.bias, sections))
    }

    fn index_words(&self) -> Option<(u64, &'a [[u8; 4]])> {
        let index = self.eh_frame_hdr?;
        let (words, _) = self.bytes_from(index)?.0.as_chunks();
        (words.first() == Some(&INDEX_FORMAT)).then_some((index, words))
    }
}

fn offset(base: u64, distance: [u8; 4]) -> u64 {
    base.wrapping_add_signed(i32::from_ne_bytes(distance).into())
}

/// The function at `address`, after those that were inlined into it there.
pub(in crate::stack) fn frames_at(address: u64) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    // `resolve` expects a return address, and steps back from it by one.
    backtrace::resolve(address.wrapping_add(1) as *mut c_void, |symbol| {
        // The alternate form leaves out the hash.
        let function = symbol.name().map_or_else(|| unnamed(address), |name| format!("{name:#}"));
        let place = symbol.filename().zip(symbol.lineno());
        let place = place.map(|(file, line)| format!("{}:{line}", file.display()));
        frames.push(StackFrame { function, place });
    });
    if frames.is_empty() {
        frames.push(StackFrame { function: unnamed(address), place: None });
    }
    frames
}

/// The module and the offset that `addr2line` would need.
fn unnamed(address: u64) -> String {
    let found = with_module(address, |it| (it.name.to_string_lossy().into_owned(), it.bias));
    let Some((name, bias)) = found else { return format!("{address:#x}") };
    let path = if name.is_empty() { env::current_exe().unwrap_or_default() } else { name.into() };
    format!("{}+{:#x}", path.file_name().unwrap_or_default().display(), address.wrapping_sub(bias))
}
