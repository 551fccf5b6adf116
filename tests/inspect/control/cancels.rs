//! Finding a running task, and cancelling it.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use steadypool::{Cancelled, FailureKind, JobState, Retry, Schedule, Spawner, is_cancelled, sleep};

use super::{ask, served};
use crate::scenes::*;
use crate::support::*;

fn find(socket: &Path, task: &str) -> Value {
    ask(socket, json!({ "command": "find", "task": task })).unwrap()
}

#[track_caller]
fn id_of(socket: &Path, task: &str) -> Value {
    let mut found = find(socket, task);
    assert_eq!(found["count"], 1, "{found}");
    found["tasks"][0]["id"].take()
}

fn cancel_id(socket: &Path, id: &Value) -> Result<Value, String> {
    ask(socket, json!({ "command": "cancel", "id": id }))
}

#[track_caller]
fn cancel(socket: &Path, task: &str) {
    cancel_id(socket, &id_of(socket, task)).unwrap();
}

/// Counts its start at `started`, and sleeps until it is cancelled.
fn nap(started: &Gate) -> impl Fn() -> Result<(), Cancelled> + use<> {
    started.open();
    let start = started.task();
    move || (start(), sleep(Duration::MAX)).1
}

#[test]
fn a_closure_that_is_cut_short_is_no_success_and_the_log_says_why() {
    let stderr = served(|rig, socket| {
        let started = Gate::new();
        let (plain, line) = (nap(&started), line!() + 1);
        rig.execute(move || _ = plain());
        let handle = rig.task("nap").submit(nap(&started));
        started.await_arrivals(2);
        cancel(socket, &format!("{}:{line}", file!()));
        cancel(socket, " nap ");
        assert_eq!(kind_of(handle), FailureKind::Cancelled);
        let stats = rig.settle();
        assert_eq!((stats.submitted, stats.cancelled, stats.finished()), (2, 2, 2));
    });
    assert_occurs(&stderr, "was asked to stop", 2);
}

#[test]
fn a_cancel_never_reaches_the_next_task() {
    served(|rig, socket| {
        let other = rig.occupy(1);
        let gates = [Gate::new(), Gate::new()];
        let start = |gate: &Gate| rig.task("twin").compute(gate.before(is_cancelled));
        let [first, second] = gates.each_ref().map(start);
        gates[0].await_arrivals(1);
        let id = id_of(socket, "twin");
        cancel_id(socket, &id).unwrap();
        gates[0].open();
        gates[1].await_arrivals(1);
        assert_ne!(id_of(socket, "twin"), id);
        assert_contains(cancel_id(socket, &id).unwrap_err(), &["nothing was cancelled"]);
        gates[1].open();
        assert_eq!((first.join().unwrap(), second.join().unwrap()), (true, false));
        other.open();
    });
}

#[test]
fn an_error_after_a_cancel_is_reported_and_not_retried() {
    served(|rig, socket| {
        let started = Gate::new();
        let nap = nap(&started);
        rig.task("save").retry(Retry::attempts(3)).execute(move || nap().or_else(|_| fail()));
        started.await_arrivals(1);
        cancel(socket, "save");
        let stats = rig.settle();
        assert_eq!((stats.errored, stats.retries), (1, 0));
        assert_eq!(rig.sink.kinds(), [FailureKind::Errored]);
    });
}

#[test]
fn a_task_that_runs_inline_is_cancelled_alone() {
    served(|rig, socket| {
        let (other, started, spawner) = (rig.occupy(1), Gate::new(), rig.spawner());
        let inner = nap(&started);
        let outer = rig
            .task("outer")
            .compute(move || (kind_of(spawner.task("inner").submit(inner)), is_cancelled()));
        started.await_arrivals(1);
        cancel(socket, "inner");
        assert_eq!(outer.join().unwrap(), (FailureKind::Cancelled, false));
        other.open();
    });
}

#[test]
fn a_cancel_reaches_the_tasks_of_a_scope() {
    served(|rig, socket| {
        let (started, spawner) = (Gate::new(), rig.spawner());
        let naps = [nap(&started), nap(&started)];
        let outer = rig.task("outer").submit(move || {
            spawner.scope(|scope| naps.into_iter().for_each(|it| scope.task("part").execute(it)))
        });
        started.await_arrivals(2);
        assert_eq!(find(socket, "part")["count"], 2);
        cancel(socket, "outer");
        assert_eq!(kind_of(outer), FailureKind::Cancelled);
        assert_eq!(rig.settle().cancelled, 3);
    });
}

