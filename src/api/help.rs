//! The one loop in which a thread waits for tasks: for a handle, a group or a scope.
//!
//! A worker that waits for a queued task of its own pool runs it, or it could wait for itself. It
//! runs only what it waits for, or what holds the key to that, since any other task might want a
//! lock that the waiting one holds.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::ops::{Bound, ControlFlow};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use crate::pool::{Core, dispatch};
use crate::registry::{self, BlockingCall};
use crate::task::{self, Awaited, Parent, Runner, TaskRef};
use crate::util::{Deadline, Mutex, Ordering, PoolId, Topic, Waiter, fence, push_and_prune};

/// A worker that is waiting.
pub(crate) struct Helper<'a> {
    core: &'a Core,
    worker: &'a Runner,
    /// Given if it is about to sleep.
    waker: Option<&'a Waker>,
}

impl Helper<'_> {
    pub(crate) fn pool(&self) -> PoolId {
        self.core.id
    }

    /// Runs `task` if it is queued in this worker's pool, and returns whether it was.
    pub(crate) fn run(&self, task: &TaskRef) -> bool {
        task.header().pool == self.core.id && dispatch::run_inline(self.core, task, self.worker)
    }

    /// Runs the task that `task` waits behind for its key, if that is queued and no other worker
    /// can. Returns whether it has, or `None` if `task` waits behind no other.
    pub(crate) fn make_way_for(&self, task: &TaskRef) -> Option<bool> {
        let holder = self.core.keys.ahead_of(task)?;
        Some(holder.state().is_ready() && self.is_last_resort() && self.run(&holder))
    }

    /// Runs one of `candidates`, and returns whether any was queued.
    pub(crate) fn run_any(&self, candidates: &Arc<Candidates>) -> bool {
        while let Some(task) = candidates.next(self.waker) {
            let (has_run, state) = (self.run(&task), task.state());
            // It is held back, or may be retried. Looking at all such tasks again at each wake-up
            // would take quadratic time.
            if task.header().pool == self.core.id && !state.is_done() {
                if let Some(key) = task.meta().options().and_then(|options| options.key) {
                    candidates.0.lock().keyed.entry(key).or_default().push(task.clone());
                }
                let recall = Arc::new(Recall(Arc::downgrade(candidates), task.clone()));
                self.core.workers.helpers.leave_waker(state.id(), &recall.into());
                if state.is_ready() || state.is_done() {
                    self.core.workers.helpers.wake(state.id());
                }
            }
            if has_run {
                return true;
            }
        }
        let mut keyed = mem::take(&mut candidates.0.lock().keyed);
        let has_run = self.is_last_resort() && self.make_way_for_any(&mut keyed);
        candidates.0.lock().keyed = keyed;
        has_run
    }

    /// Makes way for one of `keyed`, and forgets those that wait no more.
    fn make_way_for_any(&self, keyed: &mut Keyed) -> bool {
        let mut from = Bound::Unbounded;
        while let Some((&key, tasks)) = keyed.range_mut((from, Bound::Unbounded)).next() {
            match tasks.last().map(|task| self.make_way_for(task)) {
                None => drop(keyed.remove(&key)),
                Some(None) => drop(tasks.pop()),
                Some(Some(true)) => return true,
                Some(Some(false)) => from = Bound::Excluded(key),
            }
        }
        false
    }

    /// Whether the pool has no other worker to give a queued task to.
    pub(crate) fn is_last_resort(&self) -> bool {
        self.core.workers.is_saturated()
    }
}

/// The unfinished tasks of a scope or a group, and the worker that waits for more.
#[derive(Default)]
pub(crate) struct Candidates(Mutex<Lists>);

type Keyed = BTreeMap<u64, Vec<TaskRef>>;

#[derive(Default)]
struct Lists {
    entries: VecDeque<Entry>,
    /// So many at the front have been offered to the worker.
    offered: usize,
    /// By key, those that were found held back. Only the waiting worker uses it.
    keyed: Keyed,
    waiter: Option<Waker>,
}

struct Entry {
    task: TaskRef,
    /// It repeats an earlier entry, so that the task is offered again.
    is_recall: bool,
}

impl Candidates {
    pub(crate) fn push(&self, task: TaskRef) {
        self.add(Entry { task, is_recall: false });
    }

    /// Shows each task, and some finished ones, until `visit` breaks.
    pub(super) fn visit(&self, visit: impl FnMut(&TaskRef) -> ControlFlow<()>) -> ControlFlow<()> {
        self.0
            .lock()
            .entries
            .iter()
            .filter(|it| !it.is_recall)
            .map(|it| &it.task)
            .try_for_each(visit)
    }

    pub(super) fn clear(&self) {
        let _dropped_after_the_unlock = mem::take(&mut *self.0.lock());
    }

