//! The times that an expression's fields stand for, found by croner.

use std::time::SystemTime;

use croner::parser::{CronParser, FixedTimeRule};
use croner::{Cron, JobType};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::dialect::Fields;
use crate::util::Line;

pub(super) struct Times {
    /// One for all months, or one for each length of month in which there is a day to run.
    crons: Vec<(Option<u32>, Cron)>,
    zone: TimeZone,
}

impl Times {
    pub(super) fn new(fields: &Fields, zone: TimeZone) -> Result<Self, String> {
        // By default croner takes `30 2,14 * * *` for an interval, and would lose a run in a gap.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard);
        let parser = parser.dom_and_dow(!fields.takes_either_day()).build();
        let lengths = match fields.day().depends_on_month_length() {
            true => Vec::from_iter((28..=31).map(Some)),
            false => vec![None],
        };
        let mut crons = Vec::new();
        for length in lengths {
            let spelled = fields.0.iter().map(|field| field.spell(length.unwrap_or(31)));
            let mut spelled = Vec::from_iter(spelled);
            if spelled[3].is_empty() {
                if !fields.takes_either_day() {
                    continue;
                }
                // The day of the week alone is left.
                spelled[3].push('*');
            }
            let cron = parser.parse(&spelled.join(" "));
            let cron = cron.map_err(|error| format!("is not valid: {}", Line(&error.to_string())));
            crons.push((length, cron?));
        }
        Ok(Self { crons, zone })
    }

    /// Whether the time of day has no wildcard or step.
    pub(super) fn is_fixed(&self) -> bool {
        self.crons.iter().all(|(_, cron)| cron.determine_job_type() == JobType::FixedTime)
    }

    pub(super) fn after(&self, time: SystemTime) -> Option<SystemTime> {
        // Cron has no fractions, so what is after the whole second is after `time`.
        let whole = |time: Timestamp| {
            Some(ZonedDateTime::new(Timestamp::new(time.as_second(), 0).ok()?, self.zone.clone()))
        };
        let start = whole(time.try_into().ok()?)?;
        let mut searches = Vec::from_iter(self.crons.iter().filter_map(|(length, cron)| {
            Some((cron.find_next_occurrence(&start, false).ok()?, length, cron))
        }));
        loop {
            let soonest = (0..searches.len()).min_by_key(|&index| searches[index].0.timestamp())?;
            let (found, length, cron) = searches.swap_remove(soonest);
            if length.is_none_or(|length| length == found.days_in_month() as u32) {
                return found.timestamp().try_into().ok();
            }
            // It was spelled for months of another length, so it goes on from the next.
            let end = whole(found.last_of_month().ok()?.end_of_day().ok()?.timestamp())?;
            let next = cron.find_next_occurrence(&end, false).ok();
            searches.extend(next.map(|next| (next, length, cron)));
        }
    }
}
