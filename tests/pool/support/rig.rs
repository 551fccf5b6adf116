use std::ops::Deref;
use std::time::Duration;

use steadypool::{Builder, ManualClock, Pool, Stats};

use super::{Gate, Sink, ThreadSwitch, Watchdog};

/// A pool under a watchdog, on a manual clock, that reports to a sink and gets its threads through
/// a switch. It derefs to the pool, which can also be moved out.
pub struct Rig {
    pub pool: Pool,
    pub clock: ManualClock,
    pub sink: Sink,
    pub threads: ThreadSwitch,
    _watchdog: Watchdog,
}

impl Rig {
    pub fn new(threads: usize) -> Self {
        Self::with(|pool| pool.threads(threads))
    }

    /// `configure` comes last, so it can replace the handler or the thread spawner, or turn stall
    /// reports back on.
    pub fn with(configure: impl FnOnce(Builder) -> Builder) -> Self {
        let clock = ManualClock::new();
        Self::build(clock.clone(), |pool| configure(pool.clock(clock)))
    }

    /// The pool does not follow `clock`.
    pub fn in_real_time(configure: impl FnOnce(Builder) -> Builder) -> Self {
        Self::build(ManualClock::new(), configure)
    }

    fn build(clock: ManualClock, configure: impl FnOnce(Builder) -> Builder) -> Self {
        let (sink, threads) = (Sink::new(), ThreadSwitch::default());
        let builder =
            threads.install(Pool::builder().stall_after(Duration::MAX).on_failure(sink.handler()));
        let pool = configure(builder).build().unwrap();
        Self { pool, clock, sink, threads, _watchdog: Watchdog::start() }
    }

    /// Holds `workers` workers, in tasks named "blocker", until the returned gate is opened.
    #[track_caller]
    pub fn occupy(&self, workers: usize) -> Gate {
        let gate = Gate::new();
        (0..workers).for_each(|_| self.task("blocker").execute(gate.task()));
        gate.await_arrivals(workers);
        gate
    }

    /// Moves the clock, and waits for what that sets off.
    pub fn step(&self, by: Duration) {
        self.clock.advance(by);
        self.wait_idle();
    }

    /// Waits until the pool is idle, checks that its counters add up, and returns them.
    #[track_caller]
    pub fn settle(&self) -> Stats {
        self.wait_idle();
        let stats = self.stats();
        assert_adds_up(&stats);
        stats
    }
}

impl Deref for Rig {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

/// Checks the counters of an idle pool: each task has one outcome, or waits for its time.
#[track_caller]
fn assert_adds_up(stats: &Stats) {
    assert_eq!((stats.queued, stats.running), (0, 0), "{stats:?}");
    assert_eq!(stats.submitted, stats.finished() + stats.scheduled, "{stats:?}");
}
