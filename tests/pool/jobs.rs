//! A periodic job runs until someone stops it.

use std::time::Duration;

use steadypool::{FailureKind::*, Job, JobState, Schedule, sleep};

use crate::support::*;

/// Schedules a job that passes `gate`, and logs the second at which each run started.
pub fn gated_job(rig: &Rig, schedule: Schedule, gate: &Gate) -> (Job, Log<u64>) {
    let starts = Log::new();
    let (log, clock, gate) = (starts.clone(), rig.clock.clone(), gate.clone());
    let run = move || {
        log.push(clock.elapsed().as_secs());
        gate.pass();
    };
    (rig.schedule(format!("{schedule:?}"), schedule, run).unwrap(), starts)
}

pub fn timed_job(rig: &Rig, schedule: Schedule) -> (Job, Log<u64>) {
    let gate = Gate::new();
    gate.open();
    gated_job(rig, schedule, &gate)
}

pub fn pass_seconds(rig: &Rig, seconds: u32) {
    rig.settle();
    (0..seconds).for_each(|_| rig.step(SECOND));
}

/// Lets the first run, at 10 s, last for `length`, and returns the starts up to 30 s after its end.
pub fn starts_after_a_slow_run(schedule: Schedule, length: Duration) -> Vec<u64> {
    let (rig, gate) = (Rig::new(2), Gate::new());
    let (_, starts) = gated_job(&rig, schedule, &gate);
    rig.clock.advance(10 * SECOND);
    gate.await_arrivals(1);
    rig.clock.advance(length);
    let stats = rig.stats();
    assert_eq!(stats.submitted, 1, "runs of one job never overlap");
    gate.open();
    pass_seconds(&rig, 30);
    starts.all()
}

#[test]
fn a_fixed_rate_ignores_how_long_a_run_takes() {
    assert_eq!(starts_after_a_slow_run(Schedule::every(10 * SECOND), 3 * SECOND), [10, 20, 30, 40]);
}

#[test]
fn a_fixed_delay_counts_from_the_end_of_a_run() {
    let schedule = Schedule::fixed_delay(10 * SECOND);
    assert_eq!(starts_after_a_slow_run(schedule, 3 * SECOND), [10, 23, 33, 43]);
}

#[test]
fn a_run_that_outlasts_its_period_is_followed_by_one_run_and_then_the_grid() {
    let schedule = Schedule::every(10 * SECOND);
    assert_eq!(starts_after_a_slow_run(schedule, 35 * SECOND), [10, 45, 50, 60, 70]);
}

#[test]
fn missed_ticks_give_one_run_and_are_counted() {
    let rig = Rig::new(1);
    let (job, starts) = timed_job(&rig, Schedule::every(10 * SECOND));
    rig.step(55 * SECOND);
    pass_seconds(&rig, 15);
    assert_eq!((starts.all(), job.status().missed_ticks), (vec![55, 60, 70], 4));
}

#[test]
fn the_first_run_can_be_now_or_after_a_delay() {
    let (rig, every) = (Rig::new(1), Schedule::every(4 * SECOND));
    let (_, now) = timed_job(&rig, every.clone().initial_delay(Duration::ZERO));
    let (_, later) = timed_job(&rig, every.initial_delay(5 * SECOND));
    pass_seconds(&rig, 9);
    assert_eq!((now.all(), later.all()), (vec![0, 4, 8], vec![5, 9]));
}

#[test]
fn a_run_that_panics_is_reported_and_the_job_goes_on_with_its_state() {
    for schedule in [Schedule::every(SECOND), Schedule::fixed_delay(SECOND)] {
        let (rig, mut runs) = (Rig::new(1), 0);
        let run = move || {
            runs += 1;
            assert!(runs != 2, "run two");
        };
        let job = rig.schedule("refresh", schedule, run).unwrap();
        pass_seconds(&rig, 2);
        assert_eq!(job.status().failures_in_a_row, 1);
        pass_seconds(&rig, 3);
        let status = job.status();
        assert_eq!((status.state, status.runs, status.failures_in_a_row), (JobState::Active, 5, 0));
        assert_eq!(status.last_failure.unwrap().message(), "run two");
        assert_eq!((rig.sink.only().kind(), rig.settle().succeeded), (Panicked, 4));
    }
}

#[test]
fn a_job_that_always_fails_is_reported_each_time_with_its_next_run() {
    let rig = Rig::new(1);
    let job = rig.schedule("poll", Schedule::every(SECOND), fail).unwrap();
    pass_seconds(&rig, 20);
    assert_eq!((job.status().failures_in_a_row, rig.sink.len()), (20, 20));
    assert_contains(&rig.sink.all()[0], &["job \"poll\"", "its next run is in 1.0s"]);
}

#[test]
fn dropping_the_job_does_not_stop_it() {
    let rig = Rig::new(1);
    let (job, starts) = timed_job(&rig, Schedule::every(SECOND));
    drop(job);
    pass_seconds(&rig, 3);
    assert_eq!(starts.all(), [1, 2, 3]);
}

#[test]
fn a_full_queue_delays_a_job_but_does_not_stop_it() {
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0));
    let gate = rig.occupy(1);
    let (_, starts) = timed_job(&rig, Schedule::every(2 * SECOND));
    rig.clock.advance(3 * SECOND);
    gate.open();
    pass_seconds(&rig, 3);
    assert_eq!(starts.all(), [3, 4, 6]);
}

