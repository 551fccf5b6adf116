//! Jobs that merely wait add nothing to the work of publishing.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use steadypool::Schedule;

use crate::support::*;

#[derive(Default)]
struct Calls(AtomicUsize);

impl Recorder for Calls {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, _: &Key, _: &Metadata<'_>) -> Counter {
        self.0.fetch_add(1, SeqCst);
        Counter::noop()
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        self.0.fetch_add(1, SeqCst);
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[test]
fn the_recorder_is_called_no_more_often_for_more_idle_jobs() {
    let calls_with = |jobs: usize| {
        let (rig, calls) = (Rig::new(1), Calls::default());
        for number in 0..jobs {
            rig.schedule(number.to_string(), Schedule::every(HOUR), || ()).unwrap();
        }
        metrics::with_local_recorder(&calls, || rig.clock.advance(SECOND));
        rig.shutdown();
        calls.0.into_inner()
    };
    assert_eq!(calls_with(2000), calls_with(200));
}
