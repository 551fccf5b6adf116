//! `steadypool cron`: the times at which the library would run a job.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use steadypool::Schedule;

use crate::{args, output};

pub fn list(args: &args::Cron) -> Result<()> {
    let schedule = Schedule::cron(&args.expression, &args.zone)?;
    let zone = match args.zone.trim() {
        name if name.eq_ignore_ascii_case("local") => TimeZone::try_system()?,
        name => TimeZone::get(name)?,
    };
    let after = args.after.map_or(Ok(SystemTime::now()), SystemTime::try_from)?;
    let line = |time| -> Result<String> {
        let time = Timestamp::try_from(time)?;
        let local = ZonedDateTime::new(time, zone.clone());
        Ok(format!("{}  {time}", local.strftime("%a %Y-%m-%d %H:%M:%S %:z")))
    };
    let lines = schedule.upcoming(after).take(args.count.into()).map(line);
    let lines = lines.collect::<Result<Vec<_>>>()?;
    ensure!(!lines.is_empty(), "the cron expression {:?} has no times left", args.expression);
    output::print(lines)
}
