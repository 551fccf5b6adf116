//! Bad settings, and extreme ones.

use std::time::Duration;

use steadypool::{FailureKind::*, Pool, Schedule, sleep};

use crate::support::*;

#[test]
fn a_bad_setting_is_named_with_its_value() {
    for (builder, parts) in [
        (Pool::builder().threads(0), ["threads", "is 0"]),
        (Pool::builder().max_threads(0), ["max_threads", "is 0"]),
        (Pool::builder().core_threads(5).max_threads(3), ["core_threads is 5", "max_threads (3)"]),
        (Pool::builder().name(""), ["name", "\"\""]),
        (Pool::builder().name("a\0b"), ["name", r"a\0b"]),
    ] {
        assert_contains(builder.build().unwrap_err(), &parts);
    }
}

#[test]
#[should_panic(expected = "is 0, but must be at least 1")]
fn a_new_pool_of_no_threads_panics() {
    let _pool = Pool::new(0);
}

#[test]
fn a_zero_period_is_an_error() {
    let rig = Rig::new(1);
    let error = |schedule| rig.schedule("spin", schedule, || ()).unwrap_err();
    assert_contains(error(Schedule::every(Duration::ZERO)), &["period is 0ns"]);
    assert_contains(error(Schedule::fixed_delay(Duration::ZERO)), &["delay is 0ns"]);
}

#[test]
fn either_size_may_be_set_alone_and_to_any_extreme() {
    let builders: [fn(steadypool::Builder) -> _; 4] = [
        |pool| pool.max_threads(1),
        |pool| pool.core_threads(0),
        |pool| pool.core_threads(10_000),
        |pool| pool.max_threads(usize::MAX).queue_capacity(usize::MAX),
    ];
    for configure in builders {
        assert_eq!(Rig::with(configure).compute(|| 42).join().unwrap(), 42);
    }
}

/// Sets every deadline to `never`. `pass_time` must let a millisecond pass several times.
fn assert_never_comes(rig: Rig, never: Duration, pass_time: fn(&Rig)) {
    let (ran, ticks) = (Log::new(), Log::new());
    let timer = rig.after(never, ran.task("timer"));
    for (name, schedule) in
        [("rate", Schedule::every(never)), ("delay", Schedule::fixed_delay(never))]
    {
        rig.schedule(name, schedule.clone(), ran.task("never")).unwrap();
        rig.schedule(format!("{name} once"), schedule.initial_delay(MILLISECOND), ran.task("once"))
            .unwrap();
    }
    rig.schedule("late", Schedule::every(SECOND).initial_delay(never), ran.task("late")).unwrap();
    rig.schedule("tick", Schedule::every(MILLISECOND), ticks.task(())).unwrap();
    wait_until("the ordinary job has run thrice", || {
        pass_time(&rig);
        ticks.len() >= 3 && ran.len() >= 2
    });
    assert_eq!(ran.all(), ["once"; 2]);
    assert!(timer.cancel() && rig.stats().threads > 0);

    let sleeper = rig.submit(move || sleep(never)).join_timeout(MILLISECOND).unwrap_err();
    sleeper.cancel();
    assert_eq!(sleeper.join_timeout(never).unwrap().unwrap_err().kind(), Cancelled);
    rig.execute(|| ());
    rig.shutdown();
    assert!(rig.await_termination(never));
    assert!(rig.pool.close(never).is_clean());
}

const NEVERS: [Duration; 3] =
    [Duration::MAX, Duration::from_secs(i64::MAX as u64), Duration::from_nanos(u64::MAX - 1)];

#[test]
fn a_huge_duration_means_never_on_a_manual_clock() {
    for never in NEVERS {
        let rig = Rig::with(|pool| pool.core_threads(0).max_threads(2).keep_alive(never));
        assert_never_comes(rig, never, |rig| rig.step(HOUR));
    }
}

#[test]
fn a_huge_duration_means_never_in_real_time() {
    for never in NEVERS {
        let rig = Rig::in_real_time(|pool| pool.core_threads(0).max_threads(2).keep_alive(never));
        assert_never_comes(rig, never, |_| ());
    }
}

#[test]
fn never_does_not_come_even_when_the_clock_is_advanced_for_ever() {
    let rig = Rig::new(1);
    let (soon, never) = (rig.after(HOUR, || ()), rig.after(Duration::MAX, || ()));
    let job = rig.schedule("tick", Schedule::every(SECOND), || ()).unwrap();
    rig.step(Duration::MAX);
    assert_eq!((soon.is_finished(), never.is_finished(), job.status().runs), (true, false, 1));
}
