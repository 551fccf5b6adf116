//! Time zones by name.

use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::util::{Error, Line};

const LOCAL: &str = "local";
pub(super) const CHOICES: &str = r#"an IANA name such as "Europe/Berlin" or "UTC", or "local""#;

pub(super) fn is_name(word: &str) -> bool {
    word.eq_ignore_ascii_case(LOCAL) || in_database(word).is_some()
}

pub(super) fn find(name: &str) -> Result<TimeZone, Error> {
    if name.trim().eq_ignore_ascii_case(LOCAL) {
        return of_system().map_err(|why| {
            let why = Line(&why);
            Error::invalid(format_args!(
                "the local time zone is unknown; name one, or set TZ: {why}"
            ))
        });
    }
    let unknown = || Error::setting("the time zone", name, format_args!("be {CHOICES}"));
    in_database(name.trim()).ok_or_else(unknown)
}

/// Falling back on UTC would run jobs at the wrong hour, with nothing to show why.
fn of_system() -> Result<TimeZone, String> {
    let zone = TimeZone::try_system().map_err(|error| error.to_string())?;
    if zone.is_unknown() { Err("the system has none".to_owned()) } else { Ok(zone) }
}

/// The system's database comes first, being the one that gets updates, but it may be partial.
fn in_database(name: &str) -> Option<TimeZone> {
    let zone = TimeZone::get(name).or_else(|_| TimeZoneDatabase::bundled().get(name));
    zone.ok().filter(|zone| !zone.is_unknown())
}
