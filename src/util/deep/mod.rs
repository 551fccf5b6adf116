//! Recursion whose depth is up to the user.

#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
mod switch;

use std::ops::Deref;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64")))]
use stacker::maybe_grow;
#[cfg(all(target_os = "linux", target_arch = "x86_64", target_pointer_width = "64"))]
use switch::maybe_grow;

use super::LOOM;

/// Enough for one step of a recursion that runs none of the user's tasks.
pub(crate) const ONE_STEP: usize = 128 << 10;

/// Runs `code` with at least `bytes` of stack, on a new one if need be.
pub(crate) fn with_stack(bytes: usize, code: impl FnOnce()) {
    if LOOM || cfg!(miri) { code() } else { maybe_grow(bytes, bytes.saturating_mul(4), code) }
}

/// A link in a chain of any length, each of which drops the next.
pub(crate) struct Link<T>(Option<T>);

impl<T> Link<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T> Deref for Link<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only the destructor takes it")
    }
}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        with_stack(ONE_STEP, || self.0 = None);
    }
}
