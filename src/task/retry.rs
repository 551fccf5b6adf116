//! Trying a failed task again.

use std::error::Error;
use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::JoinError;
use crate::failure::{Failure, FailureKind, find_error};
use crate::report::{Reporter, Streak};

/// A delay that doubles with each failure, up to a cap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub(crate) first: Duration,
    pub(crate) cap: Duration,
}

impl Backoff {
    pub(crate) fn after(self, failures: u64) -> Duration {
        // 2^96 nanoseconds are more than a `Duration` holds.
        (1..failures.min(97)).fold(self.first, |delay, _| delay.saturating_mul(2)).min(self.cap)
    }
}

/// A random part of `span`, all parts being equally likely. Any part of never is never.
pub(crate) fn random_part_of(span: Duration, random: &mut Rng) -> Duration {
    u64::try_from(span.as_nanos()).map_or(span, |nanos| Duration::from_nanos(random.u64(..=nanos)))
}

/// A task that has failed once is not reported while it waits, so no error may make that endless.
const LONGEST_ASKED_DELAY: Duration = Duration::from_secs(24 * 3600);

/// A function of the user's that is asked about a failed attempt.
type Question<Answer> = Arc<dyn Fn(&FailedAttempt<'_>) -> Answer + Send + Sync>;

/// What follows a failed attempt.
enum Verdict {
    RetryIn(Duration),
    GiveUp,
    AsksTooMuch { asked: Duration, longest: Duration },
}

/// When to try a failed task again.
///
/// A task that waits for its next attempt holds no worker, but keeps its place in the pool and its
/// [key](crate::TaskBuilder::key). Only the last failure is an outcome, and it
/// [carries the others](Failure::earlier_attempts). A cancel or a shutdown ends the attempts.
///
/// A task that has failed more than once, and for its own or the pool's
/// [`stall_after`](crate::Builder::stall_after), is reported as
/// [`KeepsFailing`](FailureKind::KeepsFailing), and again each time that has lasted twice as long.
/// Errors that no report shows, as after a success or a cancel, are logged as warnings.
///
/// ```
/// use std::{io, time::Duration};
/// use steadypool::{Pool, Retry};
///
/// let retry = Retry::attempts(3)
///     .backoff(Duration::from_millis(1), Duration::from_secs(1))
///     .jitter(false)
///     .when(|attempt| attempt.error::<io::Error>().is_some() && attempt.failure().attempt() < 9);
///
/// let pool = Pool::new(1);
/// let fetch = pool.task("fetch").retry(retry).submit(|| std::fs::read("no such file"));
/// let error = fetch.join().unwrap_err();
/// assert_eq!((error.failure().attempt(), error.failure().earlier_attempts().len()), (3, 2));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Retry {
    attempts: u32,
    backoff: Backoff,
    jitter: bool,
    predicate: Option<Question<bool>>,
    /// With the longest delay that it may give.
    asked_delay: Option<(Question<Option<Duration>>, Duration)>,
}

impl Retry {
    /// Allows this many attempts in all; there is always one. Errors and time-outs are tried again,
    /// and panics are not. See the [example](Self).
    pub fn attempts(attempts: u32) -> Self {
        let backoff = Backoff { first: Duration::from_millis(100), cap: Duration::from_secs(30) };
        Self { attempts, backoff, jitter: true, predicate: None, asked_delay: None }
    }

    /// Waits `first` after the first failure, and twice as long after each further one, up to
    /// `cap`. The defaults are 100 ms and 30 s. See the [example](Self).
    pub fn backoff(self, first: Duration, cap: Duration) -> Self {
        Self { backoff: Backoff { first, cap }, ..self }
    }

    /// Sets whether each wait is cut by a random amount of up to half, which keeps tasks that
    /// failed together from coming back together. It is on by default. See the [example](Self).
    pub fn jitter(self, jitter: bool) -> Self {
        Self { jitter, ..self }
    }

