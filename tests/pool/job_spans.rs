//! Each run of a job has a `tracing` span.

use steadypool::{ManualClock, Pool, Retry, Schedule};
use tracing::span::{Attributes, Id};
use tracing::{Subscriber, info, info_span};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::support::*;

/// Runs a pool on a manual clock, with a log on stderr, and returns that.
fn log_of(scene: impl FnOnce(&Pool, &ManualClock)) -> String {
    in_child(|| {
        tracing_subscriber::fmt().with_writer(std::io::stderr).init();
        let clock = ManualClock::new();
        let pool = Pool::builder().clock(clock.clone()).build().unwrap();
        scene(&pool, &clock);
        pool.close(PATIENCE);
    })
}

#[test]
fn a_run_and_its_report_are_in_it_and_in_no_other() {
    let log = log_of(|pool, clock| {
        let _request = info_span!("request").entered();
        let run = || (info!(target: "app", "syncing"), fail()).1;
        pool.schedule("sync\n", Schedule::every(SECOND), run).unwrap();
        clock.advance(SECOND);
        pool.wait_idle();
    });
    assert_contains(log, &[r#"INFO job{task="sync\n"}: app: syncing"#, "ERROR job{task="]);
}

#[test]
fn so_is_what_the_job_says_of_a_run() {
    let log = log_of(|pool, _| {
        let job = pool.schedule("consume", Schedule::always(), || ()).unwrap();
        wait_until("the run has ended", || job.status().runs == 1);
    });
    assert_contains(log, &[r#"ERROR job{task="consume"}: steadypool: job "consume""#]);
}

#[test]
#[cfg(feature = "tokio")]
fn an_async_run_is_in_it_after_an_await() {
    let log = log_of(|pool, clock| {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let _entered = runtime.enter();
        let run = async || {
            tokio::task::yield_now().await;
            info!(target: "app", "syncing");
            fail()
        };
        pool.schedule_async("sync", Schedule::every(SECOND), run).unwrap();
        clock.advance(SECOND);
        pool.wait_idle();
    });
    assert_contains(log, &[r#"INFO job{task="sync"}: app: syncing"#, "ERROR job{task="]);
}

/// Calls its function with "open" or "close".
struct OnSpan<F>(F);

impl<S: Subscriber, F: Fn(&'static str) + 'static> Layer<S> for OnSpan<F> {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.0("open");
    }

    fn on_close(&self, _: Id, _: Context<'_, S>) {
        self.0("close");
    }
}

#[test]
fn it_closes_with_a_failed_run_and_the_subscriber_may_call_the_job() {
    in_child(|| {
        let (pool, calls) = (Pool::new(1), Log::new());
        let retry = Retry::attempts(2).backoff(Default::default(), Default::default());
        let schedule = Schedule::every(MILLISECOND).times(3);
        let (spawner, log) = (pool.spawner(), calls.clone());
        let layer = OnSpan(move |call| {
            // This would never return under the job's lock.
            spawner.job("sync").map(|job| job.status());
            log.push((call, thread_name()));
        });
        tracing_subscriber::registry().with(layer).init();
        let job = pool.task("sync").retry(retry).schedule(schedule, fail).unwrap();
        calls.await_len(6);
        let (calls, threads): (Vec<_>, Vec<_>) = calls.all().into_iter().unzip();
        assert_eq!(calls.iter().filter(|&&call| call == "close").count(), 3);
        assert!(!threads.iter().any(|name| name.ends_with("clock")), "{threads:?}");
        assert_eq!(job.status().last_failure.unwrap().earlier_attempts().len(), 1);
    });
}
