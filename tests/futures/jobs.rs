//! Jobs whose runs are futures.

use std::future::pending;

use steadypool::{FailureKind::*, JobState, Retry, Schedule, current_run};
use tokio::task::yield_now;

use crate::stage::{Stage, hang};
use crate::support::{Drops, Log, SECOND, assert_contains, fail};

#[test]
fn runs_follow_the_schedule_and_know_themselves() {
    let (stage, log) = (Stage::new(), Log::new());
    let (start, times) = (stage.clock.wall(), log.clone());
    let body = async move || {
        yield_now().await;
        times.push(current_run().unwrap().scheduled_at());
    };
    let job = stage.schedule_async("sync", Schedule::every(SECOND), body).unwrap();
    (0..2).for_each(|_| stage.advance(SECOND));
    assert_eq!(log.all(), [start + SECOND, start + 2 * SECOND]);
    assert_eq!((job.status().runs, stage.settle().peak_threads), (2, 0));
}

#[test]
fn a_failed_run_is_reported_after_its_retries_and_the_job_goes_on() {
    let stage = Stage::new();
    let retry = Retry::attempts(2).backoff(Default::default(), Default::default());
    let job =
        stage.task("sync").retry(retry).schedule_async(Schedule::every(SECOND), async || fail());
    (0..2).for_each(|_| stage.advance(SECOND));
    assert_eq!((stage.settle().retries, stage.sink.kinds()), (2, vec![Errored; 2]));
    assert_eq!(job.unwrap().status().state, JobState::Active);
}

#[test]
fn a_time_limit_rescues_it_from_a_hung_call() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let (tokens, task) = (drops.clone(), stage.task("sync").time_limit(SECOND));
    let job = task.schedule_async(Schedule::every(2 * SECOND), move || hang(&tokens)).unwrap();
    (0..5).for_each(|_| stage.advance(SECOND));
    stage.settle();
    assert_eq!(
        (job.status().failures, drops.count(), stage.sink.kinds()),
        (2, 2, vec![TimedOut; 2])
    );
}

#[test]
fn a_cancel_drops_the_run_and_the_body() {
    let (stage, drops) = (Stage::new(), Drops::new());
    let token = std::sync::Arc::new(drops.token());
    let body = async move || (pending::<()>().await, drop(token)).1;
    let job = stage.schedule_async("sync", Schedule::every(SECOND), body).unwrap();
    stage.advance(SECOND);
    job.cancel();
    stage.turn();
    assert_eq!((drops.count(), job.status().in_flight), (1, false));
    assert_eq!((stage.settle().cancelled, stage.sink.len()), (1, 0));
}

#[test]
fn once_its_runtime_has_ended_each_run_says_so() {
    let Stage { rig, runtime } = Stage::new();
    rig.schedule_async("sync", Schedule::every(SECOND), async || ()).unwrap();
    drop(runtime);
    (0..3).for_each(|_| rig.step(SECOND));
    assert_eq!(rig.sink.kinds(), [Abandoned; 3]);
    assert_contains(rig.health(), &["job \"sync\"", "runtime has shut down"]);
}
