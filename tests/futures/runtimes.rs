//! Which runtime a future gets, and what becomes of it without one.

use steadypool::{FailureKind::*, Pool, Retry, Schedule};
use tokio::runtime::{Handle, Id};

use crate::stage::{Stage, hang, threaded};
use crate::support::{Drops, Rig, SECOND, assert_contains, fail};

async fn current() -> Result<Id, ()> {
    Ok(Handle::current().id())
}

#[test]
fn the_builders_comes_first_then_the_callers_then_that_of_the_build() {
    let (given, at_call, at_build) = (threaded(), threaded(), threaded());
    let (with, without) = {
        let _inside = at_build.enter();
        (Pool::builder().runtime(given.handle().clone()).build().unwrap(), Pool::new(1))
    };
    let of_future = |pool: &Pool| pool.spawn(current()).join().unwrap();
    let of_worker = |pool: &Pool| pool.compute(|| Handle::current().id()).join().unwrap();
    assert_eq!(of_future(&without), at_build.handle().id());
    let _inside = at_call.enter();
    assert_eq!(
        [of_future(&with), of_future(&without)],
        [&given, &at_call].map(|it| it.handle().id())
    );
    assert_eq!(
        [of_worker(&with), of_worker(&without)],
        [&given, &at_build].map(|it| it.handle().id())
    );
}

#[test]
fn with_none_it_is_rejected() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    rig.spawn(hang(&drops));
    assert_eq!((rig.settle().rejected, drops.count()), (1, 1));
    assert_contains(rig.sink.only(), &["was rejected", "no tokio runtime", "Builder::runtime"]);
    let error = rig.schedule_async("sync", Schedule::every(SECOND), async || ()).unwrap_err();
    assert_contains(error, &["job \"sync\"", "no tokio runtime"]);
}

#[test]
fn the_end_of_the_runtime_abandons_each_wherever_it_is() {
    let (stage, drops) = (Stage::new(), Drops::new());
    stage.task("begun").key(1).spawn(hang(&drops));
    stage.task("behind a key").key(1).spawn(hang(&drops));
    stage.task("between attempts").retry(Retry::attempts(9)).spawn(async || fail());
    stage.task("with attempts left").retry(Retry::attempts(9)).spawn(std::future::pending::<()>);
    stage.turn();
    stage.task("never polled").spawn(hang(&drops));
    let Stage { rig, runtime } = stage;
    drop(runtime);
    rig.task("too late").spawn(hang(&drops));
    let stats = rig.settle();
    assert_eq!((stats.abandoned, stats.scheduled, drops.count()), (6, 0, 4));
    assert_eq!(rig.sink.kinds(), [Abandoned; 6]);
    rig.sink.all().iter().for_each(|it| assert_contains(it, &["runtime has shut down"]));
}
