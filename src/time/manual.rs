//! The clock that tests move by hand.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{Tick, Timekeeper};
use crate::util::unpoisoned;

/// A clock that stands still until it is told to move, for testing timers without waiting.
///
/// Clones share one time, and any number of pools can follow it. It drives the deadlines inside a
/// pool: timers, jobs, keep-alive, [`sleep`](crate::sleep) and the report of an unread failure.
/// A caller's own timeouts, such as [`Handle::join_timeout`](crate::Handle::join_timeout), stay
/// on real time, so that a test with a frozen clock still ends.
///
/// ```
/// use std::time::Duration;
/// use steadypool::{ManualClock, Pool};
///
/// let clock = ManualClock::new();
/// let pool = Pool::builder().clock(clock.clone()).build()?;
/// let reminder = pool.after(Duration::from_secs(3600), || println!("an hour on"));
/// clock.advance(Duration::from_secs(3600));
/// reminder.join()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ManualClock(Arc<Mutex<State>>);

struct State {
    elapsed: Duration,
    wall: SystemTime,
    followers: Vec<Weak<dyn Timekeeper>>,
}

impl ManualClock {
    /// Makes a clock whose wall time starts at the present.
    ///
    /// ```
    /// assert!(steadypool::ManualClock::new().elapsed().is_zero());
    /// ```
    pub fn new() -> Self {
        Self::starting_at(SystemTime::now())
    }

    /// Makes a clock whose wall time starts at `wall`.
    ///
    /// ```
    /// # use {std::time::UNIX_EPOCH, steadypool::ManualClock};
    /// assert_eq!(ManualClock::starting_at(UNIX_EPOCH).wall(), UNIX_EPOCH);
    /// ```
    pub fn starting_at(wall: SystemTime) -> Self {
        let state = State { elapsed: Duration::ZERO, wall, followers: Vec::new() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Moves both monotonic and wall time forward in one jump, and returns once what is due is
    /// queued. [`Pool::wait_idle`](crate::Pool::wait_idle) then waits for it to run.
    ///
    /// ```
    /// # use {std::time::{Duration, UNIX_EPOCH}, steadypool::ManualClock};
    /// let clock = ManualClock::starting_at(UNIX_EPOCH);
    /// clock.advance(Duration::from_secs(5));
    /// assert_eq!(clock.wall(), UNIX_EPOCH + Duration::from_secs(5));
    /// ```
    pub fn advance(&self, step: Duration) {
        let end_of_time = UNIX_EPOCH + Duration::from_nanos(Tick::NEVER.0);
        self.change(|state| {
            state.elapsed = state.elapsed.saturating_add(step);
            state.wall = state.wall.checked_add(step).unwrap_or(state.wall.max(end_of_time));
        });
    }

    /// Steps the wall time alone, either way, and returns once what is due is queued.
    ///
    /// ```
    /// # use {std::time::UNIX_EPOCH, steadypool::ManualClock};
    /// let clock = ManualClock::new();
    /// clock.set_wall(UNIX_EPOCH);
    /// assert!(clock.elapsed().is_zero());
    /// ```
    pub fn set_wall(&self, wall: SystemTime) {
        self.change(|state| state.wall = wall);
    }

    /// Returns the monotonic time: the sum of all [`advance`](Self::advance) steps.
    ///
    /// ```
    /// # use {std::time::Duration, steadypool::ManualClock};
    /// let clock = ManualClock::new();
    /// clock.advance(Duration::from_secs(2));
    /// assert_eq!(clock.elapsed(), Duration::from_secs(2));
    /// ```
    pub fn elapsed(&self) -> Duration {
        self.state().elapsed
    }

    /// Returns the wall time.
    ///
    /// ```
    /// # use steadypool::ManualClock;
    /// let clock = ManualClock::new();
    /// assert_eq!(clock.wall(), clock.wall());
    /// ```
    pub fn wall(&self) -> SystemTime {
        self.state().wall
    }

    pub(super) fn both(&self) -> (Tick, SystemTime) {
        let state = self.state();
        (Tick::at(state.elapsed), state.wall)
    }

    pub(super) fn add_follower(&self, follower: Weak<dyn Timekeeper>) {
        let followers = &mut self.state().followers;
        followers.retain(|follower| follower.strong_count() > 0);
        followers.push(follower);
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        // The first call lets each pool note what was already under way before the jump.
        self.tell_followers();
        change(&mut self.state());
        self.tell_followers();
    }

    fn tell_followers(&self) {
        let followers = self.state().followers.clone();
        for follower in followers.iter().filter_map(Weak::upgrade) {
            follower.keep_time();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        unpoisoned(self.0.lock())
    }
}

impl Default for ManualClock {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for ManualClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { elapsed, wall, .. } = *self.state();
        f.debug_struct("ManualClock").field("elapsed", &elapsed).field("wall", &wall).finish()
    }
}
