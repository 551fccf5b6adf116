//! When a job runs: the user's description, and pure arithmetic on it.
//!
//! A *slot* is a time at which a run is due. Intervals count slots on monotonic time and calendars
//! on wall time, both as a `Tick`. A shared job counts all slots on its store's wall time.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::task::Backoff;
use crate::time::{Moment, Tick};
use crate::util::{Error, Lent, borrow, per_thread};

/// After a long gap, this many of a calendar's missed slots are counted one by one.
const MOST_SLOTS_COUNTED: u64 = 10_000;
/// Longer than any correction of a clock that is roughly right, or set to the wrong zone.
pub(super) const LONG_MEMORY: Duration = Duration::from_secs(27 * 3600);

/// When a job runs, and what it does about failures and missed ticks.
///
/// With the feature `cron` it can be parsed from text such as `every 1h 30m` or
/// `30 2 * * * Europe/Berlin`, and with `serde` too it can be deserialized from that.
///
/// ```
/// use std::time::{Duration, SystemTime};
/// use steadypool::{MissedTicks, Schedule};
///
/// let (minute, now) = (Duration::from_secs(60), SystemTime::now());
/// let refresh = Schedule::every(minute)
///     .initial_delay(Duration::ZERO)
///     .jitter(minute / 10)
///     .on_missed_ticks(MissedTicks::Skip)
///     .backoff(minute, 60 * minute)
///     .stop_after_failures(100)
///     .expect_success_within(10 * minute);
///
/// let poll = Schedule::fixed_delay(minute).times(3).until(now + 60 * minute);
/// assert!(poll.upcoming(now).eq([now + minute, now + 2 * minute, now + 3 * minute]));
/// let once = Schedule::once_after(minute);
/// assert!(once.upcoming(now).eq(Schedule::once_at(now + minute).upcoming(now)));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Schedule {
    pub(super) rhythm: Rhythm,
    pub(super) initial_delay: Option<Duration>,
    pub(super) jitter: Duration,
    pub(super) times: Option<u64>,
    pub(super) until: Option<SystemTime>,
    pub(super) missed_ticks: MissedTicks,
    pub(super) backoff: Option<Backoff>,
    pub(super) stop_after_failures: Option<u64>,
    pub(super) success_within: Option<Duration>,
    #[cfg(feature = "shared")]
    pub(super) sharing: super::shared::Sharing,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Rhythm {
    FixedRate(Duration),
    FixedDelay(Duration),
    At(SystemTime),
    Calendar(Calendar),
    Always,
}

type NextTime = dyn Fn(SystemTime) -> Option<SystemTime> + Send + Sync;

/// What next-time functions have said.
#[derive(Default)]
pub(super) struct Answers {
    /// By address and argument. Each function is kept alive, so that no other can take its address.
    known: RefCell<HashMap<(usize, SystemTime), Answer>>,
    /// While this is set no function is called, and it says whether one would have had to be.
    missed: Cell<Option<bool>>,
}

type Answer = (Option<SystemTime>, Arc<NextTime>);

impl Answers {
    /// Runs `code` on the answers so far, and returns whether it needed no other.
    pub(super) fn suffice_for(&self, code: impl FnOnce()) -> bool {
        self.missed.set(Some(false));
        code();
        self.missed.take() == Some(false)
    }

    fn get(&self, function: &Arc<NextTime>, time: SystemTime) -> Option<SystemTime> {
        let key = (Arc::as_ptr(function).addr(), time);
        if let Some((answer, _)) = self.known.borrow().get(&key) {
            return *answer;
        }
        if self.missed.get().is_some() {
            self.missed.set(Some(true));
            return None;
        }
        let answer = function(time);
        self.known.borrow_mut().insert(key, (answer, Arc::clone(function)));
        answer
    }
}

per_thread! {
    /// While this is lent, no function is asked the same thing twice.
    pub(super) static ANSWERS: Lent<Answers> = Lent::nothing();
}

/// Wall times, each found from the one before.
#[derive(Clone)]
pub(super) struct Calendar {
    pub(super) after: Arc<NextTime>,
    /// If the wall clock goes back by less than this, slots that have run do not run again.
    pub(super) memory: Duration,
    /// `after` is the user's function, and so may block or call back.
    pub(super) is_users: bool,
}

impl Calendar {
    fn ask(&self, time: SystemTime) -> Option<SystemTime> {
        borrow(&ANSWERS, |answers| answers.get(&self.after, time))
            .unwrap_or_else(|| (self.after)(time))
    }
}

impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.after, &other.after)
    }
}

impl Debug for Calendar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// What a job does about ticks that come while it is running, or that passed unseen during a
/// suspend. A tick that is merely late always runs. See the example of [`Schedule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MissedTicks {
    /// Run once as soon as possible, count the rest, and carry on from the next tick.
    #[default]
    RunOnce,
    /// Count them all, and wait for the next tick.
    Skip,
    /// Run once for each, back to back.
    CatchUp,
}

