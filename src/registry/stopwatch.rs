//! A pool's time without that for which the process was stopped. Ages are measured in this.

use std::time::Duration;

use crate::time::Tick;

/// A reading that is later than this finds that the process has not been running.
const MOST_LATE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Default)]
pub(crate) struct Stopwatch {
    /// When it was last read, and what it showed.
    pub(crate) last: Tick,
    pub(crate) watched: Tick,
    /// When the next reading is due. If none is, all time counts.
    pub(crate) owed: Option<Tick>,
    was_late: bool,
}

impl Stopwatch {
    /// Returns the watched time.
    pub(crate) fn read(&mut self, now: Tick) -> Tick {
        let missed = self.owed.filter(|&owed| now.since(owed) > MOST_LATE);
        let counts_until = match (missed, std::mem::replace(&mut self.was_late, missed.is_some())) {
            (None, _) => now,
            // The stop may have begun just after the last reading.
            (Some(_), false) => self.last,
            // On a machine so busy that every reading is late, things must still age.
            (Some(owed), true) => owed,
        };
        self.watched = self.watched.plus(counts_until.since(self.last));
        self.last = self.last.max(now);
        self.watched
    }

    /// When it will show `watched`, unless the process is stopped.
    pub(crate) fn reaches(&self, watched: Tick) -> Tick {
        self.last.plus(watched.since(self.watched))
    }
}
