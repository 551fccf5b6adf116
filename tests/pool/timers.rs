//! Delayed tasks.

use std::time::{Duration, Instant, UNIX_EPOCH};

use steadypool::{FailureKind::*, Lifecycle, Retry, sleep};

use crate::support::*;

#[test]
fn a_timer_fires_at_its_time_and_not_before() {
    let rig = Rig::new(1);
    for delay in [MILLISECOND, SECOND, HOUR, 24 * 365 * HOUR] {
        let timer = rig.after(delay, || ());
        rig.step(delay - Duration::from_nanos(1));
        assert!(!timer.is_finished(), "{delay:?}");
        rig.step(Duration::from_nanos(1));
        assert!(timer.is_finished(), "{delay:?}");
    }
}

#[test]
fn a_handle_tells_how_long_is_left_only_while_its_task_waits_for_a_time() {
    let rig = Rig::new(1);
    let (fired, cancelled) = (rig.after(SECOND, || ()), rig.after(HOUR, || ()));
    let retry = Retry::attempts(2).backoff(3 * SECOND, HOUR).jitter(false);
    let retried = rig.task("").retry(retry).submit(fail);
    rig.settle();
    rig.step(SECOND);
    assert_eq!(cancelled.due_in(), Some(HOUR - SECOND));
    assert_eq!(retried.due_in(), Some(2 * SECOND));
    cancelled.cancel();

    // These take over the places of those that have left.
    let _later = [rig.after(HOUR, || ()), rig.after(HOUR, || ())];
    assert_eq!([fired.due_in(), cancelled.due_in(), rig.submit(|| ()).due_in()], [None; 3]);
}

#[test]
fn the_few_timers_that_outlast_a_burst_keep_their_order_and_can_be_cancelled() {
    let (rig, order) = (Rig::new(1), Log::new());
    let set = |number| rig.after(HOUR, order.task(number));
    let mut timers = Vec::from_iter((0..5000).map(|number| (number, set(number))));
    timers.retain(|(number, timer)| number % 1000 == 999 || !timer.cancel());
    assert!(timers[2].1.cancel());
    assert_eq!(timers[3].1.due_in(), Some(HOUR));
    rig.step(HOUR);
    assert_eq!(order.all(), [999, 1999, 3999, 4999]);
}

#[test]
fn a_zero_delay_needs_no_tick_of_the_clock() {
    assert!(Rig::new(1).after(Duration::ZERO, || ()).join_timeout(PATIENCE).unwrap().is_ok());
}

#[test]
fn in_real_time_a_near_timer_overtakes_a_far_one_and_is_never_early() {
    let rig = Rig::in_real_time(|pool| pool.threads(1));
    let (far, start) = (rig.after(HOUR, || ()), Instant::now());
    let near = rig.after(20 * MILLISECOND, move || Ok::<_, String>(start.elapsed()));
    assert!(near.join().unwrap() >= 20 * MILLISECOND);
    assert!(far.cancel());
}

#[test]
fn in_real_time_they_keep_their_order_whichever_thread_fires_them() {
    let (rig, order) = (Rig::in_real_time(|pool| pool.threads(1)), Log::new());
    rig.prestart().unwrap();
    let timers = Vec::from_iter((0..5000).map(|it| rig.after(10 * MILLISECOND, order.task(it))));
    timers.into_iter().for_each(|timer| timer.join().unwrap());
    assert!(order.all().into_iter().eq(0..5000));
}

#[test]
fn timers_fire_in_order_of_time_whatever_is_cancelled_among_them() {
    let (rig, ran, mut random) = (Rig::new(1), Log::new(), fastrand::Rng::with_seed(7));
    let delays =
        (0..2000).map(|_| Duration::from_micros(random.u64(1..1 << 32) >> random.u8(..20)));
    let mut timers = Vec::from_iter(delays.map(|delay| (delay, rig.after(delay, ran.task(delay)))));
    timers.retain(|(_, timer)| !(random.bool() && timer.cancel()));
    let mut expected = Vec::from_iter(timers.iter().map(|(delay, _)| *delay));
    expected.sort();
    while ran.len() < expected.len() {
        rig.step(rig.clock.elapsed() + MILLISECOND);
        let due = expected.partition_point(|&delay| delay <= rig.clock.elapsed());
        assert_eq!(ran.all(), expected[..due]);
    }
}

#[test]
fn cancelled_timers_let_go_of_their_closures_with_the_clock_standing_still() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    let timers = Vec::from_iter((0..10_000).map(|_| rig.after(HOUR, drops.task())));
    assert_eq!((rig.stats().scheduled, drops.count()), (10_000, 0));
    assert!(timers.iter().all(|timer| timer.cancel()));
    let stats = rig.settle();
    assert_eq!((stats.scheduled, stats.cancelled, drops.count()), (0, 10_000, 10_000));
}