    /// Tries again only after the failures, panics included, for which `predicate` holds. See the
    /// [example](Self).
    pub fn when(
        self,
        predicate: impl Fn(&FailedAttempt<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { predicate: Some(Arc::new(predicate)), ..self }
    }

    /// Lets a failure choose the wait before the next attempt, as HTTP's `Retry-After` does.
    ///
    /// `delay` is asked about each failure that is to be tried again. What it gives is waited in
    /// full, with no jitter; after `None` the [`backoff`](Self::backoff) applies. If it gives more
    /// than `longest`, which counts as at most 24 hours, the attempts end with that failure.
    ///
    /// ```
    /// use std::time::Duration;
    /// use steadypool::{Pool, Retry};
    ///
    /// #[derive(Debug, thiserror::Error)]
    /// #[error("too many requests")]
    /// struct Throttled { retry_after: Duration }
    ///
    /// let minute = Duration::from_secs(60);
    /// let retry = Retry::attempts(5)
    ///     .delay_from(10 * minute, |attempt| Some(attempt.error::<Throttled>()?.retry_after));
    ///
    /// let pool = Pool::new(1);
    /// let fetch = move || Err::<(), _>(Throttled { retry_after: 60 * minute });
    /// let error = pool.task("fetch").retry(retry).submit(fetch).join().unwrap_err();
    /// assert_eq!(error.failure().attempt(), 1);
    /// ```
    pub fn delay_from(
        self,
        longest: Duration,
        delay: impl Fn(&FailedAttempt<'_>) -> Option<Duration> + Send + Sync + 'static,
    ) -> Self {
        Self { asked_delay: Some((Arc::new(delay), longest.min(LONGEST_ASKED_DELAY))), ..self }
    }

    pub(crate) fn allows_retries(&self) -> bool {
        self.attempts > 1
    }

    fn verdict<E>(&self, error: &JoinError<E>, reporter: &Arc<Reporter>) -> Verdict {
        let failure = error.failure();
        if failure.attempt() >= self.attempts || failure.kind() == FailureKind::Cancelled {
            return Verdict::GiveUp;
        }
        let is_wanted = match &self.predicate {
            None => failure.kind() != FailureKind::Panicked,
            Some(it) => ask(it, "the retry predicate of", error, reporter) == Some(true),
        };
        if !is_wanted {
            return Verdict::GiveUp;
        }
        if let Some((ref question, longest)) = self.asked_delay {
            match ask(question, "the retry delay function of", error, reporter) {
                None => return Verdict::GiveUp,
                Some(Some(asked)) if asked <= longest => return Verdict::RetryIn(asked),
                Some(Some(asked)) => return Verdict::AsksTooMuch { asked, longest },
                Some(None) => {}
            }
        }
        let delay = self.backoff.after(failure.attempt().into());
        Verdict::RetryIn(match self.jitter {
            true => delay / 2 + random_part_of(delay / 2, &mut Rng::new()),
            false => delay,
        })
    }
}

/// Returns `None` after a panic, which is reported as that of `culprit`.
fn ask<Answer, E>(
    question: &Question<Answer>,
    culprit: &'static str,
    error: &JoinError<E>,
    reporter: &Arc<Reporter>,
) -> Option<Answer> {
    let failure = error.failure();
    // Looking at the error can call its `Deref`, so that too is under the guard.
    let call = || question(&FailedAttempt { failure, error: error.as_std_error() });
    reporter.guard(culprit, || failure.origin().clone(), call)
}

impl Debug for Retry {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry")
            .field("attempts", &self.attempts)
            .field("backoff", &self.backoff)
            .finish_non_exhaustive()
    }
}

/// What the functions of a [`Retry`] judge; see the example there.
#[derive(Debug)]
pub struct FailedAttempt<'a> {
    failure: &'a Failure,
    error: Option<&'a (dyn Error + 'static)>,
}

impl<'a> FailedAttempt<'a> {
    /// Returns the report of this attempt. See the example of [`Retry`].
    pub fn failure(&self) -> &'a Failure {
        self.failure
    }

    /// Returns the task's error, or the first of its causes, that is an `E`. It looks inside an
    /// [`io::Error`](std::io::Error) too. See the example of [`Retry`].
    pub fn error<E: Error + 'static>(&self) -> Option<&'a E> {
        find_error(self.error?)
    }
}

/// A closure as a cell holds it: to be called once, or until it succeeds.
pub(crate) trait Callable: Sized {
    type Output;

    /// Leaves `this` empty unless it could be called again.
    fn call(this: &mut Option<Self>) -> Self::Output;

    fn attempts(&mut self) -> Option<&mut Attempts> {
        None
    }
}

pub(crate) struct Once<F>(pub(crate) F);

impl<F: FnOnce() -> R, R> Callable for Once<F> {
    type Output = R;

    fn call(this: &mut Option<Self>) -> R {
        this.take().expect("a task is claimed once").0()
    }
}

pub(crate) struct Repeated<F>(pub(crate) F, pub(crate) Attempts);

impl<F: FnMut() -> R, R> Callable for Repeated<F> {
    type Output = R;

    fn call(this: &mut Option<Self>) -> R {
        this.as_mut().expect("a settled task is not run").0()
    }

    fn attempts(&mut self) -> Option<&mut Attempts> {
        Some(&mut self.1)
    }
}

/// A task's retry policy, and its failures so far.
pub(crate) struct Attempts {
    policy: Retry,
    failed: u32,
    streak: Option<Streak>,
}

impl Attempts {
    pub(crate) fn new(policy: Retry) -> Self {
        Self { policy, failed: 0, streak: None }
    }

    /// Numbers a failed attempt, and returns the delay before the next if there is to be one.
    pub(super) fn judge<T, E>(
        &mut self,
        result: Result<T, JoinError<E>>,
        may_retry: bool,
        reporter: &Arc<Reporter>,
    ) -> (Result<T, JoinError<E>>, Option<Duration>) {
        let attempt = self.failed + 1;
        let Err(error) = result else {
            self.streak.take().into_iter().for_each(|streak| streak.succeed(attempt));
            return (result, None);
        };
        self.failed = attempt;
        let is_denied = !may_retry && attempt < self.policy.attempts;
        let error = error.amended(|failure| {
            failure.noting(|notes| {
                notes.retries = attempt - 1;
                notes.was_interrupted |= is_denied;
            })
        });
        let verdict =
            if may_retry { self.policy.verdict(&error, reporter) } else { Verdict::GiveUp };
        let delay = match verdict {
            Verdict::RetryIn(delay) => delay,
            Verdict::GiveUp => return (Err(error.amended(|it| self.end_in(it))), None),
            Verdict::AsksTooMuch { asked, longest } => {
                let next =
                    format!("no retry: it asks to wait {asked:?}, and {longest:?} is the most");
                return (Err(error.amended(|it| self.end_in(it).followed_by(next))), None);
            }
        };
        match &self.streak {
            Some(streak) => streak.add(error.failure().clone()),
            None => self.streak = Some(Streak::begin(reporter, error.failure().clone())),
        }
        (Err(error), Some(delay))
    }

    /// Adds the attempts so far to the failure of a task that will get no more.
    pub(super) fn close(&mut self, failure: Failure) -> Failure {
        self.end_in(failure).noting(|notes| notes.retries = self.failed)
    }

    fn end_in(&mut self, outcome: Failure) -> Failure {
        match self.streak.take() {
            Some(streak) => streak.end_in(outcome),
            None => outcome,
        }
    }
}
