//! One line of the results: a workload, its contenders and steadypool's target.

use crate::caller::{Caller, SPINS};
use crate::condition::Condition;
use crate::contenders::CONTENDERS;
use crate::need::Need;
use crate::role::{Role, SUBJECT};
use crate::setup::Setup;
use crate::targets::Target;
use crate::unit::Unit;
use crate::workloads::{Group, Workload};

#[derive(Clone, Copy)]
pub struct Row {
    /// `NAME`, `NAME@CONDITION`, or `SWEEP/POINT`.
    pub name: &'static str,
    pub title: &'static str,
    /// Lower is better in every row.
    pub unit: Unit,
    pub workload: Workload,
    pub condition: Condition,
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
            condition: Condition::Idle,
            unit: Unit::Nanos,
            rounds: 3,
            workers: None,
            target: Target::Level,
            shortlist: &[],
            open_to_all: false,
            needs: &[],
        }
    }

    /// This row again, in another condition and with the target that it has there.
    pub fn under(self, condition: Condition, target: Target) -> Self {
        let (suffix, phrase) = condition.words();
        let name = format!("{}@{suffix}", self.name).leak();
        Self { name, title: format!("{}, {phrase}", self.title).leak(), condition, target, ..self }
    }

    /// The name of the sweep of which this row is a point.
    pub fn sweep(&self) -> Option<&'static str> {
        Some(self.name.split_once('/')?.0)
    }

    /// Everything that a full run measures in this row, steadypool first.
    pub fn contenders(&self) -> Vec<(&'static str, Role)> {
        let mut contenders = self.pools();
        if self.workload.joins() {
            let is_likely_peer = |&&(name, role): &&(&str, Role)| {
                role.is_java() || role == Role::RustPeer && self.shortlists(name)
            };
            let spinning = |&(name, role): &(&str, Role)| (&*format!("{name}{SPINS}").leak(), role);
            let twins: Vec<_> = contenders.iter().filter(is_likely_peer).map(spinning).collect();
            contenders.extend(twins);
        }
        contenders
    }

    fn pools(&self) -> Vec<(&'static str, Role)> {
        if let Workload::Feature(feature) = self.workload {
            let peers = feature.peers().map(|name| (name, Role::RustPeer));
            return [(SUBJECT, Role::Subject)].into_iter().chain(peers).collect();
        }
        let is_compared = |role| matches!(role, Role::Subject | Role::RustPeer);
        CONTENDERS
            .iter()
            .filter(|c| c.runs(self.workload) && (self.open_to_all || self.shortlists(c.name)))
            .filter(|c| self.condition == Condition::Idle || is_compared(c.role))
            .map(|contender| (contender.name, contender.role))
            .collect()
    }

    pub fn shortlists(&self, contender: &str) -> bool {
        contender == SUBJECT
            || self.workload.group() == Group::Features
            || self.shortlist.contains(&Caller::of(contender).0)
    }

    /// One figure per round, or `None` if this process cannot run `contender` in this row.
    pub fn measure(&self, contender: &str, setup: Setup) -> Option<Vec<f64>> {
        let (contender, caller) = Caller::of(contender);
        let setup = Setup { caller, ..setup };
        let pool = CONTENDERS.iter().find(|pool| pool.name == contender);
        match self.workload {
            Workload::Tasks(tasks) => Some(pool?.tasks?(tasks, setup)),
            Workload::Timers(timers) => Some(pool?.timers?(timers, setup)),
            Workload::Feature(feature) => feature.measure(contender, setup),
            Workload::Growth(growth) => (contender == SUBJECT).then(|| growth.measure(setup)),
        }
    }
}
