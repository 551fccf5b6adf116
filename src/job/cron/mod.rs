//! Cron expressions and schedules as text, by way of `croner` and `jiff`.
//!
//! `text` finds the fields in what was pasted. `field` reads each, `dialect` refuses what
//! schedulers disagree on, and `times` finds the times of the rest. `period` reads what follows
//! `every`, `zone` finds time zones, and `parse` takes a whole schedule from one text.

mod dialect;
mod field;
mod parse;
mod period;
mod text;
mod times;
mod zone;

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use jiff::tz::TimeZone;

use self::text::Pasted;
use self::times::Times;
use super::schedule::{Calendar, LONG_MEMORY, Rhythm, Schedule};
use crate::util::Error;

/// A job with wildcards follows the clock back once it has gone further than this, or it would be
/// silent for as long.
const SHORT_MEMORY: Duration = Duration::from_secs(5 * 60);

impl Schedule {
    /// Runs at the times of a cron `expression` in a time `zone`: an IANA name, or `local` for
    /// the one that the system has now. Needs the feature `cron`.
    ///
    /// It reads what crontab, Kubernetes, Quartz and Spring take: five fields, or six with seconds
    /// in front, or seven with a year behind; names, steps, ranges that wrap, `?`, `L`, `W` and
    /// `#`; `@daily` and its kin, and `@every 90s`. Quotes, comments and a command with a path are
    /// ignored. A zone in the expression, as after `CRON_TZ=`, must be the same as `zone`.
    ///
    /// Sunday is 0 or 7. As in crontab, either day field is enough unless one is `*`. `+` before
    /// the day of the week asks for both.
    ///
    /// When daylight saving skips a fixed time, the job runs as the gap ends; when it repeats one,
    /// the job runs on the first pass. A wildcard or step in the time of day follows real time.
    ///
    /// # Errors
    ///
    /// If a field is bad, the zone is unknown, or the date never comes. Also if schedulers disagree
    /// on the expression, as on `0 0 9 ? * 2-6` or `0 0 */2 * MON`; the error then gives each
    /// meaning's spelling.
    ///
    /// ```
    /// use std::time::{Duration, UNIX_EPOCH};
    ///
    /// let nightly = steadypool::Schedule::cron("30 2 * * *", "Europe/Berlin")?;
    /// let first = nightly.upcoming(UNIX_EPOCH).next();
    /// assert_eq!(first, Some(UNIX_EPOCH + Duration::from_secs(90 * 60)));
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn cron(expression: &str, zone: &str) -> Result<Self, Error> {
        let refuse =
            |why: String| Error::invalid(format_args!("the cron expression {expression:?} {why}"));
        let pasted = Pasted::read(expression);
        let (name, zone) = (zone.trim(), zone::find(zone)?);
        if let Some(own) = pasted.zone_other_than(name) {
            let why = format!("is in the zone {own:?}, but {name:?} was given; make them the same");
            return Err(refuse(why));
        }
        Self::from_words(&pasted.words, zone).map_err(refuse)
    }

    /// An error is the rest of a sentence that starts with the text.
    fn from_words(words: &[String], zone: TimeZone) -> Result<Self, String> {
        if let Some(period) = period::after_every(words) {
            return period::read(period).map(Self::every);
        }
        let times = Times::new(&dialect::read(words)?, zone)?;
        if times.after(UNIX_EPOCH).is_none() {
            return Err("names a date that never comes".to_owned());
        }
        let memory = if times.is_fixed() { LONG_MEMORY } else { SHORT_MEMORY };
        let after = Arc::new(move |time| times.after(time));
        Ok(Self::new(Rhythm::Calendar(Calendar { after, memory, is_users: false })))
    }
}
