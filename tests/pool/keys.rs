//! Tasks that share a key run one at a time, in order, whatever becomes of each.

use std::sync::Mutex;

use steadypool::{FailureKind::*, Priority, Retry, WhenFull};

use crate::support::*;

/// Holds key 1 and a worker until the returned gate is opened.
fn hold_key(rig: &Rig) -> Gate {
    let gate = Gate::new();
    rig.task("holder").key(1).execute(gate.task());
    gate.await_arrivals(1);
    gate
}

#[test]
fn tasks_of_one_key_never_overlap_and_keep_their_order_whatever_their_priority() {
    let (rig, lines) = (Rig::new(4), [(); 3].map(|()| Mutex::new(Vec::new())));
    let submitted = rig.scope(|scope| {
        for number in 0..200 {
            for (key, line) in lines.iter().enumerate() {
                let priority = [Priority::Low, Priority::Normal, Priority::High][number % 3];
                let task = scope.task("").key(key).priority(priority);
                task.execute(move || line.try_lock().unwrap().push(number));
            }
        }
    });
    submitted.unwrap();
    lines.iter().for_each(|line| assert_eq!(*line.lock().unwrap(), Vec::from_iter(0..200)));
}

#[test]
fn a_task_that_waits_for_its_key_holds_a_place_but_no_worker() {
    let rig = Rig::with(|pool| pool.threads(2).queue_capacity(2));
    let gate = hold_key(&rig);
    let waiting = [(); 2].map(|()| rig.task("").key(1).submit(|| ()));
    assert_eq!(rig.task("").key(2).compute(|| 42).join().unwrap(), 42);
    assert!(waiting.iter().all(|task| !task.is_finished()));
    rig.task("").key(1).execute(|| ());
    assert_eq!(rig.stats().queued, 3);
    assert!(rig.try_execute(|| ()).is_err());
    gate.open();
    rig.assert_all_places_free();
}

#[test]
fn the_line_moves_on_after_an_error_a_panic_a_cancel_and_a_missed_deadline() {
    let (rig, ran) = (Rig::with(|pool| pool.threads(2).queue_capacity(9)), Log::new());
    let (gate, next) = (hold_key(&rig), || rig.task("").key(1));
    next().execute(fail);
    next().execute(ran.task(1));
    next().execute(|| panic!("boom"));
    assert!(next().submit(ran.task(-1)).cancel());
    let late = next().start_within(SECOND).submit(ran.task(-2));
    next().execute(ran.task(2));
    rig.clock.advance(SECOND);
    assert_eq!((kind_of(late), ran.len()), (TimedOut, 0));
    gate.open();
    rig.assert_all_places_free();
    assert_eq!((ran.all(), rig.sink.kinds()), (vec![1, 2], vec![Errored, Panicked]));
}

#[test]
fn a_queued_holder_passes_its_key_on_when_it_is_cancelled_expires_or_is_evicted() {
    for end in [Cancelled, TimedOut, Evicted] {
        let (rig, ran) = (Rig::narrow(3, WhenFull::EvictOldest), Log::new());
        let gate = rig.occupy(1);
        let holder = rig.task("").key(1).start_within(SECOND).submit(ran.task(0));
        (1..=2).for_each(|number| rig.task("").key(1).execute(ran.task(number)));
        match end {
            Cancelled => assert!(holder.cancel()),
            TimedOut => rig.clock.advance(SECOND),
            _ => rig.execute(|| ()),
        }
        assert_eq!(kind_of(holder), end);
        gate.open();
        rig.assert_all_places_free();
        assert_eq!(ran.all(), [1, 2]);
    }
}

#[test]
fn tasks_that_wait_for_a_key_are_not_evicted() {
    let rig = Rig::narrow(1, WhenFull::EvictOldest);
    let (gate, waiting) = (hold_key(&rig), rig.task("").key(1).submit(|| ()));
    assert_eq!(kind_of(rig.submit(|| ())), Rejected);
    gate.open();
    waiting.join().unwrap();
}

#[test]
fn a_task_keeps_its_key_between_attempts_until_they_end_in_any_way() {
    for end in [Errored, Cancelled, Abandoned] {
        let rig = Rig::new(2);
        let first = rig.task("").key(1).retry(Retry::attempts(2)).submit(fail);
        let second = rig.task("").key(1).submit(|| ());
        rig.wait_idle();
        assert!(!second.is_finished());
        match end {
            Errored => rig.clock.advance(SECOND),
            Cancelled => assert!(first.cancel()),
            _ => rig.shutdown(),
        }
        assert_eq!(kind_of(first), end);
        second.join().unwrap();
    }
}

#[test]
fn a_delayed_task_joins_the_line_only_when_it_is_due() {
    let (rig, ran) = (Rig::new(2), Log::new());
    rig.task("").key(1).after(SECOND, ran.task("delayed"));
    let gate = hold_key(&rig);
    rig.task("").key(1).execute(ran.task("before"));
    rig.clock.advance(SECOND);
    rig.task("").key(1).execute(ran.task("after"));
    gate.open();
    rig.settle();
    assert_eq!(ran.all(), ["before", "delayed", "after"]);
}

#[test]
fn a_shutdown_finishes_the_line_even_across_a_panic() {
    let (rig, ran) = (Rig::new(2), Log::new());
    let gate = hold_key(&rig);
    rig.task("").key(1).execute(|| panic!("boom"));
    (0..5).for_each(|number| rig.task("").key(1).execute(ran.task(number)));
    rig.shutdown();
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(ran.all(), [0, 1, 2, 3, 4]);
}

#[test]
fn shutdown_now_abandons_and_lists_the_line() {
    let rig = Rig::new(2);
    let gate = hold_key(&rig);
    let line = [(); 3].map(|()| rig.task("").key(1).submit(|| ()));
    assert!(line[1].cancel());
    assert_eq!(rig.shutdown_now().abandoned().len(), 2);
    assert_eq!(line.map(kind_of), [Abandoned, Cancelled, Abandoned]);
    gate.open();
    assert!(rig.await_termination(PATIENCE));
}
