//! A unit of work with its type erased, stored inline when it is small.
//!
//! # Rules
//!
//! 1. A `Body` holds one live value, of the type that its vtable was made for, at the start of
//!    `data`, and `data` is large and aligned enough for that type.
//! 2. `run` and `discard` move that value out, so each body sees at most one of them, once.

#![allow(unsafe_code)]

use std::borrow::Borrow;
use std::mem::{ManuallyDrop, MaybeUninit};

use super::{Discard, Finished, Outcomes, Runner};
use crate::failure::{Cause, FailureKind, Site, TaskInfo};
use crate::util::sys;

/// Room for a `String` and an `Arc`, or a literal name and two words.
type Inline = MaybeUninit<[u64; 4]>;

/// Something that the pool can queue.
pub(crate) trait Work: Send + Sized {
    /// Whether it consists of pointers alone, the first being worth fetching ahead of time.
    const IS_POINTER: bool = false;

    /// Runs it. If it has a handle, the outcome is returned for the worker to publish.
    fn run(self, site: Site, runner: &Runner<'_>) -> Option<Finished>;

    /// Settles it without running it. Returns `None` for a husk.
    fn discard(self, site: Site, discard: &Discard<'_>) -> Option<TaskInfo>;

    /// Whether it was cancelled or run inline, leaving only a husk in the queue.
    fn is_withdrawn(&mut self) -> bool {
        false
    }
}

impl<W: Work> Work for Box<W> {
    const IS_POINTER: bool = true;

    fn run(self, site: Site, runner: &Runner<'_>) -> Option<Finished> {
        W::run(*self, site, runner)
    }

    fn discard(self, site: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        W::discard(*self, site, discard)
    }

    fn is_withdrawn(&mut self) -> bool {
        W::is_withdrawn(self)
    }
}

struct VTable {
    is_pointer: bool,
    run: unsafe fn(&Inline, Site, &Runner<'_>) -> Option<Finished>,
    discard: unsafe fn(&Inline, Site, &Discard<'_>) -> Option<TaskInfo>,
    is_withdrawn: unsafe fn(&mut Inline) -> bool,
}

/// A task without its call site, as the queue stores it. Dropping one leaks the work.
pub(crate) struct Body {
    vtable: &'static VTable,
    data: Inline,
}

impl Body {
    #[inline]
    pub(crate) fn new<W: Work + 'static>(work: W) -> Self {
        // SAFETY: `work` borrows nothing.
        unsafe { Self::borrowing(work) }
    }

    /// # Safety
    ///
    /// Whatever `work` borrows must live until it has been run or discarded.
    #[inline]
    pub(crate) unsafe fn borrowing<W: Work>(work: W) -> Self {
        if fits::<W>() { Self::inline(work) } else { Self::inline(Box::new(work)) }
    }

    /// Starts fetching what the work points to, which is most likely in the submitter's cache.
    #[inline]
    pub(crate) fn prefetch(&self) {
        if self.vtable.is_pointer {
            // SAFETY: rule 1, so the first word is initialised. It is only used as a hint.
            sys::prefetch(unsafe { self.data.as_ptr().cast::<*const u8>().read() }, 64);
        }
    }

    #[inline]
    fn inline<W: Work>(work: W) -> Self {
        assert!(fits::<W>());
        let vtable = const {
            &VTable {
                is_pointer: W::IS_POINTER,
                // SAFETY: rules 1 and 2.
                run: |data, site, runner| unsafe { read::<W>(data) }.run(site, runner),
                // SAFETY: rules 1 and 2.
                discard: |data, site, how| unsafe { read::<W>(data) }.discard(site, how),
                // SAFETY: rule 1.
                is_withdrawn: |data| unsafe { &mut *cast::<W>(data) }.is_withdrawn(),
            }
        };
        let mut data = Inline::uninit();
        // SAFETY: `W` fits, as just asserted. This establishes rule 1.
        unsafe { cast::<W>(&mut data).write(work) };
        Self { vtable, data }
    }
}

const fn fits<W>() -> bool {
    size_of::<W>() <= size_of::<Inline>() && align_of::<W>() <= align_of::<Inline>()
}

/// # Safety
///
/// `data` must hold a `W`, which this moves out.
#[inline]
unsafe fn read<W>(data: &Inline) -> W {
    // SAFETY: the caller's promise.
    unsafe { data.as_ptr().cast::<W>().read() }
}

fn cast<W>(data: &mut Inline) -> *mut W {
    data.as_mut_ptr().cast()
}

/// A closure whose borrows the compiler may not assume to last until a call that took it returns.
/// A scope can end, and free what they point to, while such a call is still tidying up.
pub(super) struct MayDangle<F>(MaybeUninit<F>);

impl<F> MayDangle<F> {
    #[inline]
    pub(super) fn new(value: F) -> Self {
        Self(MaybeUninit::new(value))
    }

    #[inline]
    pub(super) fn into_inner(self) -> F {
        // SAFETY: it is initialised from `new` on, and its destructor will not run.
        unsafe { ManuallyDrop::new(self).0.assume_init_read() }
    }
}

impl<F> Drop for MayDangle<F> {
    fn drop(&mut self) {
        // SAFETY: it is initialised from `new` on.
        unsafe { self.0.assume_init_drop() };
    }
}

/// Accepted work that has no outcome yet. Dropping it gives it one: abandoned, and reported.
///
/// It owns the work even where `B` is a reference.
pub(crate) struct Task<B: Borrow<Body> = Body> {
    site: Site,
    body: B,
}

impl Task {
    pub(crate) fn new(site: Site, body: Body) -> Self {
        Self { site, body }
    }

    pub(crate) fn is_withdrawn(&mut self) -> bool {
        // SAFETY: rule 1.
        unsafe { (self.body.vtable.is_withdrawn)(&mut self.body.data) }
    }
}

impl<'a> Task<&'a Body> {
    /// Takes over the work where it lies. Copying it out first would double a small task's cost.
    ///
    /// # Safety
    ///
    /// The caller must treat `body` as moved from (rule 2).
    #[inline]
    pub(crate) unsafe fn in_place(site: Site, body: &'a Body) -> Self {
        Self { site, body }
    }
}

impl<B: Borrow<Body>> Task<B> {
    pub(crate) fn into_parts(self) -> (Site, Body) {
        let task = ManuallyDrop::new(self);
        let Body { vtable, data } = *task.body.borrow();
        (task.site, Body { vtable, data })
    }

    pub(crate) fn into_owned(self) -> Task {
        let (site, body) = self.into_parts();
        Task { site, body }
    }

    #[inline]
    pub(crate) fn run(self, runner: &Runner<'_>) -> Option<Finished> {
        let Self { site, body } = &*ManuallyDrop::new(self);
        let Body { vtable, data } = body.borrow();
        // SAFETY: rule 2; the task is consumed, and its destructor will not run.
        unsafe { (vtable.run)(data, site, runner) }
    }

    pub(crate) fn discard(self, discard: &Discard<'_>) -> Option<TaskInfo> {
        let Self { site, body } = &*ManuallyDrop::new(self);
        let Body { vtable, data } = body.borrow();
        // SAFETY: rule 2; the task is consumed, and its destructor will not run.
        unsafe { (vtable.discard)(data, site, discard) }
    }
}

impl<B: Borrow<Body>> Drop for Task<B> {
    #[cold]
    fn drop(&mut self) {
        let cause = Cause::new(FailureKind::Abandoned, "it was dropped before it could run");
        let discard = Discard { outcomes: &Outcomes::of_no_pool(self.site), cause };
        let Body { vtable, data } = self.body.borrow();
        // SAFETY: rule 2; nothing follows the destructor.
        unsafe { (vtable.discard)(data, self.site, &discard) };
    }
}