    fn add(&self, entry: Entry) {
        let (_stale, waiter) = {
            let Lists { entries, offered, waiter, .. } = &mut *self.0.lock();
            // Checked under the lock, or it could be left here after its scope has ended.
            if entry.task.state().is_done() {
                return;
            }
            let mut front = 0..*offered;
            let is_stale = |entry: &Entry| {
                let was_offered = front.next().is_some();
                let is_stale = entry.task.state().is_done() || (entry.is_recall && was_offered);
                *offered -= usize::from(is_stale && was_offered);
                is_stale
            };
            (push_and_prune(entries, entry, is_stale), waiter.take())
        };
        waiter.into_iter().for_each(Waker::wake);
    }

    /// If none is left to offer, has `waker` woken by the next.
    fn next(&self, waker: Option<&Waker>) -> Option<TaskRef> {
        let Lists { entries, offered, waiter, .. } = &mut *self.0.lock();
        let next = entries.get(*offered).map(|entry| entry.task.clone());
        *offered += usize::from(next.is_some());
        *waiter = waker.filter(|_| next.is_none()).cloned();
        next
    }
}

/// Makes a task a candidate again when it is queued.
struct Recall(Weak<Candidates>, TaskRef);

impl Wake for Recall {
    fn wake(self: Arc<Self>) {
        if let Some(candidates) = self.0.upgrade() {
            candidates.add(Entry { task: self.1.clone(), is_recall: true });
        }
    }
}

/// Has `waker` woken when the waiting task is asked to stop, and from then on gives up on what it
/// awaits of its scopes. A task that waits for a time or a key would learn of that only at its
/// turn.
fn pass_on_stop<'a>(
    parent: &'a Parent,
    listeners: &mut Vec<Waiter<'a>>,
    awaited: &impl Awaited,
    waker: &Waker,
) {
    if listeners.is_empty() {
        listeners.extend(parent.waiters());
    }
    listeners.iter_mut().for_each(|listener| listener.register(waker));
    if parent.stop().is_none() {
        return;
    }
    // Pairs with the fence of a task that is let go for a retry, and then looks for a stop.
    fence(Ordering::SeqCst);
    let mut waiting = Vec::new();
    _ = awaited.tasks(|task| {
        waiting.extend((!task.state().is_claimed()).then(|| task.clone()));
        ControlFlow::Continue(())
    });
    for task in waiting.into_iter().rev() {
        if let Some((stop, core)) = task.meta().inherited_stop().zip(Core::find(task.header().pool))
        {
            dispatch::give_up(&core, task, &stop.cause());
        }
    }
}

/// Blocks until `poll` has a result or the deadline passes. `poll` is given a waker before each
/// sleep.
///
/// A worker with no deadline calls `help` first and before each sleep, for as long as that runs
/// something. It is also woken for `topic`, which is one of those of its pool's helpers.
pub(crate) fn help_until<S: Awaited, T>(
    state: &mut S,
    by: Deadline,
    topic: Topic,
    help: impl Fn(&mut S, &Helper<'_>) -> bool,
    poll: impl Fn(&mut S, Option<&Waker>) -> Option<T>,
) -> Option<T> {
    let parent = LazyCell::new(Parent::current);
    let listeners = RefCell::new(Vec::new());
    let poll = |state: &mut S, waker: Option<&Waker>| {
        let found = poll(state, waker);
        if found.is_none()
            && let Some(waker) = waker
            && let Some(parent) = &*parent
        {
            pass_on_stop(parent, &mut listeners.borrow_mut(), state, waker);
        }
        found
    };
    let as_worker = |worker: &Runner| {
        let may_help = by == Deadline::Never && !task::is_worker_local_borrowed();
        let core = &may_help.then(|| Core::find(worker.pool()))??;
        let mut waiter = core.workers.helpers.waiter(topic);
        let mut help_all = |state: &mut S, waker: Option<&Waker>| loop {
            // Registered before the last look, so that nothing which comes after it is missed.
            waker.inspect(|waker| waiter.register(waker));
            if !help(state, &Helper { core, worker, waker }) {
                break;
            }
        };
        help_all(state, None);
        poll(state, None).or_else(|| {
            registry::block_on(state, by, Some(worker.pool()), |state, waker| {
                poll(state, waker).or_else(|| {
                    help_all(state, Some(waker?));
                    poll(state, waker)
                })
            })
        })
    };
    let found = task::with_worker(as_worker).flatten();
    found.or_else(|| registry::block_on(state, by, None, poll))
}

/// Makes a `call` that waits for a task of `pool`, which is told if that holds up an async runtime.
#[inline]
pub(crate) fn block_for<R>(pool: PoolId, call: BlockingCall, code: impl FnOnce() -> R) -> R {
    match registry::blocks_a_poll().then(|| Core::find(pool)).flatten() {
        Some(core) => core.registry().block(call, code),
        None => code(),
    }
}
