//! Tasks that fail, and what is done about it.

use std::any::Any;
use std::error::Error;
use std::fmt::{self, Display};
use std::hint::black_box;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use futures_lite::future::block_on;
use scheduled_thread_pool::ScheduledThreadPool;
use steadypool::Retry;

use super::feature::{BY_HAND, Feature};
use super::trial::Trial;
use crate::flags::{Flags, require};
use crate::leak::leak;
use crate::pools::{Plain, Pool};

const ATTEMPTS: u32 = 3;
const BACK_OFF: Duration = Duration::from_millis(1);

pub static ROWS: &[Feature] = &[
    Feature {
        name: "errors",
        title: "submit 1,000 that fail, join them",
        tasks: 30_000,
        own: |t| {
            let pool = t.steady();
            t.join(
                |flags, i| pool.submit(fails(flags, i)),
                |handle| handle.join().unwrap_err().into_error().unwrap().0,
            )
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.join(
                |flags, i| pool.submit_any(fails(flags, i)),
                |receiver| t.setup.caller.receive(receiver).unwrap_err().0,
            )
        })],
    },
    Feature {
        name: "errors-reported",
        title: "tasks that fail, to a handler's thread",
        tasks: 20_000,
        own: |t| {
            let (mut count, reports) = handler(t);
            let pool = t.steady_with(|b| b.on_failure(move |_| count()));
            reported(t, reports, |flags, i| pool.execute(fails(flags, i)))
        },
        peers: &[(BY_HAND, |t| {
            let ((mut count, reports), (sender, inbox)) = (handler(t), mpsc::channel());
            thread::spawn(move || inbox.iter().for_each(|_| count()));
            let (pool, sender) = (t.plain(), leak(sender));
            reported(t, reports, |flags, i| {
                let (site, task) = (Location::caller(), fails(flags, i));
                pool.execute(move || {
                    if let Err(error) = task() {
                        sender.send((site, Box::<dyn Error + Send + Sync>::from(error))).unwrap();
                    }
                });
            })
        })],
    },
    Feature {
        name: "panics",
        title: "submit 1,000 that panic, join them",
        tasks: 5_000,
        own: |t| {
            silence_planned_panics();
            let pool = t.steady();
            t.join(
                |flags, i| pool.compute(panics(flags, i)),
                |handle| index_in(handle.join().unwrap_err().into_panic().unwrap()),
            )
        },
        peers: &[
            ("tokio", |t| {
                silence_planned_panics();
                let pool = t.tokio();
                t.join(
                    |flags, i| pool.spawn_blocking(panics(flags, i)),
                    |handle| index_in(block_on(handle).unwrap_err().into_panic()),
                )
            }),
            (BY_HAND, |t| {
                silence_planned_panics();
                let pool = t.plain();
                let submit = |flags: &Flags, i| {
                    let task = AssertUnwindSafe(panics(flags, i));
                    pool.submit_any(move || panic::catch_unwind(task))
                };
                t.join(submit, |receiver| index_in(receiver.recv().unwrap().unwrap_err()))
            }),
        ],
    },
    Feature {
        name: "retry",
        title: "retry: fails once, no back-off",
        tasks: 20_000,
        own: |t| retried(t, Duration::ZERO),
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let mut task = fails_once(flags, i);
                pool.execute(move || require((0..ATTEMPTS).any(|_| task().is_ok()), "gave up"));
            })
        })],
    },
    Feature {
        name: "retry-backoff",
        title: "retry: fails once, waits 1 ms off the worker",
        tasks: 20_000,
        own: |t| retried(t, BACK_OFF),
        peers: &[
            ("scheduled-thread-pool", |t| {
                let pool = leak(ScheduledThreadPool::new(t.setup.workers));
                t.flood(|flags, i| {
                    let (mut task, mut failures) = (fails_once(flags, i), 0);
                    pool.execute_with_dynamic_delay(Duration::ZERO, move || {
                        task().err()?;
                        failures += 1;
                        Some(back_off(failures))
                    });
                })
            }),
            (BY_HAND, |t| {
                let pools = leak((t.plain(), ScheduledThreadPool::new(1)));
                t.flood(|flags, i| attempt(pools, fails_once(flags, i), 0))
            }),
        ],
    },
];

#[derive(Debug)]
struct Failed(u64);

impl Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} failed", self.0)
    }
}

impl Error for Failed {}

fn fails(flags: &Flags, index: usize) -> impl FnOnce() -> Result<(), Failed> + Send + use<> {
    let task = flags.computation(index);
    move || Err(Failed(task()))
}

fn fails_once(flags: &Flags, index: usize) -> impl FnMut() -> Result<u64, Failed> + Send + use<> {
    let (task, mut first) = (flags.computation(index), true);
    move || if black_box(mem::take(&mut first)) { Err(Failed(0)) } else { Ok(task()) }
}

fn panics(flags: &Flags, index: usize) -> impl FnOnce() -> u64 + Send + use<> {
    let task = flags.computation(index);
    move || panic::panic_any(Failed(task()))
}

fn index_in(panic: Box<dyn Any + Send>) -> u64 {
    panic.downcast::<Failed>().expect("another panic").0
}

/// Or the row would time the terminal.
fn silence_planned_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.payload().is::<Failed>() {
            print(panic);
        }
    }));
}

/// Floods the pool through `execute`, until as many reports have come as tasks have run.
fn reported(trial: Trial, mut reports: Flags, execute: impl Fn(&Flags, usize)) -> Vec<f64> {
    let mut runs = Flags::new(trial.tasks);
    trial.setup.repeat(|| {
        let start = Instant::now();
        (0..trial.tasks).for_each(|index| execute(&runs, index));
        reports.wait();
        let time = start.elapsed();
        runs.end_round();
        reports.end_round();
        time.as_nanos() as f64 / trial.tasks as f64
    })
}

/// A handler that sets the next of the flags at each call.
fn handler(trial: Trial) -> (impl FnMut() + Send, Flags) {
    let (flags, mut indices) = (Flags::new(trial.tasks), (0..trial.tasks).cycle());
    let reports = flags.clone();
    (move || reports.task(indices.next().unwrap())(), flags)
}

fn retried(trial: Trial, wait: Duration) -> Vec<f64> {
    let pool = trial.steady();
    // No jitter, which would make our waits shorter than the peers'.
    let retry = || Retry::attempts(ATTEMPTS).backoff(wait, wait * 2).jitter(false);
    trial.flood(|flags, i| pool.task("").retry(retry()).execute(fails_once(flags, i)))
}

fn back_off(failures: u32) -> Duration {
    require(failures < ATTEMPTS, "gave up");
    BACK_OFF * 2_u32.pow(failures - 1)
}

/// Runs `task` on the first pool, and leaves the waits to the second.
fn attempt(
    pools: &'static (&Plain, ScheduledThreadPool),
    mut task: impl FnMut() -> Result<u64, Failed> + Send + 'static,
    failures: u32,
) {
    pools.0.execute(move || {
        if task().is_err() {
            let failures = failures + 1;
            pools.1.execute_after(back_off(failures), move || attempt(pools, task, failures));
        }
    });
}
