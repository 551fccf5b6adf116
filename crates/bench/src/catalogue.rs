//! Every row, and what steadypool must reach in it.

use std::sync::LazyLock;
use std::time::Duration;

use crate::condition::Condition::{Busy, Quota, Service};
use crate::need::Need;
use crate::role::Role::{ForkJoinPool, RustPeer, ScheduledThreadPoolExecutor, ThreadPoolExecutor};
use crate::row::Row;
use crate::targets::Target;
use crate::unit::Unit;
use crate::workloads::Workload;
use crate::workloads::closures::Size;
use crate::workloads::tasks::Tasks;
use crate::workloads::timers::{SPACING, Workload as Timers};
use crate::{features, growth};

pub static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| {
    let idle =
        [throughput(), shapes(), waking(), rates(), footprint(), timers(), spacings()].concat();
    let others = conditions(&idle);
    idle.into_iter().chain(others).chain(features::rows()).chain(growth::rows()).collect()
});

const FLOOD: usize = 400_000;
const SHORT_FLOOD: usize = 100_000;

const FASTEST: &[&str] = &["executors-channel", "executors-stealing", "rusty_pool"];
const STEALERS: &[&str] = &["executors-channel", "executors-stealing", "rayon"];
const SLEEPERS: &[&str] = &["executors-channel", "threadpool", "tokio"];
const CROWDED_JOINS: &[&str] = &["executors-channel", "executors-stealing", "threadpool", "tokio"];
const CROWDED_FLOODS: &[&str] =
    &["executors-channel", "executors-stealing", "rusty_pool", "threadpool", "rayon"];
const THRIFTIEST: &[&str] = &["tokio", "blocking", "threadpool", "executors-channel"];

fn tasks(name: &'static str, title: &'static str, tasks: Tasks) -> Row {
    Row { shortlist: FASTEST, ..Row::new(name, title, Workload::Tasks(tasks)) }
}

fn headline(target: Target, row: Row) -> Row {
    Row { target, rounds: 5, open_to_all: true, ..row }
}

fn flood(tasks: usize, producers: usize) -> Tasks {
    Tasks::Flood { tasks, producers }
}

fn join(tasks: usize, batch: usize) -> Tasks {
    Tasks::Join { tasks, batch, pause: None }
}

const fn flat_since(over: &'static str) -> Target {
    Target::Growth { over, at_most: 1.5 }
}

fn throughput() -> Vec<Row> {
    const TWICE: Target =
        Target::Ahead(&[(RustPeer, 2.0), (ThreadPoolExecutor, 2.0), (ForkJoinPool, 1.0)]);
    const LEVEL: Target =
        Target::Ahead(&[(RustPeer, 1.0), (ThreadPoolExecutor, 1.0), (ForkJoinPool, 1.0)]);
    let twice = |name, title, shape| headline(TWICE, tasks(name, title, shape));
    let tenfold = |name, title, shape, over| Row {
        target: flat_since(over),
        shortlist: &["executors-channel", "executors-stealing"],
        ..tasks(name, title, shape)
    };
    let work = tasks("work-10us", "10 µs tasks", Tasks::Work { tasks_per_worker: 10_000 });
    vec![
        twice("execute-1", "execute, 1 producer, 16-byte closure", flood(FLOOD, 1)),
        twice("execute-4", "execute, 4 producers", flood(FLOOD, 4)),
        tasks("execute-16", "execute, 16 producers", flood(FLOOD, 16)),
        twice("submit-join", "submit 1,000, join them", join(100_000, 1_000)),
        tasks("dozens", "submit 32, join them", join(96_000, 32)),
        Row { rounds: 3, ..headline(LEVEL, tasks("round-trip", "round trip", join(50_000, 1))) },
        tenfold("tenfold", "execute, 10x the tasks", flood(10 * FLOOD, 1), "execute-1"),
        tenfold("join-tenfold", "submit 10,000, join them", join(100_000, 10_000), "submit-join"),
        Row {
            unit: Unit::TimesPlainThreads,
            shortlist: &["rusty_pool"],
            ..headline(Target::AtMost(1.03), work)
        },
    ]
}

