//! One line of the results: a workload, its contenders and steadypool's target.

use crate::contenders::CONTENDERS;
use crate::need::Need;
use crate::role::{Role, SUBJECT};
use crate::setup::Setup;
use crate::targets::Target;
use crate::unit::Unit;
use crate::workloads::{Group, Workload};

#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub title: &'static str,
    /// Lower is better in every row.
    pub unit: Unit,
    pub workload: Workload,
    /// Measured rounds per process in a full run.
    pub rounds: usize,
    /// In place of the run's number of workers.
    pub workers: Option<usize>,
    pub target: Target,
    /// The pools that could plausibly be best. A feature's peers are listed with its code instead.
    pub shortlist: &'static [&'static str],
    /// Whether a full run measures all the other pools too.
    pub open_to_all: bool,
    pub needs: &'static [Need],
}

impl Row {
    /// A row of nanoseconds in which steadypool must be no slower than the shortlist.
    pub const fn new(name: &'static str, title: &'static str, workload: Workload) -> Self {
        Self {
            name,
            title,
            workload,
            unit: Unit::Nanos,
            rounds: 3,
            workers: None,
            target: Target::Level,
            shortlist: &[],
            open_to_all: false,
            needs: &[],
        }
    }

    /// Everything that a full run measures in this row, steadypool first.
    pub fn contenders(&self) -> Vec<(&'static str, Role)> {
        if let Workload::Feature(feature) = self.workload {
            let peers = feature.peers().map(|name| (name, Role::RustPeer));
            return [(SUBJECT, Role::Subject)].into_iter().chain(peers).collect();
        }
        CONTENDERS
            .iter()
            .filter(|c| c.runs(self.workload) && (self.open_to_all || self.shortlists(c.name)))
            .map(|contender| (contender.name, contender.role))
            .collect()
    }

    pub fn shortlists(&self, contender: &str) -> bool {
        contender == SUBJECT
            || self.workload.group() == Group::Features
            || self.shortlist.contains(&contender)
    }

    /// One figure per round, or `None` if this process cannot run `contender` in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let pool = CONTENDERS.iter().find(|pool| pool.name == contender);
        match self.workload {
            Workload::Tasks(tasks) => Some(pool?.tasks?(tasks, setup)),
            Workload::Timers(timers) => Some(pool?.timers?(timers, setup)),
            Workload::Feature(feature) => feature.measure(contender, setup),
            Workload::Growth(growth) => (contender == SUBJECT).then(|| growth.measure(setup)),
        }
    }
}
