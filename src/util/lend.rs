//! Lends a value, through a thread-local, to the code that runs further down the stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::{Defer, thread::LocalKey};

/// Null, or a borrow that a call of [`lend`] further up this thread's stack keeps alive.
pub(crate) struct Lent<T>(Cell<*const T>);

impl<T> Lent<T> {
    pub(crate) const fn nothing() -> Self {
        Self(Cell::new(ptr::null()))
    }
}

type Key<T> = &'static LocalKey<Lent<T>>;

/// Puts `value` in `key` while `code` runs, however that is left.
#[inline]
pub(crate) fn lend<T, R>(key: Key<T>, value: Option<&T>, code: impl FnOnce() -> R) -> R {
    let previous = key.with(|lent| lent.0.replace(value.map_or(ptr::null(), ptr::from_ref)));
    let _restore = Defer(|| key.with(|lent| lent.0.set(previous)));
    code()
}

/// Calls `code` with what is lent, if anything is.
#[inline]
pub(crate) fn borrow<T, R>(key: Key<T>, code: impl FnOnce(&T) -> R) -> Option<R> {
    let pointer = key.try_with(|lent| lent.0.get()).ok()?;
    // SAFETY: the pointer is null or a live borrow, and `code` cannot keep the reference.
    unsafe { pointer.as_ref() }.map(code)
}