fn shapes() -> Vec<Row> {
    let closure =
        |name, title, size| tasks(name, title, Tasks::Closures { tasks: SHORT_FLOOD, size });
    let workers = |name, title, workers| Row {
        workers: Some(workers),
        ..tasks(name, title, flood(SHORT_FLOOD, 1))
    };
    vec![
        closure("closure-0", "execute, 0-byte closure", Size::Bytes0),
        closure("closure-64", "execute, 64-byte closure", Size::Bytes64),
        closure("closure-512", "execute, 512-byte closure", Size::Bytes512),
        workers("workers-1", "execute, 1 worker", 1),
        workers("workers-8", "execute, 8 workers", 8),
        workers("workers-64", "execute, 64 workers", 64),
        Row {
            shortlist: STEALERS,
            ..tasks("spawn-tree", "tasks that spawn two more", Tasks::Tree { tasks: SHORT_FLOOD })
        },
        Row {
            workers: Some(64),
            shortlist: SLEEPERS,
            ..tasks("sleep", "tasks that sleep 1 ms, 64 workers", Tasks::Sleep { tasks: 3_200 })
        },
    ]
}

fn waking() -> Vec<Row> {
    let bursts = Tasks::Join { tasks: 5_000, batch: 100, pause: Some(Duration::from_millis(1)) };
    let latency = |name, title, samples, per_mille| Row {
        unit: Unit::Micros,
        rounds: 1,
        shortlist: &["executors-channel", "executors-stealing", "threadpool", "rayon"],
        ..tasks(name, title, Tasks::Latency { tasks: samples, per_mille })
    };
    vec![
        tasks("bursts", "submit 100, join them, pause 1 ms", bursts),
        latency("start-p50", "submit to start at 5,000/s, p50", 1_000, 500),
        latency("start-p99", "submit to start at 5,000/s, p99", 2_000, 990),
        latency("start-p999", "submit to start at 5,000/s, p99.9", 5_000, 999),
    ]
}

fn rates() -> Vec<Row> {
    let point = |per_second: u32| {
        let rate = match per_second {
            ..1_000 => per_second.to_string(),
            _ => format!("{}k", per_second / 1_000),
        };
        let (name, title) = (format!("cpu/{rate}"), format!("CPU per task at {rate} a second"));
        Row {
            unit: Unit::Micros,
            rounds: 1,
            target: Target::Rust(0.8),
            shortlist: THRIFTIEST,
            needs: &[Need::Linux],
            ..tasks(name.leak(), title.leak(), Tasks::Steady { per_second })
        }
    };
    [100, 1_000, 5_000, 10_000, 20_000, 40_000, 100_000, 200_000].map(point).into()
}

fn footprint() -> Vec<Row> {
    let idle = headline(Target::AtMost(0.0), tasks("idle", "idle wake-ups", Tasks::Idle));
    let bytes = tasks("bytes", "memory per queued task", Tasks::Bytes { tasks: FLOOD });
    let lifecycle = Tasks::Lifecycle { pools: 100 };
    vec![
        Row {
            unit: Unit::PerSecond,
            rounds: 1,
            shortlist: &["threadpool"],
            needs: &[Need::Linux],
            ..idle
        },
        Row { unit: Unit::Bytes, rounds: 1, ..headline(Target::AtMost(64.0), bytes) },
        Row {
            // The workers of `executors` panic if their pool is dropped before they have started.
            shortlist: &["rusty_pool", "threadpool", "tokio"],
            ..tasks("build-drop", "build a pool, join a task, drop it", lifecycle)
        },
    ]
}

