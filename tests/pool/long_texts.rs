//! What the pool keeps and shows of a failure is small, whatever the failure.

use steadypool::{Pool, Schedule};

use crate::support::*;

const SMALL: usize = 64 << 10;

fn huge() -> String {
    format!("head {} tail", "é".repeat(1 << 19))
}

#[track_caller]
fn assert_clipped(text: impl ToString) {
    let text = text.to_string();
    assert!(text.len() < SMALL, "{} bytes", text.len());
    assert_contains(text, &["head", "bytes left out", "tail"]);
}

#[test]
fn an_error_is_clipped_everywhere_but_in_its_handle() {
    let rig = Rig::new(1);
    let task = || Err::<(), _>(anyhow::anyhow!(huge()).context(huge()));
    let error = rig.task(huge()).submit(task).join().unwrap_err();
    error.report();
    rig.settle();
    let failure = rig.sink.only();
    assert_clipped(failure.message());
    assert_clipped(failure.causes().next().unwrap());
    assert_clipped(failure.task_name().unwrap());
    assert_clipped(failure);
    assert_clipped(rig.dump());
    assert!(error.into_error().unwrap().to_string() == huge());
}

#[test]
fn so_is_a_panic() {
    let task = || -> Result<(), String> { std::panic::resume_unwind(Box::new(huge())) };
    let error = Rig::new(1).submit(task).join().unwrap_err();
    assert_clipped(error.failure().message());
    assert!(error.into_panic().unwrap().downcast_ref() == Some(&huge()));
}

#[test]
fn so_is_the_last_failure_of_a_job() {
    let rig = Rig::new(1);
    let job = rig.schedule("sync", Schedule::every(SECOND), || Err::<(), _>(huge())).unwrap();
    rig.step(SECOND);
    assert_clipped(job.status().last_failure.unwrap().message());
}

#[test]
fn with_backtraces_turned_off_a_report_looks_up_no_symbols() {
    let stderr = in_child(|| {
        // SAFETY: no other thread of this process uses the environment.
        unsafe { std::env::set_var("RUST_BACKTRACE", "0") };
        Pool::new(1).execute(|| panic!("boom"));
    });
    assert_contains(&stderr, &["panicked: boom", "panicked at: "]);
    assert_occurs(&stderr, "backtrace:", 0);
}
