//! Trying a failed task again, and what ends the attempts.

use std::io;
use std::time::Duration;

use steadypool::{Failure, FailureKind::*, Retry, TaskState, WhenFull};

use crate::support::*;

fn each_second(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(SECOND, SECOND).jitter(false)
}

fn at_once(attempts: u32) -> Retry {
    Retry::attempts(attempts).backoff(Duration::ZERO, Duration::ZERO)
}

/// A task that fails with "attempt 1", "attempt 2" and so on, `failures` times.
fn flaky(failures: u32) -> impl FnMut() -> Result<u32, String> {
    let mut attempt = 0;
    move || {
        attempt += 1;
        if attempt > failures { Ok(attempt) } else { Err(format!("attempt {attempt}")) }
    }
}

fn earlier(failure: &Failure) -> Vec<&str> {
    failure.earlier_attempts().iter().map(Failure::message).collect()
}

#[test]
fn the_wait_doubles_up_to_its_cap() {
    let (rig, times) = (Rig::new(1), Log::new());
    let (clock, log) = (rig.clock.clone(), times.clone());
    let retry = Retry::attempts(5).backoff(SECOND, 5 * SECOND).jitter(false);
    rig.task("").retry(retry).execute(move || {
        log.push(clock.elapsed().as_secs());
        fail()
    });
    rig.wait_idle();
    (0..20).for_each(|_| rig.step(SECOND));
    assert_eq!(times.all(), [0, 1, 3, 7, 12]);
}

#[test]
fn jitter_spreads_the_attempts_over_the_second_half_of_the_wait() {
    let rig = Rig::new(1);
    let retry = Retry::attempts(2).backoff(4 * HOUR, 4 * HOUR);
    (0..64).for_each(|_| rig.task("").retry(retry.clone()).execute(fail));
    rig.wait_idle();
    let done_after = |step| {
        rig.step(step);
        rig.stats().errored
    };
    assert_eq!(done_after(2 * HOUR - SECOND), 0);
    assert!((1..64).contains(&done_after(HOUR + SECOND)));
    assert_eq!(done_after(HOUR), 64);
}

#[test]
fn only_the_last_failure_is_an_outcome_and_it_shows_every_attempt() {
    let rig = Rig::new(1);
    assert_eq!(rig.task("").retry(at_once(3)).submit(flaky(2)).join().unwrap(), 3);
    rig.task("").retry(at_once(3)).execute(flaky(3));
    let stats = rig.settle();
    assert_eq!((stats.submitted, stats.succeeded, stats.errored, stats.retries), (2, 1, 1, 4));
    assert_eq!(earlier(&rig.sink.only()), ["attempt 1", "attempt 2"]);
    assert_contains(rig.sink.only(), &["attempt 1", "attempt 2", "attempt 3"]);
}

#[test]
fn there_is_always_one_attempt_and_endless_ones_keep_the_first_and_the_latest() {
    let rig = Rig::new(1);
    let error = |tries| rig.task("").retry(at_once(tries)).submit(flaky(999)).join().unwrap_err();
    assert_eq!(error(0).into_error().unwrap(), "attempt 1");
    let error = error(150);
    let kept = earlier(error.failure());
    assert_eq!((kept.len(), kept[0], kept[99]), (100, "attempt 1", "attempt 149"));
}