#[test]
fn so_does_that_of_a_task_that_has_no_handle_however_deep_the_scopes_nest() {
    fn nest(pool: &Spawner, depth: usize, nap: &(impl Fn() -> Result<(), Cancelled> + Sync)) {
        _ = pool.scope(|scope| match depth {
            0 => (0..3).for_each(|_| scope.execute(nap)),
            _ => scope.execute(|| nest(pool, depth - 1, nap)),
        });
    }
    served(|rig, socket| {
        for (has_cell, depth) in [(false, 0), (true, 0), (false, 5), (true, 5)] {
            let (started, pool, before) = (Gate::new(), rig.spawner(), rig.stats());
            let (nap, outer) = (nap(&started), rig.task("outer"));
            let outer = if has_cell { outer.key(1) } else { outer };
            outer.execute(move || nest(&pool, depth, &nap));
            started.await_arrivals(1);
            cancel(socket, "outer");
            assert_eq!(rig.settle().cancelled - before.cancelled, 4 + depth as u64);
        }
    });
}

#[test]
fn a_task_that_waits_for_a_retry_gets_no_more_attempts() {
    let stderr = served(|rig, socket| {
        let retry = || Retry::attempts(9).backoff(HOUR, HOUR);
        let handles = ["save", "other"].map(|name| rig.task(name).retry(retry()).submit(fail));
        rig.settle();
        assert_contains(&find(socket, "save")["tasks"][0]["text"], &["being retried"]);
        let id = id_of(socket, "save");
        rig.step(HOUR);
        assert_eq!(id_of(socket, id.as_str().unwrap()), id);
        cancel_id(socket, &id).unwrap();
        let [save, other] = handles;
        assert_contains(save.join().unwrap_err(), &["cancelled", "an operator"]);
        assert_eq!((rig.stats().cancelled, rig.stats().scheduled), (1, 1));
        assert_contains(cancel_id(socket, &id).unwrap_err(), &["nothing was cancelled"]);
        other.cancel();
    });
    assert_contains(stderr, &["was cancelled after attempt 2", "no route"]);
}

#[test]
fn a_task_is_caught_however_fast_its_attempts_follow_each_other() {
    served(|rig, socket| {
        for _ in 0..20 {
            let before = rig.stats().retries;
            let handle = rig
                .task("spin")
                .retry(Retry::attempts(u32::MAX).backoff(Duration::ZERO, Duration::ZERO))
                .submit(fail);
            wait_until("it has been retried", || rig.stats().retries > before + 1);
            cancel(socket, "spin");
            handle.join().unwrap_err();
        }
    });
}

#[cfg(feature = "tokio")]
#[test]
fn so_is_a_future() {
    served(|rig, socket| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let _inside = runtime.enter();
        for backoff in [Duration::ZERO, HOUR].repeat(10) {
            let retry = Retry::attempts(u32::MAX).backoff(backoff, backoff);
            let handle = rig.task("spin").retry(retry).spawn(async || fail());
            wait_until("it is being retried", || {
                find(socket, "spin").to_string().contains("retried")
            });
            cancel(socket, "spin");
            handle.join().unwrap_err();
        }
    });
}

#[test]
fn a_task_that_has_ended_after_retries_is_forgotten() {
    served(|rig, socket| {
        let retry = || Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
        let handle = rig.task("save").retry(retry()).submit(fail);
        rig.task("save").retry(retry()).execute(fail);
        assert_eq!(rig.settle().retries, 2);
        assert_eq!(find(socket, "save")["count"], 0);
        handle.join().unwrap_err();
    });
}

#[test]
fn a_later_attempt_shows_its_worker_and_its_id_outlasts_it() {
    served(|rig, socket| {
        let (gate, mut attempts) = (Gate::new(), 0);
        let pass = gate.task();
        let handle =
            rig.task("save").retry(Retry::attempts(9).backoff(HOUR, HOUR)).submit(move || {
                attempts += 1;
                (attempts == 2).then(&pass);
                fail()
            });
        rig.settle();
        rig.clock.advance(HOUR);
        gate.await_arrivals(1);
        assert_contains(&find(socket, "save")["tasks"][0]["text"], &["on mail-"]);
        let id = id_of(socket, "save");
        gate.open();
        rig.settle();
        cancel_id(socket, &id).unwrap();
        assert_eq!(kind_of(handle), FailureKind::Cancelled);
    });
}

