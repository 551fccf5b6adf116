//! Finds the `.await` at which a future waits.
//!
//! A future that cannot go on keeps a clone of its waker, and it makes that clone at the bottom of
//! its chain of `.await`s. So one more poll, with a waker whose `clone` takes a backtrace, shows
//! the chain. The clone is the real waker, so nothing that the future keeps refers to the probe.

#![allow(unsafe_code)]

use std::backtrace::Backtrace;
use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::failure::{LazyStack, frames_of};
use crate::stack::{Stack, StackFrame};
use crate::util::Mutex;

/// How many arms of a `select!` or `join!` are shown.
const MOST_ARMS: usize = 8;

struct Probe<'a> {
    real: &'a Waker,
    /// Locked, since a future may lend its waker to other threads.
    arms: Mutex<Vec<Backtrace>>,
}

impl Probe<'_> {
    /// # Safety
    ///
    /// `data` must be that of the waker in [`poll`].
    unsafe fn note_use<'a>(data: *const ()) -> &'a Waker {
        // SAFETY: that waker points to a probe, and is only lent, for less long than that lives.
        let probe = unsafe { &*data.cast::<Probe<'a>>() };
        let arms = &mut *probe.arms.lock();
        arms.extend((arms.len() < MOST_ARMS).then(Backtrace::force_capture));
        probe.real
    }
}

/// No one owns a waker with this table, so none is woken by value, or dropped but by [`poll`].
static PROBE: RawWakerVTable = RawWakerVTable::new(
    |data| {
        // SAFETY: this table is used only in `poll`.
        let clone = ManuallyDrop::new(unsafe { Probe::note_use(data) }.clone());
        RawWaker::new(clone.data(), clone.vtable())
    },
    |_| {},
    // SAFETY: as above.
    |data| unsafe { Probe::note_use(data) }.wake_by_ref(),
    |_| {},
);

/// Calls `poll` with a waker that stands for `real`, and leaves in `trace` where that was used.
#[cold]
#[inline(never)]
pub(super) fn poll<T>(
    real: &Waker,
    poll: &mut dyn FnMut(&Waker) -> T,
    trace: &mut Option<LazyStack>,
) -> T {
    let probe = Probe { real, arms: Mutex::default() };
    // SAFETY: the probe is `Sync` and outlives the waker, and each clone is a waker in its own
    // right.
    let polled = poll(&unsafe { Waker::new(ptr::from_ref(&probe).cast(), &PROBE) });
    let arms = std::mem::take(&mut *probe.arms.lock());
    let here = Backtrace::force_capture();
    *trace = Some(LazyStack::new(move || resolve(&arms, frames_of(&here).len())));
    polled
}

/// Lists the arms one after the other, and what they have in common once, at the end.
fn resolve(arms: &[Backtrace], outer_frames: usize) -> Stack {
    let mut frames = Vec::<StackFrame>::new();
    for frame in arms.iter().flat_map(|arm| awaits_in(arm, outer_frames)) {
        frames.retain(|earlier| *earlier != frame);
        frames.push(frame);
    }
    match (arms.is_empty(), frames.is_empty()) {
        (true, _) => Stack::missing("it has kept no waker, so nothing may ever wake it"),
        (_, true) => Stack::missing("its frames have no symbols, or were all inlined"),
        _ => Stack { frames, note: None },
    }
}

/// The frames between the waker and the driver.
fn awaits_in(arm: &Backtrace, outer_frames: usize) -> Vec<StackFrame> {
    let mut frames = frames_of(arm);
    frames.truncate(frames.len().saturating_sub(outer_frames));
    frames.retain(|it| !(it.is_steadypool() || it.is_runtime() || it.is_async_plumbing()));
    // Of each run of tokio's own frames, the outermost says what is awaited.
    frames.reverse();
    frames.dedup_by(|inner, outer| inner.is_tokio() && outer.is_tokio());
    frames.reverse();
    frames
}
