//! When a pool is unhealthy, and when it is well again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use steadypool::FailureKind::{self, *};
use steadypool::{Lifecycle, Pool, Schedule};

use crate::scenes::*;
use crate::support::*;

fn problems(pool: &Pool) -> Vec<FailureKind> {
    pool.health().problems().iter().map(|problem| problem.kind).collect()
}

#[test]
fn failed_tasks_leave_a_pool_healthy() {
    let rig = watched(1);
    (0..5).for_each(|_| rig.execute(fail));
    rig.execute(|| panic!("boom"));
    rig.settle();
    assert_eq!(rig.health().to_string(), "healthy");
}

#[test]
fn a_pool_is_unhealthy_only_while_it_is_stuck() {
    let rig = watched(1);
    let gate = rig.occupy(1);
    rig.execute(|| ());
    rig.clock.advance(MINUTE - SECOND);
    assert_eq!(problems(&rig), []);
    rig.clock.advance(SECOND);
    assert_eq!(problems(&rig), [Stalled, QueueStuck]);
    assert_contains(rig.spawner().health(), &["unhealthy:\n  task \"blocker\"", "(from tests"]);
    gate.open();
    rig.settle();
    assert_eq!(problems(&rig), []);
}

#[test]
fn an_outage_elsewhere_leaves_a_pool_live() {
    let rig = watched(1);
    let schedule = Schedule::every(SECOND).expect_success_within(5 * SECOND);
    rig.schedule("poll", schedule, fail).unwrap();
    rig.schedule("sync", Schedule::every(SECOND).stop_after_failures(4), fail).unwrap();
    (0..6).for_each(|_| rig.step(SECOND));
    assert_eq!(problems(&rig), [JobOverdue, JobStopped]);
    assert!(rig.health().is_live());
}

#[test]
fn a_pool_is_dead_only_while_its_queue_is_stuck_and_every_worker_is_stalled() {
    let (rig, lasting) = (watched(2), Gate::new());
    rig.task("listen").stall_after(Duration::MAX).execute(lasting.task());
    lasting.await_arrivals(1);
    let (first, second) = (rig.occupy(1), Gate::new());
    rig.execute(second.task());
    rig.clock.advance(MINUTE);
    assert_eq!((problems(&rig), rig.health().is_live()), (vec![Stalled, QueueStuck], true));

    lasting.open();
    second.await_arrivals(1);
    rig.clock.advance(MINUTE);
    assert_eq!((problems(&rig), rig.health().is_live()), (vec![Stalled, Stalled], true));

    rig.execute(|| ());
    rig.clock.advance(MINUTE);
    assert!(!rig.health().is_live());
    first.open();
    wait_until("the queue moves", || rig.health().is_live());
    second.open();
}

#[test]
fn a_deadlocked_pool_is_dead_though_a_worker_is_free() {
    in_child(|| {
        let rig = watched(3);
        deadlock(&[(&rig, "a"), (&rig, "b")]);
        assert!(!rig.health().is_live());
        std::mem::forget(rig);
    });
}

#[test]
fn a_pool_is_live_but_not_ready_all_through_a_shutdown() {
    let rig = watched(1);
    let probes = || (rig.health().is_live(), rig.lifecycle() == Lifecycle::Running);
    let gate = rig.occupy(1);
    rig.execute(|| ());
    assert_eq!(probes(), (true, true));
    rig.shutdown();
    rig.clock.advance(30 * SECOND);
    assert_eq!((problems(&rig), probes()), (vec![Rejected, ShutdownHeldUp], (true, false)));
    rig.clock.advance(MINUTE);
    assert!(problems(&rig).contains(&QueueStuck));
    assert_eq!(probes(), (true, false));
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!(probes(), (true, false));
}

#[test]
fn a_pool_that_is_shut_down_is_unhealthy() {
    let rig = watched(1);
    rig.shutdown();
    assert_eq!(problems(&rig), [Rejected]);
}

#[test]
fn a_pool_is_unhealthy_while_tasks_wait_for_a_thread_that_is_refused() {
    let rig = watched(2);
    let gate = rig.occupy(1);
    rig.threads.refuse();
    rig.execute(|| ());
    assert_eq!(problems(&rig), [ThreadRefused]);
    gate.open();
    rig.settle();
    assert_eq!(problems(&rig), []);
}

#[test]
fn a_pool_is_unhealthy_while_its_handler_is_stuck() {
    let gate = Gate::new();
    let pass = gate.task();
    let rig = Rig::in_real_time(|pool| pool.stall_after(HOUR).on_failure(move |_| pass()));
    rig.execute(fail);
    gate.await_arrivals(1);
    wait_until("the handler counts as stuck", || !rig.health().is_healthy());
    let stall = "the failure handler in pool \"pool\" is still running";
    assert_contains(rig.health(), &[stall]);
    wait_until("it is reported", || {
        rig.dump().recent_failures.iter().any(|(it, _)| it.to_string().starts_with(stall))
    });
    gate.open();
    rig.settle();
    assert_eq!(problems(&rig), []);
}

#[test]
fn a_job_is_a_problem_from_its_third_failure_in_a_row_until_it_succeeds() {
    let (rig, mended) = (watched(1), Arc::new(AtomicBool::new(false)));
    let works = Arc::clone(&mended);
    let run = move || if works.load(SeqCst) { Ok(()) } else { fail() };
    rig.schedule("sync", Schedule::every(SECOND), run).unwrap();
    (0..2).for_each(|_| rig.step(SECOND));
    assert_eq!(problems(&rig), []);
    rig.step(SECOND);
    assert_eq!(problems(&rig), [Errored]);
    assert_contains(rig.health(), &["job \"sync\"", "3 failures in a row", "no route"]);
    mended.store(true, SeqCst);
    rig.step(SECOND);
    assert_eq!(problems(&rig), []);
}

#[test]
fn an_overdue_job_is_a_problem_until_it_is_cancelled() {
    let rig = watched(1);
    let schedule = Schedule::every(10 * SECOND).expect_success_within(15 * SECOND);
    let job = rig.schedule("sync", schedule, fail).unwrap();
    rig.step(10 * SECOND);
    rig.step(6 * SECOND);
    assert_eq!(problems(&rig), [JobOverdue]);
    job.cancel();
    assert_eq!(problems(&rig), []);
}

#[test]
fn a_job_that_stopped_by_itself_stays_in_health_and_in_the_dump() {
    let rig = watched(1);
    let schedule = Schedule::every(SECOND).stop_after_failures(1);
    rig.schedule(HOSTILE, schedule, || Err::<(), _>(HOSTILE)).unwrap();
    (0..2).for_each(|_| rig.step(SECOND));
    assert_eq!(problems(&rig), [JobStopped]);
    assert_contains(rig.dump(), &["has stopped", "stopped, 1 run, 1 failed"]);
    assert_harmless(&rig.dump().to_string());
}
