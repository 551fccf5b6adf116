//! Gives the run of an always-on job a thread of its own, which is no worker and ends with the run.
//!
//! Such a run never enters the queue, and has no place in the pool while it runs. So the pool can
//! be idle beside it, but does not terminate before it has ended.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Core, Hold, Refusal, dispatch, scaling, worker};
use crate::failure::Cause;
use crate::registry::{Role, Status};
use crate::task::{Claim, ClaimedTask, Host, Runner, TaskRef};
use crate::util::Mutex;

/// How many there are. Relaxed: it changes under a [`Hold`], and is read between looks at those.
#[derive(Default)]
pub(super) struct OwnThreads(AtomicUsize);

impl OwnThreads {
    pub(super) fn any(&self) -> bool {
        self.0.load(Ordering::Relaxed) > 0
    }
}

/// Takes the place of queueing `task`.
#[cold]
pub(super) fn start(core: &Core, task: TaskRef) {
    let _hold = Hold::new(core);
    // It is never made ready, or a worker that waits behind its key could run it inline.
    let Some(task) = task.claim(Claim::Any) else { return };
    core.capacity.release(1);
    core.own_threads.0.fetch_add(1, Ordering::Relaxed);
    dispatch::off_the_clock(core, |core| spawn(core, task));
}

fn spawn(core: &Core, task: ClaimedTask) {
    // It goes to whichever comes first, the thread or the news that there is none.
    let task = Mutex::new(Some(task));
    let main = Arc::new(move |core: &Core, thread: io::Result<Arc<Status>>| {
        let Some(task) = task.lock().take() else { return };
        match thread {
            Ok(status) => run(core, &status, task),
            Err(error) => {
                skip(core, task, &Refusal::no_thread(&error).cause());
                leave(core);
            }
        }
    });
    let (number, on_thread) = (core.workers.take_number(), Arc::clone(&main));
    scaling::spawn(core, Role::AlwaysOn, number, move |core, thread| on_thread(core, thread))
        .unwrap_or_else(|error| main(core, Err(error)));
}

fn run(core: &Core, status: &Arc<Status>, task: ClaimedTask) {
    let _in_runtime = worker::move_in(core, status, || ());
    let runner = &Runner::new(&core.env, Host::OwnThread);
    runner.inline(|| {
        if task.task().state().cancel_asked() {
            skip(core, task, &dispatch::cancel_cause());
        } else if let Some(finished) = dispatch::attempt(core, task, runner) {
            let _hold = Hold::new(core);
            dispatch::publish(core, finished);
        }
    });
    worker::move_out(core, status, || leave(core));
}

fn skip(core: &Core, task: ClaimedTask, cause: &Cause) {
    let _hold = Hold::new(core);
    dispatch::publish(core, dispatch::settle_unrun(core, task, cause));
}

fn leave(core: &Core) {
    let _reviews_the_pool = Hold::new(core);
    core.own_threads.0.fetch_sub(1, Ordering::Relaxed);
}
