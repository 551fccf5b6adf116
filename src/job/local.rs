//! Ticks from the pool's own clock. A *slot* is the time for which a run is scheduled.
//!
//! The next slot is awaited even while a run is queued or under way. So missed ticks are counted
//! and reported with every worker stuck.

use std::mem;
use std::time::Duration;

use super::{Change, End, First, JobState, Machine, MissedTicks, Needs, Rhythm, Schedule, Source};
use crate::time::Tick;

const NANOSECOND: Duration = Duration::from_nanos(1);

#[derive(Clone, Default)]
pub(super) struct LocalTicks {
    /// The latest slot to have come due.
    last_due: Option<Tick>,
    /// Runs of this schedule so far, not counting those of `run_now`.
    launched: u64,
    /// The wall clock has gone back since the latest poll.
    stepped_back: bool,
    /// The backlog's slot has had its run, and the one after it has yet to be found.
    head_is_spent: bool,
    /// How much of the backlog is owed to earlier schedules, and so is no run of this one.
    inherited: u64,
    /// When the next run would have been due but for new schedules, in monotonic time.
    put_off_from: Option<Tick>,
}

impl Source for LocalTicks {
    fn adopt(&mut self, machine: &mut Machine, schedule: Schedule, first: First) {
        if !machine.has_begun() {
            return machine.adopt(schedule, first.slot);
        }
        if machine.schedule.is_always() {
            // A restart is no tick, so none is owed or put off.
            (machine.next, machine.backlog) = (Err(End::Undecided), None);
        }
        self.claim_what_is_due(machine);
        let (before, time) = (machine.time(), schedule.time(machine.now, machine.wall));
        let carried = |slot: Tick| time.plus(slot.since(before)).minus(before.since(slot));
        // The backlog counts ticks, of which those past the schedule's last run are owed nothing.
        let left = machine.schedule.times.map_or(u64::MAX, |it| it.saturating_sub(self.launched));
        let most = left.saturating_add(self.inherited);
        let owed = machine.backlog.map(|(slot, count)| (carried(slot), count.min(most)));
        let planned = machine.next.ok().map(|(slot, _)| carried(slot));

        // Or else new schedules that come often enough would keep the job from ever running.
        let postponed = planned.filter(|&planned| time < planned && planned < first.slot);
        let slot = match postponed.filter(|_| machine.changed_at.is_some()) {
            Some(_) if schedule.is_calendar() => first.sooner,
            Some(planned) => first.sooner.max(planned),
            None => first.slot,
        };
        machine.changed_at.get_or_insert(machine.now);
        machine.adopt(schedule, slot);
        self.inherit(machine, owed);
        // It came due while the new schedule was being asked for it.
        if machine.schedule.is_calendar() && slot <= time && self.last_due == Some(slot) {
            machine.pass_over(slot..slot.plus(NANOSECOND));
        }
        (self.last_due, self.launched) = (None, 0);
        if let Some(planned) = postponed.filter(|&planned| planned < slot) {
            self.note_put_off(machine, machine.now.plus(planned.since(time)));
        }
    }

    fn changed(&mut self, machine: &mut Machine, change: Change) {
        match change {
            // What had come due before the pause is still owed.
            Change::Resumed => {
                machine.pass_over(machine.paused_at.plus(NANOSECOND)..machine.time());
            }
            Change::WallWentBack => {
                self.stepped_back = true;
                machine.paused_at = machine.paused_at.min(machine.time());
            }
            Change::WallWentForward | Change::RunRequested | Change::Retuned => {}
        }
    }

    fn poll(&mut self, machine: &mut Machine) {
        self.find_head(machine);
        machine.cross_gap();
        if mem::take(&mut self.stepped_back) {
            self.follow_clock_back(machine);
        }
        if let Some((slot, jitter)) = machine.next.ok().filter(|_| tick_at(machine) <= machine.now)
        {
            // Slots that pass during the jitter are not missed, and none comes after the end.
            let end = machine.gap.as_ref().map_or(Tick::NEVER, |gap| gap.start.minus(NANOSECOND));
            let time = machine.time().minus(jitter).min(machine.until()).min(end);
            self.tick(machine, slot, time);
            machine.cross_gap();
        }
        // So that one poll does not call for another.
        self.advance(machine);
        self.find_head(machine);
    }

    fn advance(&mut self, machine: &mut Machine) {
        if machine.run.is_some() || !machine.is_live() || self.head_is_spent {
            return;
        }
        let is_active = machine.is(JobState::Active);
        if let Some((slot, count)) = machine.backlog.take_if(|_| is_active) {
            self.launched += u64::from(self.inherited == 0);
            self.inherited = self.inherited.saturating_sub(1);
            if machine.schedule.times == Some(self.launched) {
                machine.plan(Err(End::Complete));
            } else if count > 1 {
                (machine.backlog, self.head_is_spent) = (Some((slot, count - 1)), true);
                if !machine.schedule.has_function() {
                    self.find_head(machine);
                }
            }
            machine.launch(slot, None);
        } else if machine.run_requested {
            machine.launch(machine.time(), None);
        } else if machine.backlog.is_none() {
            machine.stop_if_schedule_has_ended();
        }
    }

