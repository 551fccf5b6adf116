//! Tasks that borrow from the stack.
//!
//! # Rule
//!
//! 1. `'scope` ends only after [`Latch::wait`] has seen every task that entered the latch settled.
//!    `scope` calls it on every way out, and no user can own the value that does so.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::failure::{Failure, FailureKind, MayBlock, Unread};
use crate::join::Failures;
use crate::pool::{Core, Enclosure, Pool, Rejected, Spawner, TaskBuilder, verbs};
use crate::task::{
    self, Handle, JoinError, Lookout, Meta, Observer, Outcomes, PlainValueUseSubmitForResult,
    TaskOutput, TaskRef,
};
use crate::util::sync::{AtomicUsize, Deadline, Mutex, Ordering};
use crate::util::{unwind, wait};

/// Submits tasks that may borrow whatever outlives the call of [`Pool::scope`]; see the example there.
///
/// A task cannot borrow what the scope's own closure owns:
///
/// ```compile_fail,E0373
/// steadypool::Pool::new(1).scope(|scope| {
///     let gone_too_soon = 7;
///     scope.execute(|| println!("{gone_too_soon}"));
/// });
/// ```
///
/// Nor can the scope get out, or a builder made from it:
///
/// ```compile_fail,E0521
/// let (pool, mut escaped) = (steadypool::Pool::new(1), None);
/// pool.scope(|scope| escaped = Some(scope.task("late")));
/// ```
///
/// Two tasks cannot share what only one may change:
///
/// ```compile_fail,E0499
/// let mut total = 0;
/// steadypool::Pool::new(2).scope(|scope| {
///     scope.execute(|| total += 1);
///     scope.execute(|| total += 2);
/// });
/// ```
pub struct Scope<'scope, 'env: 'scope> {
    shared: &'env Core,
    latch: Arc<Latch>,
    /// Shared by all tasks that have no name.
    label: Meta,
    /// Both invariant, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

verbs!('scope, 'env; Scope<'scope, 'env>, 'scope);

impl<'scope> Scope<'scope, '_> {
    /// As [`Pool::task`]. See the example of [`Pool::scope`].
    pub fn task(&self, name: impl Into<Cow<'static, str>>) -> TaskBuilder<'_, 'scope> {
        let label = match Meta::named(name.into()) {
            label if label.is_blank() => self.label.clone(),
            label => self.latch.observing(label),
        };
        // SAFETY: rule 1, and the latch is the label's observer.
        unsafe { TaskBuilder::enclosed(self.shared, label, &*self.latch) }
    }
}

impl Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.shared.name()).finish_non_exhaustive()
    }
}

macro_rules! scope {
    ($type:ty) => {
        impl $type {
            /// Runs `body`, whose tasks may borrow from the caller, and waits for all of them.
            ///
            /// It waits even if `body` panics or a handle is leaked. Called inside a task of this
            /// pool, it runs the scope's queued tasks itself, so scopes nest on a pool of any size.
            ///
            /// # Errors
            ///
            /// Every failure of the scope's tasks that was not read from a handle, rejections and
            /// evictions included.
            ///
            /// ```
            /// let pool = steadypool::Pool::new(4);
            /// let mut numbers = [1, 2, 3, 4];
            /// let offset = 10;
            /// pool.scope(|scope| {
            ///     for half in numbers.chunks_mut(2) {
            ///         scope.task("add").execute(|| half.iter_mut().for_each(|n| *n += offset));
            ///     }
            /// })?;
            /// assert_eq!(numbers, [11, 12, 13, 14]);
            /// # Ok::<(), steadypool::Failures>(())
            /// ```
            pub fn scope<'env, R>(
                &'env self,
                body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
            ) -> Result<R, Failures> {
                run(self.shared(), body)
            }
        }
    };
}
scope!(Pool);
scope!(Spawner);

