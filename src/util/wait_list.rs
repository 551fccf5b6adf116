//! The threads and futures that wait for a change in state which they share no lock with.
//!
//! # Why no wake-up is lost
//!
//! A waiter registers, **fences**, and looks at the state. Whoever changes the state **fences**,
//! and looks at the list. One of the two fences comes first, so one side sees the other.

use std::collections::BTreeMap;
use std::task::Waker;

use super::{AtomicBool, Deadline, Mutex, Ordering, fence, wait};

/// What a waiter waits for, so that it can be woken apart from the rest.
pub(crate) type Topic = usize;

#[derive(Default)]
pub(crate) struct WaitList {
    /// Relaxed: the fences order it.
    occupied: AtomicBool,
    waiters: Mutex<Waiters>,
}

#[derive(Default)]
struct Waiters {
    /// By topic, and then in order of arrival.
    wakers: BTreeMap<(Topic, u64), Waker>,
    arrivals: u64,
}

impl WaitList {
    pub(crate) fn waiter(&self, topic: Topic) -> Waiter<'_> {
        Waiter { list: self, topic, arrival: None }
    }

    /// Leaves `waker` in the list until it is woken, which the caller must be sure will happen.
    pub(crate) fn leave_waker(&self, topic: Topic, waker: &Waker) {
        let mut waiter = self.waiter(topic);
        waiter.register(waker);
        waiter.arrival = None;
    }

    /// Sleeps until `ready` holds or the deadline passes, and returns whether it holds.
    pub(crate) fn wait_until(&self, topic: Topic, by: Deadline, ready: impl Fn() -> bool) -> bool {
        let mut waiter = self.waiter(topic);
        let poll = &mut |waker: &Waker| {
            waiter.register(waker);
            ready()
        };
        ready() || wait::sleep_on(by, poll) || ready()
    }

    /// The caller must have fenced since it changed the state.
    pub(crate) fn is_occupied(&self) -> bool {
        self.occupied.load(Ordering::Relaxed)
    }

    pub(crate) fn len(&self) -> usize {
        self.waiters.lock().wakers.len()
    }

    /// As [`wake`](Self::wake), for a caller who has fenced.
    pub(crate) fn wake_if_any(&self, topics: impl IntoIterator<Item = Topic>) {
        if self.is_occupied() {
            topics.into_iter().for_each(|topic| self.wake(topic));
        }
    }

    #[cold]
    pub(crate) fn wake_all(&self) {
        self.take(None).for_each(Waker::wake);
    }

    pub(crate) fn wake(&self, topic: Topic) {
        self.take(Some(topic)).for_each(Waker::wake);
    }

    /// Takes out the present waiters one by one, each topic's in order of arrival, for the caller
    /// to wake. A list that may hold users' wakers is woken only so.
    pub(crate) fn take(&self, topic: Option<Topic>) -> impl Iterator<Item = Waker> {
        fence(Ordering::SeqCst);
        let latest = self.is_occupied().then(|| self.waiters.lock().arrivals);
        let (mut from, to) = ((topic.unwrap_or(0), 0), (topic.unwrap_or(Topic::MAX), u64::MAX));
        std::iter::from_fn(move || {
            let latest = latest?;
            self.change(|Waiters { wakers, .. }| {
                let (key, waker) = wakers.extract_if(from..=to, |key, _| key.1 <= latest).next()?;
                from = (key.0, key.1 + 1);
                Some(waker)
            })
        })
    }

    fn change<R>(&self, change: impl FnOnce(&mut Waiters) -> R) -> R {
        let mut waiters = self.waiters.lock();
        let result = change(&mut waiters);
        self.occupied.store(!waiters.wakers.is_empty(), Ordering::Relaxed);
        result
    }
}

/// A place in a [`WaitList`]. It keeps its turn when it is woken and registers again.
pub(crate) struct Waiter<'a> {
    list: &'a WaitList,
    topic: Topic,
    arrival: Option<u64>,
}

impl Waiter<'_> {
    /// Has `waker` woken once. The caller must look at the state afterwards.
    pub(crate) fn register(&mut self, waker: &Waker) {
        let waker = waker.clone();
        let _superseded = self.list.change(|waiters| {
            waiters.arrivals += 1;
            let arrival = *self.arrival.get_or_insert(waiters.arrivals);
            waiters.wakers.insert((self.topic, arrival), waker)
        });
        fence(Ordering::SeqCst);
    }

    /// Leaves the list, and returns whether it was woken since it last registered.
    pub(crate) fn leave(&mut self) -> bool {
        let Some(arrival) = self.arrival.take() else { return false };
        self.list.change(|waiters| waiters.wakers.remove(&(self.topic, arrival))).is_none()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.leave();
    }
}
