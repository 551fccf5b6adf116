//! The program or one of its libraries, as it lies in memory.

use std::ffi::CStr;

use framehop::ExplicitModuleSectionInfo;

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

impl<'a> Segment<'a> {
    fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let offset = address.checked_sub(self.start)? as usize;
        self.bytes.get(offset..).filter(|rest| !rest.is_empty())
    }
}

impl<'a> Module<'a> {
    /// The bytes from `address` to the end of its segment.
    pub(super) fn bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        self.segments.iter().find_map(|segment| segment.bytes_from(address))
    }

    pub(super) fn code(&self, start: u64, end: u64) -> Option<&'a [u8]> {
        let mut code = self.segments.iter().filter(|segment| segment.is_code);
        code.find_map(|segment| segment.bytes_from(start))?.get(..end.checked_sub(start)? as usize)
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
            let bytes = self.bytes_from(start)?;
            let in_file = start.checked_sub(self.bias)?;
            Some((Some(bytes), Some(in_file..in_file + bytes.len() as u64)))
        };
        let (eh_frame_hdr, eh_frame_hdr_svma) = section(index)?;
        let (eh_frame, eh_frame_svma) = section(frames)?;
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr,
            eh_frame_hdr_svma,
            eh_frame,
            eh_frame_svma,
            ..Default::default()
        };
        Some(framehop::Module::new(String::new(), self.bias..u64::MAX, self.bias, sections))
    }

    fn index_words(&self) -> Option<(u64, &'a [[u8; 4]])> {
        let index = self.eh_frame_hdr?;
        let (words, _) = self.bytes_from(index)?.as_chunks();
        (words.first() == Some(&INDEX_FORMAT)).then_some((index, words))
    }
}

fn offset(base: u64, distance: [u8; 4]) -> u64 {
    base.wrapping_add_signed(i32::from_ne_bytes(distance).into())
}
