//! Finds steps of the wall clock against monotonic time.

use std::time::Duration;

use crate::time::{Clock, Moment, Tick};

/// The real clocks cannot be read at one instant, so a smaller difference is noise.
const LEAST_STEP: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub(super) struct WallStep {
    pub(super) size: Duration,
    pub(super) is_back: bool,
}

/// If the wall clock has stepped since `then`, returns the present and that step.
pub(super) fn wall_step(clock: &Clock, then: Moment) -> Option<(Moment, WallStep)> {
    let offset = |(now, wall): Moment| i128::from(Tick::of_wall(wall).0) - i128::from(now.0);
    let noise = if clock.is_manual() { Duration::ZERO } else { LEAST_STEP };
    let look = || {
        let now = clock.both();
        let step = offset(now) - offset(then);
        let size = Duration::from_nanos(step.unsigned_abs().try_into().unwrap_or(u64::MAX));
        (size > noise).then_some((now, WallStep { size, is_back: step < 0 }))
    };
    // Twice, since being descheduled between the two clocks looks like a step.
    look().and_then(|_| look())
}