    fn needs(&self, machine: &Machine) -> Needs {
        let lacks_slot = machine.is_live() && (self.head_is_spent || machine.is_in_gap());
        let poll_at = if self.stepped_back || lacks_slot { Tick(0) } else { tick_at(machine) };
        Needs { poll_at, advance_at: Tick::NEVER, awaits_reply: false, holds_pool: false }
    }

    fn why_idle(&self) -> String {
        "no run is under way".to_owned()
    }

    fn boxed_clone(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}

impl LocalTicks {
    fn find_head(&mut self, machine: &mut Machine) {
        if mem::take(&mut self.head_is_spent)
            && let Some((spent, count)) = machine.backlog
        {
            // Those of an earlier schedule need not be slots of this one.
            let slot = machine.schedule.after(spent).unwrap_or(spent).min(machine.time());
            machine.backlog = Some((slot, count));
        }
    }

    /// Adds the slots from `slot` up to `time` to the backlog, or counts them as missed.
    fn tick(&mut self, machine: &mut Machine, slot: Tick, time: Tick) {
        let due = machine.schedule.due(slot, time);
        let (first, waiting) = machine.backlog.unwrap_or((slot, 0));
        self.inherited = self.inherited.min(waiting);
        let is_behind = machine.schedule.has_grid() && (machine.run.is_some() || due.count > 1);
        let is_queued = machine.run.is_some_and(|run| !run.has_started());
        match machine.schedule.missed_ticks {
            MissedTicks::CatchUp => machine.backlog = Some((first, waiting + due.count)),
            MissedTicks::Skip if is_behind => machine.status.missed_ticks += due.count,
            // A run that has yet to start stands for these ticks too.
            _ if is_behind && is_queued => machine.status.missed_ticks += due.count,
            _ => {
                machine.status.missed_ticks += waiting + due.count - 1;
                (machine.backlog, self.inherited) = (Some((due.latest, 1)), 0);
            }
        }
        self.note_due(machine, due.latest);
        machine.plan(due.next);
        machine.note_punctuality(is_behind, || self.why_idle());
    }

    fn note_due(&mut self, machine: &mut Machine, slot: Tick) {
        (self.last_due, self.put_off_from, machine.changed_at) = (Some(slot), None, None);
    }

    /// Adds to the backlog what has come due unpolled, without asking a function of the user's.
    fn claim_what_is_due(&mut self, machine: &mut Machine) {
        let time = if machine.is(JobState::Paused) { machine.paused_at } else { machine.time() };
        let next = machine.next.ok().filter(|&(slot, _)| slot <= time && !machine.is_in_gap());
        let Some((slot, _)) = next else { return };
        let schedule = &machine.schedule;
        let time = time.min(machine.until());
        let count = if schedule.has_function() { 1 } else { schedule.due(slot, time).count };
        machine.backlog.get_or_insert((slot, 0)).1 += count;
        self.note_due(machine, slot);
    }

    /// Makes what earlier schedules have left `owed` the backlog, or counts it as missed.
    fn inherit(&mut self, machine: &mut Machine, owed: Option<(Tick, u64)>) {
        let catches_up = machine.schedule.missed_ticks == MissedTicks::CatchUp;
        let count = owed.map_or(0, |(_, count)| count);
        self.inherited = if catches_up { count } else { count.min(1) };
        self.head_is_spent &= catches_up;
        machine.backlog = owed.map(|(slot, _)| (slot, self.inherited));
        machine.status.missed_ticks += count - self.inherited;
    }

    /// A new schedule has put off the run that was `due` then, in monotonic time.
    fn note_put_off(&mut self, machine: &mut Machine, due: Tick) {
        let due = *self.put_off_from.insert(self.put_off_from.map_or(due, |it| it.min(due)));
        if machine.now >= due.plus(machine.patience()) {
            machine.note_punctuality(true, || "new schedules keep putting off its run".to_owned());
        } else {
            // The ticks that would show whether it keeps up with a slower schedule may be far off.
            machine.status.behind = false;
        }
    }

    /// Moves a calendar's next slot to an earlier one, if the wall clock is now before that.
    fn follow_clock_back(&self, machine: &mut Machine) {
        let Rhythm::Calendar(calendar) = &machine.schedule.rhythm else { return };
        let Ok((slot, _)) = machine.next else { return };
        let time = machine.time();
        let has_run = self.last_due.filter(|&it| it > time && it.since(time) < calendar.memory);
        let quiet_until = time.plus(machine.quiet_until.since(machine.now));
        if let Ok(earlier) = machine.schedule.after(has_run.unwrap_or(time).max(quiet_until))
            && earlier < slot
        {
            machine.plan(Ok(earlier));
        }
    }
}

/// The monotonic time at which the next slot comes due, or came due.
fn tick_at(machine: &Machine) -> Tick {
    let next = machine.next.ok().filter(|_| machine.is(JobState::Active));
    match next.map_or(Tick::NEVER, |(slot, jitter)| slot.plus(jitter)) {
        Tick::NEVER => Tick::NEVER,
        due => machine.now.plus(due.since(machine.time())).minus(machine.time().since(due)),
    }
}