#[test]
fn a_refused_thread_costs_a_job_one_reported_run() {
    let rig = Rig::new(1);
    let (_, starts) = timed_job(&rig, Schedule::every(SECOND));
    rig.threads.refuse();
    rig.step(SECOND);
    rig.threads.allow();
    pass_seconds(&rig, 2);
    assert_eq!((starts.all(), rig.sink.kinds()), (vec![2, 3], vec![Rejected]));
}

#[test]
fn a_stuck_job_holds_up_no_other() {
    let (rig, gate) = (Rig::new(2), Gate::new());
    rig.schedule("stuck", Schedule::every(SECOND), gate.task()).unwrap();
    let (job, starts) = timed_job(&rig, Schedule::every(SECOND));
    for second in 1..=10 {
        rig.clock.advance(SECOND);
        wait_until("the other job has run", || job.status().runs == second);
    }
    gate.open();
    assert_eq!(starts.all(), Vec::from_iter(1..=10));
}

#[test]
fn cancelling_a_waiting_or_queued_job_drops_its_closure_and_is_not_reported() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    let gate = rig.occupy(1);
    let schedule = |period| {
        rig.schedule(format!("every {period:?}"), Schedule::every(period), drops.task()).unwrap()
    };
    let jobs = [SECOND, HOUR].map(schedule);
    rig.clock.advance(SECOND);
    jobs.iter().for_each(Job::cancel);
    assert_eq!(drops.count(), 2);
    gate.open();
    rig.step(HOUR);
    assert_eq!(rig.settle().succeeded, 1);
    drop(rig.pool);
    assert_eq!(jobs.map(|job| job.status().state), [JobState::Cancelled; 2]);
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn cancelling_a_running_job_wakes_it_and_it_does_not_run_again() {
    let (rig, started, drops) = (Rig::new(1), Log::new(), Drops::new());
    let (start, own) = (started.task(()), drops.task());
    let run = move || {
        start();
        own();
        sleep(Duration::MAX)
    };
    let job = rig.schedule("nap", Schedule::every(SECOND), run).unwrap();
    rig.clock.advance(SECOND);
    started.await_len(1);
    job.cancel();
    pass_seconds(&rig, 3);
    assert_eq!((started.len(), drops.count(), rig.sink.len()), (1, 1, 0));
}

#[test]
fn a_shutdown_stops_jobs_without_a_report() {
    let rig = Rig::new(1);
    let (job, starts) = timed_job(&rig, Schedule::every(SECOND));
    rig.shutdown();
    rig.step(HOUR);
    drop(rig.pool);
    assert_eq!((job.status().state, starts.len(), rig.sink.len()), (JobState::ShutDown, 0, 0));
}

#[test]
fn dropping_the_pool_reports_each_live_job_whether_it_waits_or_runs() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let waiting = rig.schedule("waiting", Schedule::every(HOUR), || ()).unwrap();
    rig.schedule("running", Schedule::every(SECOND), gate.task()).unwrap();
    rig.clock.advance(SECOND);
    gate.await_arrivals(1);
    let owner = std::thread::spawn(move || drop(rig.pool));
    wait_until("the drop has begun", || waiting.status().state == JobState::ShutDown);
    gate.open();
    owner.join().unwrap();
    assert_eq!(rig.sink.kinds(), [JobStopped; 2]);
    assert_eq!(rig.sink.names(), ["running", "waiting"]);
    assert_contains(&rig.sink.all()[0], &["the `Pool` was dropped"]);
}

#[test]
fn runs_see_each_others_writes_and_never_overlap_on_many_workers() {
    let (rig, seen, mut runs) = (Rig::new(4), Log::new(), 0);
    let log = seen.clone();
    let run = move || {
        runs += 1;
        log.push(runs);
    };
    let schedule = Schedule::every(SECOND).on_missed_ticks(steadypool::MissedTicks::CatchUp);
    rig.schedule("count", schedule, run).unwrap();
    (0..200).for_each(|_| rig.clock.advance(SECOND));
    assert_eq!(rig.settle().succeeded, 200);
    assert_eq!(seen.all(), Vec::from_iter(1..=200));
}

#[test]
fn closing_the_pool_lists_its_jobs_even_if_timers_are_to_finish() {
    let rig = Rig::with(|pool| pool.threads(1).finish_timers_at_shutdown(true));
    rig.spawner().schedule("poll", Schedule::every(SECOND), || ()).unwrap();
    let spawner = rig.spawner();
    let report = rig.pool.close(PATIENCE);
    assert_eq!(Vec::from_iter(report.stopped_jobs().iter().map(|job| job.name())), [Some("poll")]);
    let error = spawner.schedule("late", Schedule::every(SECOND), || ()).unwrap_err();
    assert_contains(error, &["\"late\"", "the pool is shut down"]);
}

#[test]
fn a_live_job_is_found_by_its_name() {
    let (rig, schedule) = (Rig::new(1), Schedule::every(SECOND));
    for name in ["sync".to_owned(), "long".repeat(9000)] {
        let job = rig.schedule(name.clone(), schedule.clone(), || ()).unwrap();
        assert!(rig.schedule(name.clone(), schedule.clone(), || ()).is_err());
        rig.job(&name).unwrap().pause();
        assert_eq!(job.status().state, JobState::Paused);
        rig.spawner().job(&name).unwrap().cancel();
        assert!(rig.job(&name).is_none());
    }
    rig.schedule("", schedule, || ()).unwrap();
    assert!(rig.job("").is_none());
}
