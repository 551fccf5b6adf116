//! Finds a caller's registers from the call frame information (CFI) in `.eh_frame`.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult,
    FrameDescriptionEntry, NativeEndian, Register, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, Value, X86_64,
};

use super::Snapshot;
use super::module::Module;

/// An expression may loop, but those that compilers write have about ten operations.
const MOST_OPERATIONS: u32 = 100;

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// What is known of the integer registers and, last, of the instruction pointer.
#[derive(Clone, Copy)]
pub(super) struct Registers([Option<u64>; X86_64::RA.0 as usize + 1]);

impl Registers {
    pub(super) fn new(ip: u64, sp: u64, bp: Option<u64>) -> Self {
        let mut registers = Self(Default::default());
        registers.set(X86_64::RA, Some(ip));
        registers.set(X86_64::RSP, Some(sp));
        registers.set(X86_64::RBP, bp);
        registers
    }

    pub(super) fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    pub(super) fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.0.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }
}

/// One function's entry in its module's unwind tables.
pub(super) struct Function<'a> {
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
    entry: FrameDescriptionEntry<Bytes<'a>>,
}

impl<'a> Function<'a> {
    pub(super) fn at(module: &Module<'a>, address: u64) -> Option<Self> {
        // Memory does not say where a section ends, and a search by the index need not know.
        let bytes_from = |start| Some(module.bytes_from(start)?.0);
        let bases = BaseAddresses::default().set_eh_frame_hdr(module.eh_frame_hdr?);
        let index = EhFrameHdr::new(bytes_from(module.eh_frame_hdr?)?, NativeEndian);
        let index = index.parse(&bases, size_of::<u64>() as u8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let section = EhFrame::new(bytes_from(start)?, NativeEndian);
        let bases = bases.set_eh_frame(start);
        let entry =
            index.table()?.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset);
        Some(Self { entry: entry.ok()?, section, bases })
    }

    pub(super) fn start(&self) -> u64 {
        self.entry.initial_address()
    }

    /// Whether its "caller" is code that a signal has interrupted.
    pub(super) fn is_signal_trampoline(&self) -> bool {
        self.entry.is_signal_trampoline()
    }

    /// The caller's registers, given the function's `own` at `address`. A thread's first function
    /// returns to address zero.
    pub(super) fn caller(
        &self,
        address: u64,
        own: &Registers,
        stack: &Snapshot,
    ) -> Option<Registers> {
        let mut context = UnwindContext::new();
        let row =
            self.entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address);
        let row = row.ok()?;
        // The canonical frame address: the stack pointer before the call.
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                own.get(register)?.checked_add_signed(offset)?
            }
            CfaRule::Expression(it) => self.evaluate(it, None, own, stack)?,
        };
        let mut caller = *own;
        caller.set(X86_64::RA, Some(0));
        caller.set(X86_64::RSP, Some(cfa));
        for &(register, ref rule) in row.registers() {
            // Compilers do not say when an epilogue has popped a register. A slot below the stack
            // pointer is taken to mean that, so the register has the caller's value again.
            let saved_at =
                |place| if place < stack.sp { own.get(register) } else { stack.word_at(place) };
            let value = match *rule {
                RegisterRule::Undefined | RegisterRule::SameValue => continue,
                RegisterRule::Offset(offset) => cfa.checked_add_signed(offset).and_then(saved_at),
                RegisterRule::ValOffset(offset) => cfa.checked_add_signed(offset),
                RegisterRule::Register(other) => own.get(other),
                RegisterRule::Expression(it) => {
                    self.evaluate(it, Some(cfa), own, stack).and_then(saved_at)
                }
                RegisterRule::ValExpression(it) => self.evaluate(it, Some(cfa), own, stack),
                _ => None,
            };
            caller.set(register, value);
        }
        Some(caller)
    }

    fn evaluate(
        &self,
        expression: UnwindExpression<usize>,
        cfa: Option<u64>,
        registers: &Registers,
        stack: &Snapshot,
    ) -> Option<u64> {
        let mut machine =
            expression.get(&self.section).ok()?.evaluation(self.entry.cie().encoding());
        machine.set_max_iterations(MOST_OPERATIONS);
        if let Some(cfa) = cfa {
            machine.set_initial_value(cfa);
        }
        let mut progress = machine.evaluate();
        loop {
            progress = match progress.ok()? {
                EvaluationResult::Complete => return machine.value_result()?.to_u64(!0).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    machine.resume_with_register(Value::Generic(registers.get(register)?))
                }
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    machine.resume_with_memory(Value::Generic(stack.word_at(address)?))
                }
                _ => return None,
            };
        }
    }
}
