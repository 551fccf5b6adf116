//! The loop that each worker thread runs.

use std::sync::Arc;

use super::Shared;
use super::roster::{Desk, Order};
use super::sizing::Rest;
use crate::queue::Cursor;
use crate::role::Role;
use crate::sync::{Deadline, Ordering, thread};
use crate::task::{self, Body, Finished, Runner, Task};
use crate::text::Line;
use crate::unwind;
use crate::wait::Spinner;

/// More searchers than this only take cores from the threads that have work.
const MOST_SPINNERS: usize = 4;

/// The body of a worker thread.
pub(super) fn run(shared: &Arc<Shared>, desk: &Arc<Desk>, name: Arc<str>) {
    shared.id.adopt_thread(Role::Worker);
    shared.roster.lock().threads_refused = false;
    shared.note_activity();
    let (own_desk, pool) = (Arc::clone(desk), shared.name().to_owned());
    unwind::set_abort_context(move || {
        let task =
            own_desk.seat.running().map_or("a destructor".to_owned(), |task| task.to_string());
        format!("{task} in pool \"{}\"", Line(&pool))
    });
    shared.arrive(desk);
    let mut worker = Worker {
        shared,
        desk,
        runner: Runner::new(&shared.ledger, &desk.seat, name),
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
    spinner: Spinner,
    /// Whether the pool counts this worker as searching.
    searching: bool,
    may_spin: bool,
}

impl Worker<'_> {
    fn work(&mut self) {
        let mut cursor = Cursor::default();
        loop {
            let mut streak = 0_u32;
            while let Some(finished) = self.shared.queue.pop(&mut cursor).map(|task| self.run(task))
            {
                streak = streak.saturating_add(1);
                if let Some(finished) = finished {
                    self.publish(finished, &mut cursor);
                }
                if self.runner.panicked_in.is_some() && self.step_down() {
                    return;
                }
            }
            if !self.search(&mut cursor, streak) {
                return;
            }
        }
    }

    #[inline]
    fn run(&mut self, task: Task<&mut Body>) -> Option<Finished> {
        self.stop_searching();
        // The pop has fenced since the previous task was counted.
        self.shared.offer_room();
        task.run(&mut self.runner)
    }

    #[inline]
    fn publish(&mut self, finished: Finished, cursor: &mut Cursor) {
        // A joiner often submits again at once. Were this worker not searching by then, that would
        // wake another for nothing.
        if !self.shared.queue.has_next(cursor)
            && finished.is_quiet()
            && self.runner.panicked_in.is_none()
        {
            self.start_searching();
        }
        if let Err(finished) = finished.publish_quietly() {
            self.stop_searching();
            finished.publish(&self.shared.ledger);
        }
    }

    /// After a panic, returns whether this thread has left the pool.
    #[cold]
    fn step_down(&mut self) -> bool {
        self.searching = true;
        self.runner
            .panicked_in
            .take()
            .is_some_and(|culprit| self.shared.replace(self.desk, culprit))
    }

    /// Waits until there may be a task. Returns false once the worker is off the roster.
    #[inline(never)]
    fn search(&mut self, cursor: &mut Cursor, streak: u32) -> bool {
        let shared = self.shared;
        self.start_searching();
        shared.offer_room();
        // Relaxed: seeing this late costs only one more spin.
        if self.may_spin && !shared.watched.load(Ordering::Relaxed) {
            if streak > 1 {
                self.spinner.let_producer_lead();
            }
            if self.spinner.spin(|| shared.queue.has_next(cursor).then_some(())).is_some() {
                return true;
            }
        }
        match shared.rest(self.desk) {
            // Its submitter may have lost its core between reserving a place and filling it.
            Rest::KeepSearching if !shared.queue.has_next(cursor) => thread::yield_now(),
            Rest::KeepSearching => {}
            Rest::Park if self.park() == Order::Search => shared.note_activity(),
            Rest::Park | Rest::Leave => return false,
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