/// Why a schedule has no further slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    /// Only for now: it depends on when a run ends.
    Undecided,
    /// As its author meant.
    Complete,
    OutOfTimes,
    WentBackwards,
}

pub(super) type Next = Result<Tick, End>;

/// The slots that have come due since the last look.
pub(super) struct Due {
    pub(super) latest: Tick,
    pub(super) count: u64,
    pub(super) next: Next,
}

/// Where a job begins on a schedule.
#[derive(Clone, Copy)]
pub(super) struct First {
    /// Counted from now.
    pub(super) slot: Tick,
    /// Counted from the earliest change of schedule since the job's latest tick.
    pub(super) sooner: Tick,
}

impl Schedule {
    /// Runs at a fixed rate, without drift, starting one period from now. See the [example](Self).
    pub fn every(period: Duration) -> Self {
        Self::new(Rhythm::FixedRate(period))
    }

    /// Runs `delay` after the previous run has ended, starting one delay from now. See the
    /// [example](Self).
    pub fn fixed_delay(delay: Duration) -> Self {
        Self::new(Rhythm::FixedDelay(delay))
    }

    /// Runs once, after `delay` in monotonic time. See the [example](Self).
    pub fn once_after(delay: Duration) -> Self {
        Self::fixed_delay(Duration::MAX).initial_delay(delay).times(1)
    }

    /// Runs once, when the wall clock reaches `time`, or at once if it has. See the
    /// [example](Self).
    pub fn once_at(time: SystemTime) -> Self {
        Self::new(Rhythm::At(time))
    }

    /// Runs at the wall times that `next_after` gives, each strictly after its argument.
    ///
    /// The function may be called on any thread, and more than once for one time, so it must depend
    /// only on its argument. While it runs, its own job's next tick waits, but no other job or
    /// timer does. It may call any method of its own [`Job`](crate::Job). If it returns `None`,
    /// panics or goes backwards, the job stops and that is reported.
    ///
    /// ```
    /// # use {std::time::{Duration, UNIX_EPOCH}, steadypool::Schedule};
    /// let holidays = [1, 5].map(|day| UNIX_EPOCH + Duration::from_secs(day * 86_400));
    /// let schedule = Schedule::from_fn(move |time| holidays.into_iter().find(|&day| day > time));
    /// assert!(schedule.upcoming(UNIX_EPOCH).eq(holidays));
    /// ```
    pub fn from_fn(
        next_after: impl Fn(SystemTime) -> Option<SystemTime> + Send + Sync + 'static,
    ) -> Self {
        let after = Arc::new(next_after);
        Self::new(Rhythm::Calendar(Calendar { after, memory: LONG_MEMORY, is_users: true }))
    }

    /// Sets when an interval's first run is due, or how long a calendar's times are passed over at
    /// the start. See the [example](Self).
    pub fn initial_delay(self, delay: Duration) -> Self {
        Self { initial_delay: Some(delay), ..self }
    }

    /// Starts each run late by a random amount of up to `jitter`. The schedule does not drift by
    /// it. See the [example](Self).
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter, ..self }
    }

    /// Ends the job after this many scheduled runs. See the [example](Self).
    pub fn times(self, runs: u64) -> Self {
        Self { times: Some(runs), ..self }
    }

    /// Ends the job once its next run would be due after `time`. See the [example](Self).
    pub fn until(self, time: SystemTime) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Sets what becomes of missed ticks. See the [example](Self).
    pub fn on_missed_ticks(self, policy: MissedTicks) -> Self {
        Self { missed_ticks: policy, ..self }
    }

    /// Passes over the ticks within `first` of a failure, and within twice as long of each further
    /// one in a row, up to `cap`. An [always-on](Self::always) job restarts after that long. See
    /// the [example](Self).
    pub fn backoff(self, first: Duration, cap: Duration) -> Self {
        Self { backoff: Some(Backoff { first, cap }), ..self }
    }

    /// Stops the job, and reports that, after this many failures in a row. See the [example](Self).
    pub fn stop_after_failures(self, failures: u64) -> Self {
        Self { stop_after_failures: Some(failures), ..self }
    }

    /// Reports the job each time it has gone this long without a success, whether it fails, hangs,
    /// gets no worker or is paused. Only a success or a [`heartbeat`](crate::heartbeat) starts the
    /// span afresh. If a run is under way, the report has its stack. See the [example](Self).
    pub fn expect_success_within(self, span: Duration) -> Self {
        Self { success_within: Some(span), ..self }
    }

    /// Lists the times strictly after `start` at which a job scheduled then would be due, if its
    /// runs took no time and had no jitter. See the [example](Self).
    pub fn upcoming(&self, start: SystemTime) -> impl Iterator<Item = SystemTime> + Send + use<> {
        let (schedule, start) = (self.clone(), Tick::of_wall(start));
        let until = self.until.map_or(Tick::NEVER, Tick::of_wall);
        let first = self.validate().ok().and_then(|()| self.first(start).ok());
        // An always-on job has no time but its first.
        let after = move |&slot: &Tick| schedule.after(slot).ok().filter(|_| !schedule.is_always());
        std::iter::successors(first, after)
            .take(self.times.and_then(|times| times.try_into().ok()).unwrap_or(usize::MAX))
            .take_while(move |&slot| slot <= until && slot != Tick::NEVER)
            .filter(move |&slot| slot > start)
            .map_while(Tick::to_wall)
    }
}

