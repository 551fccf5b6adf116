//! How steadypool's own costs grow: each case at one size and at ten times that, with no peer.
//!
//! Ten times the work may cost about ten times as much, what merely waits must cost next to
//! nothing, and the heap must stay within a small multiple of what is live.

mod failures;
mod timers;
mod waiting;

use steadypool::{Builder, Pool};

use crate::leak::leak;
use crate::need::Need;
use crate::row::Row;
use crate::setup::Setup;
use crate::targets::Target;
use crate::unit::Unit;
use crate::workloads::Workload;

/// Gives the figure of one round at a size.
type Measure = fn(Setup, usize) -> f64;

#[derive(Clone, Copy)]
pub struct Growth {
    measure: Measure,
    size: usize,
}

impl Growth {
    pub fn measure(self, setup: Setup) -> Vec<f64> {
        (0..setup.rounds).map(|_| (self.measure)(setup, self.size)).collect()
    }
}

struct Case {
    /// The name and title of the row at `size`, and of the row at ten times that.
    rows: [(&'static str, &'static str); 2],
    size: usize,
    measure: Measure,
    unit: Unit,
    /// For both rows. With none, the figure is a cost per unit of work, which may at most double.
    bound: Option<f64>,
    needs: &'static [Need],
}

const CASES: [Case; 8] = [
    Case {
        rows: [
            ("sleepers-1x", "CPU to cancel each of 100 sleeping tasks"),
            ("sleepers-10x", "CPU to cancel each of 1,000 sleeping tasks"),
        ],
        size: 100,
        measure: waiting::cancel_sleepers,
        unit: Unit::Nanos,
        bound: None,
        needs: &[Need::Linux],
    },
    Case {
        rows: [
            ("held-scope-1x", "a worker's scope of 3,000 retried tasks with one key"),
            ("held-scope-10x", "a worker's scope of 30,000 retried tasks with one key"),
        ],
        size: 3_000,
        measure: waiting::scope_behind_a_key,
        unit: Unit::Nanos,
        bound: None,
        needs: &[],
    },
    Case {
        rows: [
            ("joiners-1x", "CPU while 200 workers wait in joins"),
            ("joiners-10x", "CPU while 2,000 workers wait in joins"),
        ],
        size: 200,
        measure: waiting::joiners,
        unit: Unit::PercentOfCore,
        bound: Some(1.0),
        needs: &[Need::Linux],
    },
    Case {
        rows: [
            ("idle-jobs-1x", "CPU beside 10,000 idle jobs, with metrics"),
            ("idle-jobs-10x", "CPU beside 100,000 idle jobs, with metrics"),
        ],
        size: 10_000,
        measure: waiting::idle_jobs,
        unit: Unit::PercentOfCore,
        bound: Some(1.0),
        needs: &[Need::Linux, Need::MetricsBuild],
    },
    Case {
        rows: [
            ("survivors-1x", "memory per timer, with 1,000 left of 100,000"),
            ("survivors-10x", "memory per timer, with 10,000 left of 1,000,000"),
        ],
        size: 100_000,
        measure: timers::bytes_per_survivor,
        unit: Unit::Bytes,
        // About four times what such a timer needs.
        bound: Some(1_000.0),
        needs: &[],
    },
    Case {
        rows: [
            ("big-errors-1x", "memory kept, or dumped, of 20 errors of 1 MB"),
            ("big-errors-10x", "memory kept, or dumped, of 20 errors of 10 MB"),
        ],
        size: 1_000_000,
        measure: failures::bytes_of_big_errors,
        unit: Unit::Bytes,
        bound: Some(1e6),
        needs: &[],
    },
    Case {
        rows: [
            ("passed-over-1x", "tasks that pass a low one, of 2,000; 1 in 25 panics"),
            ("passed-over-10x", "tasks that pass a low one, of 20,000; 1 in 25 panics"),
        ],
        size: 2_000,
        measure: failures::times_passed_over,
        unit: Unit::Count,
        // What `Priority` promises.
        bound: Some(32.0),
        needs: &[],
    },
    Case {
        rows: [
            ("first-panic-1x", "first panic, 10 calls deep, RUST_BACKTRACE=0"),
            ("first-panic-10x", "first panic, 100 calls deep, RUST_BACKTRACE=0"),
        ],
        size: 10,
        measure: failures::first_panic,
        unit: Unit::Micros,
        // Too little to load symbols in.
        bound: Some(5_000.0),
        needs: &[],
    },
];

pub fn rows() -> Vec<Row> {
    let pair = |Case { rows: [once, tenfold], size, measure, unit, bound, needs }| {
        let row = |(name, title), size, otherwise| Row {
            unit,
            needs,
            // Memory, and a first panic, are fresh only once in a process.
            rounds: 1,
            target: bound.map_or(otherwise, Target::AtMost),
            ..Row::new(name, title, Workload::Growth(Growth { measure, size }))
        };
        let flat = Target::Growth { over: once.0, at_most: 2.0 };
        [row(once, size, Target::Base), row(tenfold, 10 * size, flat)]
    };
    CASES.into_iter().flat_map(pair).collect()
}

fn build(workers: usize, settings: impl FnOnce(Builder) -> Builder) -> &'static Pool {
    leak(settings(Pool::builder().threads(workers)).build().expect("bad settings"))
}
