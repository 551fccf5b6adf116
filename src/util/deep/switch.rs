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
    if has_left(needed) {
        return code();
    }
    let mut code = Some(code);
    grow(size, &mut || code.take().expect("it is called once")());
}

#[inline]
fn has_left(bytes: usize) -> bool {
    let [low, high] = BOUNDS.get();
    (low.saturating_add(bytes)..high).contains(&sys::stack_pointer())
}

#[cold]
fn grow(size: usize, code: &mut dyn FnMut()) {
    // What is left may well be enough.
    let Ok(stack) = DefaultStack::new(size) else { return code() };
    let top = stack.base().get();
    let outer = BOUNDS.replace([top - size, top]);
    let _restore = Defer(|| BOUNDS.set(outer));
    corosensei::on_stack(stack, code);
}
