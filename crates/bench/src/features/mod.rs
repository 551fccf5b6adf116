//! One row per feature: steadypool beside a peer that has it, or beside what a user would write by
//! hand. steadypool must be no slower, unless the row sets a target of its own.

mod admission;
mod by_hand;
mod context;
mod cron;
mod dump;
mod failures;
mod feature;
mod file_hashes;
mod futures;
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
use crate::row::Row;

pub fn rows() -> impl Iterator<Item = Row> {
    let tables: [(_, &[Need]); _] = [
        (interfaces::ROWS, &[]),
        (context::ROWS, &[]),
        (metrics::ROWS, &[Need::MetricsBuild]),
        (admission::ROWS, &[]),
        (overflow::ROWS, &[]),
        (limits::ROWS, &[]),
        (failures::ROWS, &[]),
        (many::ROWS, &[]),
        (periodic::ROWS, &[Need::Linux]),
        (dump::ROWS, &[]),
        (file_hashes::ROWS, &[]),
        (sqlite::ROWS, &[]),
    ];
    let level = tables
        .into_iter()
        .flat_map(|(table, needs)| table.iter().map(move |it| Row { needs, ..it.row() }));
    level.chain(futures::rows()).chain(cron::rows())
}
