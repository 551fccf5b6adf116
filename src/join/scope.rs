//! Tasks that borrow from the stack.
//!
//! # Rule
//!
//! 1. `'scope` ends only after [`ScopeLatch::wait`] has seen every task that entered the latch
//!    settled. `scope` calls it on every way out, and no user can own the value that does so.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::fmt::{self, Debug, Formatter};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use super::Failures;
use crate::api::{Handle, ScopeLatch, TaskBuilder, pool_and_spawner, verbs};
use crate::pool::shutdown::OpenScope;
use crate::pool::{Core, Rejected};
use crate::registry::BlockingCall;
use crate::task::{Meta, PlainValueUseSubmitForResult, TaskOutput};
use crate::util::{Defer, unwind};

/// Submits tasks that may borrow whatever outlives the call of [`Pool::scope`](crate::Pool::scope);
/// see the example there.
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
    core: &'env Core,
    latch: Arc<ScopeLatch>,
    /// Shared by all tasks that have no name.
    meta: Meta,
    /// Both invariant, as in `std::thread::Scope`.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

verbs!('scope, 'env; Scope<'scope, 'env>, 'scope);

impl<'scope> Scope<'scope, '_> {
    /// As [`Pool::task`](crate::Pool::task). See the example of
    /// [`Pool::scope`](crate::Pool::scope).
    pub fn task(&self, name: impl Into<Cow<'static, str>>) -> TaskBuilder<'_, 'scope> {
        let meta = match Meta::named(name.into()) {
            meta if meta.is_blank() => self.meta.clone(),
            meta => self.latch.observing(meta),
        };
        // SAFETY: rule 1, and the latch is the task's observer.
        unsafe { TaskBuilder::scoped(self.core, meta, &self.latch) }
    }
}

impl Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.core.name()).finish_non_exhaustive()
    }
}

pool_and_spawner! {
    /// Runs `body`, whose tasks may borrow from the caller, and waits for all of them.
    ///
    /// It waits even if `body` panics or a handle is leaked. Called inside a task of this
    /// pool, it runs the scope's queued tasks itself, so scopes nest on a pool of any size.
    ///
    /// A cancel or a time limit of the calling task reaches the scope's tasks: those that have not
    /// started are skipped, and the rest see [`is_cancelled`](crate::is_cancelled). So does an
    /// operator's cancel, and if that ends any of them the calling task counts as cancelled too.
    ///
    /// A graceful shutdown waits for a scope that was open when it began, or that a running task
    /// opens, and takes its tasks from any thread, delays aside. If `body` itself drops or closes
    /// the pool, that does not wait for `body`, whose later tasks are rejected. A drop on another
    /// thread waits for it no longer than [`stall_after`](crate::Builder::stall_after).
    ///
    /// # Errors
    ///
    /// Every failure of the scope's tasks that was not read from a handle, rejections and
    /// evictions included, and every task that was skipped or cut short.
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
        run(self.core(), body)
    }
}

fn run<'env, R>(
    core: &'env Core,
    body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
) -> Result<R, Failures> {
    let open = OpenScope::new(core);
    let latch = ScopeLatch::new(&open);
    let meta = latch.observing(Meta::BLANK);
    let scope = Scope { core, latch, meta, lifetimes: PhantomData };
    // No user code runs there outside a catch, but rule 1 should not rest on that.
    let waits = Defer(|| {
        if !unwind::contain(|| core.registry().block(BlockingCall::Scope, || scope.latch.wait())) {
            std::process::abort()
        }
    });
    let value = body(&scope);
    drop(waits);

    let failures = scope.latch.take_failures();
    if failures.is_empty() { Ok(value) } else { Err(Failures(failures)) }
}
