//! Finds the chain of calls in a copy of a stack.

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{FrameAddress, Unwinder};

use super::module::Module;
use super::prologue;
use super::snapshot::{COPY_LIMIT, Snapshot};
use super::sys::with_module;
use crate::stack::RawStack;

const MAX_FRAMES: usize = 256;

/// Stands for a frame pointer that is not known. framehop takes zero for the end of the stack,
/// whereas this makes it fail.
const UNKNOWN: u64 = 1;

const TOO_DEEP: &str = "the stack is too deep to show its outer frames";
const NO_WAY_ON: &str = "the caller of the outermost frame could not be found";

pub(super) fn unwind(snapshot: Snapshot) -> RawStack {
    let mut addresses = Vec::new();
    let note = walk(&snapshot, &mut addresses).err().map(str::to_owned);
    RawStack { addresses, note }
}

fn walk(snapshot: &Snapshot, addresses: &mut Vec<u64>) -> Result<(), &'static str> {
    let regs = UnwindRegsX86_64::new(snapshot.ip, snapshot.sp, snapshot.bp.unwrap_or(UNKNOWN));
    let mut walker = Walker { snapshot, regs, cache: CacheX86_64::new() };
    let mut frame = FrameAddress::from_instruction_pointer(snapshot.ip);
    while addresses.len() < MAX_FRAMES {
        let address = frame.address_for_lookup();
        addresses.push(address);
        let mut step = walker.step(frame);
        if step.is_none() && walker.regs.bp() == UNKNOWN {
            step = walker.recover_frame_pointer(frame).and_then(|()| walker.step(frame));
        }
        let why = if snapshot.bytes.len() == COPY_LIMIT { TOO_DEEP } else { NO_WAY_ON };
        match step.ok_or(why)?.and_then(FrameAddress::from_return_address) {
            Some(caller) => frame = caller,
            None => return Ok(()),
        }
    }
    Err(TOO_DEEP)
}

struct Walker<'a> {
    snapshot: &'a Snapshot,
    regs: UnwindRegsX86_64,
    cache: CacheX86_64,
}

impl Walker<'_> {
    /// Moves to the caller and gives the return address, or `Some(None)` at the end of the stack.
    fn step(&mut self, frame: FrameAddress) -> Option<Option<u64>> {
        // Looking the module up afresh means that none is read after it has been unloaded.
        with_module(frame.address_for_lookup(), |module| {
            let mut unwinder = UnwinderX86_64::new();
            unwinder.add_module(module.unwind_tables()?);
            let mut read = |address| self.snapshot.word_at(address).ok_or(());
            unwinder.unwind_frame(frame, &mut self.regs, &mut self.cache, &mut read).ok()
        })?
    }

    /// Works the frame pointer out from the size of the frame. Scanning the stack for one would
    /// find those of calls that have long returned.
    fn recover_frame_pointer(&mut self, frame: FrameAddress) -> Option<()> {
        let size = with_module(frame.address_for_lookup(), |module| {
            let start = module.function_start(frame.address_for_lookup())?;
            prologue::frame_size(module.code(start, frame.address())?)
        })??;
        // Arguments pushed for the call in progress come on top, padded to 16 bytes.
        let mut candidates = [0, 16, 32].into_iter().map(|pushed| self.regs.sp() + size + pushed);
        let bp = candidates.find(|bp| self.snapshot.word_at(bp + 8).is_some_and(follows_a_call))?;
        self.regs.set_bp(bp);
        Some(())
    }
}

fn follows_a_call(address: u64) -> bool {
    let check = |module: &Module<'_>| {
        module.code(address.saturating_sub(7), address).is_some_and(prologue::ends_with_call)
    };
    with_module(address, check) == Some(true)
}
