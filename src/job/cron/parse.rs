//! A whole schedule from one text, as a configuration has it.

use std::str::FromStr;

use jiff::tz::TimeZone;

use super::field::{Field, WEEKDAY};
use super::text::Pasted;
use super::{dialect, period, zone};
use crate::job::Schedule;
use crate::util::Error;

const FORMS: &str = "a period such as \"every 1h 30m\", or a cron expression and its time zone \
                     such as \"30 2 * * * Europe/Berlin\"";

/// Reads a period, as for [`Schedule::every`], or an expression and its zone, as for
/// [`Schedule::cron`]. Needs the feature `cron`.
///
/// A period follows `every` or `@every`, in units from nanoseconds to weeks; a day is 24 hours. A
/// zone goes behind the expression, or in front after `CRON_TZ=`. None is assumed.
///
/// ```
/// use steadypool::Schedule;
///
/// for text in ["every 1h 30m", "@every 90s", "30 2 * * * Europe/Berlin", "CRON_TZ=UTC @daily"] {
///     let _schedule = text.parse::<Schedule>()?.stop_after_failures(10);
/// }
/// let error = "30 2 * * *".parse::<Schedule>().unwrap_err();
/// assert!(error.to_string().contains("has no time zone"));
/// # Ok::<(), steadypool::Error>(())
/// ```
impl FromStr for Schedule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let pasted = Pasted::read(text);
        let (words, name) = (&pasted.words[..], pasted.zones.first());
        let schedule = match (name, name.and_then(|name| pasted.zone_other_than(name))) {
            (Some(one), Some(other)) => Err(format!("has two time zones, {one:?} and {other:?}")),
            _ if let Some(period) = period::after_every(words) => {
                name.copied().map(zone::find).transpose()?;
                period::read(period).map(Self::every)
            }
            _ if period::read(words).is_ok() => Err(r#"needs "every" in front"#.to_owned()),
            _ if words.first().is_none_or(|word| word.starts_with(char::is_alphabetic)) => {
                Err(format!("must be {FORMS}"))
            }
            (Some(name), None) => Self::from_words(words, zone::find(name)?),
            (None, _) => Err(fault_without_zone(words)),
        };
        schedule.map_err(|why| Error::invalid(format_args!("the schedule {text:?} {why}")))
    }
}

/// What is most wrong with a cron expression in which no zone was found.
fn fault_without_zone(words: &[String]) -> String {
    // A mistyped zone would be taken for a sixth field, and another field be blamed.
    let may_be_zone = |word: &&String| {
        word.starts_with(|c: char| c.is_alphabetic() || "+-(".contains(c))
            && Field::read(&WEEKDAY, word).is_err()
    };
    let (fields, rest) =
        words.split_at(words.len() - words.iter().rev().take_while(may_be_zone).count());
    if !rest.is_empty() && dialect::read(fields).is_ok() {
        if let [zone, command @ ..] = rest
            && zone::is_name(zone)
            && !command.is_empty()
        {
            return format!(
                "has {:?} after its time zone; leave out any command",
                command.join(" ")
            );
        }
        let last = rest.join(" ");
        return format!("ends in {last:?}, but its time zone must be {}", zone::CHOICES);
    }
    let fault = Schedule::from_words(words, TimeZone::UTC).err();
    fault.unwrap_or_else(|| format!("has no time zone; end it with {}", zone::CHOICES))
}

/// Reads a string, as [`FromStr`] does. Needs the features `cron` and `serde`.
///
/// ```
/// # use steadypool::Schedule;
/// let schedules: Vec<Schedule> = serde_json::from_str(r#"["every 5m", "@daily UTC"]"#)?;
/// # Ok::<(), serde_json::Error>(())
/// ```
#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Schedule {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl serde::de::Visitor<'_> for Text {
            type Value = Schedule;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(FORMS)
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Schedule, E> {
                text.parse().map_err(E::custom)
            }
        }

        deserializer.deserialize_str(Text)
    }
}
