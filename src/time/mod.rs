//! Clocks, pending timers, and the thread that keeps time.

mod alarm;
mod manual;
mod offload;
mod wheel;

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub use manual::ManualClock;
pub(crate) use {alarm::*, offload::*, wheel::*};

use crate::util::Deadline;

/// Nanoseconds since a clock began. Sums saturate at [`Tick::NEVER`], 584 years on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tick(pub(crate) u64);

impl Tick {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    /// The moment `elapsed` after a clock began. It falls short of `NEVER`, which no clock reaches.
    fn at(elapsed: Duration) -> Self {
        Self(0).plus(elapsed).min(Self(u64::MAX - 1))
    }

    /// Wall time, counted from 1970.
    pub(crate) fn of_wall(time: SystemTime) -> Self {
        Self(0).plus(time.duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    pub(crate) fn to_wall(self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_nanos(self.0)).filter(|_| self != Self::NEVER)
    }

    pub(crate) fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_nanos().try_into().unwrap_or(u64::MAX)))
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(Self(0).plus(span).0))
    }

    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// Monotonic and wall time, read together.
pub(crate) type Moment = (Tick, SystemTime);

/// Time as a pool sees it: the real clock, or one that a test moves by hand.
#[derive(Clone, Debug)]
pub(crate) enum Clock {
    Real { began: Instant },
    Manual(ManualClock),
}

impl Clock {
    /// The real one, unless a manual one is given.
    pub(crate) fn new(manual: Option<ManualClock>) -> Self {
        manual.map_or_else(|| Self::Real { began: Instant::now() }, Self::Manual)
    }

    #[inline]
    pub(crate) fn now(&self) -> Tick {
        Tick::at(match self {
            Self::Real { began } => began.elapsed(),
            Self::Manual(clock) => clock.elapsed(),
        })
    }

    pub(crate) fn is_manual(&self) -> bool {
        matches!(self, Self::Manual(_))
    }

    pub(crate) fn both(&self) -> Moment {
        match self {
            Self::Real { .. } => (self.now(), SystemTime::now()),
            Self::Manual(clock) => clock.both(),
        }
    }

    /// How long to wait in real time for `tick`. A manual clock instead tells its pools when it
    /// moves.
    pub(crate) fn deadline(&self, tick: Tick) -> Deadline {
        match self {
            Self::Real { .. } if tick != Tick::NEVER => Deadline::after(tick.since(self.now())),
            _ => Deadline::Never,
        }
    }
}
