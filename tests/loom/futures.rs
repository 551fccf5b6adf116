//! The real driver of a future, which here has a thread to itself in place of a runtime.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use loom::sync::mpsc;
use steadypool::FailureKind::{Abandoned, Cancelled, Rejected};

use super::{REPORTS, Tally, finish, model, spawn, without_exploring};

/// Tells when it is dropped, which may be after its future has been settled.
struct Farewell(mpsc::Sender<()>);

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.send(()).unwrap();
    }
}

struct Signal(loom::sync::Notify);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

fn block_on<F: Future>(future: F) -> F::Output {
    let (signal, mut future) = (Arc::new(Signal(loom::sync::Notify::new())), pin!(future));
    let waker = Waker::from(Arc::clone(&signal));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => signal.0.wait(),
        }
    }
}

/// Nothing but the pool ever wakes it.
#[test]
fn a_cancel_reaches_a_future_before_during_and_after_its_first_poll() {
    model(2, |builder, _| {
        let (pool, polls) = (builder.build().unwrap(), Tally::default());
        let count = polls.adder();
        let handle = pool.spawn(poll_fn(move |_| (count(), Poll::<()>::Pending).1));
        let prevented = handle.cancel();
        assert_eq!(handle.join().unwrap_err().kind(), Cancelled);
        assert!(!prevented || polls.get() == 0);
        assert_eq!((pool.stats().cancelled, REPORTS.get()), (1, 0));
        pool
    });
}

#[test]
fn a_cancel_reaches_a_future_as_it_begins_to_listen() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let (started, has_started) = mpsc::channel();
        let handle = pool.spawn(async move {
            started.send(()).unwrap();
            steadypool::cancelled().await;
        });
        has_started.recv().unwrap();
        assert!(!handle.cancel());
        handle.join().unwrap();
        pool
    });
}

#[test]
fn a_future_that_ends_as_the_pool_is_dropped_has_one_outcome() {
    model(1, |builder, _| {
        let (pool, value) = (builder.build().unwrap(), Arc::new(()));
        let (spawner, theirs) = (pool.spawner(), Arc::clone(&value));
        let handle = pool.spawn(async move { Ok::<_, String>(theirs) });
        drop(pool);
        let outcome = handle.join().map(drop).map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(()) | Err(Abandoned)));
        let stats = spawner.stats();
        assert_eq!((stats.finished(), stats.succeeded), (1, u64::from(outcome.is_ok())));
        while Arc::strong_count(&value) > 1 {
            loom::thread::yield_now();
        }
        None
    });
}

#[test]
fn a_pending_future_is_dropped_after_its_pool() {
    model(1, |builder, _| {
        let (pool, (sender, dropped)) = (builder.build().unwrap(), mpsc::channel());
        let farewell = Farewell(sender);
        drop(pool.spawn(async move { (pending::<()>().await, drop(farewell)).0 }));
        drop(pool);
        dropped.recv().unwrap();
        assert_eq!(REPORTS.get(), 1);
        None
    });
}

#[test]
fn a_future_that_races_with_shutdown_is_awaited_or_rejected() {
    model(2, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let (spawner, count) = (pool.spawner(), runs.adder());
        let submitter = spawn(move || spawner.spawn(async move { count() }));
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
        let ran_before_termination = runs.get();
        let outcome = submitter.join().unwrap().join().map_err(|error| error.kind());
        assert_eq!(outcome, if ran_before_termination == 1 { Ok(()) } else { Err(Rejected) });
        assert_eq!(finish(&pool).submitted, 1);
        pool
    });
}

#[test]
fn a_future_that_races_with_shutdown_now_is_stopped_or_rejected() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let spawner = pool.spawner();
        let submitter = spawn(move || spawner.spawn(pending::<()>()));
        pool.shutdown_now();
        let kind = submitter.join().unwrap().join().unwrap_err().kind();
        assert!(matches!(kind, Abandoned | Rejected));
        pool
    });
}

#[test]
fn wait_idle_returns_once_a_future_has_been_reported() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        drop(pool.spawn(async { Err::<(), _>("no") }));
        pool.wait_idle();
        assert_eq!((pool.stats().errored, REPORTS.get()), (1, 1));
        pool
    });
}

#[test]
fn a_key_passes_from_one_future_to_the_next() {
    model(1, |builder, _| {
        let (pool, turns) = (builder.build().unwrap(), Tally::default());
        // Loom fails the model unless the key orders the two accesses.
        let guarded = Arc::new(Guarded(loom::cell::Cell::new(())));
        let handles = [(); 2].map(|()| {
            let (turns, guarded) = (turns.clone(), Arc::clone(&guarded));
            pool.task("").key(1).spawn(async move {
                guarded.0.set(());
                Ok::<_, String>(turns.0.fetch_add(1, Relaxed))
            })
        });
        pool.wait_idle();
        assert_eq!(turns.get(), 2);
        assert_eq!(without_exploring(|| handles.map(|it| it.join().unwrap())), [0, 1]);
        pool
    });
}

struct Guarded(loom::cell::Cell<()>);

// SAFETY: it holds no data, and loom runs all threads of a model on one OS thread.
unsafe impl Sync for Guarded {}

#[test]
fn the_place_of_a_future_that_ends_reaches_a_waiter() {
    model(2, |builder, _| {
        let pool = builder.future_capacity(1).build().unwrap();
        pool.spawn(async {});
        let task = block_on(pool.task("").reserve());
        without_exploring(|| task.spawn(async {}).join().unwrap());
        pool
    });
}
