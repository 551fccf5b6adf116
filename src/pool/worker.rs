//! The loop that each worker thread runs.

use std::sync::Arc;

use super::Shared;
use super::roster::{Desk, Order};
use super::sizing::Rest;
use crate::queue::Cursor;
use crate::role::Role;
use crate::sync::{Deadline, Ordering, thread};
use crate::task::{self, Finished, Runner, Task};
use crate::text::Line;
use crate::unwind;
use crate::wait::Spinner;

/// More searchers than this only take cores from the threads that have work.
const MOST_SPINNERS: usize = 4;

/// The body of a worker thread, which starts out counted as searching.
pub(super) fn run(shared: &Arc<Shared>, desk: &Arc<Desk>, name: Arc<str>) {
    shared.id.adopt_thread(Role::Worker);
    shared.roster.lock().note_started();
    shared.note_activity();
    let (own_desk, pool) = (Arc::clone(desk), shared.name().to_owned());
    unwind::set_abort_context(move || {
        let task =
            own_desk.seat.running().map_or("a destructor".to_owned(), |task| task.to_string());
        format!("{task} in pool \"{}\"", Line(&pool))
    });
    let mut worker = Worker {
        shared,
        desk,
        runner: Runner::new(&shared.ledger, &desk.seat, name),
        cursor: Cursor::default(),
        spinner: Spinner::new(),
        searching: true,
        may_spin: true,
    };
    task::work_for(Arc::<Shared>::clone(shared), move || worker.work());
    shared.threads.join_finished();
}

struct Worker<'a> {
    shared: &'a Shared,
    desk: &'a Arc<Desk>,
    runner: Runner<'a>,
    cursor: Cursor,
    spinner: Spinner,
    /// Whether the pool counts this worker as searching.
    searching: bool,
    may_spin: bool,
}

impl Worker<'_> {
    fn work(&mut self) {
        while let Some(task) = self.shared.queue.pop(&mut self.cursor).or_else(|| self.search()) {
            self.stop_searching();
            // The pop has fenced since the previous task was counted.
            self.shared.offer_room();
            if let Some(finished) = task.run(&mut self.runner) {
                self.publish(finished);
            }
            if let Some(culprit) = self.runner.panicked_in.take() {
                if self.shared.replace(self.desk, culprit) {
                    return;
                }
                self.searching = true;
            }
        }
    }

    #[inline]
    fn publish(&mut self, finished: Finished) {
        // A joiner often submits again at once. Were this worker not searching by then, that would
        // wake another for nothing.
        if finished.is_quiet()
            && self.runner.panicked_in.is_none()
            && !self.shared.queue.has_next(&self.cursor)
        {
            self.start_searching();
        }
        if let Err(finished) = finished.publish_quietly() {
            self.stop_searching();
            finished.publish(&self.shared.ledger);
        }
    }

    /// Waits for a task. Returns `None` once the worker is off the roster.
    #[inline(never)]
    fn search(&mut self) -> Option<Task> {
        let shared = self.shared;
        self.start_searching();
        shared.offer_room();
        loop {
            // Relaxed: seeing this late costs only one more spin.
            if self.may_spin
                && !shared.watched.load(Ordering::Relaxed)
                && let Some(task) = self.spinner.spin(|| shared.queue.pop(&mut self.cursor))
            {
                return Some(task);
            }
            match shared.rest(self.desk) {
                // Its submitter may have lost its core between reserving a place and filling it.
                Rest::KeepSearching => thread::yield_now(),
                Rest::Park if self.park() == Order::Search => shared.note_activity(),
                Rest::Park | Rest::Leave => return None,
            }
            if let Some(task) = shared.queue.pop(&mut self.cursor) {
                return Some(task);
            }
        }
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
    #[inline]
    fn stop_searching(&mut self) {
        let shared = self.shared;
        if std::mem::take(&mut self.searching)
            && shared.idle.stop_searching()
            && !shared.queue.is_empty()
        {
            shared.wake_if_needed();
        }
    }
}