fn run<'env, R>(
    shared: &'env Core,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
) -> Result<R, Failures> {
    struct WaitOnDrop<'a>(&'a Latch);
    impl Drop for WaitOnDrop<'_> {
        fn drop(&mut self) {
            // No user code runs there outside a catch, but rule 1 should not rest on that.
            if !unwind::contain(|| self.0.wait()) {
                std::process::abort();
            }
        }
    }

    let latch = Arc::new(Latch {
        pending: AtomicUsize::new(1),
        helped: task::may_help(shared.id),
        inner: Mutex::default(),
    });
    let label = latch.observing(Meta::BLANK);
    let scope = Scope { shared, latch, label, lifetimes: PhantomData };
    let waits = WaitOnDrop(&scope.latch);
    let value = body(&scope);
    drop(waits);

    let mut failures = std::mem::take(&mut scope.latch.inner.lock().failures);
    failures.retain(JoinError::is_unread);
    if failures.is_empty() { Ok(value) } else { Err(Failures::new(failures)) }
}

/// Counts a scope's tasks, and keeps their failures.
struct Latch {
    /// Unsettled tasks, and one for the owner until it waits.
    pending: AtomicUsize,
    helped: bool,
    inner: Mutex<Inner>,
}

#[derive(Default)]
struct Inner {
    failures: Vec<JoinError>,
    /// Tasks that the owner may have to run, if it is a worker.
    tickets: Vec<TaskRef>,
    owner: Option<Waker>,
}

impl Latch {
    fn observing(self: &Arc<Self>, label: Meta) -> Meta {
        label.with(|details| details.observer = Some(Arc::<Self>::clone(self)))
    }

    /// Returns whether that was the last. Release, and Acquire in `wait`: all that a task did comes
    /// before the scope's end.
    fn count_down(&self) -> bool {
        self.pending.fetch_sub(1, Ordering::Release) == 1
    }

    fn wait(&self) {
        self.count_down();
        let (mut unfinished, mut lookout) = (Vec::new(), Lookout::default());
        wait::block_on(Deadline::NEVER, |waker| {
            if let Some(waker) = waker {
                self.inner.lock().owner = Some(waker.clone());
            }
            if self.helped {
                lookout.help_while(waker, || {
                    unfinished.append(&mut self.inner.lock().tickets);
                    unfinished.retain(|task| !task.header().state.is_done());
                    unfinished.iter().filter(|task| task.help()).count() > 0
                });
            }
            (self.pending.load(Ordering::Acquire) == 0).then_some(())
        });
        // Each holds the latch through its label.
        unfinished.append(&mut self.inner.lock().tickets);
    }

    fn wake_owner(&self) {
        let owner = self.inner.lock().owner.take();
        owner.into_iter().for_each(Waker::wake);
    }
}

impl Enclosure for Latch {
    fn enter(&self) {
        // Relaxed: the submitter is the owner or a task, which itself holds a count.
        self.pending.fetch_add(1, Ordering::Relaxed);
    }

    fn wants_tickets(&self) -> bool {
        self.helped
    }

    fn enlist(&self, task: TaskRef) {
        let is_done = |task: &mut TaskRef| task.header().state.is_done();
        let _finished = push_and_prune(&mut self.inner.lock().tickets, task, is_done);
        self.wake_owner();
    }
}

impl Observer for Latch {
    fn failed(&self, failure: &Failure, unread: Option<&Arc<Unread>>, outcomes: &Outcomes) {
        if failure.kind() != FailureKind::Cancelled {
            let unread = unread.cloned().unwrap_or_else(|| outcomes.reporter.hold(failure.clone()));
            let error = JoinError::awaiting_reader(failure.clone(), unread);
            let _read =
                push_and_prune(&mut self.inner.lock().failures, error, |it| !it.is_unread());
        }
    }

    fn settled(self: Arc<Self>, _: MayBlock) {
        if self.count_down() {
            self.wake_owner();
        }
    }
}

/// Pushes `item`. If `list` would have to grow, it first takes out and returns what is stale, to be
/// dropped outside the lock.
fn push_and_prune<T>(list: &mut Vec<T>, item: T, is_stale: impl FnMut(&mut T) -> bool) -> Vec<T> {
    let mut stale = Vec::new();
    if list.len() == list.capacity() {
        stale.extend(list.extract_if(.., is_stale));
        // Leaving room for as many again keeps this constant-time on average.
        list.reserve(list.len());
    }
    list.push(item);
    stale
}
