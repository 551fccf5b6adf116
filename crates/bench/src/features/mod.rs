//! One row per feature: steadypool beside a peer that has it, or beside what a user would write by
//! hand. steadypool must be no slower.

mod admission;
mod by_hand;
mod context;
mod many;
mod outcomes;
mod trial;

use trial::Trial;

use crate::rows::Setup;

/// Measured rounds per process.
pub const ROUNDS: usize = 3;

/// The peer name for code written by hand on the pool that [`Trial::plain`] makes.
const BY_HAND: &str = "executors-by-hand";

/// Gives the nanoseconds per task of each round.
type Side = fn(Trial) -> Vec<f64>;

pub struct Feature {
    pub name: &'static str,
    pub title: &'static str,
    /// Per round.
    tasks: usize,
    own: Side,
    /// More than one where it is not plain which is best.
    peers: &'static [(&'static str, Side)],
}

pub fn all() -> impl Iterator<Item = &'static Feature> {
    [context::ROWS, admission::ROWS, outcomes::ROWS, many::ROWS].into_iter().flatten()
}

impl Feature {
    pub fn peers(&self) -> impl Iterator<Item = &'static str> {
        self.peers.iter().map(|&(name, _)| name)
    }

    pub fn is_supported(&self) -> bool {
        crate::os::SUPPORTED || self.name != many::PERIODIC
    }

    /// `None` if `contender` has no side in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let side = match contender {
            crate::contenders::SUBJECT => self.own,
            _ => self.peers.iter().find(|&&(name, _)| name == contender)?.1,
        };
        Some(side(Trial { setup, tasks: self.tasks }))
    }
}
