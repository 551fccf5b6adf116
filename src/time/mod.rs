//! Clocks, pending timers, and the thread that keeps time.

mod alarm;
mod clock;
mod manual;
mod offload;
mod wheel;

pub(crate) use alarm::{Alarm, Timekeeper, on_clock_thread};
pub(crate) use clock::{Clock, Moment, Tick};
pub use manual::ManualClock;
pub(crate) use offload::{Contained, Offload};
pub(crate) use wheel::{TimerSlot, Wheel};