#[test]
fn a_retry_that_is_queued_never_runs() {
    served(|rig, socket| {
        let handle = rig.task("save").retry(Retry::attempts(9).backoff(HOUR, HOUR)).submit(fail);
        rig.settle();
        let busy = rig.occupy(2);
        rig.clock.advance(HOUR);
        cancel(socket, "save");
        assert_eq!(handle.join().unwrap_err().failure().earlier_attempts().len(), 1);
        busy.open();
    });
}

#[test]
fn a_run_that_ignores_the_error_of_its_cancelled_scope_is_no_success_and_no_failure() {
    served(|rig, socket| {
        for schedule in [Schedule::every(HOUR), Schedule::always()] {
            let (started, pool) = (Gate::new(), rig.spawner());
            let nap = nap(&started);
            let body =
                move || _ = pool.scope(|scope| scope.execute(&nap)).map_err(|it| it.to_string());
            let job = rig.schedule("import", schedule, body).unwrap();
            job.run_now();
            started.await_arrivals(1);
            cancel(socket, "import");
            wait_until("the run has ended", || job.status().runs == 1);
            assert_eq!((job.status().failures, job.status().last_success), (0, None));
            job.cancel();
        }
    });
}

#[test]
fn a_scope_fails_if_a_task_with_a_handle_is_cancelled_between_attempts() {
    served(|rig, socket| {
        let ended = rig.scope(|scope| {
            let _unread =
                scope.task("save").retry(Retry::attempts(9).backoff(HOUR, HOUR)).submit(fail);
            wait_until("it waits for a retry", || rig.stats().scheduled == 1);
            cancel(socket, "save");
        });
        assert_contains(ended.unwrap_err(), &["an operator asked it to stop"]);
    });
}

#[test]
fn a_job_goes_on_after_a_run_is_cancelled_between_attempts() {
    served(|rig, socket| {
        let retry = Retry::attempts(9).backoff(HOUR, HOUR);
        let job = rig.task("sync").retry(retry).schedule(Schedule::every(10 * HOUR), fail).unwrap();
        for run in 1..=2 {
            job.run_now();
            rig.settle();
            cancel(socket, "sync");
            assert_eq!((job.status().runs, job.status().state), (run, JobState::Active));
        }
        job.cancel();
    });
}

#[test]
fn what_may_run_for_ever_is_reported_if_it_ignores_a_cancel() {
    served(|_, socket| {
        for is_job in [true, false] {
            let (rig, gate) = (watched(1), Gate::new());
            let job =
                is_job.then(|| rig.schedule("deaf", Schedule::always(), gate.task()).unwrap());
            (!is_job).then(|| rig.task("deaf").stall_after(Duration::MAX).execute(gate.task()));
            gate.await_arrivals(1);
            rig.clock.advance(HOUR);
            cancel(socket, "deaf");
            rig.clock.advance(MINUTE - SECOND);
            assert!(reports(&rig).is_empty() && rig.health().is_healthy());
            rig.clock.advance(SECOND);
            assert_contains(
                &reports(&rig)[0],
                &["deaf", "operator asked it to stop at least 60.0s"],
            );
            assert!(!rig.health().is_healthy());
            rig.clock.advance(MINUTE);
            assert_eq!(
                Vec::from_iter(reports(&rig).iter().map(|it| it.kind())),
                [FailureKind::Stalled; 2]
            );
            job.inspect(|job| job.cancel());
            gate.open();
        }
    });
}

