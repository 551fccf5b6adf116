//! Times a sample of the tasks, for metrics and the control socket.
//!
//! Reading the clock would double a small task's cost, so about a thousand tasks a second are timed
//! at most. The fast path knows nothing of it: the cached limit is kept low, so that the task to be
//! timed comes through the slow path.

use std::collections::VecDeque;
use std::time::Duration;

use super::Core;
use super::roster::Roster;
use crate::failure::{Site, TaskInfo};
use crate::task::{Body, Discard, Finished, Runner, Task, Work};
use crate::time::Tick;

const SAMPLE_EVERY: Duration = Duration::from_millis(1);
const LONGEST_STRIDE: u64 = 1 << 14;
const MOST_UNPUBLISHED: usize = 4096;

/// How long one task waited in the queue and ran.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sample {
    pub(crate) wait: Duration,
    pub(crate) run: Duration,
}

#[derive(Default)]
pub(crate) struct Timing {
    /// One task in this many is timed; zero if none is.
    stride: u64,
    last_at: Tick,
    /// How many tasks will have been pushed when the next is timed.
    next: u64,
    pub(crate) count: u64,
    pub(crate) total: Sample,
    pub(crate) unpublished: VecDeque<Sample>,
}

impl Timing {
    /// How many more tasks may be pushed untimed.
    pub(super) fn untimed(&self, pushed: u64) -> u64 {
        if self.stride == 0 { u64::MAX } else { self.next.saturating_sub(pushed) }
    }

    /// Forgets a burst that is over, so that the next task is timed.
    pub(super) fn relax(&mut self) {
        self.next = 0;
    }
}

impl Core {
    #[cfg(any(feature = "metrics", all(feature = "control", unix)))]
    pub(crate) fn start_timing_tasks(&self) {
        let mut roster = self.roster.lock();
        roster.timing.stride = roster.timing.stride.max(1);
        self.refresh_limit(&roster);
    }

    /// Called for a task whose place has just been reserved. Returns the time if it is to be timed.
    pub(super) fn pick_sample(&self, roster: &mut Roster) -> Option<Tick> {
        let (timing, pushed) = (&mut roster.timing, self.lanes.pushed());
        if timing.stride == 0 || pushed <= timing.next {
            return None;
        }
        let now = self.clock().now();
        let since = now.since(std::mem::replace(&mut timing.last_at, now));
        let scaled = u128::from(timing.stride) * SAMPLE_EVERY.as_nanos() / since.as_nanos().max(1);
        timing.stride = scaled.clamp(1, LONGEST_STRIDE.min(timing.stride * 2).into()) as u64;
        timing.next = pushed + timing.stride - 1;
        Some(now)
    }

    #[cold]
    pub(super) fn timed(&self, site: Site, body: Body, queued_at: Option<Tick>) -> Body {
        match queued_at {
            None => body,
            Some(queued_at) => {
                Body::new(Timed { task: Task::new(site, body), queued_at, shared: self.to_arc() })
            }
        }
    }
}

struct Timed {
    task: Task,
    queued_at: Tick,
    shared: std::sync::Arc<Core>,
}

impl Work for Timed {
    fn run(mut self, _: Site, runner: &Runner<'_>) -> Option<Finished> {
        if self.task.is_withdrawn() {
            return self.task.run(runner);
        }
        let started = self.shared.clock().now();
        let finished = self.task.run(runner);
        let sample = Sample {
            wait: started.since(self.queued_at),
            run: self.shared.clock().now().since(started),
        };

        let timing = &mut self.shared.roster.lock().timing;
        timing.count += 1;
        timing.total.wait = timing.total.wait.saturating_add(sample.wait);
        timing.total.run = timing.total.run.saturating_add(sample.run);
        if timing.unpublished.len() == MOST_UNPUBLISHED {
            timing.unpublished.pop_front();
        }
        timing.unpublished.push_back(sample);
        finished
    }

    fn discard(self, _: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        self.task.discard(discard)
    }

    fn is_withdrawn(&mut self) -> bool {
        self.task.is_withdrawn()
    }
}
