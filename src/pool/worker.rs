//! The loop that each worker thread runs.

use std::sync::Arc;

use super::Core;
use super::roster::{Desk, Order};
use super::sizing::Rest;
use crate::queue::Cursors;
use crate::task::{self, Body, Finished, Host, Runner, Task};
use crate::util::role::Role;
use crate::util::sync::{Deadline, Ordering, fence, thread};
use crate::util::text::Line;
use crate::util::unwind;
use crate::util::wait::Spinner;

/// More searchers than this only take cores from the threads that have work.
const MOST_SPINNERS: usize = 4;

/// The body of a worker thread.
pub(super) fn run(shared: &Arc<Core>, desk: &Arc<Desk>, name: Arc<str>) {
    shared.id.adopt_thread(Role::Worker);
    shared.roster.lock().note_thread(desk);
    shared.note_activity();
    let (own_desk, pool) = (Arc::clone(desk), shared.name().to_owned());
    unwind::set_abort_context(move || {
        let task = own_desk
            .seat
            .view()
            .tasks
            .pop()
            .map_or("a hook or destructor".to_owned(), |task| task.to_string());
        format!("{task} in pool \"{}\"", Line(&pool))
    });
    for hook in &shared.hooks.thread_start {
        // The hook may be slow, so any further worker that is needed starts beside it.
        shared.wake_if_needed();
        shared.call_hook("the `on_thread_start` hook", hook);
    }

    shared.arrive(desk, Arc::clone(&name));
    let host = Host::Worker { replaced_after_panic: shared.replace_after_panic };
    let runner = &Runner::new(&**shared, &desk.seat, Arc::clone(&name), host);
    let mut worker =
        Worker { shared, desk, runner, spinner: Spinner::new(), searching: true, may_spin: true };
    task::working_as(runner, || worker.work());

    shared.roster.lock().note_leaving(name);
    shared.note_activity();
    task::drop_worker_locals(&shared.outcomes);
    shared
        .hooks
        .thread_stop
        .iter()
        .for_each(|hook| shared.call_hook("the `on_thread_stop` hook", hook));
    let mut roster = shared.roster.lock();
    roster.note_thread_ended();
    shared.review(roster);
    shared.threads.join_finished();
}

struct Worker<'a> {
    shared: &'a Core,
    desk: &'a Arc<Desk>,
    runner: &'a Runner<'a>,
    spinner: Spinner,
    /// Whether the pool counts this worker as searching.
    searching: bool,
    may_spin: bool,
}

impl Worker<'_> {
    fn work(&mut self) {
        let mut cursor = Cursors::default();
        loop {
            let mut streak = 0_u32;
            while let Some(finished) = self.shared.lanes.pop(&mut cursor).map(|task| self.run(task))
            {
                streak = streak.saturating_add(1);
                if let Some(finished) = finished {
                    self.publish(finished, &mut cursor);
                }
                if (self.runner.is_tainted() || self.shared.surplus.load(Ordering::Relaxed))
                    && self.step_down()
                {
                    return;
                }
            }
            if !self.search(&mut cursor, streak) {
                return;
            }
        }
    }

    #[inline]
    fn run(&mut self, task: Task<&Body>) -> Option<Finished> {
        self.stop_searching();
        // The pop has fenced since the previous task was counted.
        self.shared.offer_room();
        task.run(self.runner)
    }

    #[inline]
    fn publish(&mut self, finished: Finished, cursor: &mut Cursors) {
        // A joiner often submits again at once. Were this worker not searching by then, that would
        // wake another for nothing.
        if !self.shared.lanes.has_next(cursor) && finished.is_quiet() && !self.runner.is_tainted() {
            self.start_searching();
        }
        if let Err(finished) = finished.publish_quietly() {
            self.stop_searching();
            finished.publish(self.runner);
        }
    }

    /// After a panic or a resize, returns whether this thread has left the pool.
    #[cold]
    fn step_down(&mut self) -> bool {
        let shared = self.shared;
        self.stop_searching();
        // The next pop would have done this.
        fence(Ordering::SeqCst);
        shared.offer_room();
        let Some(culprit) = self.runner.take_taint() else { return shared.resign(self.desk) };
        self.searching = true;
        shared.replace(self.desk, culprit)
    }

    /// Waits until there may be a task. Returns false once the worker is off the roster.
    #[inline(never)]
    fn search(&mut self, cursor: &mut Cursors, streak: u32) -> bool {
        let shared = self.shared;
        self.start_searching();
        shared.offer_room();
        // Relaxed: seeing this late costs only one more spin.
        if self.may_spin && !shared.watched.load(Ordering::Relaxed) {
            if streak > 1 {
                self.spinner.let_producer_lead();
            }
            if self.spinner.spin(|| shared.lanes.has_next(cursor).then_some(())).is_some() {
                return true;
            }
        }
        match shared.rest(self.desk) {
            // Its submitter may have lost its core between reserving a place and filling it.
            Rest::KeepSearching if !shared.lanes.has_next(cursor) => thread::yield_now(),
            Rest::KeepSearching => {}
            Rest::Park => match self.park() {
                Order::Retire => return false,
                order => {
                    shared.note_activity();
                    if order == Order::Expect {
                        Spinner::EXPECTANT.spin(|| shared.lanes.has_next(cursor).then_some(()));
                    }
                }
            },
            Rest::Leave => return false,
        }
        true
    }

    fn park(&mut self) -> Order {
        self.may_spin = true;
        let order = self.spinner.sleep(|| self.desk.parker.park(Deadline::NEVER));
        order.expect("only an order ends a wait that has no deadline")
    }

    #[inline]
    fn start_searching(&mut self) {
        if !std::mem::replace(&mut self.searching, true) {
            self.may_spin = self.shared.idle.start_searching() < MOST_SPINNERS;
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
        self.searching = false;
        if self.shared.idle.stop_searching() && !self.shared.lanes.is_empty() {
            self.shared.wake_if_needed();
            self.shared.alert_helpers();
        }
    }
}
