//! The policies for a full queue, other than to wait.

use steadypool::{FailureKind, Pool, WhenFull};

use super::admission::{CAPACITY, slow};
use super::by_hand::Bounded;
use super::feature::Feature;
use super::trial::Trial;
use crate::flags::Flags;

pub static ROWS: &[Feature] = &[
    Feature {
        name: "caller-runs",
        title: "full queue of 16, the caller runs the task",
        tasks: 20_000,
        own: |t| {
            let pool = steady(t, WhenFull::CallerRuns);
            t.flood(|flags, i| pool.execute(slow(flags, i)))
        },
        peers: &[("crossbeam-by-hand", |t| {
            let pool = Bounded::new(t, CAPACITY);
            t.flood(|flags, i| pool.execute_or_run(slow(flags, i)))
        })],
    },
    Feature {
        name: "reject",
        title: "full queue of 16, `try_execute`",
        tasks: 50_000,
        own: |t| {
            let pool = steady(t, WhenFull::default());
            shed(t, |flags, i| pool.try_execute(slow(flags, i)).is_ok(), |admitted| admitted)
        },
        peers: &[("crossbeam-by-hand", |t| {
            let pool = Bounded::new(t, CAPACITY);
            shed(t, |flags, i| pool.try_execute(slow(flags, i)).is_ok(), |admitted| admitted)
        })],
    },
    Feature {
        name: "evict",
        title: "full queue of 16, the oldest is evicted",
        tasks: 20_000,
        own: |t| {
            let pool = steady(t, WhenFull::EvictOldest);
            shed(
                t,
                |flags, i| pool.submit(slow(flags, i)),
                |task| task.join().map_err(|e| assert_eq!(e.kind(), FailureKind::Evicted)).is_ok(),
            )
        },
        peers: &[("crossbeam-by-hand", |t| {
            let pool = Bounded::new(t, CAPACITY);
            let submit = |flags: &Flags, i| {
                let ((sender, receiver), task) = (oneshot::channel(), slow(flags, i));
                pool.execute_or_evict(move || {
                    task();
                    let _ = sender.send(());
                });
                receiver
            };
            shed(t, submit, |receiver| receiver.recv().is_ok())
        })],
    },
];

fn steady(trial: Trial, policy: WhenFull) -> &'static Pool {
    trial.steady_with(|builder| builder.queue_capacity(CAPACITY).when_full(policy))
}

/// Sets the flag of each task that the pool says it shed, so one that runs all the same, or is
/// shed in silence, fails the round.
fn shed<H>(
    trial: Trial,
    submit: impl Fn(&Flags, usize) -> H,
    kept: impl Fn(H) -> bool,
) -> Vec<f64> {
    let mut any_shed = false;
    let figures = trial.batches(|flags, batch| {
        let answers: Vec<_> = batch.clone().map(|index| submit(flags, index)).collect();
        for (answer, index) in answers.into_iter().zip(batch) {
            if !kept(answer) {
                any_shed = true;
                flags.task(index)();
            }
        }
    });
    assert!(any_shed, "the queue was never full");
    figures
}
