//! Gives names to addresses.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::sys::with_module;
use crate::stack::frame::StackFrame;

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
    let found = with_module(address, |module| {
        (PathBuf::from(OsStr::from_bytes(module.name.to_bytes())), module.bias)
    });
    let Some((mut path, bias)) = found else { return format!("{address:#x}") };
    if path.as_os_str().is_empty() {
        path = std::env::current_exe().unwrap_or_default();
    }
    format!("{}+{:#x}", path.file_name().unwrap_or_default().display(), address.wrapping_sub(bias))
}
