//! A feature's row: steadypool's side of it, and each peer's.

use super::trial::Trial;
use crate::role::SUBJECT;
use crate::row::Row;
use crate::setup::Setup;
use crate::workloads::Workload;

/// The peer name for code written by hand on [`Trial::plain`].
pub const BY_HAND: &str = "executors-by-hand";
/// The same code, on that crate's work-stealing pool. Every row with the one runs the other too.
const BY_HAND_STEALING: &str = "stealing-by-hand";

/// The rows whose peers wait for each small task as the trial's `Caller` does.
const JOINING: &[&str] = &["spawner-join", "named-join", "errors"];

/// Gives the figure of each round: nanoseconds per task, unless the row has another unit.
pub type Side = fn(Trial) -> Vec<f64>;

pub struct Feature {
    pub name: &'static str,
    pub title: &'static str,
    /// Per round.
    pub(super) tasks: usize,
    pub(super) own: Side,
    /// More than one where it is not plain which is best.
    pub(super) peers: &'static [(&'static str, Side)],
}

impl Feature {
    pub(super) fn row(&'static self) -> Row {
        Row::new(self.name, self.title, Workload::Feature(self))
    }

    pub fn peers(&self) -> impl Iterator<Item = &'static str> {
        let listed = self.peers.iter().map(|&(name, _)| name);
        listed.clone().chain(listed.filter(|&name| name == BY_HAND).map(|_| BY_HAND_STEALING))
    }

    pub fn joins(&self) -> bool {
        JOINING.contains(&self.name)
    }

    /// `None` if `contender` has no side in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let stealing = contender == BY_HAND_STEALING;
        let side = match if stealing { BY_HAND } else { contender } {
            SUBJECT => self.own,
            peer => self.peers.iter().find(|&&(name, _)| name == peer)?.1,
        };
        Some(side(Trial { setup, tasks: self.tasks, stealing }))
    }
}
