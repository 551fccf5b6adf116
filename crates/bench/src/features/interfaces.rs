//! The other ways to hand a task over, and to wait for it.

use std::fmt::Debug;

use super::feature::{BY_HAND, Feature, Side};
use super::trial::{BATCH, Trial};
use crate::caller::Caller;
use crate::flags::Flags;
use crate::pools::{Channel, Pool, Stealing};

const FLOODS: &[(&str, Side)] = &[
    ("executors-channel", flood::<Channel>),
    ("executors-stealing", flood::<Stealing>),
    ("rusty_pool", flood::<rusty_pool::ThreadPool>),
];
const JOINS: &[(&str, Side)] = &[
    ("executors-channel", join::<Channel>),
    ("executors-stealing", join::<Stealing>),
    ("rusty_pool", join::<rusty_pool::ThreadPool>),
];

pub static ROWS: &[Feature] = &[
    Feature {
        name: "spawner",
        title: "execute through a `Spawner`",
        tasks: 100_000,
        own: |t| {
            let spawner = t.steady().spawner();
            t.flood(|flags, i| spawner.execute(flags.task(i)))
        },
        peers: FLOODS,
    },
    Feature {
        name: "spawner-join",
        title: "submit 1,000 through a `Spawner`, join them",
        tasks: 50_000,
        own: |t| {
            let spawner = t.steady().spawner();
            t.join(|flags, i| spawner.compute(flags.computation(i)), |task| task.join().unwrap())
        },
        peers: JOINS,
    },
    Feature {
        name: "named-join",
        title: "submit 1,000 through `task(name)`, join them",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            let submit = |flags: &Flags, i| pool.task("resize").compute(flags.computation(i));
            t.join(submit, |task| task.join().unwrap())
        },
        peers: JOINS,
    },
    awaiting::<BATCH>("await", "submit 1,000, await them in tokio", 30_000),
    awaiting::<1>("await-one", "submit one, await it in tokio", 3_000),
];

fn flood<P: Pool>(trial: Trial) -> Vec<f64> {
    let pool = trial.peer::<P>();
    trial.flood(|flags, i| pool.execute(flags.task(i)))
}

fn join<P: Pool>(trial: Trial) -> Vec<f64> {
    let pool = trial.peer::<P>();
    match trial.setup.caller {
        Caller::Sleeps => trial.join(|flags, i| pool.submit(flags.computation(i)), |join| join()),
        caller => {
            trial.join(|flags, i| pool.submit_any(flags.computation(i)), |it| caller.receive(it))
        }
    }
}

const fn awaiting<const AT_ONCE: usize>(
    name: &'static str,
    title: &'static str,
    tasks: usize,
) -> Feature {
    Feature {
        name,
        title,
        tasks,
        own: |t| {
            let pool = t.steady();
            awaited(t, AT_ONCE, |flags, i| pool.compute(flags.computation(i)))
        },
        peers: &[
            ("tokio", |t| {
                awaited(t, AT_ONCE, |flags, i| tokio::task::spawn_blocking(flags.computation(i)))
            }),
            (BY_HAND, |t| {
                let pool = t.plain();
                awaited(t, AT_ONCE, |flags, i| {
                    let (sender, receiver) = tokio::sync::oneshot::channel();
                    let task = flags.computation(i);
                    pool.execute(move || _ = sender.send(task()));
                    receiver
                })
            }),
        ],
    }
}

fn awaited<H, E: Debug>(
    trial: Trial,
    at_once: usize,
    submit: impl Fn(&Flags, usize) -> H,
) -> Vec<f64>
where
    H: Future<Output = Result<u64, E>>,
{
    let (tokio, mut handles) = (trial.tokio(), Vec::new());
    trial.time(|flags| {
        tokio.block_on(async {
            for first in (0..trial.tasks).step_by(at_once) {
                handles.extend((first..first + at_once).map(|index| submit(flags, index)));
                for (handle, index) in handles.drain(..).zip(first..) {
                    assert_eq!(handle.await.unwrap(), index as u64, "wrong result");
                }
            }
        });
    })
}
