//! Who works for a pool, and how far the pool is in its life. Plain data under one lock.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;
use std::task::Waker;

use super::keys::Keys;
use super::sighting::Sighting;
use super::timing::Timing;
use super::{Lifecycle, Limits, ShutdownReport};
use crate::failure::{Site, TaskInfo};
use crate::queue::Ages;
use crate::stack::OsThread;
use crate::task::Seat;
use crate::task::Stats;
use crate::time::Tick;
use crate::util::sync::thread;
use crate::util::wait::Parker;

/// How many ended workers a dump remembers.
const DEPARTURES_KEPT: usize = 8;

/// A worker's place in the pool. A worker that panics hands it to its successor.
pub(crate) struct Desk {
    pub(crate) seat: Seat,
    pub(super) parker: Parker<Order>,
}

impl Desk {
    fn new() -> Arc<Self> {
        Arc::new(Self { seat: Seat::new(), parker: Parker::new() })
    }
}

/// Why a parked worker is woken. Whoever sends it has already updated the roster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Search,
    /// Search, and spin for a timer that is about to fire.
    Expect,
    Retire,
}

/// A worker's number, and the name that it has unless the user gives it another.
pub(super) struct WorkerName {
    pub(super) number: u64,
    pub(super) text: Arc<str>,
}

pub(crate) struct Member {
    pub(crate) name: Arc<str>,
    pub(crate) desk: Arc<Desk>,
    thread: Option<thread::ThreadId>,
    pub(crate) os_thread: Option<OsThread>,
    pub(crate) sighting: Option<Sighting>,
}

/// Why a worker ended. See the example of [`Dump`](crate::Dump).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ExitReason {
    /// This task panicked on it.
    Panicked(TaskInfo),
    /// It was idle for the whole keep-alive.
    Idle,
    /// The pool was resized, and had more workers than its new maximum.
    Surplus,
    /// The pool shut down.
    Shutdown,
}

impl Display for ExitReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(task) => write!(f, "{task} panicked"),
            Self::Idle => f.write_str("idle for the whole keep-alive"),
            Self::Surplus => f.write_str("the pool was made smaller"),
            Self::Shutdown => f.write_str("the pool shut down"),
        }
    }
}

pub(crate) struct Departure {
    pub(crate) name: Arc<str>,
    pub(crate) reason: ExitReason,
    pub(crate) at: Tick,
}

pub(crate) struct Roster {
    pub(crate) limits: Limits,
    pub(crate) lifecycle: Lifecycle,
    /// Includes workers whose threads are still starting.
    pub(crate) members: Vec<Member>,
    /// Threads that have left the pool, and are running their destructors and stop hooks.
    pub(crate) leaving: Vec<Member>,
    pub(crate) departures: VecDeque<Departure>,
    /// One for each lane.
    pub(crate) queue_ages: [Ages; 3],
    /// How many tasks had been popped, and since when that has not changed although more waited.
    pub(crate) queue_still: Option<(u64, Tick)>,
    pub(crate) shutdown_began: Option<Tick>,
    pub(crate) timing: Timing,
    pub(super) next_patrol: Tick,
    /// Longest idle first. The newest is woken, so that spare workers reach their keep-alive.
    pub(super) parked: VecDeque<(Arc<Desk>, Tick)>,
    /// Workers whose threads have yet to reach the queue.
    pub(super) starting: usize,
    /// Worker threads that have begun and not finished, their hooks included.
    pub(super) live_threads: usize,
    pub(super) keys: Keys,
    /// Places taken by permits, and by tasks that wait for a key or a retry.
    pub(super) debits: u64,
    /// Pushes of tasks that were counted as submitted before.
    pub(super) requeued: u64,
    /// Submitters that wait for room, by the order of their arrival.
    pub(super) room_waiters: BTreeMap<u64, Waker>,
    pub(super) waiters_numbered: u64,
    /// Workers that wait for a task and may have to run it, by the addresses of their seats.
    pub(super) helpers: BTreeMap<usize, Waker>,
    /// Threads that wait on `changed`, and how many of them are workers.
    pub(super) watchers: usize,
    pub(super) watching_workers: usize,
    /// Threads that hold tasks which are out of the queue but not yet settled.
    pub(super) settlers: usize,
    /// Grows whenever the pool is found idle.
    pub(super) times_idle: u64,
    /// Set from one refused thread until one starts.
    pub(crate) threads_refused: bool,
    /// That streak has been reported.
    pub(super) refusal_reported: bool,
    /// What shutdown has left undone, until someone asks.
    pub(super) undone: ShutdownReport,
    /// The `Pool` has been closed or dropped.
    pub(super) ownerless: bool,
    pool_name: Arc<str>,
    names_given: u64,
    peak: usize,
    departed_runs: u64,
    /// Successes on departed workers and on submitters.
    pub(super) other_successes: u64,
}

impl Roster {
    pub(super) fn new(pool_name: Arc<str>, limits: Limits) -> Self {
        Self {
            limits,
            lifecycle: Lifecycle::Running,
            members: Vec::new(),
            leaving: Vec::new(),
            departures: VecDeque::new(),
            queue_ages: Default::default(),
            queue_still: None,
            shutdown_began: None,
            timing: Timing::default(),
            next_patrol: Tick(0),
            parked: VecDeque::new(),
            starting: 0,
            live_threads: 0,
            keys: Keys::default(),
            debits: 0,
            requeued: 0,
            room_waiters: BTreeMap::new(),
            waiters_numbered: 0,
            helpers: BTreeMap::new(),
            watchers: 0,
            watching_workers: 0,
            settlers: 0,
            times_idle: 0,
            threads_refused: false,
            refusal_reported: false,
            undone: ShutdownReport::default(),
            ownerless: false,
            pool_name,
            names_given: 0,
            peak: 0,
            departed_runs: 0,
            other_successes: 0,
        }
    }