fn timers() -> Vec<Row> {
    const AT_A_MILLION: Target = Target::All(&[
        Target::Ahead(&[(RustPeer, 0.8), (ScheduledThreadPoolExecutor, 2.0)]),
        flat_since("timer-100k"),
    ]);
    const AHEAD: Target = Target::Ahead(&[(RustPeer, 1.5), (ScheduledThreadPoolExecutor, 1.5)]);
    const LEVEL: Target = Target::Ahead(&[(RustPeer, 1.0), (ScheduledThreadPoolExecutor, 1.0)]);
    let row = |name, title, workload, target| Row {
        target,
        rounds: 1,
        shortlist: &["scheduled-thread-pool"],
        open_to_all: true,
        ..Row::new(name, title, Workload::Timers(workload))
    };
    let cancel = |name, title, timers, target| row(name, title, Timers::Cancel { timers }, target);
    let late = |name, title, percentile, target| Row {
        unit: Unit::Micros,
        ..row(name, title, Timers::Lateness { timers: 300, spacing: SPACING, percentile }, target)
    };
    let (bytes, waiting) = (Timers::Bytes { timers: 250_000 }, Timers::Waiting { timers: 10_000 });
    let shuffled = Timers::Shuffled { timers: 1_000_000 };
    vec![
        Row {
            rounds: 9,
            ..cancel("timer-1k", "set and cancel 1,000 timers", 1_000, Target::Level)
        },
        cancel("timer-100k", "set and cancel 100,000 timers", 100_000, Target::Level),
        cancel("timer-1m", "set and cancel 1,000,000 timers", 1_000_000, AT_A_MILLION),
        Row {
            open_to_all: false,
            ..row(
                "timer-shuffled",
                "set 1,000,000 timers, cancel them in random order",
                shuffled,
                Target::Level,
            )
        },
        Row {
            unit: Unit::Bytes,
            ..row("timer-bytes", "memory per pending timer", bytes, Target::AtMost(136.0))
        },
        late("timer-p50", "timer lateness, p50", 50, AHEAD),
        Row { open_to_all: false, ..late("timer-p90", "timer lateness, p90", 90, Target::Level) },
        late("timer-p99", "timer lateness, p99", 99, LEVEL),
        Row {
            unit: Unit::PerSecond,
            needs: &[Need::Linux],
            ..row("timer-wakes", "wake-ups while no timer is due", waiting, Target::AtMost(0.0))
        },
    ]
}

fn spacings() -> Vec<Row> {
    let point = |micros: u64| {
        let millis = micros as f64 / 1e3;
        // A little over, so that deadlines fall on every part of a coarse tick.
        let spacing = Duration::from_micros(micros).mul_f64(1.0185);
        let timers = (300_000 / micros as usize).clamp(15, 1_000);
        let (name, title) =
            (format!("lateness/{millis}ms"), format!("timer lateness, p50, {millis} ms apart"));
        let workload = Workload::Timers(Timers::Lateness { timers, spacing, percentile: 50 });
        Row {
            unit: Unit::Micros,
            rounds: 1,
            target: Target::Rust(1.5),
            shortlist: &["scheduled-thread-pool"],
            ..Row::new(name.leak(), title.leak(), workload)
        }
    };
    [100, 300, 700, 1_500, 7_000, 30_000, 100_000].map(point).into()
}

/// Rows of `idle` again, in the conditions that services meet.
fn conditions(idle: &[Row]) -> Vec<Row> {
    let again = |(name, condition, ratio)| {
        let row = *idle.iter().find(|row| row.name == name).expect("no such row");
        let row = row.under(condition, Target::Rust(ratio));
        // When cores are scarce, a pool that is slow on an idle machine may well be the best.
        let (shortlist, open_to_all) = match (condition, row.workload) {
            (Service, _) | (_, Workload::Timers(_)) => (row.shortlist, false),
            (_, workload) if workload.joins() => (CROWDED_JOINS, true),
            _ => (CROWDED_FLOODS, false),
        };
        Row { shortlist, open_to_all, rounds: row.rounds.min(3), ..row }
    };
    let rows = [
        ("execute-1", Busy, 2.0),
        ("execute-4", Busy, 2.0),
        ("submit-join", Busy, 2.0),
        ("dozens", Busy, 0.9),
        ("round-trip", Busy, 1.0),
        ("timer-p90", Busy, 0.9),
        ("dozens", Quota, 0.9),
        ("round-trip", Quota, 1.0),
        ("execute-1", Service, 2.0),
        ("execute-4", Service, 2.0),
        ("submit-join", Service, 2.0),
    ];
    rows.map(again).into()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_unique() {
        assert_eq!(ROWS.iter().map(|row| row.name).collect::<HashSet<_>>().len(), ROWS.len());
    }

    #[test]
    fn every_compared_row_has_a_peer_and_runs_its_whole_shortlist() {
        for row in ROWS.iter().filter(|row| !row.workload.group().peers().is_empty()) {
            let names: Vec<_> = row.contenders().into_iter().map(|(name, _)| name).collect();
            assert!(names.iter().filter(|name| row.shortlists(name)).count() > 1, "{}", row.name);
            assert!(row.shortlist.iter().all(|name| names.contains(name)), "{}", row.name);
        }
    }
}
