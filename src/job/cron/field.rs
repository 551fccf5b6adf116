//! One field of an expression: read in any dialect's spelling, and written in croner's.

/// What a field counts.
#[derive(PartialEq)]
pub(super) struct Unit {
    pub(super) name: &'static str,
    first: u32,
    /// The last before the cycle starts again.
    last: u32,
    names: &'static [&'static str],
}

pub(super) const SECOND: Unit = Unit { name: "second", first: 0, last: 59, names: &[] };
pub(super) const MINUTE: Unit = Unit { name: "minute", ..SECOND };
pub(super) const HOUR: Unit = Unit { name: "hour", last: 23, ..SECOND };
pub(super) const DAY: Unit = Unit { name: "day of month", first: 1, last: 31, names: &[] };
#[rustfmt::skip]
pub(super) const MONTH: Unit = Unit { name: "month", first: 1, last: 12, names: &[
    "JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE",
    "JULY", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER",
]};
pub(super) const WEEKDAY: Unit = Unit {
    name: "day of week",
    first: 0,
    last: 6,
    names: &["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"],
};
pub(super) const YEAR: Unit =
    Unit { name: "year", first: 1970, last: croner::YEAR_UPPER_LIMIT as u32, names: &[] };

impl Unit {
    fn cycle(&self) -> u32 {
        self.last - self.first + 1
    }

    /// Reads a number, or at least three letters of a name.
    fn value(&self, text: &str) -> Result<u32, String> {
        let named = self.names.iter().position(|name| text.len() >= 3 && name.starts_with(text));
        let (first, last) = (self.first, self.last + u32::from(*self == WEEKDAY));
        let value = named.map(|index| first + index as u32).or(number(text));
        value.filter(|value| (first..=last).contains(value)).ok_or_else(|| {
            let or_name = if self.names.is_empty() { "" } else { ", or a name" };
            format!("it takes a number from {first} to {last}{or_name}")
        })
    }

    fn step(&self, text: &str) -> Result<u32, String> {
        let step = number(text).filter(|&step| step > 0).ok_or("a step is a number from 1 up")?;
        if step > self.cycle() {
            return Err(format!(
                "the field starts again after {}, so a step cannot be longer; for a longer \
                 period use `Schedule::every`, or \"@every 90m\" and the like",
                self.cycle()
            ));
        }
        Ok(step)
    }
}

fn number(text: &str) -> Option<u32> {
    let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_digits.then(|| text.parse().unwrap_or(u32::MAX))
}

/// A list of entries, any of which may match.
pub(super) struct Field {
    unit: &'static Unit,
    pub(super) entries: Vec<Entry>,
    /// A day of the week after `+`: the day of the month must match too.
    pub(super) needs_both_days: bool,
}

pub(super) struct Entry {
    pub(super) span: Span,
    pub(super) step: Option<u32>,
    /// `W`, `L` or `#2` and the like, which croner applies.
    pub(super) suffix: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Span {
    All,
    One(u32),
    /// It wraps if it ends before it starts.
    Range(u32, u32),
    /// This many days before the last of the month.
    BeforeLast(u32),
}

impl Field {
    pub(super) fn read(unit: &'static Unit, text: &str) -> Result<Self, String> {
        let text = text.to_ascii_uppercase();
        let both = text.strip_prefix('+').filter(|_| *unit == WEEKDAY);
        let entries = both.unwrap_or(&text).split(',').map(|entry| Entry::read(unit, entry));
        let entries = entries.collect::<Result<_, _>>()?;
        Ok(Self { unit, entries, needs_both_days: both.is_some() })
    }

    /// Whether it limits the days, in the sense of crontab's rule that either day field is enough.
    pub(super) fn is_restricted(&self) -> bool {
        self.entries[0].span != Span::All
    }

    /// croner has no `L-3`, so that is spelled as a date, for one length of month.
    pub(super) fn depends_on_month_length(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry.span, Span::BeforeLast(1..)))
    }

    /// It is empty if nothing is left of the field in a month of this length.
    pub(super) fn spell(&self, month_length: u32) -> String {
        let parts = self.entries.iter().flat_map(|entry| {
            let step = entry.step.map(|step| format!("/{step}")).unwrap_or_default();
            let spans = entry.spans(self.unit, month_length).into_iter();
            spans.map(move |span| format!("{span}{step}{}", entry.suffix))
        });
        Vec::from_iter(parts).join(",")
    }
}