#[test]
fn the_predicate_sees_the_typed_error() {
    let rig = Rig::new(1);
    let mut kinds = [io::ErrorKind::TimedOut, io::ErrorKind::NotFound].into_iter();
    let retry = at_once(9)
        .when(|attempt| attempt.error::<io::Error>().unwrap().kind() == io::ErrorKind::TimedOut);
    let fetch = move || Err::<(), _>(io::Error::from(kinds.next().unwrap()));
    let error = rig.task("").retry(retry).submit(fetch).join().unwrap_err();
    assert_eq!(error.into_error().unwrap().kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_panic_is_tried_again_only_on_request_and_then_on_a_fresh_worker() {
    let rig = Rig::new(1);
    let error = |retry| rig.task("").retry(retry).submit(|| panic!("boom")).join().unwrap_err();
    assert_eq!(error(at_once(2)).failure().attempt(), 1);
    let error = error(at_once(2).when(|_| true));
    assert_eq!((error.failure().attempt(), error.failure().worker()), (2, Some("pool-3")));
}

#[test]
fn a_predicate_that_panics_is_reported_and_the_task_keeps_its_error() {
    let rig = Rig::new(1);
    let task = rig.task("").retry(at_once(3).when(|_| panic!("boom"))).submit(flaky(9));
    assert_eq!(task.join().unwrap_err().into_error().unwrap(), "attempt 1");
    rig.settle();
    assert_contains(rig.sink.only(), &["retry predicate", "boom"]);
}

#[test]
fn between_attempts_a_task_holds_its_place_but_no_worker_and_can_be_cancelled() {
    let rig = Rig::narrow(1, WhenFull::Reject);
    let task = rig.task("").retry(each_second(9)).submit(flaky(9));
    assert_eq!((rig.settle().scheduled, task.state()), (1, TaskState::Waiting));
    let gate = rig.occupy(1);
    assert!(rig.try_execute(|| ()).is_err());
    assert!(task.cancel());
    assert!(rig.try_execute(|| ()).is_ok());
    let error = task.join().unwrap_err();
    assert_eq!((error.kind(), earlier(error.failure())), (Cancelled, vec!["attempt 1"]));
    gate.open();
    rig.step(HOUR);
    assert_eq!(rig.stats().retries, 1);
    rig.assert_all_places_free();
}

#[test]
fn a_cancel_or_a_shutdown_during_an_attempt_makes_its_failure_the_last() {
    for by_shutdown in [false, true] {
        let (rig, gate) = (Rig::new(1), Gate::new());
        let pass = gate.task();
        let task = rig.task("").retry(at_once(9)).submit(move || {
            pass();
            fail()
        });
        gate.await_arrivals(1);
        if by_shutdown {
            rig.shutdown()
        } else {
            assert!(!task.cancel())
        }
        gate.open();
        assert_eq!((kind_of(task), gate.arrivals()), (Errored, 1));
    }
}

#[test]
fn a_shutdown_between_attempts_reports_the_errors_so_far() {
    let rig = Rig::new(1);
    rig.task("sync").retry(each_second(9)).execute(flaky(9));
    rig.wait_idle();
    let report = rig.pool.close(HOUR);
    assert_eq!(report.abandoned()[0].name(), Some("sync"));
    let failure = rig.sink.only();
    assert_eq!((failure.kind(), earlier(&failure)), (Abandoned, vec!["attempt 1"]));
}

#[test]
fn a_shutdown_that_finishes_timers_goes_on_retrying_until_success_or_a_cancel() {
    let rig = Rig::with(|pool| pool.threads(1).finish_timers_at_shutdown(true));
    let [mends, hopeless] = [2, 99].map(|n| rig.task("").retry(each_second(99)).submit(flaky(n)));
    rig.shutdown();
    rig.wait_idle();
    (0..2).for_each(|_| rig.step(SECOND));
    assert_eq!(mends.join().unwrap(), 3);
    assert!(!rig.await_termination(Duration::ZERO));
    assert!(hopeless.cancel());
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn a_retry_that_is_evicted_keeps_the_errors_so_far() {
    let rig = Rig::narrow(1, WhenFull::EvictOldest);
    let task = rig.task("").retry(each_second(9)).submit(flaky(9));
    rig.wait_idle();
    let gate = rig.occupy(1);
    rig.clock.advance(SECOND);
    rig.execute(|| ());
    let error = task.join().unwrap_err();
    assert_eq!((error.kind(), earlier(error.failure())), (Evicted, vec!["attempt 1"]));
    gate.open();
    rig.assert_all_places_free();
}

#[test]
fn each_attempt_has_its_own_time_limit_and_only_the_first_a_deadline_to_start() {
    let (rig, mut first) = (Rig::new(1), true);
    let (clock, task) = (rig.clock.clone(), rig.task("").start_within(SECOND).time_limit(SECOND));
    let task = task.retry(each_second(2)).submit(move || {
        clock.advance(if std::mem::take(&mut first) { SECOND } else { SECOND / 2 });
        steadypool::sleep(Duration::ZERO)
    });
    assert_eq!(rig.settle().retries, 1);
    rig.step(HOUR);
    task.join().unwrap();
    assert_eq!(rig.sink.len(), 0);
}

#[derive(Debug, thiserror::Error)]
#[error("too many requests")]
struct Throttled(Option<Duration>);

fn as_asked(longest: Duration) -> Retry {
    each_second(4).delay_from(longest, |attempt| attempt.error::<Throttled>()?.0)
}

#[test]
fn an_error_may_choose_the_wait_or_leave_it_to_the_back_off() {
    let (rig, times) = (Rig::new(1), Log::new());
    let (clock, log) = (rig.clock.clone(), times.clone());
    let mut asked = [Some(9 * SECOND), None, Some(Duration::ZERO)].into_iter();
    let task = rig.task("").retry(as_asked(9 * SECOND).jitter(true)).submit(move || {
        log.push(clock.elapsed().as_secs());
        asked
            .next()
            .map_or(Ok(()), |delay| Err(anyhow::Error::new(Throttled(delay)).context("get")))
    });
    rig.wait_idle();
    (0..10).for_each(|_| rig.step(SECOND));
    assert_eq!(times.all(), [0, 9, 10, 10]);
    task.join().unwrap();
}

#[test]
fn it_is_found_inside_an_io_error() {
    let rig = Rig::new(1);
    let throttled = || Err::<(), _>(std::io::Error::other(Throttled(Some(Duration::ZERO))));
    rig.task("").retry(as_asked(SECOND)).execute(throttled);
    assert_eq!(rig.settle().retries, 3);
}

#[test]
fn one_that_asks_for_too_long_is_reported_at_once() {
    for (longest, asked, why) in [
        (SECOND, HOUR, "it asks to wait 3600s, and 1s is the most"),
        (Duration::MAX, Duration::MAX, "86400s is the most"),
    ] {
        let rig = Rig::new(1);
        rig.task("").retry(as_asked(longest)).execute(move || Err::<(), _>(Throttled(Some(asked))));
        assert_eq!(rig.settle().scheduled, 0);
        assert_contains(rig.sink.only(), &["too many requests", why]);
    }
}

#[test]
fn a_panic_in_choosing_the_wait_ends_the_attempts() {
    let rig = Rig::new(1);
    rig.task("").retry(at_once(3).delay_from(HOUR, |_| panic!("bad header"))).execute(fail);
    assert_eq!((rig.settle().retries, rig.sink.kinds()), (0, vec![Panicked, Errored]));
}
