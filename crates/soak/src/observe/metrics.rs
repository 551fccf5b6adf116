//! A `metrics` recorder, whose counters must end as the pool's do.

use std::collections::BTreeMap;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use steadypool::Stats;

use crate::ledger::Ledger;
use crate::outcome::Outcome;

const JOB_FAILURES: &str = "steadypool_job_failures_total";

/// The episode's, by name and outcome. Series that differ in other labels add up.
static COUNTERS: Mutex<BTreeMap<(String, String), Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

struct Counting;

pub fn install() {
    assert!(metrics::set_global_recorder(Counting).is_ok(), "a second recorder");
}

/// Returns the breaches, and forgets the episode's counters.
pub fn audit(ledger: &Ledger, stats: &Stats) -> Vec<String> {
    let counters = mem::take(&mut *COUNTERS.lock().unwrap());
    let tasks = Outcome::ALL.map(|outcome| {
        let all = outcome.count_in(stats);
        // What its spawners reject once a pool is gone may not have been published yet.
        let least = ledger.rejected_while_owned.get().filter(|_| outcome == Outcome::Rejected);
        ("steadypool_tasks_total", outcome.name(), *least.unwrap_or(&all)..=all)
    });
    let retries = ("steadypool_retries_total", "", stats.retries..=stats.retries);
    let failures = ledger.jobs.failures();
    // There is no such series without a job.
    let jobs = (failures > 0 || counters.keys().any(|(name, _)| name == JOB_FAILURES)).then_some((
        JOB_FAILURES,
        "",
        failures..=failures,
    ));
    let breaches =
        tasks.into_iter().chain([retries]).chain(jobs).filter_map(|(name, outcome, own)| {
            let found = counters.get(&(name.into(), outcome.into())).map(|it| it.load(Relaxed));
            let agrees = found.is_some_and(|found| own.contains(&found));
            (!agrees)
                .then(|| format!("the recorder has {found:?} for {name} {outcome}, not {own:?}"))
        });
    breaches.collect()
}

impl Recorder for Counting {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        let outcome = key.labels().find(|label| label.key() == "outcome");
        let series = (key.name().into(), outcome.map_or("", |label| label.value()).into());
        Counter::from_arc(COUNTERS.lock().unwrap().entry(series).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}
