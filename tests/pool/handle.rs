//! Joining, awaiting and cancelling.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::{io, thread};

use steadypool::{FailureKind::*, Handle, TaskResult, TaskState, is_cancelled, sleep};

use crate::support::*;

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

#[track_caller]
fn leave_waker<T, E>(handle: &mut Handle<T, E>, on_wake: impl Fn() + Send + Sync + 'static) {
    let waker = Waker::from(Arc::new(OnWake(on_wake)));
    assert!(Pin::new(handle).poll(&mut Context::from_waker(&waker)).is_pending());
}

/// Awaits `handle`, and opens `gate` only once that has had to wait.
async fn await_through<T>(gate: &Gate, mut handle: Handle<T>) -> T {
    let poll = |context: &mut Context<'_>| {
        let poll = Pin::new(&mut handle).poll(context);
        gate.open();
        poll
    };
    std::future::poll_fn(poll).await.unwrap()
}

#[test]
fn a_timed_join_hands_the_handle_back_and_leaves_the_task_alone() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let handle = rig.compute(gate.before(is_cancelled));
    let handle = handle.join_timeout(Duration::ZERO).unwrap_err();
    let handle = handle.join_timeout(MILLISECOND).unwrap_err();
    gate.open();
    assert!(!handle.join_timeout(PATIENCE).unwrap().unwrap());
}

#[test]
fn the_state_follows_the_task() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let ahead = rig.occupy(1);
    let handle = rig.submit(gate.task());
    assert_eq!((handle.state(), handle.is_finished()), (TaskState::Waiting, false));
    ahead.open();
    gate.await_arrivals(1);
    assert_eq!((handle.state(), handle.is_finished()), (TaskState::Running, false));
    gate.open();
    rig.settle();
    assert_eq!((handle.state(), handle.is_finished()), (TaskState::Finished, true));
}

#[test]
fn a_task_runs_though_its_handle_is_dropped_and_its_value_is_dropped_once() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    let (gate, token) = (rig.occupy(1), drops.token());
    drop(rig.compute(move || token));
    gate.open();
    assert_eq!((rig.settle().succeeded, drops.count()), (2, 1));
}

#[test]
fn a_handle_outlives_its_pool() {
    let handle = Rig::new(1).compute(|| 42);
    assert!(!handle.cancel());
    assert_eq!(handle.join().unwrap(), 42);
}

#[test]
fn cancelling_a_queued_task_drops_its_closure_at_once_and_is_not_reported() {
    let (rig, drops) = (Rig::new(1), Drops::new());
    let gate = rig.occupy(1);
    let handle = rig.submit(drops.task());
    assert!(handle.cancel());
    assert!(!handle.cancel());
    assert_eq!((drops.count(), handle.is_finished()), (1, true));
    drop(handle);
    gate.open();
    let stats = rig.settle();
    assert_eq!((stats.succeeded, stats.cancelled, rig.sink.len()), (1, 1, 0));
}

#[test]
fn cancelling_a_running_task_signals_that_task_alone() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let (handle, next) = (rig.compute(gate.before(is_cancelled)), rig.compute(is_cancelled));
    gate.await_arrivals(1);
    assert!(!handle.cancel());
    assert_eq!((handle.state(), is_cancelled()), (TaskState::Cancelling, false));
    gate.open();
    assert_eq!((handle.join().unwrap(), next.join().unwrap()), (true, false));
}

