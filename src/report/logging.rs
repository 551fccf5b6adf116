//! The way to the log: through folding, off the clock thread, and under the watchdog's eye.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::sink::{self, Level};
use super::{HANDLER, Key, LOGGER, Reporter};
use crate::failure::{Failure, Likeness, Origin};
use crate::registry::Activity;
use crate::time::Tick;
use crate::util::{Count, Line, stderr};

impl Reporter {
    /// Logs news that is no failure, such as a recovery. In a flood most is skipped, and never
    /// made.
    pub(crate) fn notice<N: Display>(&self, origin: &Origin, news: impl FnOnce() -> N) {
        if let Some(text) = self.word_notice(origin, None, news) {
            let origin = origin.clone();
            self.log(move || sink::write_notice(&origin, &text));
        }
    }

    /// Returns `None` if the notice is skipped.
    pub(super) fn word_notice<N: Display>(
        &self,
        origin: &Origin,
        about: Option<&Likeness>,
        news: impl FnOnce() -> N,
    ) -> Option<String> {
        let now = self.now();
        let skipped = self.folds.lock().admit_notice(about, now)?;
        Some(self.notice_text(origin, &news(), skipped))
    }

    fn notice_text(&self, origin: &Origin, news: &dyn Display, skipped: u64) -> String {
        let task = if origin.is_pool { String::new() } else { format!("{} in ", origin.task) };
        let mut text = format!("{task}pool \"{}\" {news}", Line(&self.name));
        if skipped > 0 {
            text += &format!(" ({} skipped)", Count(skipped, "earlier notice"));
        }
        text
    }

    pub(super) fn write(&self, failure: Failure) {
        let likeness = Likeness::of(&failure);
        self.write_like(failure, &likeness, None);
    }

    /// Logs `failure`, or counts it if it is one of a flood, and then strikes `key` off the
    /// backlog.
    pub(super) fn write_like(&self, failure: Failure, likeness: &Likeness, key: Option<Key>) {
        let (now, alarm, backlog) = (self.now(), &self.registry.alarm, Arc::clone(&self.backlog));
        let strike_off = move || drop(key.map(|key| backlog.remove(key)));
        let folded = self.folds.lock().fold(&failure, likeness, now);
        match folded {
            None if self.avoids_logger(&failure) => stderr::write(failure),
            None => {
                return self
                    .log(move || (sink::write(Level::Error, &failure, &failure), strike_off()).0);
            }
            // With no thread to close windows on time, each report closes those that have ended.
            Some((due, _)) if alarm.ring_by(due).is_err() => self.write_summaries(now),
            Some(_) => {}
        }
        strike_off();
    }

    pub(super) fn write_summaries(&self, due_by: Tick) {
        let summaries = self.folds.lock().close(due_by);
        for (text, latest) in summaries {
            if self.avoids_logger(&latest) {
                stderr::write(text);
            } else {
                self.log(move || sink::write(Level::Error, &latest, &text));
            }
        }
    }

    /// Whether the logger is at fault, or began the trouble. A slow logger and a slow handler would
    /// otherwise keep each other busy with reports of the other's stalls.
    fn avoids_logger(&self, failure: &Failure) -> bool {
        match failure.notes().culprit {
            Some(HANDLER) => self.handler_has_loggers_fault.load(Ordering::Relaxed),
            culprit => culprit == Some(LOGGER),
        }
    }

    pub(super) fn log(&self, write: impl FnOnce() + Send + 'static) {
        let registry = Arc::clone(&self.registry);
        self.logging.run(move || registry.watch(Activity::Callback(LOGGER, None), write));
    }
}
