//! Finds the chain of calls in a copy of a stack.

use gimli::X86_64;

use super::cfi::{Function, Registers};
use super::module::Module;
use super::sys::with_module;
use super::{COPY_LIMIT, Note, Snapshot, prologue};

const MAX_FRAMES: usize = 256;

const TOO_DEEP: &str = "the stack is too deep to show its outer frames";
const NO_CALLER: &str = "the caller of the outermost frame could not be found";

/// Pushes an address for each frame, innermost first. An error says why the rest are missing.
pub(super) fn unwind(snapshot: &Snapshot, addresses: &mut Vec<u64>) -> Result<(), Note> {
    let why = if snapshot.bytes.len() == COPY_LIMIT { TOO_DEEP } else { NO_CALLER };
    let registers = Registers::new(snapshot.ip, snapshot.sp, snapshot.bp);
    let mut frame = Frame { ip: snapshot.ip, sp: snapshot.sp, registers, is_in_call: false };
    while addresses.len() < MAX_FRAMES {
        addresses.push(frame.address());
        // Looking the module up afresh means that none is read after it has been unloaded.
        let caller = with_module(frame.address(), |module| frame.caller(module, snapshot));
        frame = caller.flatten().ok_or(why)?;
        if frame.ip == 0 {
            return Ok(());
        }
    }
    Err(TOO_DEEP.into())
}

struct Frame {
    ip: u64,
    sp: u64,
    registers: Registers,
    /// Then `ip` is a return address. Otherwise the function was interrupted there.
    is_in_call: bool,
}

impl Frame {
    /// An address within the present instruction.
    fn address(&self) -> u64 {
        self.ip - u64::from(self.is_in_call)
    }

    fn caller(&self, module: &Module<'_>, stack: &Snapshot) -> Option<Self> {
        let function = Function::at(module, self.address());
        let registers = match &function {
            Some(function) => {
                function.caller(self.address(), &self.registers, stack).or_else(|| {
                    let mut own = self.registers;
                    own.set(X86_64::RBP, Some(self.frame_pointer(module, function, stack)?));
                    function.caller(self.address(), &own, stack)
                })
            }
            None => self.caller_by_convention(module, stack),
        }?;
        let (ip, sp) = (registers.get(X86_64::RA)?, registers.get(X86_64::RSP)?);
        let is_in_call = !function.is_some_and(|it| it.is_signal_trampoline());
        (sp > self.sp || ip == 0).then_some(Self { ip, sp, registers, is_in_call })
    }

    /// For code that has no unwind tables. Innermost, that is often a stub with no frame of its own.
    /// Otherwise only the chain of frame pointers can tell.
    fn caller_by_convention(&self, module: &Module<'_>, stack: &Snapshot) -> Option<Registers> {
        let returning_from = |slot: u64, bp| {
            let ip = stack.word_at(slot).filter(|&ip| follows_a_call(ip))?;
            Some(Registers::new(ip, slot + 8, bp))
        };
        let bp = self.registers.get(X86_64::RBP);
        if !self.is_in_call
            && let caller @ Some(_) = returning_from(self.sp, bp)
        {
            return caller;
        }
        // Where a module has tables for all else, this is the assembly that starts a thread.
        if self.is_in_call && bp == Some(0) && module.eh_frame_hdr.is_some() {
            return Some(Registers::new(0, self.sp, None));
        }
        let outer = stack.word_at(bp?)?;
        returning_from(bp? + 8, Some(outer))
    }

    /// Works the frame pointer out from the size of the frame. Scanning the stack for one would
    /// find those of calls that have long returned.
    fn frame_pointer(
        &self,
        module: &Module<'_>,
        function: &Function<'_>,
        stack: &Snapshot,
    ) -> Option<u64> {
        let size = prologue::frame_size(module.code(function.start(), self.ip)?)?;
        // Arguments pushed for the call in progress come on top, padded to 16 bytes.
        let mut candidates = [0, 16, 32].into_iter().map(|pushed| self.sp + size + pushed);
        candidates.find(|bp| stack.word_at(bp + 8).is_some_and(follows_a_call))
    }
}

/// Whether `address` could be a return address. A call instruction takes up to 7 bytes.
fn follows_a_call(address: u64) -> bool {
    let start = address.saturating_sub(7);
    with_module(address, |module| module.code(start, address).is_some_and(prologue::ends_with_call))
        == Some(true)
}
