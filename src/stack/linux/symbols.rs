//! Names an address, from the debug information or else the symbol table of its module.
//!
//! The `backtrace` crate would do that, but it builds readers for the files of every system, which
//! takes longer than all of rayon. It also trusts a path that a deploy may have given to another
//! file.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, EndianSlice, NativeEndian, SectionId};

use super::elf_file::{ElfFile, Symbol};
use super::module::Identity;
use super::sys::with_module;
use crate::stack::StackFrame;
use crate::util::{PerProcess, unpoisoned};

/// What is read is never freed, and a program may load new libraries without end.
const MOST_MODULES: usize = 64;

type Bytes = EndianSlice<'static, NativeEndian>;

/// A module has no symbols if its file cannot be had.
type Known = (Identity, Option<Symbols>);

static KNOWN: PerProcess<Mutex<Vec<Known>>> = PerProcess::new();

/// The function at `address`, after those that were inlined into it there.
pub(in crate::stack) fn frames_at(address: u64) -> Vec<StackFrame> {
    let Some(module) = with_module(address, |module| module.identity()) else {
        return vec![StackFrame { function: format!("{address:#x}"), place: None }];
    };
    let offset = address.wrapping_sub(module.bias);
    let mut known = unpoisoned(KNOWN.lock());
    if known.len() < MOST_MODULES && known.iter().all(|(other, _)| *other != module) {
        known.push((module.clone(), file_of(&module, address).and_then(Symbols::new)));
    }
    let symbols = known.iter().find(|(other, _)| *other == module).and_then(|(_, it)| it.as_ref());
    let outermost = || match symbols.and_then(|it| it.function_at(offset)) {
        Some(name) => demangle(name),
        None => unnamed(&module, offset),
    };
    let mut frames = symbols.and_then(|it| it.frames_at(offset, &outermost)).unwrap_or_default();
    if frames.is_empty() {
        frames.push(StackFrame { function: outermost(), place: None });
    }
    frames
}

/// The file that is mapped at `address`, or else the program, which the kernel keeps for us after it
/// has been replaced on disk.
fn file_of(module: &Identity, address: u64) -> Option<ElfFile> {
    let maps = fs::read("/proc/self/maps").ok()?;
    let mapped = maps.split(|&byte| byte == b'\n').find_map(|line| path_if_holds(line, address));
    let is_module =
        |file: &ElfFile| file.section(".eh_frame_hdr").is_some_and(|index| module.has_index(index));
    let open = |path| ElfFile::open(path).filter(is_module);
    mapped.and_then(open).or_else(|| open(Path::new("/proc/self/exe")))
}

/// Reads a line of `/proc/self/maps`: `start-end`, four fields with no slash, and a path.
fn path_if_holds(line: &[u8], address: u64) -> Option<&Path> {
    let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
    let (start, end) = str::from_utf8(fields).ok()?.split_once(' ')?.0.split_once('-')?;
    let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
    range.contains(&address).then(|| Path::new(OsStr::from_bytes(path)))
}

/// The module and the offset that the `addr2line` command would need.
fn unnamed(module: &Identity, offset: u64) -> String {
    let program = module.path.as_os_str().is_empty().then(env::current_exe);
    let path = program.map_or(module.path.clone(), Result::unwrap_or_default);
    format!("{}+{offset:#x}", path.file_name().unwrap_or_default().display())
}

/// The alternate form leaves out the hash.
fn demangle(name: &[u8]) -> String {
    format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(name)))
}

struct Symbols {
    file: ElfFile,
    debug_file: Option<ElfFile>,
    context: Option<Context<Bytes>>,
    package: Option<DwarfPackage<Bytes>>,
    /// By address. They are needed only for code that has no debug information.
    functions: OnceCell<Vec<Symbol>>,
}

impl Symbols {
    fn new(file: ElfFile) -> Option<Self> {
        let debug_file = file.debug_file();
        let source = debug_file.as_ref().unwrap_or(&file);
        let mut dwarf = dwarf_in(source, |id| Some(id.name()))?;
        dwarf.sup =
            source.supplement().and_then(|it| dwarf_in(&it, |id| Some(id.name()))).map(Arc::new);
        let package = file.package().and_then(|it| {
            DwarfPackage::load(|id| section(&it, id.dwo_name()), Bytes::default()).ok()
        });
        let context = Context::from_dwarf(dwarf).ok();
        Some(Self { file, debug_file, context, package, functions: OnceCell::new() })
    }

    fn frames_at(&self, offset: u64, nameless: &dyn Fn() -> String) -> Option<Vec<StackFrame>> {
        let mut lookup = self.context.as_ref()?.find_frames(offset);
        let mut found = loop {
            match lookup {
                LookupResult::Output(found) => break found.ok()?,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(&load).map(Arc::new));
                }
            }
        };
        let mut frames = Vec::new();
        while let Some(frame) = found.next().ok()? {
            let function = frame.function.map_or_else(nameless, |it| demangle(&it.name));
            let place = frame.location.and_then(|it| Some(format!("{}:{}", it.file?, it.line?)));
            frames.push(StackFrame { function, place });
        }
        Some(frames)
    }

    /// With `split-debuginfo`, the rest of a unit is in the package or in a file of its own.
    fn split_unit(&self, load: &SplitDwarfLoad<Bytes>) -> Option<Dwarf<Bytes>> {
        if let Some(package) = &self.package
            && let Ok(Some(unit)) = package.find_cu(load.dwo_id, &load.parent)
        {
            return Some(unit);
        }
        let mut path = PathBuf::from(OsStr::from_bytes(&load.comp_dir.unwrap_or_default()));
        path.push(OsStr::from_bytes(&load.path?));
        let mut unit = dwarf_in(&ElfFile::open(&path)?, SectionId::dwo_name)?;
        unit.make_dwo(&load.parent);
        Some(unit)
    }

    fn function_at(&self, offset: u64) -> Option<&'static [u8]> {
        let functions = self.functions.get_or_init(|| {
            let mut list = Vec::new();
            self.file.list_functions(&mut list);
            self.debug_file.as_ref().inspect(|file| file.list_functions(&mut list));
            list.sort_unstable_by_key(|it| (it.start, it.size));
            list
        });
        let last = functions[..functions.partition_point(|it| it.start <= offset)].last()?;
        (offset - last.start < last.size).then_some(last.name)
    }
}

fn dwarf_in(file: &ElfFile, name: fn(SectionId) -> Option<&'static str>) -> Option<Dwarf<Bytes>> {
    Dwarf::load(|id| section(file, name(id))).ok()
}

/// To gimli, a section that is missing is empty.
fn section(file: &ElfFile, name: Option<&str>) -> gimli::Result<Bytes> {
    Ok(Bytes::new(name.and_then(|name| file.section(name)).unwrap_or_default(), NativeEndian))
}
