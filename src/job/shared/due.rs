//! What a shared job is due to do: pure functions of its schedule and its record.
//!
//! A *slot* is the time for which a run is scheduled, here on the store's clock.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::store::{Cursor, Record, Run, RunOutcome};
use crate::job::{End, MissedTicks, Next, Rhythm, Schedule};
use crate::time::Tick;

/// What a replica wants to claim.
pub(super) struct Step {
    pub(super) cursor: Cursor,
    /// The slot to run, and how often it has been interrupted.
    pub(super) run: Option<(SystemTime, u32)>,
}

impl Record {
    /// The run whose lease is in force.
    pub(super) fn leased_run(&self) -> Option<&Run> {
        self.last_run.as_ref().filter(|run| run.outcome.is_none() && run.until > self.now)
    }

    /// The run whose lease has expired, until a claim ends it.
    pub(super) fn expired_run(&self) -> Option<&Run> {
        self.last_run.as_ref().filter(|run| run.outcome.is_none() && run.until <= self.now)
    }

    fn last_end(&self) -> Option<Tick> {
        self.last_run.as_ref().map(|run| Tick::of_wall(run.until))
    }
}

/// The first slot that no replica has dealt with. This replica has had its schedule since `joined`.
pub(super) fn next_slot(schedule: &Schedule, record: &Record, joined: Tick) -> Next {
    let Cursor { through, next_due, runs, missed } = record.cursor;
    let through = Tick::of_wall(through);
    let next = match schedule.rhythm {
        _ if schedule.times.is_some_and(|times| runs >= times) => Err(End::Complete),
        _ if runs == 0 && missed == 0 => schedule.first(through),
        Rhythm::FixedDelay(_) | Rhythm::Always if record.leased_run().is_some() => {
            Err(End::Undecided)
        }
        Rhythm::FixedDelay(_) | Rhythm::Always => {
            schedule.after(record.last_end().unwrap_or(through))
        }
        Rhythm::At(time) if Tick::of_wall(time) > through => Ok(Tick::of_wall(time)),
        _ => schedule.after(through),
    };
    // A job that a deploy moves from 02:00 to 03:00 has not missed 03:00 of that same day.
    let counts_from = match next_due {
        _ if !schedule.has_grid() => Tick(0),
        Some(due) => joined.min(Tick::of_wall(due)),
        None if runs > 0 => joined,
        None => Tick(0),
    };
    schedule.not_before(next?, counts_from)
}

/// Runs the latest run's slot again, if that is called for. No lease may be in force.
pub(super) fn rerun(schedule: &Schedule, record: &Record) -> Option<Step> {
    let run = record.last_run.as_ref()?;
    let reruns = match run.outcome {
        Some(RunOutcome::Released) => run.reruns,
        None | Some(RunOutcome::Lost | RunOutcome::Cancelled)
            if run.reruns < schedule.sharing.reruns =>
        {
            run.reruns + 1
        }
        _ => return None,
    };
    Some(Step { cursor: record.cursor, run: Some((run.scheduled_at, reruns)) })
}

/// Deals with `slot`, which this replica delays by `jitter`, if it is due. A slot that no replica
/// has claimed within `patience` has been missed.
pub(super) fn take(
    schedule: &Schedule,
    record: &Record,
    (slot, jitter): (Tick, Duration),
    patience: Duration,
) -> Option<Step> {
    let time = last_due(schedule, record.now, jitter);
    if slot > time {
        return None;
    }
    let skips = schedule.missed_ticks == MissedTicks::Skip && schedule.has_grid();
    let overtaken_until = record.last_end().map(|end| end.minus(jitter)).filter(|&end| end > slot);
    let (latest, count, runs) = match overtaken_until {
        _ if schedule.missed_ticks == MissedTicks::CatchUp => (slot, 1, true),
        Some(end) if skips => {
            let due = schedule.due(slot, end.min(time));
            (due.latest, due.count, false)
        }
        _ => {
            let due = schedule.due(slot, time);
            (due.latest, due.count, !skips || (due.count == 1 && time.since(slot) <= patience))
        }
    };
    Some(move_on(schedule, record, latest, count, runs))
}

/// Counts the ticks from `slot` on that had been missed when the job was paused, since the end of
/// the pause passes over them in silence. `patience` is as for [`take`].
pub(super) fn missed_before_pause(
    schedule: &Schedule,
    record: &Record,
    slot: Tick,
    patience: Duration,
) -> Option<Step> {
    let time = last_due(schedule, record.paused_at?, schedule.jitter.saturating_add(patience));
    let due = (slot <= time && schedule.has_grid()).then(|| schedule.due(slot, time))?;
    Some(move_on(schedule, record, due.latest, due.count, false))
}

/// The time up to which slots are due at `now`, if each waits for `delay`.
fn last_due(schedule: &Schedule, now: SystemTime, delay: Duration) -> Tick {
    Tick::of_wall(now).minus(delay).min(schedule.until.map_or(Tick::NEVER, Tick::of_wall))
}

/// Deals with `count` slots up to `latest`. They are missed, but for that one if it `runs`.
fn move_on(schedule: &Schedule, record: &Record, latest: Tick, count: u64, runs: bool) -> Step {
    // Rounded up to what a store can hold. Rounded down, the slot would come due again.
    let scheduled_at = UNIX_EPOCH + Duration::from_micros(latest.0.div_ceil(1000));
    let cursor = Cursor {
        through: record.cursor.through.max(scheduled_at),
        next_due: schedule.after(latest).ok().and_then(|next| expectation(schedule, next)),
        runs: record.cursor.runs + u64::from(runs),
        missed: record.cursor.missed + count - u64::from(runs),
    };
    Step { cursor, run: runs.then_some((scheduled_at, 0)) }
}

/// How many ticks, from `slot` on, have come during `run` and cannot start when it ends, whatever
/// jitter a replica has drawn. Those that came within `patience` are left out.
pub(super) fn overtaken(
    schedule: &Schedule,
    record: &Record,
    run: &Run,
    slot: Tick,
    patience: Duration,
) -> u64 {
    let time = last_due(schedule, record.now, schedule.jitter.saturating_add(patience));
    let first = schedule.not_before(slot, Tick::of_wall(run.started_at));
    let first = first.ok().filter(|&first| first <= time && schedule.has_grid());
    let next_run_takes = u64::from(schedule.missed_ticks != MissedTicks::Skip);
    first.map_or(0, |first| schedule.due(first, time).count - next_run_takes)
}

/// Records that `slot` is expected, unless an earlier one is still to come. It then counts as
/// missed even if every replica is down when it comes.
pub(super) fn announce(schedule: &Schedule, record: &Record, slot: Tick) -> Option<Step> {
    let due = expectation(schedule, slot)?;
    let cursor = Cursor { next_due: Some(due), ..record.cursor };
    // One that has passed with no tick of this schedule is left over from another.
    let replaces = |known| due < known || (known <= record.now && record.now < due);
    record.cursor.next_due.is_none_or(replaces).then_some(Step { cursor, run: None })
}

/// Rounded down, so that the slot is not before it.
fn expectation(schedule: &Schedule, slot: Tick) -> Option<SystemTime> {
    (schedule.has_grid() && slot != Tick::NEVER)
        .then(|| UNIX_EPOCH + Duration::from_micros(slot.0 / 1000))
}
