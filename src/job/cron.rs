//! Cron expressions, by way of `croner` and `jiff`.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule};
use croner::{Cron, JobType};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ZonedDateTime};

use super::schedule::{Calendar, LONG_MEMORY, Rhythm, Schedule};
use crate::util::{Error, Line};

const FIELDS: [&str; 7] =
    ["second", "minute", "hour", "day of month", "month", "day of week", "year"];
/// A job with wildcards follows the clock back once it has gone further than this, or it would be
/// silent for as long.
const SHORT_MEMORY: Duration = Duration::from_secs(5 * 60);

impl Schedule {
    /// Runs at the times of a cron `expression` in an IANA time `zone`. Needs the feature `cron`.
    ///
    /// The dialect is crontab's: five fields, 0 and 7 both Sunday, and either day field enough
    /// unless one starts with `*`, as `*/2` does. A seconds field in front, a year after both,
    /// `@daily` and its kin, `L` and `#` work too.
    ///
    /// When daylight saving skips a fixed time, the job runs as the gap ends; when it repeats one,
    /// the job runs on the first pass. A wildcard or step in the time of day follows real time.
    ///
    /// # Errors
    ///
    /// If a field is bad, the zone is unknown, or the date never comes.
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
        let fields: Vec<_> = expression.trim_start_matches('\u{feff}').split_whitespace().collect();
        let refuse =
            |why: String| Error::new(format_args!("the cron expression {expression:?} {why}"));
        let cron = parse(&fields).map_err(|error| refuse(explain(&fields, &error)))?;
        let rule = "be an IANA name such as \"Europe/Berlin\" or \"UTC\"";
        let zone = find_zone(zone.trim()).ok_or(Error::setting("the time zone", zone, rule))?;

        let is_fixed = cron.determine_job_type() == JobType::FixedTime;
        let memory = if is_fixed { LONG_MEMORY } else { SHORT_MEMORY };
        let after = Arc::new(move |time| next_after(&cron, &zone, time));
        if after(UNIX_EPOCH).is_none() {
            return Err(refuse("names a date that never comes".to_owned()));
        }
        Ok(Self::new(Rhythm::Calendar(Calendar { after, memory, is_users: false })))
    }
}

/// The system's database comes first, being the one that gets updates, but it may be partial.
fn find_zone(name: &str) -> Option<TimeZone> {
    let zone = TimeZone::get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    zone.ok().filter(|zone| !zone.is_unknown())
}

fn parse(fields: &[&str]) -> Result<Cron, CronError> {
    // To crontab a day field that starts with `*` is unrestricted; to croner `*/2` is restricted.
    let mut day_fields = fields.iter().skip(if fields.len() > 5 { 3 } else { 2 }).step_by(2);
    let needs_both_days = day_fields.any(|field| field.starts_with('*'));
    // By default croner takes `30 2,14 * * *` for an interval, and would lose a run in a gap.
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.dom_and_dow(needs_both_days).build().parse(&fields.join(" "))
}

/// croner does not say which field is bad, so each is tried alone among wildcards.
fn explain(fields: &[&str], error: &CronError) -> String {
    let names = match fields.len() {
        5 => &FIELDS[1..6],
        6 | 7 => &FIELDS[..fields.len()],
        1 if fields[0].starts_with('@') => {
            return "is not one of @hourly, @daily, @weekly, @monthly and @yearly".to_owned();
        }
        count => return format!("has {count} fields, but needs 5: {}", FIELDS[1..6].join(", ")),
    };
    let alone = |index: usize| {
        let mut trial = vec!["*"; fields.len()];
        trial[index] = fields[index];
        let error = parse(&trial).err()?.to_string();
        Some(format!("has a bad {} field, {:?}: {}", names[index], fields[index], Line(&error)))
    };
    let bad_field = (0..fields.len()).find_map(alone);
    bad_field.unwrap_or_else(|| format!("is not valid: {}", Line(&error.to_string())))
}

fn next_after(cron: &Cron, zone: &TimeZone, time: SystemTime) -> Option<SystemTime> {
    // Cron has no fractions, so what is after the whole second is after `time`.
    let second = Timestamp::new(Timestamp::try_from(time).ok()?.as_second(), 0).ok()?;
    let next = cron.find_next_occurrence(&ZonedDateTime::new(second, zone.clone()), false).ok()?;
    next.timestamp().try_into().ok()
}
