//! How a task reaches its pool.
//!
//! A task holds only the pool's id. An `Arc` in each would put two more writes to a shared cache
//! line on every submission, for the sake of the few tasks that are cancelled.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, RwLock, Weak};
use std::task::Waker;
use std::time::Duration;

use super::{ClaimedTask, Outcomes, Seat, TaskHooks, TaskRef};
use crate::failure::Cause;
use crate::util::role::PoolId;
use crate::util::sync::{per_thread, unpoisoned};

/// What a task needs from the pool above it.
pub(crate) trait Owner: Any + Send + Sync {
    fn outcomes(&self) -> &Outcomes;

    fn id(&self) -> PoolId;

    fn task_hooks(&self) -> &TaskHooks;

    /// Frees the place of a task that was claimed, to be settled, while it waited. Returns the pool's
    /// own ticket if the task was delayed.
    fn withdraw(&self, task: &TaskRef) -> Option<TaskRef>;

    /// How long the task has yet to wait for its time or its next attempt.
    fn due_in(&self, task: &TaskRef) -> Option<Duration>;

    /// Frees the key and the deadline of a task that has its outcome.
    fn let_go(&self, task: &TaskRef);

    /// Starts the clock of a task with options, or says why it may no longer run.
    fn start_timing(&self, task: &TaskRef) -> Result<(), Cause>;

    /// Stops the clock of a task with a time limit, and returns whether that had passed.
    fn stop_timing(&self, task: &TaskRef) -> bool;

    fn takes_retries(&self) -> bool;

    fn retry(&self, task: ClaimedTask, delay: Duration);

    /// Sets what wakes the worker at `seat` when it may have a task to help with. Only its innermost
    /// wait can be asleep, and an outer one sets this again before it sleeps.
    fn set_helper(&self, seat: &Seat, waker: Option<&Waker>);

    /// A worker has run a queued task out of turn.
    fn ran_inline(&self);

    /// A task that has been claimed has left its entry in the queue.
    fn note_husk(&self, task: &TaskRef);

    /// Whether a queued task would have to wait for a busy worker.
    fn is_saturated(&self) -> bool;

    /// Whether running tasks have been told to stop.
    fn is_stopping(&self) -> bool;

    /// Sleeps on the pool's clock, until `cancelled` holds at the latest.
    fn sleep(&self, span: Duration, cancelled: &dyn Fn() -> bool);

    /// Has every `sleep` check again whether it is cancelled.
    fn rouse_sleepers(&self);
}

static OWNERS: RwLock<BTreeMap<PoolId, Weak<dyn Owner>>> = RwLock::new(BTreeMap::new());

per_thread! {
    /// Spares a thread that cancels many tasks the lock that all pools share.
    static LAST_FOUND: RefCell<Option<(PoolId, Weak<dyn Owner>)>> = RefCell::new(None);
}

impl dyn Owner {
    /// Oldest first.
    pub(crate) fn all() -> Vec<Arc<Self>> {
        unpoisoned(OWNERS.read()).values().filter_map(Weak::upgrade).collect()
    }

    /// A pool settles its tasks before it goes, so this finds the pool of any unsettled task.
    pub(super) fn find(pool: PoolId) -> Option<Arc<Self>> {
        let look_up = || unpoisoned(OWNERS.read()).get(&pool).cloned();
        let remembered = LAST_FOUND.try_with(|last| match &mut *last.borrow_mut() {
            Some((id, owner)) if *id == pool => owner.upgrade(),
            other => other.insert((pool, look_up()?)).1.upgrade(),
        });
        remembered.unwrap_or_else(|_thread_is_ending| look_up()?.upgrade())
    }
}

/// Keeps a pool findable by its id.
pub(crate) struct Registration(PoolId);

impl Registration {
    pub(crate) fn new(pool: PoolId, owner: Weak<dyn Owner>) -> Self {
        unpoisoned(OWNERS.write()).insert(pool, owner);
        Self(pool)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        unpoisoned(OWNERS.write()).remove(&self.0);
    }
}
