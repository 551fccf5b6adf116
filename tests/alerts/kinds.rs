//! Every kind of failure fires an alert, though it came before the first scrape.

use std::mem::forget;
use std::time::{Duration, SystemTime};

use metrics_exporter_prometheus::PrometheusBuilder;
use steadypool::store::Run;
use steadypool::{Builder, Retry, Schedule, WhenFull};

use crate::prometheus::{Exporter, assert_alerts};
use crate::scenes::{MINUTE, deadlock};
use crate::store::{record, share_a_job};
use crate::support::*;

/// Read from the source, since no `match` outside the crate can notice a new one.
fn kinds() -> Vec<&'static str> {
    let source = include_str!("../../src/failure/mod.rs");
    let lines = source.lines().skip_while(|&line| line != "pub enum FailureKind {").skip(1);
    let lines = lines.take_while(|&line| line != "}").map(str::trim);
    let variants = lines.filter(|line| line.starts_with(char::is_uppercase));
    variants.map(|line| line.trim_end_matches(',')).collect()
}

/// Sets up a failure, which comes at once or as the clock moves on. The pool may never end.
fn provoke(kind: &str, rig: &Rig) {
    let every_second = Schedule::every(SECOND);
    match kind {
        "Panicked" => rig.execute(|| panic!("boom")),
        "Errored" => rig.execute(fail),
        "TimedOut" => {
            forget(rig.occupy(2));
            rig.task("late").start_within(SECOND).execute(|| ());
        }
        "Rejected" => {
            rig.shutdown();
            rig.execute(|| ());
        }
        "Evicted" => {
            forget(rig.occupy(2));
            (0..5).for_each(|_| rig.execute(|| ()));
        }
        "Abandoned" => {
            drop(rig.after(1000 * HOUR, || ()));
            rig.shutdown();
        }
        "Stalled" => forget(rig.occupy(1)),
        "Deadlocked" => deadlock(&[(rig, "a"), (rig, "b")]),
        "QueueStuck" => {
            forget(rig.occupy(2));
            rig.execute(|| ());
        }
        "ShutdownHeldUp" => {
            forget(rig.occupy(1));
            rig.shutdown();
        }
        "JobBehind" => {
            forget(rig.occupy(2));
            rig.schedule("sync", every_second, || ()).unwrap();
        }
        "JobOverdue" => {
            rig.schedule("sync", every_second.expect_success_within(MINUTE), fail).unwrap();
        }
        "JobStopped" => {
            _ = rig.schedule("sync", every_second.stop_after_failures(1), fail).unwrap()
        }
        "StoreFailed" => share_a_job(rig, None),
        "RunLost" => {
            let (now, then) = (rig.clock.wall(), rig.clock.wall() - MINUTE);
            let run = Run {
                replica: "gone".into(),
                claimant: 1,
                token: 1,
                scheduled_at: then,
                reruns: 0,
                started_at: then,
                until: then,
                outcome: None,
            };
            share_a_job(rig, Some(record(now, 0, Some(run))));
        }
        "ThreadRefused" => {
            forget(rig.occupy(1));
            rig.threads.refuse();
            rig.execute(|| ());
        }
        "KeepsFailing" => rig.task("send").retry(Retry::attempts(u32::MAX)).execute(fail),
        "QueueOverfull" => {
            forget(rig.occupy(1));
            let spawner = rig.spawner();
            rig.execute(move || (0..10_010).for_each(|_| spawner.execute(|| ())));
        }
        "RuntimeBlocked" => {
            let block = Gate::new().task();
            rig.spawn(async move { block() });
        }
        "RunEnded" => _ = rig.schedule("follow", Schedule::always(), || ()).unwrap(),
        _ => panic!("{kind} needs a scene here, to show that it has an alert"),
    }
}

fn alert_for(kind: &str) -> (&'static str, &'static str) {
    match kind {
        "Errored" | "TimedOut" | "Rejected" => ("RoutineFailure", "info"),
        "Panicked" => ("TaskPanicked", "warning"),
        "Evicted" | "Abandoned" => ("TasksLost", "warning"),
        _ => ("Failure", "warning"),
    }
}

#[test]
#[ignore = "needs promtool"]
fn each_kind_has_its_series_and_fires_an_alert_at_the_first_scrape() {
    assert!(kinds().contains(&"RunEnded"), "the kinds are no longer found in the source");
    in_child(|| {
        let mut exporter = Exporter::install(PrometheusBuilder::new());
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        // A cancel is no failure.
        for kind in kinds().into_iter().filter(|&kind| kind != "Cancelled") {
            let configure = |pool: Builder| {
                let policy =
                    if kind == "Evicted" { WhenFull::EvictOldest } else { WhenFull::Block };
                let pool = pool.name(kind).threads(2).queue_capacity(4).when_full(policy);
                pool.stall_after(MINUTE).runtime(runtime.handle().clone())
            };
            // Only real time ages a poll.
            let is_real = kind == "RuntimeBlocked";
            let rig = if is_real { Rig::in_real_time(configure) } else { Rig::with(configure) };
            provoke(kind, &rig);

            let label = format!("kind=\"{kind}\"");
            let mut scrape = || {
                let now = if is_real { SystemTime::now() } else { rig.clock.wall() };
                exporter.scrape(kind, now)
            };
            let is_timed = !matches!(kind, "Panicked" | "Errored" | "QueueOverfull" | "RunEnded");
            wait_until(kind, || {
                rig.clock.advance(if is_timed { SECOND } else { Duration::ZERO });
                let scrape = scrape();
                scrape.shows(&["reports_total", &label]) && scrape.shows(&["last_failure", &label])
            });
            assert_alerts(&[scrape()], &label, &[alert_for(kind)]);
            let Rig { pool, .. } = rig;
            forget(pool);
        }
        forget(runtime);
    });
}
