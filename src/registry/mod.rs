//! The one record of what is in progress in a pool: every task and every callback of the user's, on
//! whichever thread. The watchdog, health, dumps, metrics and the shutdown report all read it.
//!
//! Each thread that runs such code has a [`Status`], which is a stack of what it is in the middle
//! of. No task reads a clock for this. The watchdog samples the stacks, and ages count from then.

mod blocking;
mod polls;
mod status;
mod stopwatch;
mod waiting;

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

pub(crate) use blocking::{BlockingCall, blocks_a_poll};
pub(crate) use status::{Activity, Blocked, Frame, FrameKey, Role, Status, TaskId, View};
pub(crate) use stopwatch::Stopwatch;
pub(crate) use waiting::{Need, Sleep, Until, Wait, block_on, wait_until};

use crate::time::{Alarm, Tick};
use crate::util::{AtomicBool, Mutex, Ordering, PoolId, fence, per_thread};

/// How often a busy pool is sampled, which bounds the error in an age.
const SAMPLE_EVERY: Duration = Duration::from_millis(250);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(5);

type Statuses = Vec<(PoolId, Arc<Status>)>;

per_thread! {
    /// The pool that started this thread. It has no destructor, so it outlasts other thread-locals.
    static HOME: Cell<Option<(PoolId, Role)>> = Cell::new(None);
    /// This thread's status in each pool that it has done something for.
    static STATUSES: RefCell<Statuses> = RefCell::new(Vec::new());
}

pub(crate) struct Registry {
    pub(crate) pool: PoolId,
    pub(crate) alarm: Arc<Alarm>,
    /// The age at which something in progress counts as stalled, unless it is a task that has its
    /// own.
    pub(crate) stall_after: Duration,
    /// Sampling has paused, and a callback must restart it. Relaxed: it is set before a sample and
    /// read after a push, and the lock of the status orders those two.
    paused: AtomicBool,
    threads: Mutex<Threads>,
}

#[derive(Default)]
struct Threads {
    workers: Vec<Arc<Status>>,
    others: Vec<Arc<Status>>,
    /// The counts of threads that are gone.
    past_runs: u64,
    past_successes: u64,
}

