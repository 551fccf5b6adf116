//! What a pool, its spawners and its threads share, and how a task finds it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, RwLock, Weak};

use super::retried::Retried;
use super::{
    Capacity, DEFAULT_CAPACITY, Ending, Futures, Keys, LifecycleState, Limits, OwnThreads, Sampler,
    Settings, Threads, Timers, Traces, Workers,
};
use crate::failure::TaskInfo;
use crate::queue::Lanes;
use crate::registry::{Registry, View};
use crate::report::Reporter;
use crate::task::{Environment, Stats};
use crate::time::{Clock, Offload, Tick};
use crate::util::{PerProcess, PoolId, per_thread, unpoisoned};

/// What a higher layer keeps in each pool, such as its jobs or its watchdog.
pub(crate) trait Extension: Any + Send + Sync {
    /// Called after the timers have fired. Returns when it must be called again at the latest.
    fn keep_time(&self, core: &Core, now: Tick) -> Tick;

    /// A shutdown begins. Returns the jobs that this has stopped.
    fn shut_down(&self, _core: &Core, _ending: Ending) -> Vec<TaskInfo> {
        Vec::new()
    }

    /// The jobs that have stopped, and whose last runs their stores have yet to hear of.
    fn unrecorded(&self) -> Vec<TaskInfo> {
        Vec::new()
    }
}

pub(crate) struct Core {
    pub(crate) id: PoolId,
    pub(crate) settings: Settings,
    pub(crate) env: Arc<Environment>,
    pub(crate) queue: Lanes,
    pub(super) capacity: Capacity,
    pub(crate) futures: Futures,
    pub(crate) traces: Traces,
    pub(crate) keys: Keys,
    pub(crate) retried: Retried,
    pub(crate) timers: Timers,
    pub(crate) workers: Workers,
    pub(super) threads: Threads,
    pub(super) own_threads: OwnThreads,
    pub(crate) lifecycle: LifecycleState,
    pub(crate) sampler: Sampler,

    /// Takes the clock thread's steps that run users' code. One that blocks holds up no other.
    pub(crate) offload: Offload<16>,
    /// Finds the stacks that take a while to get, and makes their reports.
    pub(super) inquiries: Offload<4>,
    pub(super) extensions: Vec<Box<dyn Extension>>,
    /// For a forked child, which cannot take the lock of the present ones.
    first_limits: Limits,
    me: Weak<Self>,
}

/// A task holds only its pool's id. An `Arc` in each would put two more writes to a shared cache
/// line on every submission, for the sake of the few tasks that are cancelled.
static POOLS: PerProcess<RwLock<BTreeMap<PoolId, Weak<Core>>>> = PerProcess::new();

per_thread! {
    /// Spares a thread that cancels many tasks the lock that all pools share.
    static LAST_FOUND: RefCell<Option<(PoolId, Weak<Core>)>> = RefCell::new(None);
}

impl Core {
    pub(crate) fn new(
        settings: Settings,
        limits: Limits,
        env: Environment,
        extensions: Vec<Box<dyn Extension>>,
    ) -> Arc<Self> {
        let reporter = Arc::clone(&env.outcomes.reporter);
        let (id, alarm) = (reporter.registry.pool, Arc::clone(&reporter.registry.alarm));
        let (keys, threads, lifecycle, sampler, offload) = Default::default();
        let core = Arc::new_cyclic(|me| Self {
            id,
            futures: Futures::new(
                settings.future_capacity.unwrap_or(DEFAULT_CAPACITY),
                Arc::clone(&reporter),
            ),
            traces: Traces::default(),
            settings,
            env: Arc::new(env),
            queue: Lanes::default(),
            capacity: Capacity::new(reporter),
            keys,
            retried: Retried::default(),
            timers: Timers::new(Arc::clone(&alarm)),
            workers: Workers::new(limits),
            threads,
            own_threads: OwnThreads::default(),
            lifecycle,
            sampler,
            offload,
            inquiries: Offload::default(),
            extensions,
            first_limits: limits,
            me: me.clone(),
        });
        unpoisoned(POOLS.write()).insert(id, Arc::downgrade(&core));
        alarm.connect(Arc::<Self>::downgrade(&core));
        core
    }

    /// Every pool of the process, oldest first.
    pub(crate) fn all() -> Vec<Arc<Self>> {
        unpoisoned(POOLS.read()).values().filter_map(Weak::upgrade).collect()
    }

    /// A pool settles its tasks before it goes, so this finds the pool of any unsettled task.
    pub(crate) fn find(pool: PoolId) -> Option<Arc<Self>> {
        let look_up = || unpoisoned(POOLS.read()).get(&pool).cloned();
        let remembered = LAST_FOUND.try_with(|last| match &mut *last.borrow_mut() {
            Some((id, core)) if *id == pool && !pool.is_inherited() => core.upgrade(),
            other => other.insert((pool, look_up()?)).1.upgrade(),
        });
        remembered.unwrap_or_else(|_thread_is_ending| look_up()?.upgrade())
    }

    #[inline]
    pub(crate) fn to_arc(&self) -> Arc<Self> {
        self.me.upgrade().expect("the caller holds the pool")
    }

    pub(crate) fn extension<T: Extension>(&self) -> &T {
        let found = self.extensions.iter().find_map(|it| (&**it as &dyn Any).downcast_ref());
        found.expect("every pool is built with the same extensions")
    }

    pub(crate) fn name(&self) -> &str {
        &self.reporter().name
    }

    #[inline]
    pub(crate) fn reporter(&self) -> &Arc<Reporter> {
        &self.env.outcomes.reporter
    }

    #[inline]
    pub(crate) fn registry(&self) -> &Registry {
        &self.reporter().registry
    }

    #[inline]
    pub(crate) fn clock(&self) -> &Clock {
        &self.timers.alarm.clock
    }

    pub(crate) fn limits(&self) -> Limits {
        if self.id.is_inherited() { self.first_limits } else { self.workers.limits() }
    }

    /// The counters, and what is in progress. An inherited pool has done nothing in this process.
    pub(crate) fn observe(&self) -> (Stats, Vec<View>) {
        if self.id.is_inherited() {
            return Default::default();
        }
        // Read against the flow of tasks, so that no more are finished than submitted.
        let (mut stats, views) = (self.env.outcomes.stats(), self.registry().views());
        stats.running =
            (views.iter().flat_map(View::tasks).count() + self.futures.counts().0) as u64;
        stats.scheduled = self.timers.tasks();
        stats.submitted = self.capacity.submitted(&self.queue);
        let elsewhere = stats.finished() + stats.running + stats.scheduled;
        stats.queued = stats.submitted.saturating_sub(elsewhere);
        stats.blocked_submitters = self.capacity.waiters.len();
        (stats.threads, stats.peak_threads) = self.workers.count_and_peak();
        (stats, views)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        unpoisoned(POOLS.write()).remove(&self.id);
    }
}

// Users' code never runs while the pool's own state is half changed.
impl UnwindSafe for Core {}
impl RefUnwindSafe for Core {}
