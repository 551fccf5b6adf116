//! Moves to a new stack on Linux x86-64.

use std::cell::Cell;

use corosensei::stack::{DefaultStack, Stack};

use crate::util::{Defer, sys};

thread_local! {
    /// The low and high ends of the stack that the thread was last known to be on.
    static BOUNDS: Cell<[usize; 2]> = Cell::new(sys::stack_bounds());
}

/// Runs `code` here if `needed` bytes are sure to be left, and else on a new stack of `size`.
pub(super) fn maybe_grow(needed: usize, size: usize, code: impl FnOnce()) {
    let ([low, high], here) = (BOUNDS.get(), sys::stack_pointer());
    if (low.saturating_add(needed)..high).contains(&here) {
        return code();
    }
    // What is left may well be enough.
    let Ok(stack) = DefaultStack::new(size) else { return code() };
    let top = stack.base().get();
    BOUNDS.set([top - size, top]);
    let _restore = Defer(|| BOUNDS.set([low, high]));
    corosensei::on_stack(stack, code);
}
