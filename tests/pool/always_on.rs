//! Always-on jobs: restarts, heartbeats, controls and options.

use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use steadypool::{FailureKind::*, *};

use crate::support::*;

const MINUTE: Duration = Duration::from_secs(60);

type Step = Box<dyn FnOnce() -> Option<TaskResult> + Send>;

/// A job whose runs do as the test says, and nothing else.
pub struct Puppet {
    pub job: Job,
    /// The thread of each run.
    pub starts: Log<String>,
    steps: Sender<Step>,
}

impl Puppet {
    pub fn start(task: TaskBuilder<'_, 'static>, schedule: Schedule) -> Self {
        let ((steps, orders), starts) = (channel::<Step>(), Log::new());
        let log = starts.clone();
        let body = move || {
            log.push(thread_name());
            orders.iter().find_map(|step| step()).unwrap_or(Ok(()))
        };
        Self { job: task.schedule(schedule, body).unwrap(), starts, steps }
    }

    /// Returns once the first run is under way.
    pub fn begin(rig: &Rig, schedule: Schedule) -> Self {
        let puppet = Self::start(rig.task("consume"), schedule);
        puppet.starts.await_len(1);
        puppet
    }

    pub fn call<R: Send + 'static>(&self, code: impl FnOnce() -> R + Send + 'static) -> R {
        let (reply, result) = channel();
        self.steps.send(Box::new(move || reply.send(code()).map_or(None, |()| None))).unwrap();
        result.recv_timeout(PATIENCE).unwrap()
    }

    /// Ends the run, and waits for its report.
    pub fn end(&self, rig: &Rig, last: impl FnOnce() -> TaskResult + Send + 'static) {
        let runs = self.job.status().runs;
        self.steps.send(Box::new(|| Some(last()))).unwrap();
        wait_until("the run has ended", || self.job.status().runs > runs);
        rig.wait_idle();
    }

    /// Fails the run, and checks that the next starts after exactly `delay`.
    #[track_caller]
    pub fn fail_and_restart(&self, rig: &Rig, delay: Duration) {
        let starts = self.starts.len();
        self.end(rig, || Ok(fail()?));
        assert_eq!(self.job.status().next_run, Some(rig.clock.wall() + delay));
        rig.step(delay - Duration::from_nanos(1));
        assert!(!self.job.status().in_flight);
        rig.step(Duration::from_nanos(1));
        self.starts.await_len(starts + 1);
    }
}

#[test]
fn each_end_is_reported_and_followed_by_a_restart() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always());
    it.end(&rig, || Ok(()));
    assert_contains(rig.sink.only(), &["job \"consume\"", "returned", "next run is in 1.0s"]);
    rig.step(SECOND);
    it.end(&rig, || panic!("boom"));
    rig.step(2 * SECOND);
    it.end(&rig, || Ok(fail()?));
    assert_eq!(rig.sink.kinds(), [RunEnded, Panicked, Errored]);
    let status = it.job.status();
    assert_eq!((status.state, status.failures, status.last_success), (JobState::Active, 3, None));
    assert_eq!(rig.settle().submitted, 3);
}

#[test]
fn the_back_off_grows_until_a_run_lasts() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always().backoff(SECOND, 5 * SECOND));
    for seconds in [1, 2, 4, 5, 5] {
        // A heartbeat before each crash does not hide the loop.
        it.call(heartbeat);
        it.fail_and_restart(&rig, seconds * SECOND);
    }
    rig.step(4 * SECOND);
    assert_contains(rig.health(), &["5 failures in a row"]);
    rig.step(SECOND);
    assert!(rig.health().is_healthy() && it.job.status().in_flight);
    it.fail_and_restart(&rig, SECOND);
}

#[test]
fn a_tiny_back_off_is_no_hot_loop() {
    let (rig, tiny) = (Rig::new(1), Duration::from_nanos(1));
    let it = Puppet::begin(&rig, Schedule::always().backoff(tiny, tiny));
    it.fail_and_restart(&rig, MILLISECOND);
}

#[test]
fn stop_after_failures_counts_only_runs_that_did_not_last() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always().stop_after_failures(2));
    it.fail_and_restart(&rig, SECOND);
    rig.step(MINUTE);
    it.fail_and_restart(&rig, SECOND);
    it.end(&rig, || Ok(()));
    assert_eq!(rig.sink.kinds(), [Errored, Errored, RunEnded, JobStopped]);
    assert_eq!(it.job.status().state, JobState::Stopped);
}

