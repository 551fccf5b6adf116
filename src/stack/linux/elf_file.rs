//! An ELF file on disk, and the other files that its debug information may have been moved to.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfBytes;
use elf::abi::{ELFCOMPRESS_ZLIB, STT_FUNC};
use elf::endian::NativeEndian;
use elf::note::Note;

use super::sys::map_for_good;

/// Where distributions install debug files.
const DEBUG_ROOT: &str = "/usr/lib/debug";

/// What is read from it stays in memory for the rest of the process's life.
pub(super) struct ElfFile {
    pub(super) path: PathBuf,
    elf: ElfBytes<'static, NativeEndian>,
}

/// A function in a symbol table.
pub(super) struct Symbol {
    pub(super) start: u64,
    pub(super) size: u64,
    pub(super) name: &'static [u8],
}

impl ElfFile {
    pub(super) fn open(path: &Path) -> Option<Self> {
        let bytes = map_for_good(&File::open(path).ok()?)?;
        Some(Self {
            path: path.canonicalize().unwrap_or(path.into()),
            elf: ElfBytes::minimal_parse(bytes).ok()?,
        })
    }

    pub(super) fn section(&self, name: &str) -> Option<&'static [u8]> {
        let header = self.elf.section_header_by_name(name).ok()??;
        match self.elf.section_data(&header).ok()? {
            (bytes, None) => Some(bytes),
            (bytes, Some(packing)) if packing.ch_type == ELFCOMPRESS_ZLIB => {
                let size = packing.ch_size as usize;
                let unpacked = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(bytes, size);
                Some(unpacked.ok()?.leak())
            }
            _ => None,
        }
    }

    /// Adds the functions of both its symbol tables.
    pub(super) fn list_functions(&self, list: &mut Vec<Symbol>) {
        for table in [self.elf.symbol_table(), self.elf.dynamic_symbol_table()] {
            let Ok(Some((symbols, names))) = table else { continue };
            for it in symbols {
                if it.st_symtype() == STT_FUNC
                    && !it.is_undefined()
                    && let Ok(name) = names.get_raw(it.st_name as usize)
                {
                    list.push(Symbol { start: it.st_value, size: it.st_size, name });
                }
            }
        }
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
        first_with_build_id(&places, self.build_id())
    }

    /// The file to which `dwz` has moved what several have in common.
    pub(super) fn supplement(&self) -> Option<Self> {
        let (name, id) = self.link(".gnu_debugaltlink")?;
        first_with_build_id(&[self.path.parent()?.join(name), place_by_build_id(id)?], Some(id))
    }

    /// The file that `split-debuginfo = "packed"` puts beside it.
    pub(super) fn package(&self) -> Option<Self> {
        Self::open(&self.path.with_added_extension("dwp"))
    }

    /// The name of a file, and what follows that in the section.
    fn link(&self, section: &str) -> Option<(&'static OsStr, &'static [u8])> {
        let bytes = self.section(section)?;
        let name = CStr::from_bytes_until_nul(bytes).ok()?.to_bytes();
        Some((OsStr::from_bytes(name), &bytes[name.len() + 1..]))
    }

    fn build_id(&self) -> Option<&'static [u8]> {
        let header = self.elf.section_header_by_name(".note.gnu.build-id").ok()??;
        match self.elf.section_data_as_notes(&header).ok()?.next()? {
            Note::GnuBuildId(id) => Some(id.0),
            _ => None,
        }
    }
}

/// One that is left over from another build would give wrong names.
fn first_with_build_id(places: &[PathBuf], id: Option<&[u8]>) -> Option<ElfFile> {
    places.iter().find_map(|place| ElfFile::open(place).filter(|file| file.build_id() == id))
}

fn place_by_build_id(id: &[u8]) -> Option<PathBuf> {
    let hex = String::from_iter(id.iter().map(|byte| format!("{byte:02x}")));
    let (directory, name) = hex.split_at_checked(2)?;
    Some(format!("{DEBUG_ROOT}/.build-id/{directory}/{name}.debug").into())
}
