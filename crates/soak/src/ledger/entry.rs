//! One task's history, and whether it makes sense.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU8, AtomicU16, Ordering::Relaxed};

use crate::outcome::Outcome::{self, *};

pub const MOST_ATTEMPTS: u8 = 3;

/// Something that was asked for, or said, about a task.
#[derive(Clone, Copy)]
pub enum Mark {
    Retries = 1,
    StartWithin = 2,
    TimeLimit = 4,
    CancelAsked = 8,
    /// A cancel said that it kept the task from starting.
    Withdrawn = 16,
    /// It was reported while its handle was held, so it can still be read.
    ReportedWhileHeld = 32,
    /// Any report of it says whose it is, unless it is folded.
    Named = 64,
    /// `is_cancelled`, `sleep` or `cancelled` told it to stop.
    SawStop = 128,
    InShutdownReport = 256,
    /// The task that opened its scope was asked to cancel.
    ParentCancelled = 512,
    Future = 1024,
}

#[derive(Debug, Default)]
pub struct Slot(AtomicU8);

impl Slot {
    /// Returns whether it was empty.
    pub fn fill(&self, outcome: Outcome) -> bool {
        self.0.swap(outcome as u8 + 1, Relaxed) == 0
    }

    pub fn get(&self) -> Option<Outcome> {
        self.0.load(Relaxed).checked_sub(1).map(|index| Outcome::ALL[usize::from(index)])
    }
}

#[derive(Debug, Default)]
pub struct Entry {
    marks: AtomicU16,
    attempts: AtomicU8,
    last_attempt: Slot,
    /// One more than the earlier attempts that its failure lists, once that has been seen.
    earlier: AtomicU8,
    pub closures_dropped: AtomicU8,
    pub results_made: AtomicU8,
    pub results_dropped: AtomicU8,
    pub(super) read: Slot,
    pub(super) reported: Slot,
    /// Its scope's `Failures` said that it was cut short, which stands for a report.
    pub(super) told_to_scope: Slot,
}

/// What a task's own history says of its outcome.
pub enum Verdict {
    Known(Outcome),
    /// It may have succeeded or been cancelled, neither of which is reported.
    Open,
    /// It was read as this, but may have been cut short, with a report that does not name it.
    ReadOrCut(Outcome),
    /// A report or a reading without a name must be its own.
    Failed,
}

impl Entry {
    pub fn mark(&self, mark: Mark) {
        self.marks.fetch_or(mark as u16, Relaxed);
    }

    /// Follows the end of the scope that `parent` had this task in. A cancel or time limit of the
    /// parent may have skipped it or told it to stop.
    pub fn inherit_stops(&self, parent: &Self) {
        if parent.has(Mark::CancelAsked) || parent.has(Mark::TimeLimit) {
            self.mark(Mark::CancelAsked);
        }
        if parent.has(Mark::CancelAsked) {
            self.mark(Mark::ParentCancelled);
        }
        if parent.has(Mark::TimeLimit) {
            self.mark(Mark::StartWithin);
            self.mark(Mark::TimeLimit);
        }
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks.load(Relaxed) & mark as u16 != 0
    }

    /// What it was reported as, to the handler, the log or its scope.
    pub(super) fn report(&self) -> Option<Outcome> {
        self.reported.get().or(self.told_to_scope.get())
    }

    pub fn note_attempt(&self, outcome: Outcome) {
        self.attempts.fetch_add(1, Relaxed);
        self.last_attempt.fill(outcome);
    }

    /// Its future was dropped at an `.await`, and so returned nothing.
    pub fn note_dropped_attempt(&self) {
        self.note_attempt(Abandoned);
    }

    pub(super) fn note_earlier(&self, attempts: usize) {
        self.earlier.store(u8::try_from(attempts + 1).unwrap_or(u8::MAX), Relaxed);
    }

    fn earlier(&self) -> Option<u8> {
        self.earlier.load(Relaxed).checked_sub(1)
    }

