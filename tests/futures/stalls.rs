//! A future that does not end is reported, with the `.await` at which it waits.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use steadypool::FailureKind::*;
use tokio::io::AsyncReadExt;
use tokio::sync::{Mutex, Notify, mpsc};

use crate::stage::{Stage, threaded};
use crate::support::{HOUR, Rig, SECOND, assert_contains, wait_until};

const MINUTE: Duration = Duration::from_secs(60);

fn watched() -> Stage {
    Stage::with(|pool| pool.stall_after(MINUTE))
}

/// The first line of this file that has `code`, as a report names it.
fn here(code: &str) -> String {
    let index = include_str!("stalls.rs").lines().position(|line| line.contains(code));
    format!("{}:{}:", file!(), index.unwrap() + 1)
}

/// The report of `future` as it stalls.
fn report_of(future: impl Future<Output = ()> + Send + 'static) -> String {
    let stage = watched();
    stage.spawn(future);
    stage.turn();
    stage.clock.advance(MINUTE);
    stage.await_reports(1);
    assert_eq!(stage.sink.kinds(), [Stalled]);
    stage.sink.only().to_string()
}

#[test]
fn each_await_down_to_a_socket_is_named() {
    async fn read_reply() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut stream =
            tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        stream.read_u8().await.unwrap();
    }
    let report = report_of(async { read_reply().await });
    assert_contains(&report, &[&here("read_u8"), &here("read_reply().await")]);
    assert!(!report.contains("tokio::runtime") && !report.contains("steadypool::"), "{report}");
}

#[test]
fn so_are_a_lock_a_sleep_and_both_arms_of_a_select() {
    let lock = Arc::new(Mutex::new(()));
    let _held = Arc::clone(&lock).try_lock_owned().unwrap();
    assert_contains(
        report_of(async move { drop(lock.lock().await) }),
        &[&here("lock.lock()"), "mutex.rs"],
    );
    assert_contains(
        report_of(async { tokio::time::sleep(HOUR).await }),
        &[&here("sleep(HOUR)"), "sleep.rs"],
    );
    let (_sender, mut receiver) = mpsc::channel::<()>(1);
    let left = async move { receiver.recv().await };
    let right = async { Notify::new().notified().await };
    let report = report_of(async {
        tokio::select! { _ = left => {}, () = right => {} }
    });
    assert_contains(report, &[&here("let left"), &here("let right")]);
}

#[test]
fn one_that_nothing_can_wake_is_said_to_be() {
    assert_contains(report_of(pending()), &["kept no waker"]);
}

#[test]
fn many_from_one_call_site_give_one_report() {
    let stage = watched();
    let spawn =
        |name: &'static str| stage.task(name).spawn(async { Notify::new().notified().await });
    let mut handles = Vec::from_iter(["finishes", "oldest"].map(spawn));
    stage.advance(SECOND);
    handles.extend((0..2000).map(|_| spawn("later")));
    handles.iter().step_by(2).for_each(|handle| _ = handle.cancel());
    wait_until("those are dropped", || (stage.turn(), stage.stats().running == 1001).1);
    stage.advance(SECOND * 30);
    handles.push(spawn("young"));
    assert!(stage.health().is_healthy());
    stage.advance(SECOND * 30);
    stage.await_reports(1);
    assert_contains(stage.sink.only(), &["\"oldest\"", "oldest of 1001 futures", "61.0s"]);
    assert_eq!(stage.health().problems().len(), 1);
    assert!(stage.health().is_live());
    stage.advance(SECOND * 61);
    stage.await_reports(2);
    handles.iter().for_each(|handle| _ = handle.cancel());
    wait_until("all are dropped", || (stage.turn(), stage.stats().running == 0).1);
    assert!(stage.health().is_healthy());
}

#[test]
fn one_that_is_meant_to_last_is_no_stall() {
    let stage = watched();
    let connection = stage.task("").stall_after(Duration::MAX).spawn(pending::<()>());
    (0..3).for_each(|_| stage.advance(HOUR));
    assert!(stage.health().is_healthy());
    connection.cancel();
    stage.turn();
    assert_eq!((stage.settle().cancelled, stage.sink.len()), (1, 0));
}

#[test]
fn one_whose_runtime_no_one_drives_is_reported_in_real_time() {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let rig =
        Rig::in_real_time(|pool| pool.runtime(runtime.handle().clone()).stall_after(SECOND / 20));
    rig.spawn(async {});
    rig.sink.await_len(1);
    assert_contains(&rig.sink.all()[0], &["is still running", "has not polled it"]);
}

#[test]
fn a_dump_shows_where_the_oldest_waits() {
    let runtime = threaded();
    let rig = Rig::with(|pool| pool.runtime(runtime.handle().clone()));
    let listen = async || Notify::new().notified().await;
    (0..3).for_each(|_| _ = rig.task("listen").spawn(listen()));
    wait_until("the runtime has answered", || {
        rig.dump().to_string().contains(&here("let listen = async ||"))
    });
    assert_contains(rig.dump(), &["3 running", "3 futures: the oldest is task \"listen\" from"]);
}

#[test]
fn a_dump_on_the_runtimes_own_thread_has_the_answer_to_the_one_before() {
    let stage = Stage::new();
    let listen = async { Notify::new().notified().await };
    stage.spawn(listen);
    let dump = || stage.runtime.block_on(async { stage.dump() });
    stage.turn();
    assert_contains(dump(), &["did not poll it in time"]);
    stage.turn();
    assert_contains(dump(), &[&here("let listen = async {")]);
}
