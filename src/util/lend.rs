//! Lends a value, through a thread-local, to the code that runs further down the stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::sync::LocalKey;

/// Null, or a borrow that a call of [`lend`] further up this thread's stack keeps alive.
pub(crate) struct Lent<T>(Cell<*const T>);

impl<T> Lent<T> {
    pub(crate) const fn nothing() -> Self {
        Self(Cell::new(ptr::null()))
    }
}

/// Puts `value` in `key` while `code` runs, however that is left.
#[inline]
pub(crate) fn lend<T, R>(
    key: &'static LocalKey<Lent<T>>,
    value: Option<&T>,
    code: impl FnOnce() -> R,
) -> R {
    struct Restore<T: 'static>(&'static LocalKey<Lent<T>>, *const T);
    impl<T> Drop for Restore<T> {
        #[inline]
        fn drop(&mut self) {
            self.0.with(|lent| lent.0.set(self.1));
        }
    }
    let pointer = value.map_or(ptr::null(), ptr::from_ref);
    let _restore = Restore(key, key.with(|lent| lent.0.replace(pointer)));
    code()
}

/// Calls `code` with what is lent, if anything is.
#[inline]
pub(crate) fn borrow<T, R>(
    key: &'static LocalKey<Lent<T>>,
    code: impl FnOnce(&T) -> R,
) -> Option<R> {
    let pointer = key.try_with(|lent| lent.0.get()).ok()?;
    // SAFETY: the pointer is null or a live borrow, and `code` cannot keep the reference.
    unsafe { pointer.as_ref() }.map(code)
}