impl Schedule {
    pub(super) fn new(rhythm: Rhythm) -> Self {
        Self {
            rhythm,
            initial_delay: None,
            jitter: Duration::ZERO,
            times: None,
            until: None,
            missed_ticks: MissedTicks::default(),
            backoff: None,
            stop_after_failures: None,
            success_within: None,
            #[cfg(feature = "shared")]
            sharing: Default::default(),
        }
    }

    fn validate(&self) -> Result<(), Error> {
        #[cfg(feature = "shared")]
        self.sharing.validate()?;
        let zero_span = |name| Err(Error::setting(name, Duration::ZERO, "be more than zero"));
        let zero_count = |name| Err(Error::setting(name, 0, "be at least 1"));
        match self {
            Self { rhythm: Rhythm::FixedRate(Duration::ZERO), .. } => zero_span("period"),
            Self { rhythm: Rhythm::FixedDelay(Duration::ZERO), .. } => zero_span("delay"),
            Self { success_within: Some(Duration::ZERO), .. } => zero_span("expect_success_within"),
            Self { times: Some(0), .. } => zero_count("times"),
            Self { stop_after_failures: Some(0), .. } => zero_count("stop_after_failures"),
            Self { rhythm: Rhythm::Always, .. } => self.validate_always(),
            _ => Ok(()),
        }
    }

    /// Where a job begins that has `waited` since its schedule was first changed, or why it cannot.
    pub(super) fn first_slot(&self, (now, wall): Moment, waited: Duration) -> Result<First, Error> {
        self.validate()?;
        let time = self.time(now, wall);
        let slot = match self.first(time) {
            Ok(slot) if slot <= self.last_time(now, wall) => slot,
            Err(End::WentBackwards) => {
                return Err(Error::invalid(
                    "the schedule gave a first time that is not in the future",
                ));
            }
            // Its store may still owe it ticks, and a restart after its end is no mistake.
            _ if self.is_shared() => Tick::NEVER,
            _ => return Err(Error::invalid("the schedule has no time in the future")),
        };
        let counts_back = !waited.is_zero() && !self.is_single();
        let sooner = counts_back.then(|| self.first(time.minus(waited)).ok()).flatten();
        // A calendar's times in the past were never this job's.
        let sooner = sooner.filter(|&sooner| sooner > time || !self.is_calendar());
        Ok(First { slot, sooner: sooner.unwrap_or(slot) })
    }

    /// Whether a job that is part of the way through `other` can go on from there.
    pub(super) fn continues(&self, other: &Self) -> bool {
        // Such a delay is from the call, whatever came before.
        self.rhythm != Rhythm::FixedDelay(Duration::MAX)
            && self.rhythm == other.rhythm
            && (self.initial_delay, self.times) == (other.initial_delay, other.times)
    }

    /// Whether it names the time of one run, which must not come early.
    fn is_single(&self) -> bool {
        matches!(self.rhythm, Rhythm::At(_) | Rhythm::FixedDelay(Duration::MAX))
    }

    pub(super) fn is_calendar(&self) -> bool {
        matches!(self.rhythm, Rhythm::Calendar(_))
    }

    /// The present, on the clock that slots are counted on.
    pub(super) fn time(&self, now: Tick, wall: SystemTime) -> Tick {
        if self.follows_wall_clock() { Tick::of_wall(wall) } else { now }
    }

    /// The time after which there is no slot, on the clock that slots are counted on.
    pub(super) fn last_time(&self, now: Tick, wall: SystemTime) -> Tick {
        let time = self.time(now, wall);
        self.until.map_or(Tick::NEVER, |until| match until.duration_since(wall) {
            Ok(ahead) => time.plus(ahead),
            Err(behind) => time.minus(behind.duration()),
        })
    }

    /// Whether finding a slot calls a function of the user's.
    pub(super) fn has_function(&self) -> bool {
        matches!(self.rhythm, Rhythm::Calendar(Calendar { is_users: true, .. }))
    }

