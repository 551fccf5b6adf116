//! One row per feature: steadypool beside a peer that has it, or beside what a user would write by
//! hand. steadypool must be no slower.

mod admission;
mod by_hand;
mod context;
mod dump;
mod failures;
mod file_hashes;
mod interfaces;
mod limits;
mod many;
mod metrics;
mod overflow;
mod periodic;
mod sqlite;
mod trial;

pub use self::metrics::install_recorder;
use self::trial::Trial;
use crate::rows::{Need, Row, Setup, Workload};

/// The peer name for code written by hand on [`Trial::plain`].
const BY_HAND: &str = "executors-by-hand";
/// The same code, on that crate's work-stealing pool. Every row with the one runs the other too.
const BY_HAND_STEALING: &str = "stealing-by-hand";

/// Gives the nanoseconds per task of each round.
type Side = fn(Trial) -> Vec<f64>;

pub struct Feature {
    name: &'static str,
    title: &'static str,
    /// Per round.
    tasks: usize,
    own: Side,
    /// More than one where it is not plain which is best.
    peers: &'static [(&'static str, Side)],
}

pub fn rows() -> impl Iterator<Item = Row> {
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
    tables.into_iter().flat_map(|(table, needs)| {
        table.iter().map(move |f| Row { needs, ..Row::new(f.name, f.title, Workload::Feature(f)) })
    })
}

impl Feature {
    pub fn peers(&self) -> impl Iterator<Item = &'static str> {
        let listed = self.peers.iter().map(|&(name, _)| name);
        listed.clone().chain(listed.filter(|&name| name == BY_HAND).map(|_| BY_HAND_STEALING))
    }

    /// `None` if `contender` has no side in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let stealing = contender == BY_HAND_STEALING;
        let side = match if stealing { BY_HAND } else { contender } {
            crate::contenders::SUBJECT => self.own,
            peer => self.peers.iter().find(|&&(name, _)| name == peer)?.1,
        };
        Some(side(Trial { setup, tasks: self.tasks, stealing }))
    }
}
