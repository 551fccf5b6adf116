//! What ends a task early: a time limit, a deadline to start by, or a cancel.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::{Duration, Instant};

use super::by_hand::time_limit;
use super::feature::{BY_HAND, Feature};
use super::trial::Trial;
use crate::flags::{Flags, require};
use crate::hold::Hold;
use crate::pools::Pool;

/// Never reached: the rows measure what a limit costs the tasks that keep to it.
const LIMIT: Duration = Duration::from_secs(60);

pub static ROWS: &[Feature] = &[
    Feature {
        name: "time-limit",
        title: "time limit, not reached",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.flood(|flags, i| pool.task("").time_limit(LIMIT).execute(flags.task(i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            time_limit::watch(LIMIT);
            t.flood(|flags, i| {
                let task = flags.task(i);
                pool.execute(move || require(time_limit::run(LIMIT, |_| task()), "timed out"));
            })
        })],
    },
    Feature {
        name: "start-deadline",
        title: "deadline to start by, not reached",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.flood(|flags, i| pool.task("").start_within(LIMIT).execute(flags.task(i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let (deadline, task) = (Instant::now() + LIMIT, flags.task(i));
                pool.execute(move || {
                    if Instant::now() < deadline {
                        task();
                    }
                });
            })
        })],
    },
    Feature {
        name: "cancel",
        title: "submit, cancel while queued",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            cancelled(t, pool, |flags, i| pool.submit(flags.task(i)), |task| assert!(task.cancel()))
        },
        peers: &[
            ("tokio", |t| {
                let pool = t.tokio();
                cancelled(t, pool, |flags, i| pool.spawn_blocking(flags.task(i)), |h| h.abort())
            }),
            (BY_HAND, |t| {
                let pool = t.plain();
                let submit = |flags: &Flags, i| {
                    let (token, task) = (Arc::new(AtomicBool::new(false)), flags.task(i));
                    let cancelled = token.clone();
                    pool.execute(move || {
                        if !cancelled.load(Acquire) {
                            task();
                        }
                    });
                    token
                };
                cancelled(t, pool, submit, |token| token.store(true, Release))
            }),
        ],
    },
];

/// Queues tasks behind held workers and cancels them all. The clock runs until the workers are
/// through the queue, since a peer leaves them its cancelled tasks to clear away.
fn cancelled<H>(
    trial: Trial,
    pool: &impl Pool,
    submit: impl Fn(&Flags, usize) -> H,
    cancel: impl Fn(H),
) -> Vec<f64> {
    let flags = Flags::new(trial.tasks);
    let hold = || Hold::new(trial.setup.workers, |task| pool.execute(task));
    let mut held = Some(hold());
    let figures = trial.setup.repeat(|| {
        let start = Instant::now();
        let handles: Vec<_> = (0..trial.tasks).map(|index| submit(&flags, index)).collect();
        handles.into_iter().for_each(&cancel);
        held.take().unwrap().release();
        held = Some(hold());
        let time = start.elapsed();
        assert!(!flags.any_set(), "a cancelled task ran");
        time.as_nanos() as f64 / trial.tasks as f64
    });
    held.unwrap().release();
    figures
}
