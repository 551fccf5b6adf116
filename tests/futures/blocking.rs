//! What keeps a thread from its runtime is reported. These take a second of real time each.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use steadypool::{Builder, Failure, FailureKind::*};
use tokio::runtime::Runtime;
use tokio::task::{block_in_place, spawn_blocking};

use crate::stage::threaded;
use crate::support::{Gate, HOUR, Rig, SECOND, assert_contains};

const HAS_STACKS: bool = cfg!(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"));

fn rig(runtime: &Runtime, configure: impl FnOnce(Builder) -> Builder) -> Rig {
    Rig::in_real_time(|pool| configure(pool.stall_after(HOUR).runtime(runtime.handle().clone())))
}

fn first_report(sink: &crate::support::Sink) -> Failure {
    sink.await_len(1);
    let report = sink.all().remove(0);
    assert_eq!(report.kind(), RuntimeBlocked);
    report
}

#[test]
fn a_poll_that_sleeps() {
    let (runtime, gate) = (threaded(), Gate::new());
    let (rig, pass) = (rig(&runtime, |pool| pool), gate.task());
    let handle = rig.task("hash").spawn(async move { pass() });
    let report = first_report(&rig.sink);
    assert_contains(&report, &["\"hash\"", "one poll has lasted"]);
    assert_eq!(report.to_string().contains("Gate>::pass"), HAS_STACKS, "{report}");
    assert!(!rig.health().is_healthy() && rig.health().is_live());
    gate.open();
    handle.join().unwrap();
}

#[test]
fn a_poll_that_spins_on_a_runtime_of_one_thread() {
    fn spin(is_over: &AtomicBool) {
        while !is_over.load(Ordering::Relaxed) {}
    }
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (rig, is_over) = (rig(&runtime, |pool| pool), Arc::new(AtomicBool::new(false)));
    let flag = Arc::clone(&is_over);
    let handle = rig.spawn(async move { spin(&flag) });
    let runtime = std::thread::spawn(move || runtime.block_on(handle));
    let report = first_report(&rig.sink);
    is_over.store(true, Ordering::Relaxed);
    assert_eq!(report.to_string().contains("::spin"), HAS_STACKS, "{report}");
    runtime.join().unwrap().unwrap();
}

#[test]
fn a_join_in_any_poll() {
    let (runtime, gate) = (threaded(), Gate::new());
    let rig = rig(&runtime, |pool| pool);
    let slow = rig.task("slow").submit(gate.task());
    let (request, line) = (runtime.spawn(async { slow.join() }), line!());
    let report = first_report(&rig.sink);
    assert_contains(
        &report,
        &["a call of `join`", "waiting on task \"slow\"", "`.await` the handle"],
    );
    assert_eq!(report.to_string().contains(&format!("{}:{line}", file!())), HAS_STACKS, "{report}");
    gate.open();
    runtime.block_on(request).unwrap().unwrap();
}

#[test]
fn a_full_queue_in_a_future_of_the_pool_gives_one_report() {
    let runtime = threaded();
    let rig = rig(&runtime, |pool| pool.threads(1).queue_capacity(0));
    let (gate, spawner) = (rig.occupy(1), rig.spawner());
    rig.task("ingest").spawn(async move { spawner.execute(|| ()) });
    assert_contains(first_report(&rig.sink), &["\"ingest\"", "full queue", "reserve().await"]);
    gate.open();
    rig.settle();
    assert!(rig.sink.names().iter().all(|name| name == "ingest"));
}

#[test]
fn a_drop_in_a_poll() {
    let runtime = threaded();
    let rig = rig(&runtime, |pool| pool);
    let (gate, pool) = (rig.occupy(1), rig.pool);
    let dropper = runtime.spawn(async { drop(pool) });
    assert_contains(first_report(&rig.sink), &["the drop of the `Pool`", "close_async"]);
    gate.open();
    runtime.block_on(dropper).unwrap();
}

#[test]
fn threads_that_may_block_are_not_reported() {
    let (runtime, gate) = (threaded(), Gate::new());
    let rig = rig(&runtime, |pool| pool.threads(8));
    let [first, second, third] = [(); 3].map(|()| rig.submit(gate.task()));
    let pass = gate.task();
    rig.spawn(async move { block_in_place(pass) });
    gate.await_arrivals(4);
    rig.spawn(async { block_in_place(|| first.join()) });
    rig.spawn(async { spawn_blocking(|| second.join().unwrap()).await });
    rig.execute(|| tokio::runtime::Handle::current().block_on(async { third.join() }));
    // Its report shows that the watchdog has seen the others for longer than a poll may take.
    rig.task("witness").stall_after(2 * SECOND).execute(gate.task());
    rig.sink.await_len(1);
    gate.open();
    rig.settle();
    assert!(rig.sink.names().iter().all(|name| name == "witness"), "{:?}", rig.sink.all());
}
