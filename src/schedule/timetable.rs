//! When a job runs. Pure arithmetic on times.

use std::time::Duration;

use crate::clock::Tick;
use crate::error::Error;

/// When a periodic job runs. By default its first run is one period from now.
///
/// ```
/// use std::time::Duration;
/// use steadypool::Schedule;
///
/// let minute = Duration::from_secs(60);
/// let on_the_minute = Schedule::every(minute);
/// let a_minute_apart = Schedule::fixed_delay(minute);
/// let starting_now = Schedule::every(minute).initial_delay(Duration::ZERO);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    rhythm: Rhythm,
    period: Duration,
    initial_delay: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rhythm {
    FixedRate,
    FixedDelay,
}

impl Schedule {
    /// Runs at a fixed rate, without drift. A job that falls behind runs once at once, counts the
    /// other ticks as missed, and is then back on its grid. See the [example](Self).
    pub fn every(period: Duration) -> Self {
        Self { rhythm: Rhythm::FixedRate, period, initial_delay: period }
    }

    /// Runs `delay` after the previous run has ended. See the [example](Self).
    pub fn fixed_delay(delay: Duration) -> Self {
        Self { rhythm: Rhythm::FixedDelay, ..Self::every(delay) }
    }

    /// Sets how long after scheduling the first run is due. See the [example](Self).
    pub fn initial_delay(self, initial_delay: Duration) -> Self {
        Self { initial_delay, ..self }
    }

    pub(super) fn first(&self, now: Tick) -> Result<Tick, Error> {
        if self.period.is_zero() {
            let name = if self.rhythm == Rhythm::FixedRate { "period" } else { "delay" };
            return Err(Error::setting(name, self.period, "be more than zero"));
        }
        Ok(now.plus(self.initial_delay))
    }

    /// Returns the time of the run after the one that was `due`, and how many ticks that one stood for
    /// besides its own.
    pub(super) fn next(&self, due: Tick, started: Tick, ended: Tick) -> (Tick, u64) {
        if self.rhythm == Rhythm::FixedDelay {
            return (ended.plus(self.period), 0);
        }
        let period = Tick(0).plus(self.period).0;
        let missed = started.0.saturating_sub(due.0) / period;
        (Tick(due.0 + missed * period).plus(self.period), missed)
    }
}