impl Threads {
    fn retain(&mut self, keep: &dyn Fn(&Arc<Status>) -> bool) {
        let workers = self.workers.extract_if(.., |status| !keep(status));
        for gone in workers.chain(self.others.extract_if(.., |status| !keep(status))) {
            self.past_runs += if gone.role == Role::Worker { gone.progress.runs.get() } else { 0 };
            self.past_successes += gone.progress.successes.get();
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Arc<Status>> {
        self.workers.iter().chain(&self.others)
    }
}

/// The innermost entry in a thread's status. Dropping this removes it.
#[must_use]
pub(crate) struct Shown(Arc<Status>);

impl Drop for Shown {
    fn drop(&mut self) {
        self.0.pop();
    }
}

impl Registry {
    pub(crate) fn new(alarm: Arc<Alarm>, stall_after: Duration) -> Arc<Self> {
        let (paused, threads) = Default::default();
        Arc::new(Self { pool: PoolId::fresh(), alarm, stall_after, paused, threads })
    }

    pub(crate) fn next_sample(&self, now: Tick) -> Tick {
        now.plus(self.sample_every())
    }

    pub(crate) fn sample_every(&self) -> Duration {
        (self.stall_after / 4).clamp(SHORTEST_INTERVAL, SAMPLE_EVERY)
    }

    /// Lists a thread, which need not have started.
    pub(crate) fn add(&self, role: Role, name: Arc<str>) -> Arc<Status> {
        let (status, mut threads) = (Arc::new(Status::new(role, name)), self.threads.lock());
        // Forgetting ended threads only when the list is full is constant-time on average.
        if threads.others.len() == threads.others.capacity().max(1) {
            threads.retain(&|status| Arc::strong_count(status) > 1);
        }
        let list = if role == Role::Worker { &mut threads.workers } else { &mut threads.others };
        list.push(Arc::clone(&status));
        status
    }

    pub(crate) fn remove(&self, status: &Arc<Status>) {
        self.threads.lock().retain(&|other| !Arc::ptr_eq(other, status));
        with_statuses(|statuses| statuses.retain(|(_, own)| !Arc::ptr_eq(own, status)));
    }

    /// Makes `status` the current thread's.
    pub(crate) fn adopt(&self, status: &Arc<Status>) {
        status.attach_to_thread();
        if status.role == Role::Handler {
            self.alarm.scheduling.adopt();
        }
        if status.role != Role::Guest {
            HOME.with(|home| home.set(Some((self.pool, status.role))));
        }
        with_statuses(|statuses| {
            // The last reference is left here when its pool is gone.
            statuses.retain(|(_, status)| Arc::strong_count(status) > 1);
            statuses.push((self.pool, Arc::clone(status)));
        });
    }

    /// The current thread's status, to which it is about to add. A stranger becomes a guest.
    pub(crate) fn enter(&self) -> Arc<Status> {
        self.status_here().unwrap_or_else(|| {
            let name = std::thread::current().name().unwrap_or("the submitter").into();
            let status = self.add(Role::Guest, name);
            self.adopt(&status);
            status
        })
    }

    /// Runs users' code other than a task, and shows it as `what` meanwhile.
    pub(crate) fn watch<R>(&self, what: Activity, code: impl FnOnce() -> R) -> R {
        let _shown = self.show(what);
        code()
    }

    /// Shows the current thread as doing `what`, until the result is dropped.
    pub(crate) fn show(&self, what: Activity) -> Shown {
        let status = self.enter();
        self.push(&status, what);
        Shown(status)
    }

    /// Adds to the current thread's `status`.
    pub(crate) fn push(&self, status: &Status, activity: Activity) -> FrameKey {
        let key = status.push(activity);
        self.resume_if_paused();
        key
    }

    /// Follows a change, made under a lock, to something that a sample reads under that lock.
    #[inline]
    pub(crate) fn resume_if_paused(&self) {
        if self.paused.load(Ordering::Relaxed) {
            self.try_to_resume();
        }
    }

    /// Called when a worker becomes active, with no lock held.
    pub(crate) fn resume_sampling(&self) {
        if !self.try_to_resume() {
            self.alarm.report_refusal();
        }
    }

    /// Returns false if there is no clock thread. The next callback then tries again.
    fn try_to_resume(&self) -> bool {
        let refused = self.alarm.ring_by(self.next_sample(self.alarm.clock.now())).is_err();
        self.paused.store(refused, Ordering::Relaxed);
        !refused
    }

    /// Ages what is in progress up to the time `watched`, and returns whether there is any. If not,
    /// the next callback has sampling resumed, unless the pool `has_ended`.
    pub(crate) fn sample(&self, watched: Tick, has_ended: bool) -> bool {
        self.paused.store(!has_ended, Ordering::Relaxed);
        // Pairs with the fence of a poll, which takes no lock.
        fence(Ordering::SeqCst);
        // A manual clock can jump while a thread is merely passing through the pool's own code.
        let tasks_only = self.alarm.clock.is_manual();
        let active = self.statuses().iter().filter(|it| it.sample(watched, tasks_only)).count();
        self.paused.fetch_and(active == 0, Ordering::Relaxed);
        active > 0
    }

    /// Has a running task count as stalled whatever its age, until its attempt ends.
    pub(crate) fn note_overrun(&self, task: TaskId) {
        self.statuses().iter().for_each(|status| status.note_overrun(task));
    }

    /// Every worker, and every other thread that is in the middle of something for the pool.
    pub(crate) fn views(&self) -> Vec<View> {
        let views = self.statuses().into_iter().map(View::of);
        views.filter(|view| view.role.is_for_tasks() || !view.frames.is_empty()).collect()
    }

    /// How many tasks from the queue have ended on any worker there ever was.
    pub(crate) fn runs(&self) -> u64 {
        let threads = self.threads.lock();
        threads.past_runs + threads.workers.iter().map(|it| it.progress.runs.get()).sum::<u64>()
    }

    pub(crate) fn successes(&self) -> u64 {
        let threads = self.threads.lock();
        threads.past_successes + threads.iter().map(|it| it.progress.successes.get()).sum::<u64>()
    }

    /// What the current thread is to the pool. With any role, it must not wait for the pool.
    pub(crate) fn role_here(&self) -> Option<Role> {
        let home = HOME.try_with(Cell::get).ok().flatten().filter(|&(pool, _)| pool == self.pool);
        let as_guest = || self.is_inside(|it| !it.is_async()).then_some(Role::Guest);
        home.map(|(_, role)| role).or_else(as_guest)
    }

    /// Whether the current thread is in the middle of something of this kind for the pool.
    pub(crate) fn is_inside(&self, which: fn(&Activity) -> bool) -> bool {
        self.status_here().is_some_and(|status| status.is_inside(which))
    }

    pub(crate) fn is_here(&self, view: &View) -> bool {
        self.status_here().is_some_and(|status| Arc::ptr_eq(&status, &view.status))
    }

    fn status_here(&self) -> Option<Arc<Status>> {
        with_statuses(|all| Some(all.iter().find(|(pool, _)| *pool == self.pool)?.1.clone()))?
    }

    pub(crate) fn statuses(&self) -> Vec<Arc<Status>> {
        self.threads.lock().iter().cloned().collect()
    }
}

/// Whether the current thread is in the middle of something for any pool.
pub(crate) fn is_in_any() -> bool {
    with_statuses(|all| all.iter().any(|(_, status)| status.is_inside(|_| true))) == Some(true)
}

/// Returns `None` if the thread is ending.
fn with_statuses<R>(code: impl FnOnce(&mut Statuses) -> R) -> Option<R> {
    STATUSES.try_with(|statuses| code(forget_inherited(&mut statuses.borrow_mut()))).ok()
}

/// After a `fork`, their locks may be held for good.
fn forget_inherited(statuses: &mut Statuses) -> &mut Statuses {
    statuses.retain(|(pool, _)| !pool.is_inherited());
    statuses
}
