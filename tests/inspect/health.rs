//! When a pool is unhealthy, and when it is well again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use steadypool::FailureKind::{self, *};
use steadypool::{Pool, Schedule};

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
