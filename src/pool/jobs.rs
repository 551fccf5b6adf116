//! The pool's list of its periodic jobs, and what it does for their sake.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::timers::Timer;
use super::{Core, Ending, Event};
use crate::failure::TaskInfo;
use crate::time::TimerSlot;
use crate::time::{Clock, Tick};
use crate::util::error::Error;
use crate::util::sync::Mutex;

/// Timers run on monotonic time, which a step of the wall clock or a suspend leaves behind. While a
/// job follows the wall clock, the two are compared this often.
const COMPARE_CLOCKS_EVERY: Duration = Duration::from_secs(30);
/// The real clocks cannot be read at one instant, so a smaller difference is noise.
const LEAST_STEP: Duration = Duration::from_millis(20);
const LEAST_STEP_LOGGED: Duration = Duration::from_secs(1);
const CASUALTIES_KEPT: usize = 16;

/// A periodic job, as the pool sees it.
pub(crate) trait Recurring: Any + Send + Sync {
    /// The pool is shutting down, so there will be no further run.
    fn end(self: Arc<Self>, ending: Ending);

    /// The wall clock has moved against monotonic time.
    fn wall_stepped(self: Arc<Self>, back: bool);
}

/// Identifies a job in its pool's list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobId(pub(crate) usize);

#[derive(Default)]
pub(super) struct Jobs {
    live: BTreeMap<JobId, Arc<dyn Recurring>>,
    names: HashSet<Box<str>>,
    /// The latest jobs to have stopped by themselves, which dumps and `health` go on showing.
    casualties: VecDeque<(TaskInfo, Arc<dyn Recurring>)>,
    closed: bool,
    /// The live jobs that follow the wall clock, or have done.
    wall_followers: BTreeSet<JobId>,
    /// Wall time less monotonic time, in nanoseconds, while there are any.
    wall_offset: Option<i128>,
}

/// Keeps the pool from counting as idle or terminated.
pub(crate) struct Hold(Arc<Core>);

impl Drop for Hold {
    fn drop(&mut self) {
        let mut roster = self.0.roster.lock();
        roster.settlers -= 1;
        self.0.review(roster);
    }
}

/// A timer that makes one call.
struct Call<F>(TimerSlot, Mutex<Option<F>>);

impl<F: FnOnce() + Send> Event for Call<F> {
    fn timer_slot(&self) -> &TimerSlot {
        &self.0
    }

    fn fire(self: Arc<Self>) {
        let call = self.1.lock().take();
        call.into_iter().for_each(|call| call());
    }
}

impl Core {
    pub(crate) fn hold_open(&self) -> Hold {
        self.roster.lock().settlers += 1;
        Hold(self.to_arc())
    }

    pub(crate) fn arm_through_shutdown(&self, due: Tick, event: Arc<dyn Event>) {
        self.arm_watch(due, Timer::Event(event));
    }

    pub(crate) fn pass_to_timekeeper(&self, call: impl FnOnce() + Send + 'static) {
        let call = Call(TimerSlot::new(), Mutex::new(Some(call)));
        self.arm_through_shutdown(self.clock().now(), Arc::new(call));
        self.catch_up();
    }

    pub(crate) fn enlist_job(
        &self,
        id: JobId,
        info: &TaskInfo,
        job: Arc<dyn Recurring>,
    ) -> Result<(), Error> {
        // Starts the timekeeper, so that a job which could never fire is refused here.
        let no_thread = self.alarm.ring_by(Tick(0)).err();
        let no_thread =
            no_thread.map(|error| format!("no thread could be started to keep time: {error}"));
        let mut jobs = self.jobs.lock();
        let why = if jobs.closed {
            "the pool is shut down"
        } else if let Some(why) = &no_thread {
            why
        } else if info.name().is_some_and(|name| !jobs.names.insert(name.into())) {
            "the pool has a job of that name already"
        } else {
            jobs.live.insert(id, job);
            jobs.casualties.retain(|(casualty, _)| casualty.name() != info.name());
            return Ok(());
        };
        Err(Error::new(format_args!("{} cannot be scheduled: {why}", info.subject())))
    }

    pub(crate) fn strike_job(&self, id: JobId, info: &TaskInfo, is_casualty: bool) {
        let mut jobs = self.jobs.lock();
        if let Some(job) = jobs.live.remove(&id).filter(|_| is_casualty && !jobs.closed) {
            jobs.casualties.truncate(CASUALTIES_KEPT - 1);
            jobs.casualties.push_front((info.clone(), job));
        }
        info.name().map(|name| jobs.names.remove(name));
        jobs.wall_followers.remove(&id);
        if jobs.wall_followers.is_empty() {
            jobs.wall_offset = None;
        }
    }

    /// The live jobs, and those that have lately stopped by themselves.
    pub(crate) fn listed_jobs(&self) -> Vec<Arc<dyn Recurring>> {
        let jobs = self.jobs.lock();
        jobs.live.values().chain(jobs.casualties.iter().map(|(_, job)| job)).cloned().collect()
    }

    fn live_jobs(&self) -> Vec<Arc<dyn Recurring>> {
        self.jobs.lock().live.values().cloned().collect()
    }

    pub(super) fn end_jobs(&self, ending: Ending) {
        let mut jobs = self.jobs.lock();
        jobs.closed = true;
        // Each holds the pool.
        jobs.casualties.clear();
        drop(jobs);
        self.live_jobs().into_iter().for_each(|job| job.end(ending));
    }

    /// Called by a job before it turns a wall time into a timer.
    pub(crate) fn follow_wall_clock(&self, id: JobId) {
        let mut jobs = self.jobs.lock();
        if !jobs.live.contains_key(&id) {
            return;
        }
        jobs.wall_followers.insert(id);
        if jobs.wall_offset.is_none() {
            jobs.wall_offset = Some(self.wall_offset());
            let _the_job_will_fail_too =
                self.alarm.ring_by(self.clock().now().plus(COMPARE_CLOCKS_EVERY));
        }
    }

    /// Tells the jobs if the wall clock has stepped, and returns when to look again.
    pub(super) fn compare_clocks(&self, now: Tick) -> Tick {
        let mut jobs = self.jobs.lock();
        let Some(known) = &mut jobs.wall_offset else { return Tick::NEVER };
        let step = self.wall_offset() - *known;
        let size = Duration::from_nanos(step.unsigned_abs().try_into().unwrap_or(u64::MAX));
        let noise = if let Clock::Manual(_) = self.clock() { Duration::ZERO } else { LEAST_STEP };
        if size > noise {
            *known += step;
            drop(jobs);
            if size >= LEAST_STEP_LOGGED {
                let (reporter, way) =
                    (&self.outcomes.reporter, if step < 0 { "back" } else { "forward" });
                reporter.notice(
                    &reporter.own_origin(),
                    format_args!("saw the wall clock step {way} by {size:.1?}"),
                );
            }
            self.live_jobs().into_iter().for_each(|job| job.wall_stepped(step < 0));
        }
        now.plus(COMPARE_CLOCKS_EVERY)
    }

    fn wall_offset(&self) -> i128 {
        let (now, wall) = self.clock().both();
        i128::from(Tick::of_wall(wall).0) - i128::from(now.0)
    }
}
