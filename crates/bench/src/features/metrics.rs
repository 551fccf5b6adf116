//! Tasks whose counts and times go to a Prometheus recorder.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use metrics::{counter, histogram};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use super::feature::{BY_HAND, Feature};
use super::trial::Trial;
use crate::leak::leak;
use crate::pools::Pool as _;

const COUNTER: &str = "steadypool_tasks_total";
/// The peer times a sample of the tasks, as steadypool does.
const TIME_ONE_IN: usize = 4_096;

static RECORDER: LazyLock<PrometheusHandle> =
    LazyLock::new(|| PrometheusBuilder::new().install_recorder().expect("a second recorder"));

pub fn install_recorder() {
    LazyLock::force(&RECORDER);
}

pub static ROWS: &[Feature] = &[Feature {
    name: "metrics",
    title: "execute, with metrics exported",
    tasks: 400_000,
    own: |t| {
        let pool = t.steady();
        exported(t, || t.flood(|flags, i| pool.execute(flags.task(i))))
    },
    peers: &[(BY_HAND, |t| {
        exported(t, || {
            let (pool, done) = (t.plain(), leak(counter!(COUNTER)));
            let (wait, run) = leak((histogram!("wait_seconds"), histogram!("run_seconds")));
            t.flood(|flags, i| {
                let task = flags.task(i);
                let counted = move || {
                    task();
                    done.increment(1);
                };
                if !i.is_multiple_of(TIME_ONE_IN) {
                    return pool.execute(counted);
                }
                let queued = Instant::now();
                pool.execute(move || {
                    let start = Instant::now();
                    counted();
                    run.record(start.elapsed());
                    wait.record(start - queued);
                });
            })
        })
    })],
}];

/// Checks that a scrape after the rounds counts every task, those of the warm-up too.
fn exported(trial: Trial, rounds: impl FnOnce() -> Vec<f64>) -> Vec<f64> {
    install_recorder();
    let figures = rounds();
    let total = format!(" {}", trial.tasks * (figures.len() + 1));
    let give_up = Instant::now() + Duration::from_secs(10);
    while !RECORDER.render().lines().any(|l| l.starts_with(COUNTER) && l.ends_with(&total)) {
        assert!(Instant::now() < give_up, "no count of{total}; is the `metrics` feature on?");
        thread::sleep(Duration::from_millis(20));
    }
    figures
}
