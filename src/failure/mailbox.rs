//! The queue in front of the `on_failure` handler, and the thread that calls it.

use std::collections::VecDeque;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::Failure;
use crate::util::sync::{Condvar, Deadline, Mutex, MutexGuard};
use crate::util::unwind;

/// How many reports may wait besides the one that the handler has.
const CAPACITY: u64 = 4096;
/// A handler that spends this long, in real time, on one report counts as stalled.
const STALL: Duration = Duration::from_secs(5);

pub(crate) type Handler = Box<dyn FnMut(&Failure) + Send>;

/// Whether the reporting thread can wait for a busy handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MayBlock {
    /// A worker between tasks, which holds no lock of the user's.
    Yes,
    No,
}

pub(super) struct Mailbox {
    inbox: Mutex<Inbox>,
    /// Held by the reporter thread for its whole life.
    handler: Mutex<Option<Handler>>,
    arrived: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct Inbox {
    waiting: VecDeque<Failure>,
    /// The report that the handler has now, and when it will count as stalled.
    in_hand: Option<(Failure, Deadline)>,
    posted: u64,
    delivered: u64,
    thread: Option<JoinHandle<()>>,
    closed: bool,
    /// The thread has dropped the handler.
    ended: bool,
}

impl Inbox {
    fn stalls_at(&self) -> Deadline {
        self.in_hand.as_ref().map_or_else(|| Deadline::after(STALL), |(_, stalls_at)| *stalls_at)
    }
}

impl Mailbox {
    pub(super) fn new(handler: Handler) -> Self {
        Self {
            inbox: Mutex::default(),
            handler: Mutex::new(Some(handler)),
            arrived: Condvar::default(),
            progressed: Condvar::default(),
        }
    }

    /// Starts the reporter thread unless it has been; a refusal is tried again at the next call.
    pub(super) fn staff<F>(&self, make_thread: impl FnOnce() -> (String, F))
    where
        F: FnOnce() + Send + 'static,
    {
        let mut inbox = self.inbox.lock_in_turn();
        if inbox.thread.is_none() && !inbox.closed {
            let (name, body) = make_thread();
            inbox.thread = thread::Builder::new().name(name).spawn(body).ok();
        }
    }

    /// Hands `failure` back if the handler cannot have it.
    pub(super) fn post(&self, failure: Failure, may_block: MayBlock) -> Result<(), Failure> {
        let has_room = |inbox: &Inbox| inbox.posted.saturating_sub(inbox.delivered) <= CAPACITY;
        let mut inbox = self.inbox.lock_in_turn();
        if may_block == MayBlock::Yes {
            inbox = self.wait_unless_stalled(inbox, Deadline::NEVER, has_room);
        }
        if inbox.closed || inbox.thread.is_none() || !has_room(&inbox) {
            return Err(failure);
        }
        inbox.waiting.push_back(failure);
        inbox.posted += 1;
        drop(inbox);
        self.arrived.notify_one();
        Ok(())
    }

    /// The body of the reporter thread.
    pub(super) fn serve(&self, deliver: impl Fn(&mut Handler, &Failure)) {
        let Some(mut handler) = self.handler.lock().take() else { return };
        while let Some(failure) = self.collect() {
            deliver(&mut handler, &failure);
            let mut inbox = self.inbox.lock();
            inbox.in_hand = None;
            inbox.delivered += 1;
            drop(inbox);
            self.progressed.notify_all();
        }
        unwind::contain(|| drop(handler));
        self.inbox.lock().ended = true;
        self.progressed.notify_all();
    }

    fn collect(&self) -> Option<Failure> {
        let has_news = |inbox: &mut Inbox| inbox.closed || !inbox.waiting.is_empty();
        let mut inbox = self.arrived.wait_for(self.inbox.lock(), Deadline::NEVER, has_news);
        let failure = inbox.waiting.pop_front()?;
        inbox.in_hand = Some((failure.clone(), Deadline::after(STALL)));
        Some(failure)
    }

    /// Waits until the handler has had everything posted so far.
    pub(super) fn wait_until_delivered(&self, by: Deadline) {
        let inbox = self.inbox.lock();
        let posted = inbox.posted;
        drop(self.progressed.wait_for(inbox, by, |inbox| inbox.delivered >= posted));
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.inbox.lock().stalls_at().has_passed()
    }

    /// Refuses further reports. The thread delivers the rest and ends.
    pub(super) fn close(&self) {
        self.inbox.lock().closed = true;
        self.arrived.notify_one();
    }

    /// Closes and joins the thread, or gives up on the handler and returns what it has not finished.
    pub(super) fn finish(&self, by: Deadline) -> Vec<Failure> {
        self.close();
        let ended = |inbox: &Inbox| inbox.ended || inbox.thread.is_none();
        let mut inbox = self.wait_unless_stalled(self.inbox.lock(), by, ended);
        let thread = inbox.thread.take().filter(|_| inbox.ended);
        drop(inbox);
        if let Some(thread) = thread {
            let _never_panics = thread.join();
        }
        self.take_undelivered()
    }

    pub(super) fn take_undelivered(&self) -> Vec<Failure> {
        let mut inbox = self.inbox.lock();
        inbox.delivered = inbox.posted;
        self.progressed.notify_all();
        let in_hand = inbox.in_hand.take().map(|(failure, _)| failure);
        in_hand.into_iter().chain(inbox.waiting.drain(..)).collect()
    }

    fn wait_unless_stalled<'a>(
        &self,
        mut inbox: MutexGuard<'a, Inbox>,
        by: Deadline,
        ready: impl Fn(&Inbox) -> bool,
    ) -> MutexGuard<'a, Inbox> {
        while !ready(&inbox) {
            let give_up = by.earlier(inbox.stalls_at());
            if give_up.has_passed() {
                break;
            }
            inbox = self.progressed.wait(inbox, give_up);
        }
        inbox
    }
}