#[test]
fn running_for_long_is_no_stall_and_silence_is_overdue() {
    let rig = Rig::with(|pool| pool.stall_after(SECOND));
    let it = Puppet::begin(&rig, Schedule::always().expect_success_within(MINUTE));
    for _ in 0..5 {
        rig.step(59 * SECOND);
        it.call(heartbeat);
    }
    // This one follows too soon to be passed on at once.
    rig.step(MILLISECOND);
    it.call(heartbeat);
    let last_beat = rig.clock.wall();
    rig.step(MINUTE - MILLISECOND);
    assert_eq!((rig.sink.kinds(), it.job.status().last_success), (vec![], Some(last_beat)));

    rig.step(MILLISECOND);
    let report = rig.sink.only();
    assert_eq!((report.kind(), report.worker()), (JobOverdue, Some(&*it.starts.only())));
    assert_contains(&report, &["no heartbeat for 60.0s", "stack:"]);
    assert!(!rig.health().is_healthy());
    it.call(heartbeat);
    assert!(rig.health().is_healthy());
}

#[test]
fn a_heartbeat_counts_for_any_job_and_only_inside_its_run() {
    heartbeat();
    let rig = Rig::new(1);
    let schedule = Schedule::once_after(Duration::ZERO).expect_success_within(MINUTE);
    let (it, spawner) = (Puppet::begin(&rig, schedule), rig.spawner());
    rig.clock.advance(59 * SECOND);
    it.call(heartbeat);
    rig.clock.advance(59 * SECOND);
    it.call(move || spawner.submit(heartbeat).join().unwrap());
    assert!(!it.job.status().overdue);
    rig.clock.advance(SECOND);
    it.end(&rig, || Ok(()));
    assert!(rig.sink.only().kind() == JobOverdue && rig.sink.only().stack().is_some());
}

#[test]
fn a_pause_stops_the_run_and_a_resume_starts_another() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always());
    it.job.pause();
    it.end(&rig, || Ok(sleep(Duration::MAX)?));
    rig.step(HOUR);
    assert!(!it.job.status().in_flight);
    it.job.resume();
    it.starts.await_len(2);

    // The run that was asked to stop does so only after the resume.
    it.job.pause();
    it.job.resume();
    assert!(it.call(is_cancelled));
    it.end(&rig, || Ok(()));
    assert!(!it.call(is_cancelled));
    assert_eq!((it.starts.len(), it.job.status().failures, rig.sink.len()), (3, 0, 0));
    it.fail_and_restart(&rig, SECOND);
}

#[test]
fn a_pause_does_not_shorten_a_back_off() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always().backoff(MINUTE, HOUR));
    it.end(&rig, || Ok(()));
    it.job.pause();
    rig.step(SECOND);
    it.job.resume();
    assert_eq!(it.job.status().next_run, Some(rig.clock.wall() + 59 * SECOND));
}

#[test]
fn run_now_ends_a_back_off_and_starts_no_second_run() {
    let rig = Rig::new(1);
    let it = Puppet::begin(&rig, Schedule::always());
    assert!(!it.job.run_now());
    it.end(&rig, || Ok(()));
    assert!(it.job.run_now());
    it.starts.await_len(2);
    rig.step(10 * SECOND);
    it.fail_and_restart(&rig, 2 * SECOND);
    assert_eq!(it.job.status().missed_ticks, 0);
}

#[test]
fn run_now_while_paused_makes_one_run() {
    let rig = Rig::new(1);
    let it = Puppet::start(rig.task("consume"), Schedule::always().initial_delay(HOUR));
    it.job.pause();
    assert!(it.job.run_now() && !it.call(is_cancelled));
    it.end(&rig, || Ok(()));
    rig.step(2 * HOUR);
    assert!(!it.job.status().in_flight);
    assert_contains(rig.sink.only(), &["the job stays paused"]);
}

#[test]
fn a_job_is_rescheduled_to_and_from_always() {
    let rig = Rig::new(1);
    let it = Puppet::start(rig.task("consume"), Schedule::every(HOUR));
    it.job.reschedule(Schedule::always()).unwrap();
    it.starts.await_len(1);
    it.job.reschedule(Schedule::always().backoff(MINUTE, HOUR).initial_delay(SECOND)).unwrap();
    rig.step(SECOND);
    assert!(!it.call(is_cancelled) && it.job.status().always_on);
    it.fail_and_restart(&rig, MINUTE);

    it.job.reschedule(Schedule::every(HOUR)).unwrap();
    it.end(&rig, || Ok(sleep(Duration::MAX)?));
    assert_eq!(it.job.status().next_run, Some(rig.clock.wall() + HOUR));
    rig.clock.advance(HOUR);
    it.starts.await_len(3);
    assert_eq!(rig.stats().threads, 1);

    // A run on a worker ends as what it began as.
    it.job.reschedule(Schedule::always()).unwrap();
    it.end(&rig, || Ok(()));
    it.starts.await_len(4);
    assert_eq!(rig.sink.kinds(), [Errored]);
    it.fail_and_restart(&rig, SECOND);
}

