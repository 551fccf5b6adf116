//! Counts a scope's tasks, and keeps their failures.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Waker;

use super::{Candidates, Helper, help_until};
use crate::failure::{Failure, FailureKind};
use crate::pool::ANY_TASK;
use crate::pool::shutdown::OpenScope;
use crate::registry;
use crate::report::{Reporter, Unread};
use crate::task::{Awaited, JoinError, Meta, Observer, Parent, TaskRef, note_scope_cancelled};
use crate::util::{AtomicUsize, Deadline, Mutex, Ordering, push_and_prune};

pub(crate) struct ScopeLatch {
    /// Unsettled tasks, and one for the scope's owner until it waits.
    pending: AtomicUsize,
    /// The owner works for a pool, so it may have to run or stop the tasks, or be in a deadlock
    /// with them. Each must then have a cell.
    pub(super) is_helped: bool,
    /// It was opened during a shutdown, which owes it nothing.
    pub(super) is_late: bool,
    parent: Option<Arc<Parent>>,
    /// The tasks that have cells.
    candidates: Arc<Candidates>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    failures: VecDeque<JoinError>,
    owner: Option<Waker>,
}

impl ScopeLatch {
    pub(crate) fn new(open: &OpenScope<'_>) -> Arc<Self> {
        let is_helped = matches!(open, OpenScope::InTask) || registry::is_in_any();
        let (is_late, parent) = (matches!(open, OpenScope::Late), Parent::current());
        let (candidates, state) = Default::default();
        Arc::new(Self {
            pending: AtomicUsize::new(1),
            is_helped,
            is_late,
            parent,
            candidates,
            state,
        })
    }

    /// Has a task with this `meta` tell the latch when it is settled, and stop with the parent.
    pub(crate) fn observing(self: &Arc<Self>, meta: Meta) -> Meta {
        meta.with(|details| {
            details.observer = Some(Arc::<Self>::clone(self));
            details.parent.clone_from(&self.parent);
        })
    }

    /// One more task is about to be submitted.
    pub(super) fn enter(&self) {
        // Relaxed: the submitter is the owner or a task, which itself holds a count.
        self.pending.fetch_add(1, Ordering::Relaxed);
    }

    /// Lets the owner run or stop `task`, which has been admitted.
    pub(super) fn offer(&self, task: TaskRef) {
        self.candidates.push(task);
        self.parent.as_deref().and_then(Parent::stop).inspect(|_| self.wake_owner());
    }

    /// Called by the owner, once. Returns when every task is settled.
    pub(crate) fn wait(&self) {
        self.count_down();
        let help = |_: &mut &Self, helper: &Helper<'_>| helper.run_any(&self.candidates);
        help_until(&mut &*self, Deadline::Never, ANY_TASK, help, |_, waker| {
            waker.inspect(|&waker| self.state.lock().owner = Some(waker.clone()));
            (self.pending.load(Ordering::Acquire) == 0).then_some(())
        });
        // Each holds the latch as its observer.
        self.candidates.clear();
    }

    /// The failures that were not read from handles.
    pub(crate) fn take_failures(&self) -> Vec<JoinError> {
        let failures = std::mem::take(&mut self.state.lock().failures);
        let failures = Vec::from_iter(failures.into_iter().filter(JoinError::is_unread));
        if failures.iter().any(|it| it.kind() == FailureKind::Cancelled) {
            note_scope_cancelled();
        }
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

impl Awaited for &ScopeLatch {
    fn tasks(&self, visit: impl FnMut(&TaskRef) -> ControlFlow<()>) -> ControlFlow<()> {
        self.candidates.visit(visit)
    }
}

impl Observer for ScopeLatch {
    fn failed(&self, failure: &Failure, unread: Option<&Arc<Unread>>, reporter: &Arc<Reporter>) {
        let unread = unread.cloned().unwrap_or_else(|| Unread::new(reporter, failure.clone()));
        let error = JoinError::new(failure.clone()).with_unread(Some(unread));
        let _read = push_and_prune(&mut self.state.lock().failures, error, |it| !it.is_unread());
    }

    fn settled(self: Arc<Self>) {
        if self.count_down() {
            self.wake_owner();
        }
    }
}
