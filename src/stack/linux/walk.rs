//! Finds the chain of calls in a copy of a stack.

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{FrameAddress, Unwinder};

use super::sys::with_module;
use super::{COPY_LIMIT, Note, Snapshot, prologue};

const MAX_FRAMES: usize = 256;

/// Stands for a frame pointer that is not known. framehop takes zero for the end of the stack,
/// whereas this makes it fail.
const UNKNOWN: u64 = 1;

const TOO_DEEP: &str = "the stack is too deep to show its outer frames";
const NO_CALLER: &str = "the caller of the outermost frame could not be found";

/// Pushes an address for each frame, innermost first. An error says why the rest are missing.
pub(super) fn unwind(snapshot: &Snapshot, addresses: &mut Vec<u64>) -> Result<(), Note> {
    let mut regs = UnwindRegsX86_64::new(snapshot.ip, snapshot.sp, snapshot.bp.unwrap_or(UNKNOWN));
    let mut cache = CacheX86_64::new();
    // Moves `regs` to the caller and gives its address, or `Some(None)` at the stack's end.
    let mut step = |frame: FrameAddress, regs: &mut UnwindRegsX86_64| {
        // Looking the module up afresh means that none is read after it has been unloaded.
        with_module(frame.address_for_lookup(), |module| {
            let tables = module.unwind_tables()?;
            let mut read = |address| snapshot.word_at(address).ok_or(());
            Unwinder::unwind_frame_with_module(Some(&tables), frame, regs, &mut cache, &mut read)
                .ok()
        })?
    };
    let why = if snapshot.bytes.len() == COPY_LIMIT { TOO_DEEP } else { NO_CALLER };
    let mut frame = FrameAddress::from_instruction_pointer(snapshot.ip);
    while addresses.len() < MAX_FRAMES {
        addresses.push(frame.address_for_lookup());
        let mut caller = step(frame, &mut regs);
        if caller.is_none() && regs.bp() == UNKNOWN {
            regs.set_bp(frame_pointer(snapshot, frame, regs.sp()).ok_or(why)?);
            caller = step(frame, &mut regs);
        }
        match caller.ok_or(why)? {
            Some(caller) => frame = caller,
            None => return Ok(()),
        }
    }
    Err(TOO_DEEP.into())
}

/// Works the frame pointer out from the size of the frame. Scanning the stack for one would find
/// those of calls that have long returned.
fn frame_pointer(snapshot: &Snapshot, frame: FrameAddress, sp: u64) -> Option<u64> {
    let size = with_module(frame.address_for_lookup(), |module| {
        let start = module.function_start(frame.address_for_lookup())?;
        prologue::frame_size(module.code(start, frame.address())?)
    })??;
    // Arguments pushed for the call in progress come on top, padded to 16 bytes.
    let mut candidates = [0, 16, 32].into_iter().map(|pushed| sp + size + pushed);
    candidates.find(|bp| snapshot.word_at(bp + 8).is_some_and(follows_a_call))
}

/// Whether `address` could be a return address. A call instruction takes up to 7 bytes.
fn follows_a_call(address: u64) -> bool {
    let start = address.saturating_sub(7);
    with_module(address, |module| module.code(start, address).is_some_and(prologue::ends_with_call))
        == Some(true)
}
