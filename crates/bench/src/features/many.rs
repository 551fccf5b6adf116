//! Many tasks from one call.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use scheduled_thread_pool::ScheduledThreadPool;
use steadypool::{Group, MissedTicks, Schedule};
use tokio::task::JoinSet;

use super::trial::{Trial, check_in_order, check_sum, leak};
use super::{BY_HAND, Feature};
use crate::contenders::Pool as _;
use crate::flags::Flags;
use crate::os;

pub const PERIODIC: &str = "periodic";

/// The least that steadypool's `map` has under way by default.
const WINDOW: usize = 64;
const JOBS: usize = 1_000;
const RUNS: usize = 10;
const PERIOD: Duration = Duration::from_millis(10);

pub static ROWS: &[Feature] = &[
    Feature {
        name: "scope",
        title: "scopes of 1,000 tasks",
        tasks: 100_000,
        own: |t| {
            let pool = t.steady();
            t.batches(|flags, batch| {
                pool.scope(|s| batch.for_each(|i| s.execute(move || flags.task(i)()))).unwrap();
            })
        },
        peers: &[("rayon", |t| {
            let pool = t.rayon();
            t.batches(|flags, batch| {
                pool.scope(|s| batch.for_each(|i| s.spawn(move |_| flags.task(i)())));
            })
        })],
    },
    Feature {
        name: "nested",
        title: "submit and join on workers, as a binary tree",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.time(|flags| {
                let flags = leak(flags.clone());
                let root = pool.compute(move || steady_tree(pool, flags, 0..t.tasks));
                check_sum(root.join().unwrap(), 0..t.tasks);
            })
        },
        peers: &[("rayon", |t| {
            let pool = t.rayon();
            t.time(|flags| check_sum(pool.install(|| rayon_tree(flags, 0..t.tasks)), 0..t.tasks))
        })],
    },
    Feature {
        name: "group",
        title: "1,000 results in order of completion",
        tasks: 30_000,
        own: |t| {
            let pool = t.steady();
            t.batches(|flags, batch| {
                let group: Group<_> =
                    batch.clone().map(|i| pool.compute(flags.computation(i))).collect();
                check_sum(group.map(|(_, outcome)| outcome.unwrap()).sum(), batch);
            })
        },
        peers: &[
            ("tokio", |t| {
                let tokio = t.tokio();
                t.batches(|flags, batch| {
                    let mut set = JoinSet::new();
                    for i in batch.clone() {
                        set.spawn_blocking_on(flags.computation(i), tokio.handle());
                    }
                    check_sum(tokio.block_on(set.join_all()).iter().sum(), batch);
                })
            }),
            (BY_HAND, |t| {
                let pool = t.plain();
                t.batches(|flags, batch| {
                    let (sender, results) = mpsc::channel();
                    for i in batch.clone() {
                        let (sender, task) = (sender.clone(), flags.computation(i));
                        pool.execute(move || sender.send(task()).unwrap());
                    }
                    check_sum(results.iter().take(batch.len()).sum(), batch);
                })
            }),
        ],
    },
    Feature {
        name: "map",
        title: "ordered, streaming",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.time(|flags| {
                let items = (0..t.tasks).map(|i| flags.computation(i));
                let results = pool.map(items, |item| item()).window(WINDOW);
                check_in_order(results.map(Result::unwrap), 0..t.tasks);
            })
        },
        // rayon's iterators either hold all of the input or lose its order.
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.time(|flags| {
                let mut joins = (0..t.tasks).map(|i| pool.submit(flags.computation(i)));
                let mut window = VecDeque::new();
                let results = std::iter::from_fn(|| {
                    window.extend(joins.by_ref().take(WINDOW - window.len()));
                    window.pop_front().map(|join| join())
                });
                check_in_order(results, 0..t.tasks);
            })
        })],
    },
    Feature {
        name: PERIODIC,
        title: "CPU per run, 1,000 jobs every 10 ms",
        tasks: JOBS * RUNS,
        own: |t| {
            let pool = t.steady();
            // The peer catches up too, so a stall of the machine costs neither of them a run.
            let schedule =
                || Schedule::every(PERIOD).times(RUNS as u64).on_missed_ticks(MissedTicks::CatchUp);
            periodic(t, |mut job| {
                let name = format!("job {}", job.number);
                pool.schedule(name, schedule(), move || job.run()).unwrap();
            })
        },
        peers: &[("scheduled-thread-pool", |t| {
            let pool = leak(ScheduledThreadPool::new(t.setup.workers));
            periodic(t, |mut job| {
                pool.execute_at_dynamic_rate(PERIOD, move || {
                    job.run();
                    (job.runs < RUNS).then_some(PERIOD)
                });
            })
        })],
    },
];

fn halves(range: Range<usize>) -> (Range<usize>, Range<usize>) {
    let middle = range.start.midpoint(range.end);
    (range.start..middle, middle..range.end)
}

fn steady_tree(pool: &'static steadypool::Pool, flags: &'static Flags, range: Range<usize>) -> u64 {
    if range.len() == 1 {
        return flags.computation(range.start)();
    }
    let (left, right) = halves(range);
    let right = pool.compute(move || steady_tree(pool, flags, right));
    steady_tree(pool, flags, left) + right.join().unwrap()
}

fn rayon_tree(flags: &Flags, range: Range<usize>) -> u64 {
    if range.len() == 1 {
        return flags.computation(range.start)();
    }
    let (left, right) = halves(range);
    let (left, right) = rayon::join(|| rayon_tree(flags, left), || rayon_tree(flags, right));
    left + right
}

/// Has a flag for each of its runs.
struct Job {
    flags: Flags,
    /// Unique over all rounds.
    number: usize,
    runs: usize,
}

impl Job {
    fn run(&mut self) {
        // A run too many sets a flag twice.
        self.flags.task(self.number % JOBS * RUNS + self.runs % RUNS)();
        self.runs += 1;
    }
}

/// CPU time, since the schedule fixes the wall time. That of the scheduling thread is left out.
fn periodic(trial: Trial, schedule: impl Fn(Job)) -> Vec<f64> {
    let mut flags = Flags::new(trial.tasks);
    let mut numbers = 0..;
    trial.setup.repeat(|| {
        let before = os::other_threads_cpu_time();
        for number in numbers.by_ref().take(JOBS) {
            schedule(Job { flags: flags.clone(), number, runs: 0 });
        }
        // One period more, in which a run too many would show.
        thread::sleep(PERIOD * (RUNS as u32 + 1));
        flags.wait();
        let used = os::other_threads_cpu_time() - before;
        flags.end_round();
        used.as_nanos() as f64 / trial.tasks as f64
    })
}
