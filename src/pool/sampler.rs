//! Times a sample of the tasks, for metrics and the control socket.
//!
//! Reading the clock would double a small task's cost, so about a thousand tasks a second are timed
//! at most. They are picked by their positions in the queue.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use crate::queue::Lanes;
use crate::time::{Clock, Tick};
use crate::util::Mutex;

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
pub(crate) struct Sampler {
    is_on: AtomicBool,
    /// How many tasks will have been pushed when the next is timed. Relaxed: any task will do.
    next: AtomicU64,
    samples: Mutex<Samples>,
}

#[derive(Default)]
struct Samples {
    /// One task in this many is timed.
    stride: u64,
    last_at: Tick,
    count: u64,
    total: Sample,
    unpublished: VecDeque<Sample>,
}

impl Sampler {
    /// Has a sample timed from now on.
    #[cfg(any(feature = "metrics", all(feature = "control", unix)))]
    pub(crate) fn start(&self) {
        self.is_on.store(true, Ordering::Relaxed);
    }

    /// Forgets a burst that is over, whose stride would pass over all that a quiet pool does.
    pub(crate) fn restart(&self) {
        self.next.store(0, Ordering::Relaxed);
    }

    /// Whether the next task is to be timed. Only one that has a cell can be.
    #[inline]
    pub(crate) fn is_due(&self, queue: &Lanes) -> bool {
        self.is_on.load(Ordering::Relaxed) && queue.pushed() >= self.next.load(Ordering::Relaxed)
    }

    /// Returns the time if the task that is about to be pushed is to be timed.
    pub(super) fn pick(&self, queue: &Lanes, clock: &Clock) -> Option<Tick> {
        let now = self.is_due(queue).then(|| clock.now())?;
        let mut samples = self.samples.lock();
        let (since, stride) = (now.since(samples.last_at), samples.stride.max(1));
        let scaled = u128::from(stride) * SAMPLE_EVERY.as_nanos() / since.as_nanos().max(1);
        samples.stride = scaled.clamp(1, LONGEST_STRIDE.min(stride * 2).into()) as u64;
        samples.last_at = now;
        self.next.store(queue.pushed() + samples.stride, Ordering::Relaxed);
        Some(now)
    }

    #[cold]
    pub(super) fn record(&self, sample: Sample) {
        let Samples { count, total, unpublished, .. } = &mut *self.samples.lock();
        *count += 1;
        total.wait = total.wait.saturating_add(sample.wait);
        total.run = total.run.saturating_add(sample.run);
        if unpublished.len() == MOST_UNPUBLISHED {
            unpublished.pop_front();
        }
        unpublished.push_back(sample);
    }

    /// How many tasks were timed, and the sum of their times.
    #[cfg(all(feature = "control", unix))]
    pub(crate) fn totals(&self) -> (u64, Sample) {
        let samples = self.samples.lock();
        (samples.count, samples.total)
    }

    #[cfg(feature = "metrics")]
    pub(crate) fn take_unpublished(&self) -> VecDeque<Sample> {
        std::mem::take(&mut self.samples.lock().unpublished)
    }
}
