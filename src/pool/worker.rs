//! The loop that each worker thread runs.

use std::sync::Arc;

use super::{ANY_TASK, Core, Rest, Slot, dispatch, scaling, shutdown, timekeeping};
use crate::queue::Cursors;
use crate::registry::{Activity, Status, View};
use crate::task::{self, Finished, Host, Runner, Task};
use crate::util::{Deadline, LOOM, Line, Ordering, Parker, Spinner, fence, thread, unwind};

/// More searchers than this only take cores from the threads that have work.
const MOST_SPINNERS: usize = 4;

/// The body of a worker thread.
pub(super) fn run(core: &Core, status: Arc<Status>) {
    core.workers.thread_began();
    // A hook may be slow, so any further worker that is needed starts beside it.
    let _in_runtime = move_in(core, &status, || scaling::wake_if_needed(core));

    core.workers.arrive();
    let slot = &Arc::new(Slot { name: status.name(), status, parker: Parker::default() });
    let replaced_after_panic = !core.settings.keeps_worker_after_panic;
    let runner = &Runner::new(&core.env, Host::Worker { replaced_after_panic });
    let (spinner, cursors) = (Spinner::saving(1), Cursors::default());
    let mut worker =
        Worker { core, slot, runner, cursors, spinner, searching: true, may_spin: true };
    task::as_worker(runner, || worker.work());
    scaling::resize(core);

    move_out(core, &slot.status, || {
        slot.status.set_parked(true);
        core.workers.thread_ended();
        shutdown::review(core);
    });
}

/// The first steps of a thread that the pool has started to run tasks. It is inside the pool's
/// runtime for as long as it keeps what this returns.
#[must_use]
pub(super) fn move_in<'a, F: Fn()>(
    core: &'a Core,
    status: &Arc<Status>,
    before_hook: F,
) -> impl Sized + use<'a, F> {
    let in_runtime = core.settings.runtimes.enter();
    core.registry().adopt(status);
    let (own, pool) = (Arc::clone(status), Line(core.name()).to_string());
    unwind::set_abort_context(move || {
        let task = View::of(Arc::clone(&own)).tasks().last().map(ToString::to_string);
        format!("{} in pool \"{pool}\"", task.as_deref().unwrap_or("a hook or destructor"))
    });
    core.registry().resume_sampling();
    for hook in &core.settings.on_thread_start {
        before_hook();
        core.reporter().call("the `on_thread_start` hook", hook);
    }
    in_runtime
}

/// Its last steps. From `leave` on, the pool may terminate without it.
pub(super) fn move_out(core: &Core, status: &Status, leave: impl FnOnce()) {
    task::drop_worker_locals(core.reporter());
    for hook in &core.settings.on_thread_stop {
        core.reporter().call("the `on_thread_stop` hook", hook);
    }
    leave();
    // Loom's threads have no thread-locals of std's to destroy.
    if !LOOM {
        core.threads.reap();
        core.registry().push(status, Activity::Callback("a thread-local's destructor", None));
    }
}

struct Worker<'a> {
    core: &'a Core,
    slot: &'a Arc<Slot>,
    runner: &'a Runner,
    cursors: Cursors,
    spinner: Spinner,
    /// Whether the pool counts this worker as searching.
    searching: bool,
    may_spin: bool,
}

