//! Counts a scope's tasks, and keeps their failures.

use std::sync::Arc;
use std::task::Waker;

use super::{Helper, help_until};
use crate::failure::{Failure, FailureKind};
use crate::report::{Reporter, Unread};
use crate::task::{JoinError, Meta, Observer, TaskRef};
use crate::util::{AtomicUsize, Deadline, Mutex, Ordering, PoolId};

pub(crate) struct ScopeLatch {
    /// Unsettled tasks, and one for the scope's owner until it waits.
    pending: AtomicUsize,
    /// The owner is a worker, which may have to run the tasks itself. So each must have a cell.
    pub(super) is_helped: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: Vec<JoinError>,
    /// Tasks that the owner has yet to look at, if it is a worker.
    tasks: Vec<TaskRef>,
    owner: Option<Waker>,
}

impl ScopeLatch {
    pub(crate) fn new(pool: PoolId) -> Arc<Self> {
        let (pending, state) = (AtomicUsize::new(1), Mutex::default());
        Arc::new(Self { pending, is_helped: Helper::may_run(pool), state })
    }

    /// Has a task with this `meta` tell the latch when it is settled.
    pub(crate) fn observing(self: &Arc<Self>, meta: Meta) -> Meta {
        meta.with(|details| details.observer = Some(Arc::<Self>::clone(self)))
    }

    /// One more task is about to be submitted.
    pub(super) fn enter(&self) {
        // Relaxed: the submitter is the owner or a task, which itself holds a count.
        self.pending.fetch_add(1, Ordering::Relaxed);
    }

    /// Lets the owner run `task`, which has been admitted.
    pub(super) fn offer(&self, task: TaskRef) {
        let _finished =
            push_and_prune(&mut self.state.lock().tasks, task, |it| it.state().is_done());
        self.wake_owner();
    }

    /// Called by the owner, once. Returns when every task is settled.
    pub(crate) fn wait(&self) {
        self.count_down();
        let help = |unfinished: &mut Vec<TaskRef>, helper: &Helper<'_>| {
            unfinished.append(&mut self.state.lock().tasks);
            unfinished.retain(|task| !task.state().is_done());
            unfinished.iter().filter(|task| helper.run(task)).count() > 0
        };
        help_until(&mut Vec::new(), Deadline::Never, help, |_, waker| {
            waker.inspect(|&waker| self.state.lock().owner = Some(waker.clone()));
            (self.pending.load(Ordering::Acquire) == 0).then_some(())
        });
        // Each holds the latch as its observer.
        let _dropped_after_the_unlock = std::mem::take(&mut self.state.lock().tasks);
    }

    /// The failures that were not read from handles.
    pub(crate) fn take_failures(&self) -> Vec<JoinError> {
        let mut failures = std::mem::take(&mut self.state.lock().failures);
        failures.retain(JoinError::is_unread);
        failures
    }

    /// Returns whether that was the last. Release, and Acquire in `wait`: all that a task did comes
    /// before the scope's end.
    fn count_down(&self) -> bool {
        self.pending.fetch_sub(1, Ordering::Release) == 1
    }

    fn wake_owner(&self) {
        let owner = self.state.lock().owner.take();
        owner.into_iter().for_each(Waker::wake);
    }
}

impl Observer for ScopeLatch {
    fn failed(&self, failure: &Failure, unread: Option<&Arc<Unread>>, reporter: &Arc<Reporter>) {
        if failure.kind() != FailureKind::Cancelled {
            let unread = unread.cloned().unwrap_or_else(|| Unread::new(reporter, failure.clone()));
            let error = JoinError::new(failure.clone()).with_unread(Some(unread));
            let _read =
                push_and_prune(&mut self.state.lock().failures, error, |it| !it.is_unread());
        }
    }

    fn settled(self: Arc<Self>) {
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