impl Entry {
    fn read(unit: &Unit, text: &str) -> Result<Self, String> {
        // On its own, `L` is the last day of Quartz's week.
        let text = if *unit == WEEKDAY && text == "L" { "SAT" } else { text };
        let (text, suffix) = split_suffix(unit, text)?;
        let (text, step) = match text.split_once('/') {
            Some((text, step)) => (text, Some(unit.step(step)?)),
            None => (text, None),
        };
        let is_lone_day = *unit == DAY && step.is_none();
        let span = match text.split_once('-') {
            None if matches!(text, "*" | "?") || text.is_empty() && step.is_some() => Span::All,
            None if is_lone_day && text == "L" => Span::BeforeLast(0),
            None => Span::One(unit.value(text)?),
            Some(("L", days)) if is_lone_day => {
                let days = number(days).filter(|&days| days < DAY.last);
                Span::BeforeLast(days.ok_or("\"L-\" takes a number of days up to 30")?)
            }
            Some((start, end)) => Span::Range(unit.value(start)?, unit.value(end)?),
        };
        match span {
            Span::Range(start, end) if *unit == YEAR && start > end => {
                Err("a range of years cannot go backwards".to_owned())
            }
            _ if suffix == "W"
                && (step.is_some() || matches!(span, Span::All | Span::Range(..))) =>
            {
                Err("\"W\" follows a single day; Monday to Friday is MON-FRI".to_owned())
            }
            Span::All if !suffix.is_empty() && step.is_none() => {
                Err(format!("{suffix:?} follows a day of the week"))
            }
            _ => Ok(Self { span, step, suffix: suffix.to_owned() }),
        }
    }

    fn spans(&self, unit: &Unit, month_length: u32) -> Vec<String> {
        let range = |start, end| format!("{start}-{end}");
        // Sunday as 7 is 0 when a range starts with it.
        let in_cycle = |value| if value > unit.last { unit.first } else { value };
        match (self.span, self.step) {
            (Span::All, _) => vec!["*".to_owned()],
            (Span::One(value), None) => vec![value.to_string()],
            // Spelled as a range, `0/1` would be a fixed time when the clocks change.
            (Span::One(0), Some(1)) if *unit != WEEKDAY => vec!["*".to_owned()],
            (Span::One(start), Some(_)) => vec![range(in_cycle(start), unit.last)],
            (Span::Range(start, end), _) if start <= end => vec![range(start, end)],
            (Span::Range(start, end), _) if start > unit.last => vec![range(unit.first, end)],
            (Span::Range(start, end), step) => {
                // The step keeps its pace across the wrap.
                let to_wrap = (unit.last + 1 - start).next_multiple_of(step.unwrap_or(1));
                let again = start + to_wrap - unit.cycle();
                let rest = (again <= end).then(|| range(again, end));
                [range(start, unit.last)].into_iter().chain(rest).collect()
            }
            (Span::BeforeLast(0), _) => vec!["L".to_owned()],
            (Span::BeforeLast(days), _) => {
                Vec::from_iter((days < month_length).then(|| (month_length - days).to_string()))
            }
        }
    }
}

fn split_suffix<'a>(unit: &Unit, text: &'a str) -> Result<(&'a str, &'a str), String> {
    let start = match *unit {
        DAY => text.strip_suffix('W').map(str::len),
        WEEKDAY => text.find('#').or(text.strip_suffix('L').map(str::len)),
        _ => None,
    };
    let (text, suffix) = text.split_at(start.unwrap_or(text.len()));
    match suffix.strip_prefix('#') {
        Some(nth) if nth != "L" && !matches!(number(nth), Some(1..=5)) => {
            Err("\"#\" takes a number from 1 to 5".to_owned())
        }
        _ => Ok((text, suffix)),
    }
}

/// The short name of a day of the week, counted from Sunday as 0.
pub(super) fn weekday_name(day: u32) -> &'static str {
    &WEEKDAY.names[day as usize % 7][..3]
}
