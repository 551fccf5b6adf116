//! A `Box` in recycled memory.
//!
//! # Rule
//!
//! 1. A `Boxed` is the only owner of a live value from `allocate`.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

/// The pointer is its only word.
#[repr(transparent)]
pub(crate) struct Boxed<T>(NonNull<T>);

// SAFETY: rule 1, and any thread may free a block.
unsafe impl<T: Send> Send for Boxed<T> {}

impl<T> Boxed<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(super::allocate(value))
    }

    #[inline]
    pub(crate) fn into_inner(self) -> T {
        let block = ManuallyDrop::new(self).0;
        // SAFETY: rule 1. A `MaybeUninit` has the same layout, and does not drop the value again.
        unsafe {
            let value = block.read();
            super::free(block.cast::<MaybeUninit<T>>());
            value
        }
    }

    pub(crate) fn get_mut(&mut self) -> &mut T {
        // SAFETY: rule 1.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: rule 1.
        unsafe { super::free(self.0) };
    }
}