impl Worker<'_> {
    /// Returns once the worker has left the pool.
    fn work(&mut self) {
        let core = self.core;
        loop {
            let mut streak = 0_u32;
            while let Some(task) = core.queue.pop(&mut self.cursors) {
                // Whole, it has a destructor, and would be copied to the stack for the next calls.
                let (site, body) = task.into_parts();
                streak = streak.saturating_add(1);
                self.stop_searching();
                // The pop has fenced since the previous task gave back its place.
                core.capacity.offer_room();
                if let Some(finished) = dispatch::run(core, Task::new(site, body), self.runner) {
                    self.publish(finished);
                }
                if (self.runner.is_tainted() || core.workers.has_surplus()) && self.step_down() {
                    return;
                }
            }
            if !self.search(streak) {
                return;
            }
        }
    }

    #[inline]
    fn publish(&mut self, finished: Finished) {
        // A joiner often submits again at once. Were this worker not searching by then, that would
        // wake another for nothing.
        if !self.has_next() && finished.is_quiet() && !self.runner.is_tainted() {
            self.start_searching();
        }
        if let Err(finished) = finished.publish_quietly() {
            self.stop_searching();
            dispatch::publish(self.core, finished);
        }
    }

    /// After a panic or a resize, returns whether this thread has left the pool.
    #[cold]
    fn step_down(&mut self) -> bool {
        let (core, now) = (self.core, self.core.clock().now());
        self.stop_searching();
        // The next pop would have done this.
        fence(Ordering::SeqCst);
        core.capacity.offer_room();
        let Some(culprit) = self.runner.take_taint() else {
            return core.workers.resign(self.slot, now);
        };
        let successor = core.workers.replace(self.slot, culprit, &core.queue, now);
        let Some(Err(error)) = successor.map(|new| scaling::launch(core, new)) else { return true };
        scaling::report_refusal(core, &error, "the one that panicked stays on");
        core.workers.reinstate(self.slot);
        self.searching = true;
        false
    }

    /// Waits until there may be a task. Returns false once the worker has left the pool.
    #[inline(never)]
    fn search(&mut self, streak: u32) -> bool {
        let core = self.core;
        self.start_searching();
        core.capacity.offer_room();
        // Someone who waits for the pool to go idle would have to wait for the spin too.
        if self.may_spin && !core.lifecycle.is_watched() {
            self.spinner.let_producer_lead(streak);
            if self.spinner.spin(|| core.queue.has_next(&mut self.cursors)) {
                return true;
            }
        }
        let now = core.clock().now();
        match core.workers.rest(self.slot, &core.queue, now) {
            // Its submitter may have lost its core between reserving a place and filling it.
            Rest::KeepSearching if !self.has_next() => thread::yield_now(),
            Rest::KeepSearching => {}
            Rest::Park => {
                scaling::retire(core, now);
                return self.park();
            }
            Rest::Leave => return false,
        }
        true
    }

    /// Returns false if the worker has been retired meanwhile.
    fn park(&mut self) -> bool {
        let (core, Slot { status, parker, .. }) = (self.core, &**self.slot);
        status.set_parked(true);
        shutdown::review(self.core);
        while let Some(due) = core.timers.watch() {
            let is_woken =
                self.spinner.sleep(|| parker.park_punctually(core.clock().deadline(due)));
            if !is_woken {
                self.spinner.lose_hope();
            }
            core.timers.stop_watching(due);
            let now = core.clock().now();
            let is_its_turn = !is_woken && core.workers.put_first(self.slot, now);
            if is_its_turn && !timekeeping::fire_as_worker(core, now) {
                break;
            }
            if is_woken || parker.take_token() {
                return self.unpark();
            }
        }
        self.spinner.sleep(|| parker.park(Deadline::Never));
        self.unpark()
    }

    fn unpark(&mut self) -> bool {
        let status = &self.slot.status;
        status.set_parked(false);
        self.core.registry().resume_sampling();
        self.may_spin = true;
        !status.has_left.load(Ordering::Relaxed)
    }

    fn has_next(&mut self) -> bool {
        self.core.queue.has_next(&mut self.cursors)
    }

    #[inline]
    fn start_searching(&mut self) {
        if !std::mem::replace(&mut self.searching, true) {
            self.may_spin = self.core.workers.idle.start_searching() < MOST_SPINNERS;
        }
    }

    /// Must come before anything that can block, or tasks would wait while workers are idle.
    #[inline(always)]
    fn stop_searching(&mut self) {
        if self.searching {
            self.pass_on_the_search();
        }
    }

    fn pass_on_the_search(&mut self) {
        let Core { workers, queue, .. } = self.core;
        self.searching = false;
        if workers.idle.stop_searching() && !queue.is_empty() {
            scaling::wake_if_needed(self.core);
            workers.helpers.wake_if_any([ANY_TASK]);
        }
    }
}
