//! An `Arc` in recycled memory, with no weak count to keep up.
//!
//! # Rule
//!
//! 1. Each `Counted` owns one reference. The value is written only through a sole reference, and
//!    the last to be released frees it.

use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) struct Counted<T>(NonNull<Inner<T>>);

struct Inner<T> {
    references: AtomicUsize,
    value: T,
}

// SAFETY: as for `Arc`, any holder may read the value and any may come to drop it.
unsafe impl<T: Send + Sync> Send for Counted<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Counted<T> {}

impl<T> Counted<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(super::allocate(Inner { references: AtomicUsize::new(1), value }))
    }

    /// Copies the value first if it is shared.
    #[inline]
    pub(crate) fn make_mut(&mut self) -> &mut T
    where
        T: Clone,
    {
        if !self.is_sole() {
            *self = Self::new(T::clone(self));
        }
        // SAFETY: rule 1, and this reference cannot be copied while it is borrowed.
        unsafe { &mut self.0.as_mut().value }
    }

    /// Acquire: the other holders' use of the value comes before whatever the sole one does to it.
    #[inline]
    fn is_sole(&self) -> bool {
        self.inner().references.load(Ordering::Acquire) == 1
    }

    #[inline]
    fn inner(&self) -> &Inner<T> {
        // SAFETY: rule 1.
        unsafe { self.0.as_ref() }
    }
}

impl<T> Deref for Counted<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.inner().value
    }
}

impl<T> Clone for Counted<T> {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the caller's own reference keeps the value alive.
        if self.inner().references.fetch_add(1, Ordering::Relaxed) > usize::MAX / 2 {
            // Only leaking without end gets here, and wrapping round would free a live value.
            std::process::abort();
        }
        Self(self.0)
    }
}

impl<T> Drop for Counted<T> {
    #[inline]
    fn drop(&mut self) {
        // Release and Acquire: as in `is_sole`.
        if self.is_sole() || self.inner().references.fetch_sub(1, Ordering::AcqRel) == 1 {
            // SAFETY: rule 1; the pointer came from `allocate`.
            unsafe { super::free(self.0) };
        }
    }
}