#[test]
fn a_task_that_fails_after_it_was_cancelled_is_reported() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let token = rig.submit(gate.before(fail)).cancel_token();
    gate.await_arrivals(1);
    token.cancel();
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn passing_on_the_error_of_sleep_counts_as_cancelled_however_it_is_wrapped() {
    let (rig, gate) = (Rig::new(4), Gate::new());
    gate.open();
    let tokens = [
        rig.submit(gate.before(|| sleep(HOUR))).cancel_token(),
        rig.submit(gate.before(|| -> TaskResult { Ok(sleep(HOUR)?) })).cancel_token(),
        rig.submit(gate.before(|| -> io::Result<()> { Ok(sleep(HOUR)?) })).cancel_token(),
        rig.submit(gate.before(|| anyhow::Context::context(sleep(HOUR), "nap"))).cancel_token(),
    ];
    gate.await_arrivals(4);
    tokens.iter().for_each(|token| assert!(!token.cancel()));
    assert_eq!((rig.settle().cancelled, rig.sink.len()), (4, 0));
}

#[test]
fn waiters_wake_on_cancel_and_on_shutdown_while_the_worker_is_still_held() {
    let rig = Rig::new(1);
    let gate = rig.occupy(1);
    let handles = [(); 3].map(|()| rig.submit(|| ()));
    let token = handles[0].cancel_token();
    let waiters = handles.map(|handle| thread::spawn(move || handle.join().unwrap_err().kind()));
    assert!(token.cancel());
    wait_until("the first waiter wakes", || waiters[0].is_finished());
    rig.shutdown_now();
    assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [Cancelled, Abandoned, Abandoned]);
    gate.open();
}

#[test]
fn a_cancel_that_races_with_the_start_says_truly_whether_the_task_ran() {
    let rig = Rig::new(2);
    for _ in 0..2000 {
        let ran = Log::new();
        let handle = rig.submit(ran.task(()));
        let prevented = handle.cancel();
        assert_eq!(handle.join().is_err(), prevented);
        assert_eq!(ran.len(), usize::from(!prevented));
    }
    assert_eq!(rig.settle().submitted, 2000);
}

#[test]
fn a_handle_can_be_awaited_on_tokio() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let handle = rig.compute(gate.before(|| 42));
    let waiter = runtime.spawn(async move { await_through(&gate, handle).await });
    assert_eq!(runtime.block_on(waiter).unwrap(), 42);
}

#[test]
fn a_handle_can_be_awaited_on_a_plain_executor_and_that_reads_its_failure() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    futures_executor::block_on(async {
        assert_eq!(await_through(&gate, rig.compute(gate.before(|| 42))).await, 42);
        assert_eq!(rig.submit(fail).await.unwrap_err().into_error(), Some("no route"));
    });
    drop(rig.pool);
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn only_the_latest_waker_is_woken() {
    let (rig, gate, woken) = (Rig::new(1), Gate::new(), Log::new());
    let mut handle = rig.submit(gate.task());
    leave_waker(&mut handle, woken.task("old"));
    leave_waker(&mut handle, woken.task("new"));
    gate.open();
    rig.settle();
    assert_eq!(woken.all(), ["new"]);
}

#[test]
fn a_future_dropped_half_way_still_reports_its_failure() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let mut handle = rig.submit(gate.before(fail));
    leave_waker(&mut handle, || ());
    drop(handle);
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn a_waker_that_panics_is_reported_and_loses_neither_value_nor_worker() {
    let (rig, gate) = (Rig::new(1), Gate::new());
    let mut handle = rig.compute(gate.before(|| 42));
    leave_waker(&mut handle, || panic!("bad waker"));
    gate.open();
    rig.settle();
    assert_eq!(rig.sink.only().message(), "bad waker");
    let poll = Pin::new(&mut handle).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(poll, Poll::Ready(Ok(42))));
    assert_eq!(rig.compute(|| 7).join().unwrap(), 7);
}

#[test]
fn a_waker_that_blocks_holds_up_no_other_task() {
    let (rig, gate, in_waker) = (Rig::new(2), Gate::new(), Gate::new());
    let mut handle = rig.submit(gate.task());
    leave_waker(&mut handle, in_waker.task());
    gate.open();
    in_waker.await_arrivals(1);
    assert_eq!(rig.compute(|| 7).join_timeout(PATIENCE / 2).unwrap().unwrap(), 7);
    in_waker.open();
}
