//! The timekeeper's round of a busy pool, from which all ages come. No task reads a clock for them.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::roster::Member;
use super::{Core, Lifecycle};
use crate::stack::OsThread;
use crate::time::{Clock, Tick};
use crate::util::error::Error;

/// How often the round is made, which bounds the error in an age.
const ROUND_EVERY: Duration = Duration::from_millis(250);
const QUICKEST_ROUND: Duration = Duration::from_millis(5);

/// The watchdog, as the pool sees it.
pub(crate) trait Patrol: Send + Sync {
    fn patrol(&self, shared: &Core, now: Tick);
}

/// What the layers above add to each new pool.
pub(crate) trait Equipped {
    fn watchdog() -> Box<dyn Patrol>;

    fn equip(self: &Arc<Self>, control_socket: Option<bool>) -> Result<(), Error>;
}

/// A worker was seen awake at some point in its work, and has been at each round since.
pub(crate) struct Sighting {
    turn: u64,
    in_task: bool,
    pub(crate) since: Tick,
    /// The real time and its CPU time at the second round, so that short tasks cost no system call.
    confirmed: Option<(Instant, Option<Duration>)>,
}

impl Sighting {
    pub(crate) fn is_of(&self, turn: u64, in_task: bool) -> bool {
        (self.turn, self.in_task) == (turn, in_task)
    }

    pub(crate) fn was_confirmed(&self) -> bool {
        self.confirmed.is_some()
    }

    pub(crate) fn cpu_share(&self, thread: OsThread) -> Option<f64> {
        let (at, cpu_then) = self.confirmed.filter(|(at, _)| at.elapsed() >= QUICKEST_ROUND)?;
        Some(thread.cpu_time()?.saturating_sub(cpu_then?).div_duration_f64(at.elapsed()).min(1.0))
    }
}

impl Member {
    fn sight(&mut self, now: Tick, even_between_tasks: bool) {
        let view = self.desk.seat.view();
        let (turn, in_task) = (view.turn, !view.tasks.is_empty());
        match &mut self.sighting {
            _ if !in_task && !even_between_tasks => self.sighting = None,
            Some(seen) if seen.is_of(turn, in_task) => {
                let cpu_time = || self.os_thread?.cpu_time();
                seen.confirmed.get_or_insert_with(|| (Instant::now(), cpu_time()));
            }
            _ => self.sighting = Some(Sighting { turn, in_task, since: now, confirmed: None }),
        }
    }
}

impl Core {
    /// Called by a worker as it starts, wakes or leaves.
    pub(super) fn note_activity(&self) {
        // Without a timekeeper only ages and retirement wait, and the next call tries again.
        let _refused = self.alarm.ring_by(self.clock().now().plus(self.round_interval()));
    }

    /// Makes the round if it is due, and returns when the next is.
    pub(super) fn make_round(&self, now: Tick) -> Tick {
        // A manual clock can jump while a worker is merely on its way to sleep.
        let is_real = matches!(self.clock(), Clock::Real { .. });
        let mut roster = self.roster.lock();
        if is_real && now < roster.next_patrol && roster.lifecycle != Lifecycle::Terminated {
            return roster.next_patrol;
        }
        roster.next_patrol = now.plus(self.round_interval());
        let parked: HashSet<_> = roster.parked.iter().map(|(desk, _)| Arc::as_ptr(desk)).collect();
        for member in &mut roster.members {
            member.sight(now, is_real && !parked.contains(&Arc::as_ptr(&member.desk)));
        }
        roster.leaving.iter_mut().for_each(|member| member.sight(now, is_real));

        self.lanes.iter().for_each(|(lane, queue)| roster.queue_ages[lane].note(queue, now));
        let popped = self.lanes.popped();
        let still =
            roster.queue_still.filter(|&(before, _)| before == popped).unwrap_or((popped, now));
        roster.queue_still = Some(still).filter(|_| !self.lanes.is_empty());
        roster.timing.relax();
        self.refresh_limit(&roster);

        let next = if parked.len() < roster.members.len() + roster.leaving.len() {
            roster.next_patrol
        } else {
            Tick::NEVER
        };
        drop(roster);
        self.patrol(now);
        next
    }

    pub(crate) fn patrol(&self, now: Tick) {
        self.watchdog.patrol(self, now);
    }

    fn round_interval(&self) -> Duration {
        (self.stall_after / 4).clamp(QUICKEST_ROUND, ROUND_EVERY)
    }
}
