//! How far a pool is in its life, and who waits for that to change.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::thread::{self, ThreadId};

use crossbeam_utils::CachePadded;

use super::ShutdownReport;
use crate::registry::{self, Need};
use crate::time::Tick;
use crate::util::{AtomicUsize, Deadline, Mutex, Ordering, WaitList, fence, fence_after_rmw};

/// How far a pool is in its life. It only moves forward, and may skip `Stopping`.
///
/// ```
/// use steadypool::{Lifecycle, Pool};
///
/// let pool = Pool::new(1);
/// assert_eq!(pool.lifecycle(), Lifecycle::Running);
/// pool.shutdown();
/// assert_eq!(pool.lifecycle(), Lifecycle::Terminated);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lifecycle {
    /// It takes new tasks.
    Running,
    /// It is finishing the queue, and takes new tasks only from running tasks and open scopes.
    ShuttingDown,
    /// It has abandoned the queue, and asked running tasks to stop.
    Stopping,
    /// Every task has an outcome, and no worker is left.
    Terminated,
}

impl Display for Lifecycle {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Running => "running",
            Self::ShuttingDown => "shutting down",
            Self::Stopping => "stopping",
            Self::Terminated => "terminated",
        })
    }
}

/// What began a shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Asked,
    Dropped,
}

impl Ending {
    pub(crate) fn reason(self) -> &'static str {
        if self == Self::Asked { "the pool was shut down" } else { "the `Pool` was dropped" }
    }
}

#[derive(Default)]
pub(crate) struct LifecycleState {
    /// A `Lifecycle`, written under the lock. Release and Acquire: whoever sees a stage also sees
    /// the steps that led to it.
    stage: AtomicUsize,
    /// How many `Hold`s there are. Taking or dropping one is followed by a fence, and so are a
    /// change of stage and a new watcher. So of any two of those, the later sees the earlier.
    holds: CachePadded<AtomicUsize>,
    /// Written under the lock.
    watchers: AtomicUsize,
    /// Woken when the pool may have gone idle or ended.
    pub(super) changed: Arc<WaitList>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    shutdown_began: Option<Tick>,
    /// Until when running tasks may submit during a shutdown: on the pool's clock, and in real
    /// time.
    open_to_tasks: Option<(Tick, Deadline)>,
    watching_workers: usize,
    /// How many of the holds are those of submitters that are running their tasks.
    running_submitters: usize,
    /// The thread of each scope that is open outside the pool's tasks.
    scopes: Vec<ThreadId>,

    /// Someone has taken on the last steps.
    terminating: bool,
    /// The `Pool` has begun to close or is detached, so its drop has nothing left to do.
    let_go: bool,
    is_detached: bool,
    /// The pool's own threads that have called `close`, each known by the address of its name.
    inner_closers: Vec<Arc<str>>,
    /// The `Pool` has been closed, detached or dropped.
    disowned: bool,
    /// Keeps a disowned pool until it terminates, since a future or a timer may be all that is left.
    keep_alive: Option<Arc<dyn Send + Sync>>,
    /// What the shutdown has left undone, until someone asks.
    report: ShutdownReport,
}

impl LifecycleState {
    #[inline]
    pub(crate) fn stage(&self) -> Lifecycle {
        use Lifecycle::{Running, ShuttingDown, Stopping, Terminated};
        [Running, ShuttingDown, Stopping, Terminated][self.stage.load(Ordering::Acquire)]
    }

    #[inline]
    pub(super) fn is_ending(&self) -> bool {
        matches!(self.stage(), Lifecycle::ShuttingDown | Lifecycle::Stopping)
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.stage() == Lifecycle::Terminated
    }

    pub(crate) fn shutdown_began(&self) -> Option<Tick> {
        self.state.lock().shutdown_began
    }

    pub(super) fn advance(&self, stage: Lifecycle, now: Tick) {
        let mut state = self.state.lock();
        state.shutdown_began.get_or_insert(now);
        self.stage.store(self.stage().max(stage) as usize, Ordering::Release);
        fence(Ordering::SeqCst);
    }

    /// The first call counts, unless this one `overrides` it.
    pub(super) fn stay_open_to_tasks(&self, until: (Tick, Deadline), overrides: bool) {
        let open = &mut self.state.lock().open_to_tasks;
        *open = open.filter(|_| !overrides).or(Some(until));
    }

    /// Returns the real time by which it no longer is.
    pub(super) fn open_to_tasks(&self, now: Tick) -> Option<Deadline> {
        let (until, by) = self.state.lock().open_to_tasks?;
        (now < until && !by.has_passed()).then_some(by)
    }