    /// How many of its attempts the pool may have counted as retries.
    pub(super) fn retries(&self) -> RangeInclusive<u8> {
        self.earlier().map_or_else(|| self.possible_retries(), |listed| listed..=listed)
    }

    /// Each attempt but the last, and that too if the task ended while it waited for another.
    fn possible_retries(&self) -> RangeInclusive<u8> {
        let all = self.attempts.load(Relaxed);
        let but_last = all.saturating_sub(1);
        if self.has(Mark::Future) {
            // A time limit can end an attempt before its first poll.
            let most = if self.has(Mark::TimeLimit) { MOST_ATTEMPTS } else { all };
            return but_last..=most.min(self.most_attempts() - 1);
        }
        match self.read.get().or(self.report()) {
            Some(Abandoned) if self.may_be_cut() => but_last..=all,
            Some(Rejected | Evicted | Abandoned) => all..=all,
            Some(Cancelled) | None if self.was_left_waiting() => but_last..=all,
            _ => but_last..=but_last,
        }
    }

    fn most_attempts(&self) -> u8 {
        if self.has(Mark::Retries) { MOST_ATTEMPTS } else { 1 }
    }

    pub(super) fn judge(&self) -> Result<Verdict, &'static str> {
        let (read, reported) = (self.read.get(), self.report());
        if self.closures_dropped.load(Relaxed) != 1 {
            return Err("its closure was not dropped exactly once");
        }
        if self.results_dropped.load(Relaxed) != self.results_made.load(Relaxed) {
            return Err("its result was not dropped exactly once");
        }
        if self.attempts.load(Relaxed) > self.most_attempts() {
            return Err("it ran too often");
        }
        if self.has(Mark::Withdrawn) && !(self.allows(Cancelled) && self.was_left_waiting()) {
            return Err("it ran, though a cancel claimed to have prevented that");
        }
        if self.earlier().is_some_and(|listed| !self.possible_retries().contains(&listed)) {
            return Err("its failure does not list exactly its earlier attempts");
        }
        let told = self.told_to_scope.get();
        let is_told_twice = told.is_some() && self.reported.get().is_some();
        if is_told_twice && !(reported == told && self.has(Mark::ReportedWhileHeld)) {
            return Err("its scope was told of it, and it was reported too");
        }
        if self.was_cut() {
            return self.judge_cut();
        }
        if self.may_keep_late_value() {
            let is_sure = !self.has(Mark::CancelAsked) && !self.has(Mark::Retries);
            match (read, reported) {
                (Some(Succeeded), Some(TimedOut)) => return Ok(Verdict::Known(TimedOut)),
                (Some(Succeeded), None) if is_sure => return Ok(Verdict::Failed),
                (Some(TimedOut), _) if is_sure => return Err("its handle did not give its value"),
                _ => {}
            }
        }
        if read.is_some()
            && reported.is_some()
            && !(read == reported && self.has(Mark::ReportedWhileHeld))
        {
            return Err("it was both read and reported");
        }
        Ok(match read.or(reported) {
            Some(read) if reported.is_none() && self.may_be_cut() && self.returned(read) => {
                Verdict::ReadOrCut(read)
            }
            None if self.may_be_cut() && self.allows(Succeeded) => Verdict::Open,
            Some(outcome) if self.allows(outcome) => Verdict::Known(outcome),
            Some(_) => return Err("its outcome does not fit what it did"),
            None if self.has(Mark::Withdrawn) => Verdict::Known(Cancelled),
            None if self.allows(Succeeded)
                && !self.has(Mark::TimeLimit)
                && !self.has(Mark::Future) =>
            {
                Verdict::Known(Succeeded)
            }
            None if self.allows(Succeeded) || self.allows(Cancelled) => Verdict::Open,
            None => Verdict::Failed,
        })
    }

    /// Whether it can have seen its own time limit and then returned a value. That counts as timed
    /// out and is reported, and its handle gives the value.
    pub(super) fn may_keep_late_value(&self) -> bool {
        let has_seen_limit = self.has(Mark::SawStop) && self.has(Mark::TimeLimit);
        has_seen_limit && self.last_attempt.get() == Some(Succeeded)
    }

    /// Whether a stop that it saw can have been a shutdown's. A panic stays a panic.
    fn may_be_cut(&self) -> bool {
        self.has(Mark::SawStop) && self.last_attempt.get() != Some(Panicked)
    }

    /// Whether a shutdown has cut it short: nothing else can have told it to stop, or it was
    /// reported so.
    pub(super) fn was_cut(&self) -> bool {
        if self.has(Mark::Future) {
            // Otherwise it was dropped or settled from outside, which its handle tells of.
            let gave_another = self.read.get().is_some_and(|read| read != Abandoned);
            return self.may_be_cut() && gave_another && self.report() == Some(Abandoned);
        }
        let has_own_stop = self.has(Mark::CancelAsked) || self.has(Mark::TimeLimit);
        let has_run_out =
            !self.was_left_waiting() || self.read.get().is_some_and(|read| self.returned(read));
        let is_reported = self.report() == Some(Abandoned) && has_run_out;
        self.may_be_cut() && (!has_own_stop || is_reported)
    }

    /// It counts as abandoned and is reported, whatever it returned and whoever read that.
    fn judge_cut(&self) -> Result<Verdict, &'static str> {
        if self.read.get().is_some_and(|read| !self.returned(read)) {
            return Err("it was cut short, but its handle did not give what it returned");
        }
        match self.report() {
            Some(Abandoned) => Ok(Verdict::Known(Abandoned)),
            Some(_) => Err("it was cut short, but reported as something else"),
            None => Ok(Verdict::Failed),
        }
    }

    /// Whether its handle may give this after it was cut short: what its last attempt returned,
    /// but for an error that came after its own time limit.
    fn returned(&self, outcome: Outcome) -> bool {
        let is_late = outcome == TimedOut && self.has(Mark::TimeLimit);
        match self.last_attempt.get() {
            None => false,
            Some(Succeeded) => outcome == Succeeded,
            Some(Abandoned) => is_late || (outcome == Cancelled && self.has(Mark::CancelAsked)),
            Some(last) => last == outcome || is_late,
        }
    }

    pub(super) fn allows(&self, outcome: Outcome) -> bool {
        let (last, waited) = (self.last_attempt.get(), self.was_left_waiting());
        match outcome {
            Succeeded | Errored | Panicked => last == Some(outcome),
            // A pool that goes settles its futures even in the middle of their last poll.
            Cancelled if self.has(Mark::Future) => self.has(Mark::CancelAsked),
            Abandoned if self.has(Mark::Future) => true,
            TimedOut if self.has(Mark::Future) && self.has(Mark::TimeLimit) => true,
            Rejected if self.has(Mark::Future) => last.is_none(),
            Evicted if self.has(Mark::Future) => false,
            // Whatever value it returned for its parent's cancel, its scope is told of that.
            Cancelled
                if last == Some(Succeeded)
                    && self.has(Mark::SawStop)
                    && self.has(Mark::ParentCancelled) =>
            {
                true
            }
            Cancelled => last == Some(Cancelled) || (waited && self.has(Mark::CancelAsked)),
            TimedOut if last.is_some() => self.has(Mark::TimeLimit),
            TimedOut => self.has(Mark::StartWithin),
            Rejected | Evicted => waited,
            Abandoned => waited || self.may_be_cut(),
        }
    }

    /// Whether it can have ended while it waited for its first attempt, or for another.
    fn was_left_waiting(&self) -> bool {
        self.last_attempt.get().is_none_or(|last| {
            let failed = last != Succeeded || self.has(Mark::TimeLimit);
            failed && self.has(Mark::Retries) && self.attempts.load(Relaxed) < MOST_ATTEMPTS
        })
    }
}
