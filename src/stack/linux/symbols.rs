//! Names an address, from the debug information or else the symbol table of its module.
//!
//! The `backtrace` crate would do that. But compiling its readers for the files of every system
//! takes longer than compiling all of rayon, and it has no names for a program that a deploy has
//! replaced on disk.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use addr2line::{Context, LookupContinuation, LookupResult, SplitDwarfLoad};
use gimli::{Dwarf, DwarfPackage, EndianSlice, NativeEndian, SectionId};

use super::elf_file::ElfFile;
use super::files::Files;
use super::functions::Functions;
use super::module::Identity;
use super::sys::with_module;
use crate::stack::StackFrame;
use crate::util::{PerProcess, unpoisoned};

/// A program may load new libraries without end.
const MODULES_KEPT: usize = 16;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;
/// A module has none if its file cannot be had.
type MaybeSymbols<'a> = Option<Symbols<'a>>;

self_cell::self_cell! {
    struct Loaded {
        owner: Files,
        #[not_covariant]
        dependent: MaybeSymbols,
    }
}

/// Oldest first.
static KNOWN: PerProcess<Mutex<Vec<(Identity, Loaded)>>> = PerProcess::new();

/// The function at each address, after those that were inlined into it there.
pub(in crate::stack) fn frames_at(addresses: &[u64]) -> Vec<StackFrame> {
    // Looked up first, so that the loader's lock is never taken under ours.
    let modules =
        Vec::from_iter(addresses.iter().map(|&it| with_module(it, |module| module.identity())));
    let (mut known, mut frames) = (unpoisoned(KNOWN.lock()), Vec::new());
    known.retain(|(_, loaded)| loaded.borrow_owner().are_current());
    for (&address, module) in addresses.iter().zip(modules) {
        let Some(module) = module else {
            frames.push(StackFrame { function: format!("{address:#x}"), place: None });
            continue;
        };
        let index = known.iter().position(|(other, _)| *other == module).unwrap_or_else(|| {
            if known.len() == MODULES_KEPT {
                known.remove(0);
            }
            let loaded =
                Loaded::new(Files::default(), |files| file_of(&module, files).map(Symbols::new));
            known.push((module, loaded));
            known.len() - 1
        });
        let (module, loaded) = &known[index];
        frames.extend(frames_in(module, loaded, address.wrapping_sub(module.bias)));
    }
    frames
}

fn frames_in(module: &Identity, loaded: &Loaded, offset: u64) -> Vec<StackFrame> {
    loaded.with_dependent(|files, symbols| {
        let outermost = || match symbols.as_ref().and_then(|it| it.functions.name_at(offset)) {
            Some(name) => demangle(name),
            None => unnamed(module, offset),
        };
        match symbols.as_ref().and_then(|it| it.frames_at(offset, files, &outermost)) {
            Some(frames) if !frames.is_empty() => frames,
            _ => vec![StackFrame { function: outermost(), place: None }],
        }
    })
}

/// The loader has no path for the program. The kernel keeps that even once it is replaced on disk,
/// unless the loader was itself run as the program, with it as an argument.
fn file_of<'a>(module: &Identity, files: &'a Files) -> Option<ElfFile<'a>> {
    let paths = match module.is_program() {
        true => vec!["/proc/self/exe".into(), env::args_os().next().unwrap_or_default().into()],
        false => vec![module.path.clone()],
    };
    paths.iter().find_map(|path| {
        ElfFile::open(path, files).filter(|it| it.has_at(module.head_offset, &module.head))
    })
}

/// The module and the offset that the `addr2line` command would need.
fn unnamed(module: &Identity, offset: u64) -> String {
    let program = module.is_program().then(env::current_exe);
    let path = program.map_or(module.path.clone(), Result::unwrap_or_default);
    format!("{}+{offset:#x}", path.file_name().unwrap_or_default().display())
}

/// The alternate form leaves out the hash.
fn demangle(name: &[u8]) -> String {
    format!("{:#}", rustc_demangle::demangle(&String::from_utf8_lossy(name)))
}

struct Symbols<'a> {
    context: Option<Context<Bytes<'a>>>,
    package: Option<DwarfPackage<Bytes<'a>>>,
    functions: Functions<'a>,
}

impl<'a> Symbols<'a> {
    fn new(file: ElfFile<'a>) -> Self {
        let debug_file = file.debug_file();
        let source = debug_file.as_ref().unwrap_or(&file);
        let mut dwarf = dwarf_in(source, |id| Some(id.name()));
        dwarf.sup = source.supplement().map(|it| Arc::new(dwarf_in(&it, |id| Some(id.name()))));
        let package = file.package().and_then(|it| {
            let load = |id: SectionId| gimli::Result::Ok(section(&it, id.dwo_name()));
            DwarfPackage::load(load, Bytes::default()).ok()
        });
        let context = Context::from_dwarf(dwarf).ok();
        let mut tables = Vec::from_iter(file.symbol_tables());
        debug_file.inspect(|it| tables.extend(it.symbol_tables()));
        Self { context, package, functions: Functions::new(tables) }
    }

    fn frames_at(
        &self,
        offset: u64,
        files: &'a Files,
        nameless: &dyn Fn() -> String,
    ) -> Option<Vec<StackFrame>> {
        let mut lookup = self.context.as_ref()?.find_frames(offset);
        let mut found = loop {
            match lookup {
                LookupResult::Output(found) => break found.ok()?,
                LookupResult::Load { load, continuation } => {
                    lookup = continuation.resume(self.split_unit(&load, files).map(Arc::new));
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
    fn split_unit(
        &self,
        load: &SplitDwarfLoad<Bytes<'a>>,
        files: &'a Files,
    ) -> Option<Dwarf<Bytes<'a>>> {
        if let Some(package) = &self.package
            && let Ok(Some(unit)) = package.find_cu(load.dwo_id, &load.parent)
        {
            return Some(unit);
        }
        let mut path = PathBuf::from(OsStr::from_bytes(&load.comp_dir.unwrap_or_default()));
        path.push(OsStr::from_bytes(&load.path?));
        let mut dwarf = dwarf_in(&ElfFile::open(&path, files)?, SectionId::dwo_name);
        dwarf.make_dwo(&load.parent);
        let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;
        (unit.dwo_id == Some(load.dwo_id)).then_some(dwarf)
    }
}

/// `naming` says what this kind of file calls a section. Some are not worth unpacking.
fn dwarf_in<'a>(
    file: &ElfFile<'a>,
    naming: fn(SectionId) -> Option<&'static str>,
) -> Dwarf<Bytes<'a>> {
    use SectionId::{DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes};
    let unused = [DebugLoc, DebugLocLists, DebugMacinfo, DebugMacro, DebugNames, DebugTypes];
    let name = |id| naming(id).filter(|_| !unused.contains(&id));
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, !>(section(file, name(id))));
    dwarf
}

/// To gimli, a section that is missing is empty.
fn section<'a>(file: &ElfFile<'a>, name: Option<&str>) -> Bytes<'a> {
    Bytes::new(name.and_then(|name| file.section(name)).unwrap_or_default(), NativeEndian)
}
