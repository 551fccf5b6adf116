//! The period of `every 1h 30m`, read by jiff.

use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::util::Line;

/// The rest of `words`, if they begin with `every` or `@every`.
pub(super) fn after_every(words: &[String]) -> Option<&[String]> {
    let (first, rest) = words.split_first()?;
    first.strip_prefix('@').unwrap_or(first).eq_ignore_ascii_case("every").then_some(rest)
}

/// An error is the rest of a sentence that starts with the whole text.
pub(super) fn read(words: &[String]) -> Result<Duration, String> {
    let words = words.iter().filter(|word| !word.eq_ignore_ascii_case("and"));
    let text = Vec::from_iter(words.map(String::as_str)).join(" ");
    check_ambiguity(&text).map_err(|why| format!("is ambiguous: {why}"))?;
    length(&tidy(&text))
        .map_err(|why| format!("needs a period such as 90s or 1h30m: {}", Line(&why)))
}

fn check_ambiguity(text: &str) -> Result<(), &'static str> {
    let first_unit = text.split(|c: char| !c.is_alphabetic()).find(|unit| !unit.is_empty());
    let is_thousands = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count() == 3;
    if first_unit == Some("M") {
        Err(r#""M" may be minutes or months; write "min", or a cron expression for months"#)
    } else if text.split(',').skip(1).any(is_thousands) {
        Err("a comma may mark thousands or a fraction; leave it out, or write a point")
    } else {
        Ok(())
    }
}

/// Spells `Hour` and `1H,30M` as jiff takes them.
fn tidy(text: &str) -> String {
    let is_bare_unit = !text.is_empty() && text.chars().all(char::is_alphabetic);
    let mut tidy = String::from(if is_bare_unit { "1 " } else { "" });
    for c in text.chars() {
        let parts_units = c == ',' && tidy.ends_with(char::is_alphabetic);
        tidy.push(if parts_units { ' ' } else { c.to_ascii_lowercase() });
    }
    tidy
}

fn length(text: &str) -> Result<Duration, String> {
    if text.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return Err("it has no unit".to_owned());
    }
    // Only a `Span` has days and weeks.
    let span = text.parse::<Span>().map_err(|error| match stray_word(text) {
        Some(word) => {
            format!("{word:?} is no unit; a day or a time of day takes a cron expression")
        }
        None => error.to_string(),
    })?;
    if span.get_years() != 0 || span.get_months() != 0 {
        return Err("months and years vary in length, so write a cron expression".to_owned());
    }
    let length = span.to_duration(SpanRelativeTo::days_are_24_hours());
    match length.map_err(|error| error.to_string())? {
        length if length > SignedDuration::ZERO => Ok(length.unsigned_abs()),
        _ => Err("it must be more than zero".to_owned()),
    }
}

/// Of `monday`, jiff would say that it has read a month, and that "nday" remains.
fn stray_word(text: &str) -> Option<&str> {
    let mut words = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.find(|word| format!("1{word}").parse::<Span>().is_err())
}
