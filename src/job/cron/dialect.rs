//! Which word is which field, and where schedulers disagree on what the fields mean.
//!
//! Five fields are crontab's or Kubernetes'. With seconds, an expression may be Quartz's, Spring's
//! or an extended crontab's. It is refused unless all those that take it agree.

use super::field::{
    DAY, Entry, Field, HOUR, MINUTE, MONTH, SECOND, Span, Unit, WEEKDAY, YEAR, weekday_name,
};

const UNITS: [&Unit; 7] = [&SECOND, &MINUTE, &HOUR, &DAY, &MONTH, &WEEKDAY, &YEAR];

/// From the second to the year.
pub(super) struct Fields(pub(super) Vec<Field>);

impl Fields {
    pub(super) fn day(&self) -> &Field {
        &self.0[3]
    }

    fn weekday(&self) -> &Field {
        &self.0[5]
    }

    /// Whether a day that matches only one of the two day fields is enough.
    pub(super) fn takes_either_day(&self) -> bool {
        let (day, weekday) = (self.day(), self.weekday());
        day.is_restricted() && weekday.is_restricted() && !weekday.needs_both_days
    }
}

/// An error is the rest of a sentence that starts with the expression.
pub(super) fn read(words: &[String]) -> Result<Fields, String> {
    let mut words = Vec::from_iter(words.iter().map(String::as_str));
    if words.first().is_some_and(|word| word.starts_with('@')) {
        words = expand_macro(&words)?.split(' ').collect();
    }
    let has_seconds = words.len() > 5;
    match words.len() {
        5 => words.insert(0, "0"),
        6 | 7 => {}
        count => {
            let names = UNITS.map(|unit| unit.name)[1..6].join(", ");
            let hint = if count > 7 { "; give one expression, with no command" } else { "" };
            return Err(format!("has {count} fields, but needs 5: {names}{hint}"));
        }
    }
    words.resize(7, "*");

    // Amazon's fields would otherwise be blamed one by one.
    if has_seconds && [words[2], words[4]].contains(&"?") {
        return Err("has \"?\" outside the day fields; six fields start with the second, so if \
                    these end with the year, put \"0\" in front"
            .to_owned());
    }
    let is_quartz = has_seconds && [words[3], words[5]].contains(&"?");
    let read_field = |(unit, &word): (&'static Unit, &&str)| {
        let field = Field::read(unit, word).and_then(|field| match word.starts_with('/') {
            // Only Quartz has it. Elsewhere it comes of a stray space, which shifts the fields.
            true if !is_quartz => Err(format!("write \"*{word}\", with no space")),
            _ => Ok(field),
        });
        field.map_err(|why| {
            let may_be_command = has_seconds && [WEEKDAY, YEAR].contains(unit);
            let is_word = word.starts_with(|c: char| c.is_alphabetic() || "/.".contains(c));
            let hint = if may_be_command && is_word { "; leave out any command" } else { "" };
            format!("has a bad {} field, {word:?}: {why}{hint}", unit.name)
        })
    };
    let fields = Fields(UNITS.into_iter().zip(&words).map(read_field).collect::<Result<_, _>>()?);
    let agreed = match has_seconds {
        true => check_days(&fields, words[5], is_quartz),
        false => check_stars(&fields, words[3], words[5]),
    };
    agreed.map(|()| fields).map_err(|why| format!("is ambiguous: {why}"))
}

/// Both day fields must match if one is a star. To crontab that is a field which starts with `*`,
/// and to Kubernetes one with an entry that is `*` with no step.
fn check_stars(fields: &Fields, day: &str, weekday: &str) -> Result<(), String> {
    let is_star = |entry: &Entry| entry.span == Span::All && entry.step.is_none_or(|it| it == 1);
    let has_star = fields.day().entries.iter().chain(&fields.weekday().entries).any(is_star);
    let (both, either) = match (fields.takes_either_day(), has_star) {
        _ if fields.weekday().needs_both_days => return Ok(()),
        (false, false) => ("crontab", "Kubernetes"),
        (true, true) => ("Kubernetes", "crontab"),
        _ => return Ok(()),
    };
    let ranges = (day.replace(['*', '?'], "1-31"), weekday.replace(['*', '?'], "0-6"));
    Err(format!(
        "a day must match both day fields in {both}, but either in {either}; write {day:?} and \
         \"+{weekday}\" for both, or {:?} and {:?} for either",
        ranges.0, ranges.1
    ))
}

fn expand_macro(words: &[&str]) -> Result<&'static str, String> {
    let fields = match &*words[0].to_ascii_lowercase() {
        "@hourly" => "0 * * * *",
        "@daily" | "@midnight" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@yearly" | "@annually" => "0 0 1 1 *",
        name => {
            let hint = if name == "@reboot" { "; to run at the start, use `execute`" } else { "" };
            let known = "@hourly, @daily, @weekly, @monthly, @yearly and @every";
            return Err(format!("is not one of {known}{hint}"));
        }
    };
    match words.get(1) {
        Some(extra) => Err(format!("has {extra:?} after {}; leave out any command", words[0])),
        None => Ok(fields),
    }
}

fn check_days(fields: &Fields, weekday: &str, is_quartz: bool) -> Result<(), String> {
    let entries = &fields.weekday().entries;
    if is_quartz && has_numbered_day(weekday) {
        let named = |sunday| Vec::from_iter(entries.iter().map(|it| named(it, sunday))).join(",");
        let crontab = format!("{:?} as in crontab and Spring", named(0));
        // Quartz has no day 0, and by now a name among the numbers has been counted from 0.
        let is_all_numbers = !weekday.contains(|c: char| c.is_alphabetic() && !"lL".contains(c));
        let quartz = match is_all_numbers && !weekday.contains('0') {
            true => format!("{:?} as in Quartz, or ", named(1)),
            false => String::new(),
        };
        return Err(format!(
            "Sunday is 1 in Quartz, but 0 or 7 elsewhere; write the days as names: {quartz}{crontab}"
        ));
    }
    let is_open_step = |entry: &Entry| {
        matches!((entry.span, entry.step), (Span::All, Some(2..)) | (Span::One(_), Some(_)))
    };
    if entries.iter().any(is_open_step) {
        return Err(format!(
            "the week of {weekday:?} starts on Monday in Spring, but on Sunday elsewhere; list \
             the days by name, as in \"MON,WED,FRI\""
        ));
    }
    if fields.takes_either_day() {
        return Err(format!(
            "a day must match both day fields in Spring, but either in crontab; write \
             \"+{weekday}\" for both, or five fields, with no second, for either"
        ));
    }
    Ok(())
}

/// The numbers after `/` and `#` are not days.
fn has_numbered_day(weekday: &str) -> bool {
    let mut days = weekday.split(',').filter_map(|entry| entry.split(['/', '#']).next());
    days.any(|days| days.contains(char::is_numeric))
}

/// Spells an entry with names, taking the number `sunday` for Sunday.
fn named(entry: &Entry, sunday: u32) -> String {
    let name = |day| weekday_name(day + 7 - sunday);
    let days = match entry.span {
        Span::One(day) => name(day).to_owned(),
        Span::Range(0, 7) => "SUN-SAT".to_owned(),
        Span::Range(start, end) => format!("{}-{}", name(start), name(end)),
        Span::All | Span::BeforeLast(_) => "*".to_owned(),
    };
    let step = entry.step.map(|step| format!("/{step}")).unwrap_or_default();
    format!("{days}{step}{}", entry.suffix)
}