#[test]
fn a_full_queue_loses_no_timer_and_a_queued_timer_can_be_cancelled() {
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0));
    let gate = rig.occupy(1);
    let [kept, cancelled] = [(); 2].map(|()| rig.after(SECOND, || ()));
    rig.clock.advance(SECOND);
    assert_eq!(rig.stats().queued, 2);
    assert!(cancelled.cancel());
    gate.open();
    kept.join().unwrap();
    assert_eq!(rig.settle().cancelled, 1);
}

#[test]
fn a_timer_that_gets_no_thread_is_rejected_rather_than_stranded() {
    let rig = Rig::new(1);
    let timer = rig.after(SECOND, || ());
    rig.threads.refuse();
    rig.step(SECOND);
    assert_eq!(timer.join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.settle().rejected, 1);
}

#[test]
fn a_step_of_the_wall_clock_moves_no_timer() {
    let rig = Rig::new(1);
    let timer = rig.after(SECOND, || ());
    rig.clock.set_wall(rig.clock.wall() + HOUR);
    assert_eq!(rig.settle().scheduled, 1);
    rig.clock.set_wall(UNIX_EPOCH);
    rig.step(SECOND);
    assert!(timer.is_finished());
}

#[test]
fn sleep_follows_the_pools_clock() {
    let rig = Rig::new(1);
    let sleeper = rig.submit(|| sleep(24 * HOUR));
    wait_until("the sleeper wakes", || {
        rig.clock.advance(HOUR);
        sleeper.is_finished()
    });
    assert!(sleeper.join().is_ok() && rig.clock.elapsed() >= 24 * HOUR);
}

#[test]
fn timers_that_are_due_together_run_in_the_order_they_were_set() {
    let (rig, ran) = (Rig::new(1), Log::new());
    (0..600).for_each(|index| drop(rig.after(HOUR, ran.task(index))));
    rig.step(HOUR);
    assert_eq!(ran.all(), Vec::from_iter(0..600));
}

#[test]
fn a_timer_whose_handle_is_gone_has_its_failure_reported() {
    let rig = Rig::new(1);
    drop(rig.after(SECOND, fail));
    rig.step(SECOND);
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn the_longest_delay_means_never_and_holds_up_no_other_timer() {
    let rig = Rig::new(1);
    let [never, soon] = [Duration::MAX, SECOND].map(|delay| rig.after(delay, || ()));
    rig.step(SECOND);
    assert!(soon.is_finished());
    rig.step(Duration::MAX);
    assert!(never.cancel());
}

#[test]
fn a_waiting_timer_needs_no_worker_and_a_due_one_grows_the_pool() {
    let rig = Rig::with(|pool| pool.core_threads(0).max_threads(2));
    let timer = rig.after(HOUR, || ());
    assert_eq!(rig.stats().peak_threads, 0);
    let gate = rig.occupy(1);
    rig.clock.advance(HOUR);
    timer.join().unwrap();
    gate.open();
    assert_eq!(rig.settle().peak_threads, 2);
}

#[test]
fn a_shutdown_runs_the_timers_that_are_due_and_reports_the_rest() {
    let (rig, ran) = (Rig::new(1), Log::new());
    let gate = rig.occupy(1);
    drop(rig.task("due").after(SECOND, ran.task("due")));
    drop(rig.task("far").after(HOUR, ran.task("far")));
    rig.clock.advance(SECOND);
    rig.shutdown();
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_eq!((ran.only(), rig.sink.only().kind()), ("due", Abandoned));
    assert_eq!(rig.sink.names(), ["far"]);
}

#[test]
fn a_shutdown_can_wait_for_timers_even_with_no_core_thread() {
    let rig = Rig::with(|pool| pool.core_threads(0).max_threads(1).finish_timers_at_shutdown(true));
    let timer = rig.after(HOUR, || ());
    rig.shutdown();
    assert_eq!(rig.after(SECOND, || ()).join().unwrap_err().kind(), Rejected);
    assert_eq!(rig.lifecycle(), Lifecycle::ShuttingDown);
    rig.clock.advance(HOUR);
    timer.join().unwrap();
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn cancelling_the_last_timer_ends_a_shutdown_that_waits_for_it() {
    let rig = Rig::with(|pool| pool.threads(1).finish_timers_at_shutdown(true));
    let timer = rig.after(HOUR, || ());
    rig.shutdown();
    assert!(timer.cancel());
    assert!(rig.await_termination(PATIENCE));
}

#[test]
fn shutdown_now_settles_and_lists_every_timer_even_if_timers_are_to_finish() {
    let rig = Rig::with(|pool| pool.threads(1).finish_timers_at_shutdown(true));
    let gate = rig.occupy(1);
    let timers = [SECOND, HOUR].map(|delay| rig.after(delay, || ()));
    rig.clock.advance(SECOND);
    rig.shutdown();
    assert_eq!(rig.shutdown_now().abandoned().len(), 2);
    gate.open();
    assert_eq!(timers.map(|timer| timer.join().unwrap_err().kind()), [Abandoned; 2]);
}
