//! A future's outcome is read or reported, like a closure's.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::task::Poll;

use steadypool::{FailureKind::*, Group, TaskState};
use tokio::task::yield_now;

use crate::stage::{Stage, threaded};
use crate::support::{Bomb, Log, Rig, assert_contains, fail};

#[test]
fn a_value_is_counted_and_needs_no_worker() {
    let stage = Stage::new();
    let port = stage.spawn(async { (yield_now().await, "80".parse::<u16>()).1 });
    assert_eq!(port.state(), TaskState::Waiting);
    assert_eq!(stage.outcome(port).unwrap(), 80);
    let stats = stage.settle();
    assert_eq!((stats.submitted, stats.succeeded, stats.peak_threads), (1, 1, 0));
}

#[test]
fn an_error_is_read_or_reported() {
    let stage = Stage::new();
    let read = stage.spawn(async { fail() });
    let line = line!() + 1;
    stage.task("mail").spawn(async { fail() });
    assert_eq!(stage.outcome(read).unwrap_err().into_error(), Some("no route"));
    assert_eq!(stage.settle().errored, 2);
    let report = stage.sink.only();
    assert_eq!((report.task_name(), report.submitted_at().line()), (Some("mail"), line));
}

#[test]
fn a_panic_has_its_location_and_spares_the_runtime() {
    let stage = Stage::new();
    let line = line!() + 3;
    let boom = stage.spawn(async {
        yield_now().await;
        panic!("boom")
    });
    let error = stage.outcome(boom).unwrap_err();
    assert_eq!((error.kind(), error.failure().panic_location().unwrap().line()), (Panicked, line));
    stage.outcome(stage.spawn(async {})).unwrap();
}

#[test]
fn a_panic_in_the_destructor_of_a_dropped_future_is_reported() {
    let (stage, bomb) = (Stage::new(), Bomb);
    let handle = stage.spawn(async move {
        let _bomb = bomb;
        pending::<()>().await;
    });
    stage.turn();
    handle.cancel();
    assert_eq!(stage.outcome(handle).unwrap_err().kind(), Cancelled);
    stage.settle();
    assert_contains(stage.sink.only(), &["a destructor of", "panicked"]);
}

#[test]
fn hooks_surround_each_attempt_and_context_each_poll() {
    thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });
    struct Restore(u32);
    impl Drop for Restore {
        fn drop(&mut self) {
            TENANT.set(self.0);
        }
    }
    let log = Log::new();
    let (before, after, seen) = (log.clone(), log.clone(), log.clone());
    let stage = Stage::with(|pool| {
        pool.carry_context(|| TENANT.get(), |&tenant| Restore(TENANT.replace(tenant)))
            .before_task(move |_| before.push(("before", TENANT.get())))
            .after_task(move |_, _| after.push(("after", TENANT.get())))
    });
    TENANT.set(7);
    stage.spawn(async move {
        seen.push(("first", TENANT.get()));
        yield_now().await;
        seen.push(("second", TENANT.get()));
    });
    TENANT.set(0);
    stage.turn();
    assert_eq!(log.all(), [("before", 7), ("first", 7), ("second", 7), ("after", 7)]);
    assert_eq!(TENANT.get(), 0);
}

#[cfg(feature = "tracing")]
#[test]
fn each_poll_is_in_the_submitters_span() {
    let stage = Stage::new();
    let subscriber = tracing_subscriber::registry();
    let name = || tracing::Span::current().metadata().map(|span| span.name());
    let names = tracing::subscriber::with_default(subscriber, || {
        let _entered = tracing::error_span!("request").entered();
        stage.spawn(async move { Ok::<_, ()>([name(), (yield_now().await, name()).1]) })
    });
    assert_eq!(stage.outcome(names).unwrap(), [Some("request"); 2]);
}

#[test]
fn a_worker_that_joins_a_future_leaves_it_to_the_runtime() {
    let runtime = threaded();
    let rig = Rig::with(|pool| pool.threads(1).runtime(runtime.handle().clone()));
    let spawner = rig.spawner();
    let joiner = rig.submit(move || {
        let is_in_task = || Poll::Ready(Ok::<_, ()>(tokio::task::try_id().is_some()));
        let group =
            Group::from_iter((0..100).map(|_| spawner.spawn(poll_fn(move |_| is_in_task()))));
        group.try_join_all()
    });
    assert_eq!(joiner.join().unwrap(), [true; 100]);
}

#[test]
fn many_from_many_threads_all_add_up() {
    let runtime = threaded();
    let rig = Rig::in_real_time(|pool| pool.runtime(runtime.handle().clone()));
    std::thread::scope(|threads| {
        for _ in 0..3 {
            threads.spawn(|| {
                for index in 0..3000 {
                    let task =
                        if index % 3 == 0 { rig.task("").key(index % 7) } else { rig.task("") };
                    let handle = task.spawn(yield_now());
                    (index % 5 == 0).then(|| handle.cancel());
                }
            });
        }
    });
    let stats = rig.settle();
    assert_eq!((stats.succeeded + stats.cancelled, rig.sink.len()), (9000, 0));
}
