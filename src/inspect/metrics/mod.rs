//! Publishes a pool's figures through the `metrics` facade, from snapshots and never per task.
//!
//! `figures` says what they are, `series` how each sort reaches the recorder, and `namesakes` how
//! pools of one name share their gauges. This file decides when, and on which thread.

mod figures;
mod namesakes;
mod series;

use std::time::Duration;

use figures::History;
use series::Figures;

use super::{Snapshot, Watchdog};
use crate::pool::Core;
use crate::registry::Activity;
use crate::report::RECORDER;
use crate::time::{Offload, Tick, on_clock_thread};
use crate::util::{Condvar, Deadline, Mutex};

/// How often figures that have not changed are written again, while the pool is busy or in trouble.
/// An exporter may drop a series that is left alone, and its alert would end with it.
const REFRESH_EVERY: Duration = Duration::from_secs(1);
/// How long the end of a pool waits for a recorder that is still busy with earlier figures.
const LAST_WRITES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Publisher {
    turn: Mutex<Turn>,
    /// With `turn`: the figures are back.
    turn_ended: Condvar,
    recording: Offload,
}

#[derive(Default)]
struct Turn {
    /// Taken out while the recorder is called, so that it runs under no lock.
    published: Option<Published>,
    /// Whoever has them must publish again, for a caller that could not wait.
    is_owed: bool,
    /// They show trouble that lasts, in a pool that has not ended.
    need_refreshing: bool,
}

#[derive(Default)]
struct Published {
    figures: Figures,
    history: History,
    refresh_at: Tick,
    /// The pool had ended, so its gauges no longer count towards those of its namesakes.
    has_ended: bool,
}

impl Publisher {
    pub(crate) fn start(&self, core: &Core) {
        core.sampler.start();
        self.turn.lock().published = Some(Published::default());
        self.publish(core, false);
    }

    /// Returns how soon it must be called again, even if the pool is idle.
    pub(super) fn tick(&self, core: &Core) -> Duration {
        let is_routine = on_clock_thread();
        let timeout = if is_routine { Duration::ZERO } else { LAST_WRITES };
        if !self.recording.wait(Deadline::after(timeout)) {
            return Duration::ZERO;
        }
        let core = core.to_arc();
        self.recording.run(move || core.extension::<Watchdog>().metrics.publish(&core, is_routine));
        // This may be the verdict on earlier figures, but writing new ones wakes the watchdog.
        if self.turn.lock().need_refreshing { REFRESH_EVERY } else { Duration::MAX }
    }

    fn publish(&self, core: &Core, is_routine: bool) {
        let Some(mut published) = self.take_turn(core) else { return };
        // Before the snapshot, which must show whatever has woken the watchdog for this.
        let reports = core.reporter().report_counts();
        let snapshot = Snapshot::of(core);
        let (figures, shows_trouble) = figures::of(&snapshot, &reports, &mut published.history);
        // Calling the recorder wakes the watchdog, so on an idle pool the two would never rest.
        // Futures that merely wait leave it idle, though they count as running.
        let is_busy = snapshot.threads.iter().any(|thread| thread.tasks().next().is_some());
        let is_stale = !is_routine || snapshot.now >= published.refresh_at;
        let has_ended = core.lifecycle.is_terminated();
        let has_news = figures != published.figures || has_ended != published.has_ended;
        if !is_routine || is_busy || has_news || (is_stale && shows_trouble) {
            let record = || series::record(core, &figures, &published.figures, is_stale);
            core.reporter().call(RECORDER, record);
            if is_stale {
                published.refresh_at = snapshot.now.plus(REFRESH_EVERY);
            }
        }
        let ended = Turn {
            published: Some(Published { figures, has_ended, ..published }),
            is_owed: false,
            need_refreshing: shows_trouble && !has_ended,
        };
        let Turn { is_owed, .. } = std::mem::replace(&mut *self.turn.lock(), ended);
        self.turn_ended.notify_all();
        if is_owed {
            self.publish(core, true);
        }
    }

    /// Returns the figures last published, unless another call has them. During a shutdown no later
    /// call may come, so this one waits for the other, and failing that leaves its work to it.
    fn take_turn(&self, core: &Core) -> Option<Published> {
        let is_recorder = |it: &Activity| matches!(it, Activity::Callback(RECORDER, _));
        if core.lifecycle.shutdown_began().is_none() || core.registry().is_inside(is_recorder) {
            return self.turn.lock().published.take();
        }
        let by = Deadline::after(if on_clock_thread() { Duration::ZERO } else { LAST_WRITES });
        let mut turn = self
            .turn_ended
            .wait_for(self.turn.lock(), by, |it| it.published.is_some() || it.is_owed);
        turn.is_owed = turn.published.is_none();
        turn.published.take()
    }
}
