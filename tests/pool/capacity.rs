//! How much a pool takes, and what happens to the rest.

use std::thread;

use steadypool::{FailureKind::*, RejectReason};

use crate::support::*;

fn bounded(threads: usize, capacity: usize) -> Rig {
    Rig::with(|pool| pool.threads(threads).queue_capacity(capacity))
}

/// Offers tasks that wait at `gate` until one is refused, and returns how many were taken.
fn fill(rig: &Rig, gate: &Gate) -> usize {
    (0..10_000).take_while(|_| rig.try_execute(gate.task()).is_ok()).count()
}

#[test]
fn a_pool_takes_exactly_its_workers_plus_its_capacity_every_time() {
    for (threads, capacity) in [(1, 0), (3, 0), (1, 1), (3, 5), (2, 1500)] {
        let rig = bounded(threads, capacity);
        for _ in 0..3 {
            let gate = Gate::new();
            assert_eq!(fill(&rig, &gate), threads + capacity);
            gate.open();
            rig.settle();
        }
    }
}

#[test]
fn a_refused_task_is_handed_back_and_counted_but_not_reported() {
    let (rig, ran) = (bounded(1, 0), Log::new());
    let gate = rig.occupy(1);
    let rejected = rig.try_execute(ran.task(())).unwrap_err();
    assert_eq!((rejected.reason(), ran.len()), (RejectReason::Full, 0));
    rejected.into_inner()();
    gate.open();
    assert_eq!((rig.settle().rejected, ran.len(), rig.sink.len()), (1, 1, 0));
}

#[test]
fn with_no_queue_a_worker_is_free_as_soon_as_its_task_is_joined() {
    let rig = bounded(1, 0);
    for _ in 0..300 {
        rig.submit(|| ()).join().unwrap();
        assert!(rig.try_execute(|| ()).is_ok());
    }
}

#[test]
fn submitters_wait_for_room_and_never_overfill_the_pool() {
    for capacity in [0, 1, 7] {
        let (rig, ran) = (bounded(2, capacity), Log::new());
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for own in 1..=200 {
                        rig.execute(ran.task(()));
                        assert!(own <= ran.len() + 2 + capacity);
                    }
                });
            }
        });
        assert_eq!(rig.settle().succeeded, 800);
    }
}

#[test]
fn a_cancel_frees_exactly_one_place_for_good() {
    let rig = bounded(1, 2);
    let gate = rig.occupy(1);
    let handle = rig.submit(|| ());
    assert_eq!(fill(&rig, &gate), 1);
    assert!(handle.cancel());
    assert_eq!(fill(&rig, &gate), 1);
    gate.open();
    rig.settle();

    let gate = Gate::new();
    assert_eq!(fill(&rig, &gate), 3);
    gate.open();
}

#[test]
fn a_cancel_lets_a_waiting_submitter_in() {
    let rig = bounded(1, 1);
    let gate = rig.occupy(1);
    let (queued, spawner) = (rig.submit(|| ()), rig.spawner());
    let submitter = thread::spawn(move || spawner.compute(|| 42));
    assert!(queued.cancel());
    wait_until("the submitter is let in", || submitter.is_finished());
    gate.open();
    assert_eq!(submitter.join().unwrap().join().unwrap(), 42);
}

#[test]
fn a_shutdown_turns_waiting_submitters_away() {
    let rig = bounded(1, 0);
    let (gate, started) = (rig.occupy(1), Gate::new());
    let submitters = [(); 4].map(|()| {
        let (spawner, started) = (rig.spawner(), started.clone());
        thread::spawn(move || {
            started.meet(0);
            spawner.submit(|| ()).join().unwrap_err().kind()
        })
    });
    started.await_arrivals(4);
    rig.shutdown();
    assert_eq!(submitters.map(|submitter| submitter.join().unwrap()), [Rejected; 4]);
    gate.open();
    assert_eq!(rig.settle().rejected, 4);
}

#[test]
fn a_worker_queues_past_the_limit_rather_than_wait_for_itself() {
    let rig = bounded(1, 1);
    let spawner = rig.spawner();
    rig.execute(move || (0..100).for_each(|_| spawner.execute(|| ())));
    assert_eq!(rig.settle().succeeded, 101);
}

#[test]
fn many_cancels_behind_a_stuck_worker_leave_the_other_tasks_in_order() {
    let (rig, ran) = (bounded(1, 101), Log::new());
    let gate = rig.occupy(1);
    for kept in 0..100 {
        rig.execute(ran.task(kept));
        (0..200).for_each(|_| assert!(rig.submit(ran.task(-1)).cancel()));
    }
    assert_eq!(rig.stats().queued, 100);
    gate.open();
    assert_eq!(rig.settle().cancelled, 20_000);
    assert_eq!(ran.all(), Vec::from_iter(0..100));

    let gate = Gate::new();
    assert_eq!(fill(&rig, &gate), 102);
    gate.open();
}
