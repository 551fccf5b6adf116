//! User code other than the task itself panics, and the pool loses nothing.

use std::sync::Arc;
use std::{fmt, panic};

use steadypool::{FailureKind::*, JobState, Pool, Schedule};

use crate::support::*;

#[track_caller]
fn assert_survives_one_bomb(rig: &Rig) {
    assert_eq!(rig.compute(|| 42).join().unwrap(), 42);
    assert_eq!(rig.settle().threads, 1);
    let reports = rig.sink.all();
    assert_eq!(reports.iter().filter(|report| report.message() == Bomb::MESSAGE).count(), 1);
}

#[test]
fn an_unread_value_may_panic_when_the_worker_drops_it() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    drop(rig.compute(gate.before(|| Bomb)));
    gate.open();
    assert_survives_one_bomb(&rig);
}

#[test]
fn an_unread_value_may_panic_when_its_handle_is_dropped() {
    let rig = Rig::new(1);
    let handle = rig.compute(|| Bomb);
    rig.settle();
    drop(handle);
    assert_survives_one_bomb(&rig);
}

#[test]
fn the_value_of_an_executed_task_may_panic() {
    let rig = Rig::new(1);
    rig.execute(|| Ok::<_, String>(Bomb));
    assert_survives_one_bomb(&rig);
}

#[test]
fn a_panic_payload_may_panic() {
    let rig = Rig::new(1);
    rig.execute(|| panic::panic_any(Bomb));
    assert_survives_one_bomb(&rig);
    assert_eq!(rig.sink.kinds(), [Panicked, Panicked]);
}

#[test]
fn a_panic_payload_may_panic_in_an_unread_handle() {
    let rig = Rig::new(1);
    let handle = rig.submit(|| panic::panic_any(Bomb));
    rig.settle();
    drop(handle);
    assert_survives_one_bomb(&rig);
    assert_eq!(rig.sink.kinds(), [Panicked, Panicked]);
}

#[test]
fn a_payload_may_panic_with_another_like_it_without_end() {
    struct Hydra;
    impl Drop for Hydra {
        fn drop(&mut self) {
            panic::panic_any(Hydra);
        }
    }
    let rig = Rig::new(1);
    rig.execute(|| panic::panic_any(Hydra));
    rig.execute(|| ());
    let stats = rig.settle();
    assert_eq!((stats.panicked, stats.succeeded), (1, 1));
}

#[test]
fn an_error_may_panic_when_it_is_dropped() {
    #[derive(Debug, thiserror::Error)]
    #[error("armed")]
    struct Armed(Bomb);
    let rig = Rig::new(1);
    rig.execute(|| Err::<(), _>(Armed(Bomb)));
    assert_survives_one_bomb(&rig);
    assert!(rig.sink.kinds().contains(&Errored));
}

#[test]
fn an_error_may_panic_when_it_is_displayed() {
    #[derive(Debug)]
    struct Unspeakable;
    impl fmt::Display for Unspeakable {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            panic!("{}", Bomb::MESSAGE)
        }
    }
    impl std::error::Error for Unspeakable {}
    let rig = Rig::new(1);
    rig.execute(|| Err::<(), _>(Unspeakable));
    assert_survives_one_bomb(&rig);
}

#[test]
fn the_capture_of_a_cancelled_task_may_panic() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let handle = rig.submit(Bomb::task());
    assert!(handle.cancel());
    assert_eq!(handle.join().unwrap_err().kind(), Cancelled);
    gate.open();
    assert_survives_one_bomb(&rig);
}

#[test]
fn the_capture_of_a_cancelled_job_may_panic() {
    let rig = Rig::new(1);
    let job = rig.schedule("armed", Schedule::every(HOUR), Bomb::task()).unwrap();
    job.cancel();
    assert_eq!(job.status().state, JobState::Cancelled);
    assert_survives_one_bomb(&rig);
}

#[test]
fn the_captures_of_abandoned_and_rejected_tasks_may_panic() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    rig.execute(Bomb::task());
    let behind = rig.submit(|| ());
    assert_eq!(rig.shutdown_now().abandoned().len(), 2);
    assert_eq!(behind.join().unwrap_err().kind(), Abandoned);
    rig.execute(Bomb::task());
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [Abandoned, Panicked, Rejected, Panicked]);
}

#[test]
fn the_payload_of_a_panic_that_cannot_be_reported_is_not_leaked() {
    struct Context(Arc<()>);

    impl Drop for Context {
        fn drop(&mut self) {
            panic::resume_unwind(Box::new(Arc::clone(&self.0)));
        }
    }

    let payload = Arc::new(());
    let captured = Arc::clone(&payload);
    let pool = Pool::builder().carry_context(move || Context(Arc::clone(&captured)), |_| ());
    pool.build().unwrap().execute(|| ());
    assert_eq!(Arc::strong_count(&payload), 1);
}
