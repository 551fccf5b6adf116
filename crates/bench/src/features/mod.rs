//! One row per feature: steadypool beside a peer that has it, or beside what a user would write by
//! hand. steadypool must be no slower.

mod admission;
mod by_hand;
mod context;
mod dump;
mod failures;
mod feature;
mod file_hashes;
mod interfaces;
mod limits;
mod many;
mod metrics;
mod overflow;
mod periodic;
mod sqlite;
mod trial;

pub use self::feature::Feature;
pub use self::metrics::install_recorder;
use crate::need::Need;

pub fn all() -> impl Iterator<Item = (&'static Feature, Option<Need>)> {
    let tables = [
        (interfaces::ROWS, None),
        (context::ROWS, None),
        (metrics::ROWS, Some(Need::MetricsBuild)),
        (admission::ROWS, None),
        (overflow::ROWS, None),
        (limits::ROWS, None),
        (failures::ROWS, None),
        (many::ROWS, None),
        (periodic::ROWS, Some(Need::Linux)),
        (dump::ROWS, None),
        (file_hashes::ROWS, None),
        (sqlite::ROWS, None),
    ];
    tables.into_iter().flat_map(|(table, needs)| table.iter().map(move |feature| (feature, needs)))
}