    pub(super) fn has_spare(&self) -> bool {
        !self.parked.is_empty() || self.members.len() < self.limits.threads_on_demand()
    }

    pub(super) fn has_surplus(&self) -> bool {
        self.members.len() > self.limits.max_threads
    }

    pub(super) fn fresh_name(&mut self) -> WorkerName {
        self.names_given += 1;
        WorkerName {
            number: self.names_given,
            text: format!("{}-{}", self.pool_name, self.names_given).into(),
        }
    }

    pub(super) fn enrol(&mut self) -> (WorkerName, Arc<Desk>) {
        let name = self.fresh_name();
        let desk = Desk::new();
        self.members.push(Member {
            name: Arc::clone(&name.text),
            desk: Arc::clone(&desk),
            thread: None,
            os_thread: None,
            sighting: None,
        });
        self.starting += 1;
        (name, desk)
    }

    /// The current thread has taken up `desk`.
    pub(super) fn note_arrival(&mut self, desk: &Arc<Desk>, name: Arc<str>) {
        let index = self.index_of(desk);
        self.members[index].name = name;
        self.members[index].thread = Some(thread::current().id());
        (self.members[index].os_thread, self.members[index].sighting) =
            (Some(OsThread::current()), None);
        self.peak = self.peak.max(self.members.len());
        self.starting -= 1;
    }

    /// The current thread has begun, and may be in a start hook for some time.
    pub(super) fn note_thread(&mut self, desk: &Arc<Desk>) {
        let index = self.index_of(desk);
        self.members[index].os_thread = Some(OsThread::current());
        (self.threads_refused, self.refusal_reported) = (false, false);
        self.live_threads += 1;
    }

    /// The current thread is off the roster, but the watchdog keeps an eye on it until it ends.
    pub(super) fn note_leaving(&mut self, name: Arc<str>) {
        let (thread, os_thread) = (Some(thread::current().id()), Some(OsThread::current()));
        self.leaving.push(Member { name, desk: Desk::new(), thread, os_thread, sighting: None });
    }

    pub(super) fn note_thread_ended(&mut self) {
        self.leaving.retain(|member| member.thread != Some(thread::current().id()));
        self.live_threads -= 1;
    }

    /// Every worker but the caller.
    pub(super) fn others(&self) -> impl Iterator<Item = &Member> {
        let me = Some(thread::current().id());
        self.members.iter().filter(move |member| member.thread != me)
    }

    /// Gives `desk` to another thread, and returns the name of the one that had it.
    pub(super) fn rename(&mut self, desk: &Arc<Desk>, name: Arc<str>) -> Arc<str> {
        let index = self.index_of(desk);
        self.members[index].os_thread = None;
        std::mem::replace(&mut self.members[index].name, name)
    }

    /// Removes a worker that is not parked, and returns its name.
    pub(super) fn strike(&mut self, desk: &Arc<Desk>) -> Arc<str> {
        self.departed_runs += desk.seat.runs();
        self.other_successes += desk.seat.succeeded();
        self.members.remove(self.index_of(desk)).name
    }

    pub(super) fn record_departure(&mut self, name: Arc<str>, reason: ExitReason, at: Tick) {
        if self.departures.len() == DEPARTURES_KEPT {
            self.departures.pop_front();
        }
        self.departures.push_back(Departure { name, reason, at });
    }

    /// When the longest idle worker is due to retire.
    pub(super) fn next_retirement(&self) -> Tick {
        match self.parked.front() {
            Some(_) if self.has_surplus() => Tick(0),
            Some((_, since)) if self.members.len() > self.limits.threads_kept() => {
                since.plus(self.limits.keep_alive)
            }
            _ => Tick::NEVER,
        }
    }

    /// How many runs have ended, on any worker there ever was.
    pub(super) fn runs(&self) -> u64 {
        self.departed_runs + self.seats().map(Seat::runs).sum::<u64>()
    }

    /// What the workers other than the caller are running.
    pub(super) fn running_tasks(&self) -> Vec<TaskInfo> {
        self.others().flat_map(|member| member.desk.seat.view().tasks).collect()
    }

    pub(crate) fn waiting_for_keys(&self) -> impl Iterator<Item = Site> {
        self.keys.waiting().map(|task| task.header().site)
    }

    pub(super) fn count_into(&self, stats: &mut Stats) {
        stats.blocked_submitters = self.room_waiters.len();
        stats.threads = self.members.len();
        stats.peak_threads = self.peak.max(stats.threads);
        stats.succeeded = self.other_successes + self.seats().map(Seat::succeeded).sum::<u64>();
        stats.running = self.seats().map(|seat| seat.view().tasks.len() as u64).sum();
    }

    fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.members.iter().map(|member| &member.desk.seat)
    }

    fn index_of(&self, desk: &Arc<Desk>) -> usize {
        let index = self.members.iter().position(|member| Arc::ptr_eq(&member.desk, desk));
        index.expect("a worker is struck off once")
    }
}