    /// Lists a scope of this thread, unless it comes too late: during a shutdown, and not as part
    /// of another.
    pub(super) fn open_scope(&self) -> bool {
        let (here, scopes) = (thread::current().id(), &mut self.state.lock().scopes);
        let is_in_time = self.stage() == Lifecycle::Running || scopes.contains(&here);
        scopes.extend(is_in_time.then_some(here));
        is_in_time
    }

    /// Strikes off up to `most` of this thread's scopes.
    pub(super) fn close_scopes(&self, most: usize) {
        let (here, scopes) = (thread::current().id(), &mut self.state.lock().scopes);
        scopes.extract_if(.., |thread| *thread == here).take(most).for_each(drop);
    }

    pub(super) fn forgo_scopes(&self) {
        self.state.lock().scopes.clear();
    }

    /// Whether a scope keeps the pool from terminating. None does once it takes no more tasks.
    pub(super) fn awaits_scope(&self) -> bool {
        self.stage() < Lifecycle::Stopping && !self.state.lock().scopes.is_empty()
    }

    pub(super) fn awaits_scope_on(&self, thread: ThreadId) -> bool {
        self.stage() < Lifecycle::Stopping && self.state.lock().scopes.contains(&thread)
    }

    /// Returns true once, to the caller who must then [`terminate`](Self::terminate).
    pub(super) fn take_on_termination(&self) -> bool {
        !std::mem::replace(&mut self.state.lock().terminating, true)
    }

    /// Returns whether the `Pool` is gone too.
    pub(super) fn terminate(&self) -> bool {
        let mut state = self.state.lock();
        self.stage.store(Lifecycle::Terminated as usize, Ordering::Release);
        // Never the last reference: the caller has one.
        state.keep_alive = None;
        state.disowned
    }

    /// Returns whether the `pool` has terminated too, and keeps it until it has.
    pub(super) fn disown(&self, pool: Arc<dyn Send + Sync>) -> bool {
        let mut state = self.state.lock();
        state.disowned = true;
        state.keep_alive = (!self.is_terminated()).then_some(pool);
        self.is_terminated()
    }

    pub(super) fn let_go(&self) {
        self.state.lock().let_go = true;
    }

    pub(super) fn detach(&self) {
        let mut state = self.state.lock();
        (state.let_go, state.is_detached) = (true, true);
    }

    /// Whether the pool has been left to finish in its own time, and nobody waits for it.
    pub(crate) fn is_in_background(&self) -> bool {
        self.state.lock().is_detached && !self.is_watched()
    }

    pub(crate) fn is_let_go(&self) -> bool {
        self.state.lock().let_go
    }

    pub(super) fn add_inner_closer(&self, thread: Arc<str>) {
        self.state.lock().inner_closers.push(thread);
    }

    pub(super) fn is_inner_closer(&self, thread: &Arc<str>) -> bool {
        self.state.lock().inner_closers.iter().any(|closer| Arc::ptr_eq(closer, thread))
    }

    pub(super) fn amend_report<R>(&self, change: impl FnOnce(&mut ShutdownReport) -> R) -> R {
        change(&mut self.state.lock().report)
    }

    #[inline]
    pub(super) fn hold(&self) {
        self.holds.fetch_add(1, Ordering::SeqCst);
        fence_after_rmw();
    }

    #[inline]
    pub(super) fn release(&self) {
        self.holds.fetch_sub(1, Ordering::SeqCst);
        fence_after_rmw();
    }

    /// Acquire: whoever sees a hold gone also sees what was done under it.
    pub(super) fn is_held(&self) -> bool {
        self.holds.load(Ordering::Acquire) > 0
    }

    /// Follows the taking of such a hold with 1, and comes before its release with -1.
    pub(super) fn count_running_submitter(&self, step: isize) {
        let count = &mut self.state.lock().running_submitters;
        *count = count.wrapping_add_signed(step);
    }

    /// As `is_held`, but for submitters that are running their tasks.
    pub(super) fn is_moving_tasks(&self) -> bool {
        let state = self.state.lock();
        self.holds.load(Ordering::Acquire) > state.running_submitters
    }

    /// Waits until `done`, and returns whether it holds.
    pub(super) fn watch(
        &self,
        as_worker: bool,
        by: Deadline,
        needs: impl Fn() -> Need,
        done: impl Fn() -> bool,
    ) -> bool {
        let count = |step: isize| {
            let workers = &mut self.state.lock().watching_workers;
            *workers = workers.wrapping_add_signed(if as_worker { step } else { 0 });
            // Relaxed: the wait list fences before the last look at the pool.
            self.watchers.fetch_add(step as usize, Ordering::Relaxed);
        };
        count(1);
        let is_done = registry::wait_until(&self.changed, by, &needs, &done);
        count(-1);
        is_done
    }

    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        self.watchers.load(Ordering::Relaxed) > 0
    }

    pub(super) fn watching_workers(&self) -> usize {
        self.state.lock().watching_workers
    }
}
