//! The figures that a pool leaves behind. Any thread may publish those, so each test has a process
//! and a global recorder of its own.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle, PrometheusRecorder};
use steadypool::Schedule;

use crate::scenes::*;
use crate::support::*;

const SLOW: &str = "slow";

/// Holds the thread named `SLOW` at a gate in its second publish. A step of a manual clock makes
/// two, so none follows that one.
struct Gated(PrometheusRecorder, Gate, AtomicUsize);

impl Recorder for Gated {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, metadata: &Metadata<'_>) -> Counter {
        let is_slow = key.name() == "steadypool_retries_total" && thread_name() == SLOW;
        if is_slow && self.2.fetch_add(1, Relaxed) == 1 {
            self.1.pass();
        }
        self.0.register_counter(key, metadata)
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

fn install() -> (PrometheusHandle, Gate) {
    let (recorder, gate) = (PrometheusBuilder::new().build_recorder(), Gate::new());
    let scraper = recorder.handle();
    assert!(metrics::set_global_recorder(Gated(recorder, gate.clone(), 0.into())).is_ok());
    (scraper, gate)
}

const ONE_SUCCESS: &str = "steadypool_tasks_total{pool=\"mail\",outcome=\"succeeded\"} 1\n";

#[test]
fn a_pool_that_ends_while_another_thread_publishes_has_its_last_task_counted() {
    in_child(|| {
        let ((scraper, gate), rig) = (install(), watched(1));
        let clock = rig.clock.clone();
        let step = move || clock.advance(Duration::ZERO);
        let slow = thread::Builder::new().name(SLOW.into()).spawn(step).unwrap();
        gate.await_arrivals(1);
        rig.execute(|| ());
        drop(rig.pool);
        gate.open();
        slow.join().unwrap();
        assert_contains(scraper.render(), &[ONE_SUCCESS]);
    });
}

#[test]
fn a_jobs_last_failures_are_published_however_it_ends() {
    in_child(|| {
        let ((scraper, _), rig, gate) = (install(), watched(3), Gate::new());
        let failing = || {
            let gate = gate.clone();
            move || gate.before(fail)()
        };
        rig.schedule("finished", Schedule::once_after(SECOND), failing()).unwrap();
        let cancelled = rig.schedule("cancelled", Schedule::every(SECOND), failing()).unwrap();
        rig.schedule("shut down", Schedule::every(SECOND), failing()).unwrap();
        rig.clock.advance(SECOND);
        gate.await_arrivals(3);
        cancelled.cancel();
        drop(cancelled);
        rig.shutdown();
        gate.open();
        drop(rig.pool);
        for name in ["finished", "cancelled", "shut down"] {
            let series = format!("job_failures_total{{pool=\"mail\",name=\"{name}\"}} 1\n");
            assert_contains(scraper.render(), &[&series]);
        }
    });
}

#[test]
fn a_pool_that_its_own_task_drops_has_that_task_counted() {
    in_child(|| {
        let ((scraper, _), rig) = (install(), watched(1));
        let (spawner, pool) = (rig.spawner(), rig.pool);
        spawner.execute(move || drop(pool));
        wait_until("the task is published", || scraper.render().contains(ONE_SUCCESS));
    });
}
