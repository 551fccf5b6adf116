//! Lends a value, through a thread-local, to the code that runs further down the stack.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ptr;

use super::thread::LocalKey;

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
    let _restore = Previous::replace(key, value);
    code()
}

/// Calls `code` with what is lent, if anything is.
#[inline]
pub(crate) fn borrow<T, R>(key: Key<T>, code: impl FnOnce(&T) -> R) -> Option<R> {
    // SAFETY: the pointer is null or a live borrow, and `code` cannot keep the reference.
    Some(code(unsafe { lent(key)?.as_ref() }?))
}

#[inline]
fn lent<T>(key: Key<T>) -> Option<*const T> {
    key.try_with(|lent| lent.0.get()).ok()
}

/// What was lent before. Dropping this puts it back.
struct Previous<T: 'static>(Key<T>, *const T);

impl<T> Previous<T> {
    #[inline]
    fn replace(key: Key<T>, value: Option<&T>) -> Self {
        Self(key, key.with(|lent| lent.0.replace(value.map_or(ptr::null(), ptr::from_ref))))
    }
}

impl<T> Drop for Previous<T> {
    #[inline]
    fn drop(&mut self) {
        self.0.with(|lent| lent.0.set(self.1));
    }
}
