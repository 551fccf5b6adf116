//! Waiting for many tasks at once.

use std::time::Duration;

use futures_executor::block_on;
use steadypool::{FailureKind, FailureKind::*, Group, JoinError, Spawner, WhenFull};

use crate::support::*;

fn kinds<T, E>(outcomes: Vec<Result<T, JoinError<E>>>) -> Vec<Option<FailureKind>> {
    outcomes.into_iter().map(|outcome| outcome.err().map(|error| error.kind())).collect()
}

fn three_failures(rig: &Rig) -> Group<(), &'static str> {
    ["a", "b", "c"].into_iter().map(|name| rig.task(name).submit(fail)).collect()
}

#[test]
fn outcomes_come_once_each_in_the_order_of_finishing() {
    let (rig, gates) = (Rig::new(3), [(); 3].map(|()| Gate::new()));
    let mut group = Group::from_iter(gates.iter().map(|gate| rig.submit(gate.before(fail))));
    assert!(group.next_timeout(Duration::ZERO).is_none());
    assert!(group.next_timeout(MILLISECOND).is_none());
    gates[2].open();
    assert_eq!(group.next().unwrap().0, 2);
    gates[0].open();
    assert_eq!(block_on(group.next_async()).unwrap().0, 0);
    gates[1].open();
    assert_eq!(group.next_timeout(PATIENCE).unwrap().0, 1);
    assert!(group.next().is_none() && block_on(group.next_async()).is_none());
    assert_eq!((rig.settle().errored, rig.sink.len()), (3, 0));
}

#[test]
fn a_task_that_is_cancelled_while_queued_comes_at_once() {
    let rig = Rig::new(1);
    let (gate, tasks) = (rig.occupy(1), [(); 2].map(|()| rig.submit(|| ())));
    let token = tasks[1].cancel_token();
    let mut group = Group::from_iter(tasks);
    assert!(token.cancel());
    let (index, outcome) = group.next_timeout(Duration::ZERO).unwrap();
    assert_eq!((index, outcome.unwrap_err().kind(), group.len()), (1, Cancelled, 1));
    gate.open();
}

#[test]
fn join_all_keeps_the_input_order_and_loses_nothing_to_a_failure_or_a_rejection() {
    let rig = Rig::narrow(2, WhenFull::Reject);
    let gate = rig.occupy(1);
    let group = Group::from_iter([Ok(()), fail(), Ok(())].map(|it| rig.submit(move || it)));
    gate.open();
    assert_eq!(kinds(group.join_all()), [None, Some(Errored), Some(Rejected)]);
}

#[test]
fn an_empty_group_has_no_outcomes_and_no_first_success() {
    assert!(Group::<u8>::new().join_all().is_empty());
    assert!(Group::<u8>::new().try_join_all().unwrap().is_empty());
    assert_contains(Group::<u8>::new().first_success().unwrap_err(), &["no task"]);
}

#[test]
fn a_dropped_group_runs_on_and_each_failure_is_reported() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    drop(three_failures(&rig));
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.names(), ["a", "b", "c"]);
}

#[test]
fn try_join_all_fails_fast_cancels_the_rest_and_reports_their_failures() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let slow = rig.task("slow").submit(gate.before(fail));
    gate.await_arrivals(1);
    let group = Group::from_iter([slow, rig.after(HOUR, fail), rig.task("fast").submit(fail)]);
    assert_eq!(group.try_join_all().unwrap_err().failure().task_name(), Some("fast"));
    gate.open();
    assert_eq!(rig.settle().cancelled, 1);
    assert_eq!(rig.sink.names(), ["slow"]);
}

#[test]
fn first_success_cancels_the_rest_and_reports_those_that_failed() {
    let rig = Rig::new(1);
    let mut group = three_failures(&rig);
    group.extend([rig.after(HOUR, fail), rig.submit(|| Ok(()))]);
    group.first_success().unwrap();
    assert_eq!(rig.settle().cancelled, 1);
    assert_eq!(rig.sink.names(), ["a", "b", "c"]);
}

#[test]
fn with_no_success_every_failure_is_returned_and_is_read_or_reported() {
    let rig = Rig::new(2);
    let failures = three_failures(&rig).first_success().unwrap_err();
    let errors = Vec::from_iter(failures.into_iter().filter_map(JoinError::into_error));
    assert_eq!((errors, rig.settle().errored, rig.sink.len()), (vec!["no route"; 3], 3, 0));
    drop(three_failures(&rig).first_success());
    rig.settle();
    assert_eq!(rig.sink.names(), ["a", "b", "c"]);
}

#[test]
fn a_deadline_keeps_what_is_done_and_cancels_the_rest_without_waiting_for_it() {
    for timeout in [Duration::ZERO, MILLISECOND] {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let (done, deaf) = (rig.submit(|| Ok(())), rig.task("deaf").submit(gate.before(fail)));
        gate.await_arrivals(1);
        let group = Group::from_iter([done, deaf, rig.submit(fail)]).within(timeout);
        assert_eq!(kinds(group.join_all()), [None, Some(TimedOut), Some(TimedOut)]);
        gate.open();
        assert_eq!(rig.settle().cancelled, 1);
        assert_eq!(rig.sink.names(), ["deaf"]);
    }
}

#[test]
fn time_outs_of_first_success_are_read_or_reported_like_any_failure() {
    let rig = Rig::new(1);
    let race = || Group::from_iter([rig.after(HOUR, || ())]).within(MILLISECOND).first_success();
    assert_eq!(Vec::from_iter(race().unwrap_err().iter().map(JoinError::kind)), [TimedOut]);
    drop(race());
    rig.settle();
    assert_eq!(rig.sink.kinds(), [TimedOut]);
}

#[test]
fn shutdown_now_ends_every_wait_on_a_group() {
    let (rig, started) = (Rig::new(1), Gate::new());
    let pair = || Group::from_iter([(); 2].map(|()| rig.submit(until_cancelled(&started))));
    let (all, any) = (pair(), pair());
    started.await_arrivals(1);
    std::thread::scope(|threads| {
        let all = threads.spawn(|| kinds(all.join_all()));
        let any = threads.spawn(|| any.first_success().unwrap_err().iter().count());
        rig.shutdown_now();
        assert_eq!(all.join().unwrap(), [Some(Cancelled), Some(Abandoned)]);
        assert_eq!(any.join().unwrap(), 2);
    });
}

#[test]
fn groups_nest_on_a_pool_of_any_size() {
    fn leaves(pool: Spawner, depth: u32) -> u32 {
        if depth == 0 {
            return 1;
        }
        let children = [(); 3].map(|()| pool.clone());
        let children = children.map(|own| pool.compute(move || leaves(own, depth - 1)));
        Group::from_iter(children).try_join_all().unwrap().iter().sum()
    }

    for threads in 1..=3 {
        let rig = Rig::new(threads);
        assert_eq!(leaves(rig.spawner(), 4), 81);
    }
}