#[test]
fn a_scope_fails_if_one_of_its_tasks_is_cancelled() {
    served(|rig, socket| {
        let started = Gate::new();
        let nap = nap(&started);
        let ended = rig.scope(|scope| {
            scope.task("part").execute(move || _ = nap());
            started.await_arrivals(1);
            cancel(socket, "part");
        });
        assert_contains(ended.unwrap_err(), &["an operator asked it to stop"]);
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_future_that_fails_after_a_cancel_waits_for_no_retry() {
    served(|rig, socket| {
        let (runtime, started) = (tokio::runtime::Runtime::new().unwrap(), Gate::new());
        let (_inside, gate) = (runtime.enter(), started.clone());
        started.open();
        let retry = Retry::attempts(3).backoff(HOUR, HOUR);
        let handle = rig.task("sync").retry(retry).spawn(async move || {
            tokio::join!(biased; steadypool::cancelled(), async { gate.pass() });
            fail()
        });
        started.await_arrivals(1);
        cancel(socket, "sync");
        assert_eq!(kind_of(handle), FailureKind::Errored);
        assert_eq!(rig.stats().retries, 0);
    });
}

#[test]
fn a_job_goes_on_after_its_run_is_cancelled() {
    served(|rig, socket| {
        for (name, schedule) in [("hourly", Schedule::every(HOUR)), ("loop", Schedule::always())] {
            let started = Gate::new();
            let nap = nap(&started);
            let job = rig.schedule(name, schedule, move || _ = nap()).unwrap();
            for run in 1..=2 {
                if name == "hourly" {
                    job.run_now();
                }
                started.await_arrivals(run);
                cancel(socket, name);
                wait_until("the run has ended", || job.status().runs == run as u64);
            }
            let status = job.status();
            assert_eq!((status.state, status.failures), (JobState::Active, 0));
            assert_eq!(status.last_success, None);
            job.cancel();
        }
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_future_is_dropped_and_one_that_listens_may_finish() {
    served(|rig, socket| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let (_inside, started) = (runtime.enter(), Gate::new());
        started.open();
        let deaf = rig.task("deaf").spawn(std::future::pending::<()>());
        let id = id_of(socket, "deaf");
        cancel_id(socket, &id).unwrap();
        assert_contains(deaf.join().unwrap_err(), &["cancelled", "an operator"]);

        let start = started.task();
        let listener = rig.task("listener").spawn(async move {
            tokio::join!(biased; steadypool::cancelled(), async move { start() });
        });
        started.await_arrivals(1);
        cancel_id(socket, &id).unwrap_err();
        cancel(socket, "listener");
        listener.join().unwrap();

        let start = started.task();
        let start = std::sync::Arc::new(start);
        let body = move || async move { (start(), std::future::pending::<()>().await).1 };
        let job = rig.schedule_async("feed", Schedule::always(), body).unwrap();
        started.await_arrivals(2);
        cancel(socket, "feed");
        started.await_arrivals(3);
        assert_eq!((rig.stats().cancelled, rig.stats().succeeded), (3, 0));
        job.cancel();
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_closure_hears_of_it_through_cancelled() {
    served(|rig, socket| {
        let (runtime, gate) = (tokio::runtime::Runtime::new().unwrap(), Gate::new());
        gate.open();
        let serve = move || runtime.block_on(runtime.spawn(steadypool::cancelled()));
        rig.task("server").execute(gate.before(serve));
        gate.await_arrivals(1);
        cancel(socket, "server");
        assert_eq!(rig.settle().cancelled, 1);
    });
}

#[test]
fn a_cancel_that_comes_while_an_attempt_is_judged_ends_the_attempts() {
    served(|rig, socket| {
        let judging = Gate::new();
        let pass = judging.task();
        let retry = Retry::attempts(3).when(move |_| (pass(), true).1);
        rig.task("save").retry(retry).execute(fail);
        judging.await_arrivals(1);
        cancel(socket, "save");
        judging.open();
        let stats = rig.settle();
        assert_eq!((stats.cancelled, stats.retries, stats.scheduled), (1, 0, 0));
    });
}

#[cfg(feature = "tokio")]
#[test]
fn a_listener_that_looks_only_after_the_closure_has_ended_still_hears_of_it() {
    use std::task::{Context, Waker};
    served(|rig, socket| {
        let (started, (sender, listeners)) = (Gate::new(), std::sync::mpsc::channel());
        let nap = nap(&started);
        rig.task("serve").execute(move || {
            sender.send(Box::pin(steadypool::cancelled())).unwrap();
            nap()
        });
        started.await_arrivals(1);
        cancel(socket, "serve");
        rig.settle();
        let mut listener = listeners.recv().unwrap();
        assert!(listener.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready());
    });
}
