//! How a task ends, and how its submitter hears of it.

use std::cell::Cell;
use std::fmt::{self, Debug, Display};
use std::hint::black_box;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};

use steadypool::Retry;

use super::trial::{Trial, leak};
use super::{BY_HAND, Feature};
use crate::contenders::Pool;
use crate::flags::{Flags, require};

/// Never reached: the rows measure what a limit costs the tasks that keep to it.
const LIMIT: Duration = Duration::from_secs(60);

thread_local!(static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) });

pub static ROWS: &[Feature] = &[
    Feature {
        name: "await",
        title: "submit 1,000, await them in tokio",
        tasks: 30_000,
        own: |t| {
            let pool = t.steady();
            awaited(t, |flags, i| pool.compute(flags.computation(i)))
        },
        peers: &[("tokio", |t| {
            awaited(t, |flags, i| tokio::task::spawn_blocking(flags.computation(i)))
        })],
    },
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
            t.flood(|flags, i| {
                let task = flags.task(i);
                pool.execute(move || {
                    // Where the task could poll it.
                    DEADLINE.set(Some(Instant::now() + LIMIT));
                    task();
                    require(Some(Instant::now()) < DEADLINE.take(), "a task ran too long");
                });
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
        name: "retry",
        title: "fails once, no back-off",
        tasks: 20_000,
        own: |t| {
            let pool = t.steady();
            let retry = || Retry::attempts(3).backoff(Duration::ZERO, Duration::ZERO);
            t.flood(|flags, i| pool.task("").retry(retry()).execute(fails_once(flags, i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let mut task = fails_once(flags, i);
                pool.execute(move || require((0..3).any(|_| task().is_ok()), "no attempt left"));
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
            let submit = |flags: &Flags, i| {
                let ((sender, receiver), task) = (oneshot::channel(), fails(flags, i));
                pool.execute(move || drop(sender.send(task())));
                receiver
            };
            t.join(submit, |receiver| receiver.recv().unwrap().unwrap_err().0)
        })],
    },
];

#[derive(Debug)]
struct Failed(u64);

impl Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} failed", self.0)
    }
}

impl std::error::Error for Failed {}

fn fails(flags: &Flags, index: usize) -> impl FnOnce() -> Result<(), Failed> + Send + use<> {
    let task = flags.computation(index);
    move || Err(Failed(task()))
}

fn fails_once(flags: &Flags, index: usize) -> impl FnMut() -> Result<u64, Failed> + Send + use<> {
    let (task, mut first) = (flags.computation(index), true);
    move || if black_box(mem::take(&mut first)) { Err(Failed(0)) } else { Ok(task()) }
}

fn awaited<H, E: Debug>(trial: Trial, submit: impl Fn(&Flags, usize) -> H) -> Vec<f64>
where
    H: Future<Output = Result<u64, E>>,
{
    let tokio = trial.tokio();
    trial.batches(|flags, batch| {
        tokio.block_on(async {
            let handles: Vec<_> = batch.clone().map(|index| submit(flags, index)).collect();
            for (handle, index) in handles.into_iter().zip(batch) {
                assert_eq!(handle.await.unwrap(), index as u64, "wrong result");
            }
        });
    })
}

/// Queues tasks behind held workers and cancels them all. The clock runs until the workers are
/// through the queue, since a peer leaves them its cancelled tasks to clear away.
fn cancelled<H>(
    trial: Trial,
    pool: &impl Pool,
    submit: impl Fn(&Flags, usize) -> H,
    cancel: impl Fn(H),
) -> Vec<f64> {
    let flags = Flags::new(trial.tasks);
    let gate = leak(Barrier::new(trial.setup.workers + 1));
    let hold = || {
        for _ in 0..trial.setup.workers {
            pool.execute(move || {
                gate.wait();
                gate.wait();
            });
        }
        gate.wait();
    };
    hold();
    let figures = trial.setup.repeat(|| {
        let start = Instant::now();
        let handles: Vec<_> = (0..trial.tasks).map(|index| submit(&flags, index)).collect();
        handles.into_iter().for_each(&cancel);
        gate.wait();
        hold();
        let time = start.elapsed();
        assert!(!flags.any_set(), "a cancelled task ran");
        time.as_nanos() as f64 / trial.tasks as f64
    });
    gate.wait();
    figures
}