#[test]
fn a_cancel_and_end_job_stop_the_run_without_a_report() {
    let rig = Rig::new(1);
    let job = rig.schedule("listen", Schedule::always(), || sleep(Duration::MAX)).unwrap();
    assert!(job.cancel_and_wait(PATIENCE));
    let it = Puppet::begin(&rig, Schedule::always());
    it.call(|| current_run().unwrap().end_job());
    assert!(it.call(is_cancelled));
    it.end(&rig, || Ok(()));
    rig.step(HOUR);
    assert_eq!((it.job.status().state, rig.sink.len()), (JobState::Finished, 0));
    assert_eq!(rig.settle().submitted, 2);
}

#[test]
fn a_run_that_ignores_a_cancel_is_reported_at_each_doubling() {
    let rig = Rig::with(|pool| pool.stall_after(MINUTE));
    let it = Puppet::begin(&rig, Schedule::always());
    rig.step(HOUR);
    it.job.cancel();
    for reports in [1, 2, 2, 3] {
        rig.step(MINUTE);
        assert_eq!(rig.sink.kinds(), vec![Stalled; reports]);
    }
    assert_contains(&rig.sink.all()[0], &["asked to stop 60.0s ago", "stack:"]);
    assert_contains(rig.health(), &["job \"consume\"", "it has not stopped"]);
    it.end(&rig, || Ok(()));
    assert!(rig.health().is_healthy());
}

#[test]
fn a_time_limit_restarts_the_run() {
    let rig = Rig::new(1);
    let it = Puppet::start(rig.task("consume").time_limit(HOUR), Schedule::always());
    it.starts.await_len(1);
    rig.step(HOUR);
    it.end(&rig, || Ok(sleep(Duration::MAX)?));
    rig.step(SECOND);
    assert!(!it.call(is_cancelled));
    assert_eq!(rig.sink.kinds(), [TimedOut]);
}

#[test]
fn a_run_waits_for_its_key_and_then_keeps_it() {
    let (rig, gate) = (Rig::with(|pool| pool.threads(1).stall_after(MINUTE)), Gate::new());
    rig.task("migrate").key(1).execute(gate.task());
    let it = Puppet::start(rig.task("consume").key(1), Schedule::always());
    assert!(it.job.status().in_flight && it.starts.len() == 0);
    gate.open();
    it.starts.await_len(1);
    let behind = rig.task("behind").key(1).submit(|| ());
    rig.step(MINUTE);
    assert_contains(rig.sink.only(), &["waits for a key that job \"consume\""]);
    it.end(&rig, || Ok(()));
    behind.join().unwrap();
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let (rig, always) = (Rig::new(1), Schedule::always);
    for (schedule, option) in [
        (always().times(3), "`times`"),
        (always().until(rig.clock.wall() + HOUR), "`until`"),
        (always().on_missed_ticks(MissedTicks::Skip), "`on_missed_ticks`"),
        (always().backoff(Duration::ZERO, HOUR), "`backoff` of zero"),
        (always().backoff(HOUR, Duration::ZERO), "`backoff` of zero"),
        #[cfg(feature = "shared")]
        (always().rerun_if_interrupted(1), "`rerun_if_interrupted`"),
    ] {
        assert_contains(rig.schedule("x", schedule, || ()).unwrap_err(), &["always-on", option]);
    }
    let retrying = || rig.task("x").retry(Retry::attempts(2));
    assert_contains(retrying().schedule(always(), || ()).unwrap_err(), &["`retry`"]);
    let job = retrying().schedule(Schedule::every(HOUR), || ()).unwrap();
    assert_contains(job.reschedule(always()).unwrap_err(), &["`retry`"]);
}

#[test]
fn the_only_upcoming_time_is_a_delayed_start() {
    let now = std::time::SystemTime::now();
    assert_eq!(Schedule::always().upcoming(now).count(), 0);
    assert!(Schedule::always().initial_delay(HOUR).upcoming(now).eq([now + HOUR]));
}

#[test]
fn a_dump_shows_the_job_and_its_thread() {
    let rig = Rig::new(1);
    let _it = Puppet::begin(&rig, Schedule::always());
    let dump = rig.dump();
    assert_eq!((dump.stats.threads, dump.stats.running, dump.stats.queued), (0, 1, 0));
    assert_contains(&dump, &["pool-1: running job \"consume\"", "active, always on, 0 runs"]);
    #[cfg(feature = "json")]
    assert_contains(dump.to_json(), &[r#""always_on":true"#]);
}
