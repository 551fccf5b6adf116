//! An ELF file on disk, and the other files that its debug information may have been moved to.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::abi::ELFCOMPRESS_ZLIB;
use elf::endian::NativeEndian;
use elf::note::Note;

use super::files::Files;
use super::functions::Table;

/// Where distributions install debug files.
const DEBUG_ROOT: &str = "/usr/lib/debug";

pub(super) struct ElfFile<'a> {
    path: PathBuf,
    bytes: &'a [u8],
    elf: ElfBytes<'a, NativeEndian>,
    files: &'a Files,
}

impl<'a> ElfFile<'a> {
    pub(super) fn open(path: &Path, files: &'a Files) -> Option<Self> {
        let bytes = files.map(path)?;
        let elf = ElfBytes::minimal_parse(bytes).ok()?;
        Some(Self { path: path.canonicalize().unwrap_or(path.into()), bytes, elf, files })
    }

    pub(super) fn has_at(&self, offset: u64, bytes: &[u8]) -> bool {
        self.bytes.get(offset as usize..).is_some_and(|rest| rest.starts_with(bytes))
    }

    pub(super) fn section(&self, name: &str) -> Option<&'a [u8]> {
        let data =
            |name: &str| self.elf.section_data(&self.elf.section_header_by_name(name).ok()??).ok();
        let (packed, size) = match data(name) {
            Some((bytes, None)) => return Some(bytes),
            Some((bytes, Some(it))) => {
                (it.ch_type == ELFCOMPRESS_ZLIB).then_some((bytes, it.ch_size))?
            }
            // GNU's own way to compress a section changes its name.
            None => {
                let (bytes, _) = data(&name.replacen(".debug", ".zdebug", 1))?;
                let (size, packed) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                (packed, u64::from_be_bytes(*size))
            }
        };
        let bytes = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(packed, size as usize);
        Some(self.files.keep(bytes.ok()?))
    }

    /// The full table, unless it has been stripped, and the loader's.
    pub(super) fn symbol_tables(&self) -> impl Iterator<Item = Table<'a>> + use<'a> {
        [self.elf.symbol_table(), self.elf.dynamic_symbol_table()]
            .into_iter()
            .filter_map(|it| it.ok()?)
    }

    /// The file that `objcopy --only-keep-debug` has made of it, wherever GDB would look.
    pub(super) fn debug_file(&self) -> Option<Self> {
        let mut places = Vec::from_iter(self.build_id().and_then(place_by_build_id));
        if let Some((name, _)) = self.link(".gnu_debuglink") {
            let directory = self.path.parent()?;
            let mirror = Path::new(DEBUG_ROOT).join(directory.strip_prefix("/").ok()?);
            places.extend([
                directory.join(name),
                directory.join(".debug").join(name),
                mirror.join(name),
            ]);
        }
        places.retain(|place| *place != self.path);
        // One that is left over from another build would give wrong names.
        let build = |file: &Self| (file.build_id(), file.code_range());
        self.first_of(&places, &|file| build(file) == build(self))
    }

    /// The file to which `dwz` has moved what several have in common.
    pub(super) fn supplement(&self) -> Option<Self> {
        let (name, id) = self.link(".gnu_debugaltlink")?;
        let places = [self.path.parent()?.join(name), place_by_build_id(id)?];
        self.first_of(&places, &|file| file.build_id() == Some(id))
    }

    /// The file that `split-debuginfo = "packed"` puts beside it.
    pub(super) fn package(&self) -> Option<Self> {
        Self::open(&self.path.with_added_extension("dwp"), self.files)
    }

    fn first_of(&self, places: &[PathBuf], is_it: &dyn Fn(&Self) -> bool) -> Option<Self> {
        places.iter().find_map(|place| Self::open(place, self.files).filter(is_it))
    }

    /// The name of a file, and what follows that in the section.
    fn link(&self, section: &str) -> Option<(&'a OsStr, &'a [u8])> {
        let bytes = self.section(section)?;
        let name = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
        Some((OsStr::from_bytes(name), &bytes[name.len() + 1..]))
    }

    /// It tells most builds apart where the linker has given them no id.
    fn code_range(&self) -> Option<(u64, u64)> {
        self.elf.section_header_by_name(".text").ok()?.map(|it| (it.sh_addr, it.sh_size))
    }

    fn build_id(&self) -> Option<&'a [u8]> {
        let header = self.elf.section_header_by_name(".note.gnu.build-id").ok()??;
        match self.elf.section_data_as_notes(&header).ok()?.next()? {
            Note::GnuBuildId(id) => Some(id.0),
            _ => None,
        }
    }
}

fn place_by_build_id(id: &[u8]) -> Option<PathBuf> {
    let hex = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
    let (directory, name) = hex.split_at_checked(2)?;
    Some(format!("{DEBUG_ROOT}/.build-id/{directory}/{name}.debug").into())
}
