//! A task with no handle and no options: nothing but its closure, stored in the queue itself if it
//! fits.
//!
//! # Rules
//!
//! 1. `data` holds one live value, of the type that the vtable was made for, and is large and
//!    aligned enough for it.
//! 2. `run` and `discard` move that value out, so each closure sees at most one of them.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use super::{Body, Discard, MaybeMeta, NEVER_RUNS, Once, Outcome, Reader, Runner, TaskOutput};
use crate::util::{Site, sys};

/// Room for a `String` and an `Arc`, or a literal name and two words.
type Inline = MaybeUninit<[u64; 4]>;

struct VTable {
    is_boxed: bool,
    run: unsafe fn(&Inline, Site, &Runner),
    discard: unsafe fn(&Inline, Site, Discard<'_>),
}

/// Dropping one leaks the user's closure.
pub(crate) struct Closure {
    vtable: &'static VTable,
    data: Inline,
}

impl Closure {
    /// Allocates now if it must, and returns what makes the task. A position in the queue is held
    /// as briefly as can be, since no later task can start meanwhile.
    ///
    /// # Safety
    ///
    /// Whatever `body` borrows must live until the task is settled.
    #[inline(always)]
    pub(crate) unsafe fn prepare<L: MaybeMeta, F, R, M>(meta: L, body: F) -> impl FnOnce() -> Body
    where
        F: FnOnce() -> R + Send,
        R: TaskOutput<M>,
    {
        let vtable = const {
            &VTable { is_boxed: !fits::<L, F>(), run: run::<L, F, R, M>, discard: discard::<L, F> }
        };
        let parts = if fits::<L, F>() { Ok((meta, body)) } else { Err(Box::new((meta, body))) };
        move || {
            let mut data = Inline::uninit();
            match parts {
                // SAFETY: it fits, and so does a box. This establishes rule 1.
                Ok(parts) => unsafe { data.as_mut_ptr().cast::<(L, F)>().write(parts) },
                // SAFETY: as above.
                Err(boxed) => unsafe { data.as_mut_ptr().cast::<Box<(L, F)>>().write(boxed) },
            }
            Body::Closure(Self { vtable, data })
        }
    }

    pub(crate) fn run(self, site: Site, runner: &Runner) {
        // SAFETY: rules 1 and 2.
        unsafe { (self.vtable.run)(&self.data, site, runner) }
    }

    pub(crate) fn discard(self, site: Site, discard: Discard<'_>) {
        // SAFETY: rules 1 and 2.
        unsafe { (self.vtable.discard)(&self.data, site, discard) }
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        if self.vtable.is_boxed {
            // SAFETY: rule 1, so the first word is initialised. It is only used as a hint.
            sys::prefetch(unsafe { self.data.as_ptr().cast::<*const u8>().read() }, 64);
        }
    }
}

const fn fits<L, F>() -> bool {
    size_of::<(L, F)>() <= size_of::<Inline>() && align_of::<(L, F)>() <= align_of::<Inline>()
}

/// # Safety
///
/// Here and below, `data` must be from `Closure::prepare` with these types, and is moved out of.
#[inline]
unsafe fn take<L, F>(data: &Inline) -> (L, F) {
    // SAFETY: the caller's promise.
    unsafe {
        match fits::<L, F>() {
            true => data.as_ptr().cast::<(L, F)>().read(),
            false => *data.as_ptr().cast::<Box<(L, F)>>().read(),
        }
    }
}

/// The closure is a local here and not an argument, whose borrows would have to last until the
/// return. A scope can end, and free what they point to, as soon as it hears that the task is
/// settled.
unsafe fn run<L: MaybeMeta, F: FnOnce() -> R, R: TaskOutput<M>, M>(
    data: &Inline,
    site: Site,
    runner: &Runner,
) {
    // SAFETY: the caller's promise.
    let (meta, body) = unsafe { take::<L, F>(data) };
    let (meta, outcomes) = (meta.get(), &runner.env.outcomes);
    let attempt = runner.begin(site, meta, 0);
    let result = attempt.call(R::view, || body().into_result().map(drop));
    let own = result.as_ref().err().map(|error| error.failure());
    let cut = attempt.cut_short(own);
    let failure = cut.as_ref().or(own);
    attempt.end(failure);
    outcomes.settle(meta, Outcome::of_run(&runner.status, failure), Reader::Nobody);
    if let Err(error) = result {
        outcomes.reporter.dispose(error, || meta.origin(site));
    }
    meta.note_settled();
}

unsafe fn discard<L: MaybeMeta, F>(data: &Inline, site: Site, discard: Discard<'_>) {
    // SAFETY: the caller's promise.
    let (meta, body) = unsafe { take::<L, F>(data) };
    let meta = meta.get();
    let failure =
        discard.hand_back.is_none().then(|| discard.failure(meta.origin(site), NEVER_RUNS));
    discard.outcomes.settle(meta, discard.outcome(failure.as_ref()), Reader::Nobody);
    discard.dispose(Once(body), || meta.origin(site));
    meta.note_settled();
}
