//! A pool at one moment. The watchdog, health, dumps and metrics each work from one of these alone.

use std::cell::OnceCell;
use std::time::{Duration, SystemTime};

use crate::job::{Job, JobStatus};
use crate::pool::{Census, Core, Lifecycle};
use crate::registry::View;
use crate::report::Reporter;
use crate::task::Stats;
use crate::time::Tick;

pub(super) struct Snapshot<'a> {
    pub(super) core: &'a Core,
    pub(super) reporter: &'a Reporter,
    pub(super) stall_after: Duration,
    pub(super) now: Tick,
    pub(super) wall: SystemTime,
    pub(super) lifecycle: Lifecycle,
    pub(super) shutting_down_for: Option<Duration>,
    pub(super) census: Census,
    pub(super) stats: Stats,
    /// What is in progress, thread by thread.
    pub(super) threads: Vec<View>,
    /// How many tasks were ever taken from the queue, and for how long none has been although some wait.
    pub(super) standstill: Option<(u64, Duration)>,
    jobs: OnceCell<Vec<JobStatus>>,
}

impl<'a> Snapshot<'a> {
    pub(super) fn of(core: &'a Core) -> Self {
        let ((now, wall), (stats, threads)) = (core.clock().both(), core.observe());
        Self {
            core,
            reporter: core.reporter(),
            stall_after: core.registry().stall_after,
            now,
            wall,
            lifecycle: core.lifecycle.stage(),
            shutting_down_for: core.lifecycle.shutdown_began().map(|began| now.since(began)),
            census: core.workers.census(),
            stats,
            threads,
            standstill: core.queue.standstill().map(|(popped, since)| (popped, now.since(since))),
            jobs: OnceCell::new(),
        }
    }

    /// Read at first need, since there can be very many and the watchdog needs none.
    pub(super) fn jobs(&self) -> &[JobStatus] {
        self.jobs.get_or_init(|| Job::statuses(self.core))
    }
}
