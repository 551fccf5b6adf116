//! What Prometheus would scrape of futures.

use std::future::pending;

use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::runtime::{Builder, Runtime};

use crate::metrics::{Scraper, assert_values, recorded};
use crate::scenes::MINUTE;
use crate::support::*;

fn rig_on(runtime: &Runtime) -> Rig {
    let runtime = runtime.handle().clone();
    Rig::with(|pool| {
        pool.name("mail").threads(1).stall_after(MINUTE).future_capacity(9).runtime(runtime)
    })
}

fn threaded() -> Runtime {
    Builder::new_multi_thread().worker_threads(1).build().unwrap()
}

#[test]
fn futures_are_counted_apart_from_workers() {
    recorded(|scraper| {
        let runtime = Builder::new_current_thread().build().unwrap();
        let rig = rig_on(&runtime);
        (0..3).for_each(|_| drop(rig.spawn(pending::<()>())));
        let expected = [("futures", 3), ("future_capacity", 9), ("threads state=running", 0)];
        assert_values(scraper.scrape(&rig), &expected);
        rig.clock.advance(MINUTE);
        assert_values(scraper.scrape(&rig), &[("stalled_tasks", 1), ("queue_stuck", 0)]);
    });
}

#[test]
fn a_stuck_queue_shows_though_futures_finish() {
    recorded(|scraper| {
        let runtime = threaded();
        let rig = rig_on(&runtime);
        let gate = rig.occupy(1);
        rig.execute(|| ());
        for _ in 0..3 {
            rig.spawn(async {}).join().unwrap();
            rig.clock.advance(30 * SECOND);
        }
        let scrape = scraper.scrape(&rig);
        gate.open();
        assert_values(scrape, &[("queue_stuck", 1), ("tasks_total outcome=succeeded", 3)]);
    });
}

/// Each call of the recorder wakes the watchdog, so the two would never rest.
#[test]
fn futures_that_merely_wait_are_not_published_again_and_again() {
    in_child(|| {
        let scraper = Scraper(PrometheusBuilder::new().install_recorder().unwrap());
        let runtime = Builder::new_current_thread().build().unwrap();
        let handle = runtime.handle().clone();
        let rig = Rig::in_real_time(|pool| pool.name("mail").stall_after(HOUR).runtime(handle));
        rig.spawn(pending::<()>());
        let shows = |series: &str| scraper.0.render().contains(&format!("steadypool_{series}\n"));
        wait_until("it is published", || shows(r#"futures{pool="mail"} 1"#));
        metrics::gauge!("steadypool_futures", "pool" => "mail").set(99);

        // A pool in trouble is published again and again, which this one would be as often.
        let handle = runtime.handle().clone();
        let troubled = Rig::in_real_time(|pool| pool.name("other").threads(1).runtime(handle));
        troubled.task("hung").stall_after(MILLISECOND).spawn(pending::<()>());
        for _ in 0..2 {
            metrics::gauge!("steadypool_max_threads", "pool" => "other").set(99);
            wait_until("it is refreshed", || shows(r#"max_threads{pool="other"} 1"#));
        }
        assert!(shows(r#"futures{pool="mail"} 99"#));
    });
}

/// Only real time ages a poll.
#[test]
fn each_poll_that_blocks_counts_once() {
    in_child(|| {
        let scraper = Scraper(PrometheusBuilder::new().install_recorder().unwrap());
        let runtime = threaded();
        let rig = Rig::in_real_time(|pool| pool.name("mail").runtime(runtime.handle().clone()));
        let await_value = |series: &str, value: u32| {
            wait_until(series, || scraper.published().get(series) == Some(&value.into()));
        };
        for blocks in 1..=2 {
            let gate = Gate::new();
            let block = gate.task();
            rig.spawn(async move { block() });
            await_value("blocked_runtime_threads", 1);
            // Later figures, in which the same poll still blocks.
            rig.execute(|| ());
            await_value("tasks_total outcome=succeeded", 2 * blocks - 1);
            gate.open();
            await_value("tasks_total outcome=succeeded", 2 * blocks);
            await_value("blocked_runtime_threads", 0);
            assert_values(scraper.published(), &[("runtime_blocks_total", blocks)]);
        }
    });
}