    /// Takes out the user's function, if any. What is left has no further slot.
    pub(super) fn take_function(&mut self) -> Option<Rhythm> {
        self.has_function().then(|| std::mem::replace(&mut self.rhythm, Rhythm::At(UNIX_EPOCH)))
    }

    pub(super) fn is_shared(&self) -> bool {
        #[cfg(feature = "shared")]
        return self.sharing.replica.is_some();
        #[cfg(not(feature = "shared"))]
        false
    }

    pub(super) fn follows_wall_clock(&self) -> bool {
        self.is_shared() || matches!(self.rhythm, Rhythm::At(_) | Rhythm::Calendar(_))
    }

    /// Whether slots come whatever the runs do, and so can be missed.
    pub(super) fn has_grid(&self) -> bool {
        matches!(self.rhythm, Rhythm::FixedRate(_) | Rhythm::Calendar(_))
    }

    pub(super) fn first(&self, now: Tick) -> Next {
        match self.rhythm {
            Rhythm::FixedRate(_) if self.initial_delay.is_none() => self.after(now),
            Rhythm::FixedRate(span) | Rhythm::FixedDelay(span) => {
                Ok(now.plus(self.initial_delay.unwrap_or(span)))
            }
            Rhythm::At(time) => Ok(Tick::of_wall(time)
                .max(self.initial_delay.map_or(Tick(0), |delay| now.plus(delay)))),
            Rhythm::Calendar(_) => self.after(now.plus(self.initial_delay.unwrap_or_default())),
            Rhythm::Always => Ok(now.plus(self.initial_delay.unwrap_or_default())),
        }
    }

    pub(super) fn after(&self, slot: Tick) -> Next {
        match &self.rhythm {
            Rhythm::FixedRate(period) => Ok(self.onto_grid(slot, *period).plus(*period)),
            Rhythm::FixedDelay(delay) => Ok(slot.plus(*delay)),
            Rhythm::Always => Ok(slot),
            Rhythm::At(_) => Err(End::Complete),
            Rhythm::Calendar(calendar) => {
                let Some(time) = slot.to_wall() else { return Ok(Tick::NEVER) };
                let next = Tick::of_wall(calendar.ask(time).ok_or(End::OutOfTimes)?);
                if next > slot { Ok(next) } else { Err(End::WentBackwards) }
            }
        }
    }

    /// The first slot from `slot` on that is not before `time`.
    pub(super) fn not_before(&self, slot: Tick, time: Tick) -> Next {
        match self.rhythm {
            _ if slot >= time => Ok(slot),
            _ if time == Tick::NEVER => Ok(time),
            Rhythm::FixedRate(_) => self.after(self.due(slot, Tick(time.0 - 1)).latest),
            Rhythm::Calendar(_) => self.after(Tick(time.0 - 1)),
            Rhythm::FixedDelay(_) | Rhythm::At(_) | Rhythm::Always => Ok(time),
        }
    }

    /// What is due by `now`, given that `slot` is.
    pub(super) fn due(&self, slot: Tick, now: Tick) -> Due {
        match self.rhythm {
            Rhythm::FixedRate(period) => {
                let (start, nanos) = (self.onto_grid(slot, period), Tick(0).plus(period).0);
                let passed = now.0.saturating_sub(start.0) / nanos;
                let latest = Tick(start.0 + passed * nanos).max(slot);
                Due { latest, count: passed + 1, next: self.after(latest) }
            }
            Rhythm::FixedDelay(_) => Due { latest: slot, count: 1, next: Err(End::Undecided) },
            // However long it has been off, a start is not late.
            Rhythm::Always => Due { latest: now.max(slot), count: 1, next: Err(End::Undecided) },
            Rhythm::At(_) | Rhythm::Calendar(_) => self.walk(slot, now),
        }
    }

    /// Replicas start at different times, so a shared job counts its periods from 1970.
    fn onto_grid(&self, slot: Tick, period: Duration) -> Tick {
        if self.is_shared() { Tick(slot.0 - slot.0 % Tick(0).plus(period).0) } else { slot }
    }

    fn walk(&self, mut latest: Tick, now: Tick) -> Due {
        let mut count = 1;
        loop {
            let skips = count == MOST_SLOTS_COUNTED;
            match if skips { self.close_to(latest, now) } else { self.after(latest) } {
                Ok(slot) if slot <= now => (latest, count) = (slot, count + 1),
                next => return Due { latest, count, next },
            }
        }
    }

    /// A slot after `known` and shortly before `now`, found by looking ever further back.
    fn close_to(&self, known: Tick, now: Tick) -> Next {
        let starts = (20..64).map(|bits| Tick(now.0.saturating_sub(1 << bits)));
        let mut found = starts.take_while(|&start| start > known).map(|start| self.after(start));
        found.find(|next| next.is_ok_and(|slot| slot <= now)).unwrap_or_else(|| self.after(known))
    }
}
