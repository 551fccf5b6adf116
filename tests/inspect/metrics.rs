//! What Prometheus would scrape.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};
use steadypool::{MissedTicks, Retry, Schedule};

use crate::scenes::*;
use crate::support::*;

/// A pool on a manual clock publishes on the thread that moves the clock, so each test can have a
/// recorder of its own.
pub fn recorded(test: impl FnOnce(&Scraper)) {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || test(&Scraper(recorder.handle())));
}

pub struct Scraper(pub PrometheusHandle);

impl Scraper {
    /// Each series, without the prefix and the pool's label that all must have.
    pub fn scrape(&self, rig: &Rig) -> BTreeMap<String, f64> {
        rig.clock.advance(Duration::ZERO);
        self.published()
    }

    pub fn published(&self) -> BTreeMap<String, f64> {
        let parse = |line: &str| {
            let (series, value) =
                line.strip_prefix("steadypool_").unwrap().rsplit_once(' ').unwrap();
            let (name, labels) = series.split_once(r#"{pool="mail""#).unwrap();
            let labels = labels.trim_matches([',', '}']).replace('"', "");
            (format!("{name} {labels}").trim().to_owned(), value.parse().unwrap())
        };
        let text = self.0.render();
        text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(parse).collect()
    }
}

#[track_caller]
pub fn assert_values(scrape: BTreeMap<String, f64>, expected: &[(&str, u32)]) {
    for &(series, value) in expected {
        assert_eq!(scrape.get(series), Some(&value.into()), "{series} in {scrape:#?}");
    }
}

#[test]
fn a_new_pool_publishes_its_limits_and_a_zero_for_each_outcome() {
    recorded(|scraper| {
        let _rig = Rig::with(|pool| pool.name("mail").threads(3).queue_capacity(7));
        let scrape = scraper.published();
        assert_eq!(scrape.keys().filter(|series| series.starts_with("tasks_total")).count(), 8);
        let expected =
            [("max_threads", 3), ("queue_capacity", 7), ("tasks_total outcome=timed_out", 0)];
        assert_values(scrape, &expected);
    });
}

#[test]
fn tasks_are_counted_once_by_outcome() {
    recorded(|scraper| {
        let rig = watched(1);
        for round in 1..=2 {
            (0..3).for_each(|_| rig.execute(|| ()));
            rig.task("twice").retry(Retry::attempts(2)).execute(fail);
            rig.execute(|| panic!("boom"));
            rig.after(HOUR, || ()).cancel();
            rig.settle();
            rig.step(MINUTE);
            let expected = [
                ("tasks_total outcome=succeeded", 3 * round),
                ("tasks_total outcome=errored", round),
                ("tasks_total outcome=panicked", round),
                ("tasks_total outcome=cancelled", round),
                ("retries_total", round),
            ];
            assert_values(scraper.scrape(&rig), &expected);
        }
    });
}

#[test]
fn the_counters_of_pools_with_one_name_add_up() {
    recorded(|scraper| {
        for _ in 0..2 {
            watched(1).execute(|| ());
        }
        let expected = [("tasks_total outcome=succeeded", 2), ("threads state=idle", 0)];
        assert_values(scraper.published(), &expected);
    });
}

#[test]
fn the_gauges_of_pools_with_one_name_add_up_until_one_ends() {
    in_child(|| {
        let scraper = Scraper(PrometheusBuilder::new().install_recorder().unwrap());
        let (stuck, idle) = (watched(1), watched(2));
        let gate = stuck.occupy(1);
        stuck.execute(|| ());
        stuck.clock.advance(MINUTE);
        let trouble = [("stalled_tasks", 1), ("queue_stuck", 1), ("queue_depth", 1)];
        assert_values(scraper.scrape(&idle), &trouble);
        assert_values(scraper.published(), &[("max_threads", 3)]);
        drop(idle);
        assert_values(scraper.published(), &trouble);
        assert_values(scraper.published(), &[("max_threads", 1)]);
        gate.open();
    });
}

#[test]
fn a_failure_has_a_time_whether_it_is_read_or_reported() {
    recorded(|scraper| {
        let rig = watched(1);
        rig.clock.set_wall(UNIX_EPOCH + SECOND);
        rig.submit(fail).join().unwrap_err();
        rig.after(HOUR, || ()).cancel();
        let (time, count) =
            ("last_failure_timestamp_seconds kind=Errored", "reports_total kind=Errored");
        let scrape = scraper.scrape(&rig);
        assert!(scrape.keys().filter(|series| series.contains("kind=")).eq([time]), "{scrape:#?}");
        rig.step(MINUTE);
        assert_values(scraper.scrape(&rig), &[(time, 1)]);
        rig.execute(fail);
        rig.settle();
        assert_values(scraper.scrape(&rig), &[(time, 61), (count, 1)]);
    });
}

#[test]
fn a_job_publishes_its_runs_their_time_and_its_missed_ticks() {
    recorded(|scraper| {
        let rig = watched(1);
        for round in 1..=2 {
            let gate = Gate::new();
            let schedule = Schedule::every(10 * SECOND).on_missed_ticks(MissedTicks::Skip);
            let job = rig.schedule("sync", schedule, gate.task()).unwrap();
            rig.clock.advance(10 * SECOND);
            gate.await_arrivals(1);
            rig.clock.advance(35 * SECOND);
            gate.open();
            rig.settle();
            job.cancel();
            let expected = [
                ("job_runs_total name=sync", round),
                ("job_run_seconds_count name=sync", round),
                ("job_run_seconds_sum name=sync", 35 * round),
                ("job_missed_ticks_total name=sync", 3 * round),
            ];
            assert_values(scraper.scrape(&rig), &expected);
        }
    });
}

#[test]
fn gauges_follow_the_workers_the_queue_and_stalls() {
    recorded(|scraper| {
        let (rig, gate) = (watched(2), Gate::new());
        let awaited = rig.submit(gate.task());
        gate.await_arrivals(1);
        rig.execute(move || awaited.join());
        await_blocked(&rig, 1);
        (0..5).for_each(|_| rig.execute(|| ()));
        rig.clock.advance(MINUTE);
        let stuck = scraper.scrape(&rig);
        gate.open();
        rig.settle();

        let series = [
            "threads state=running",
            "threads state=blocked",
            "threads state=idle",
            "queue_depth",
            "stalled_tasks",
        ];
        let with = |values: [u32; 5]| Vec::from_iter(series.into_iter().zip(values));
        assert_values(stuck, &with([1, 1, 0, 5, 2]));
        assert_values(scraper.scrape(&rig), &with([0, 0, 2, 0, 0]));
    });
}

#[test]
fn a_cycle_counts_as_one_deadlock() {
    in_child(|| {
        recorded(|scraper| {
            let rig = watched(2);
            deadlock(&[(&rig, "a"), (&rig, "b")]);
            assert_values(scraper.scrape(&rig), &[("deadlocks", 1)]);
            std::mem::forget(rig);
        });
    });
}

#[test]
fn wait_and_run_times_are_recorded_in_seconds() {
    recorded(|scraper| {
        let rig = watched(1);
        let gate = rig.occupy(1);
        rig.clock.advance(2 * SECOND);
        rig.execute(|| ());
        rig.clock.advance(3 * SECOND);
        gate.open();
        rig.settle();
        let expected = [
            ("task_run_seconds_count", 2),
            ("task_run_seconds_sum", 5),
            ("task_wait_seconds_sum", 3),
        ];
        assert_values(scraper.scrape(&rig), &expected);
    });
}

#[test]
fn a_job_publishes_its_failures_and_its_last_success() {
    recorded(|scraper| {
        let (rig, mut outcomes) = (watched(1), [fail(), Ok(()), fail(), fail()].into_iter());
        rig.clock.set_wall(UNIX_EPOCH);
        let schedule = Schedule::every(10 * SECOND).expect_success_within(15 * SECOND);
        rig.schedule("sync", schedule, move || outcomes.next().unwrap()).unwrap();
        (0..4).for_each(|_| rig.step(10 * SECOND));
        let expected = [
            ("job_failures_total name=sync", 3),
            ("job_failures_in_a_row name=sync", 2),
            ("job_last_success_timestamp_seconds name=sync", 20),
            ("jobs_overdue", 1),
        ];
        assert_values(scraper.scrape(&rig), &expected);
    });
}

#[test]
fn a_cancelled_job_is_no_longer_failing_and_its_successor_counts_on() {
    recorded(|scraper| {
        let rig = watched(1);
        for total in 1..=2 {
            let job = rig.schedule("sync", Schedule::every(SECOND), fail).unwrap();
            rig.step(SECOND);
            assert_values(scraper.scrape(&rig), &[("job_failures_in_a_row name=sync", 1)]);
            job.cancel();
            let expected =
                [("job_failures_in_a_row name=sync", 0), ("job_failures_total name=sync", total)];
            assert_values(scraper.scrape(&rig), &expected);
        }
    });
}

#[test]
fn a_job_that_stopped_by_itself_is_counted_with_its_last_failure() {
    recorded(|scraper| {
        let rig = watched(1);
        rig.schedule("sync", Schedule::every(SECOND).stop_after_failures(1), fail).unwrap();
        rig.step(SECOND);
        assert_values(
            scraper.scrape(&rig),
            &[("jobs_stopped", 1), ("job_failures_total name=sync", 1)],
        );
    });
}

#[test]
fn task_names_make_no_series_and_job_names_at_most_a_hundred() {
    recorded(|scraper| {
        let rig = watched(1);
        let mut series = Vec::new();
        for batch in 0..2 {
            let start = |number| {
                rig.task(format!("task {batch} {number}")).execute(fail);
                rig.schedule(format!("{batch}-{number}"), Schedule::every(SECOND), fail).unwrap()
            };
            let jobs = Vec::from_iter((0..110).map(start));
            rig.step(SECOND);
            series.push(Vec::from_iter(scraper.scrape(&rig).into_keys()));
            jobs.iter().for_each(|job| job.cancel());
        }
        assert_eq!(series[0], series[1]);
        assert_eq!(
            series[0].iter().filter(|one| one.starts_with("job_failures_total")).count(),
            101
        );
        assert_values(scraper.scrape(&rig), &[("job_failures_total name=(other)", 120)]);
    });
}

#[test]
fn a_label_stays_text_and_is_cut_short() {
    recorded(|scraper| {
        let rig = watched(1);
        rig.schedule(HOSTILE.repeat(100), Schedule::every(HOUR), || ()).unwrap();
        let scrape = scraper.scrape(&rig);
        let series = scrape.keys().find(|series| series.contains("forged")).unwrap();
        assert!(series.len() < 200, "{series}");
        assert_harmless(&scraper.0.render());
    });
}

#[test]
fn on_the_real_clock_the_last_task_is_published_after_the_pool_goes_idle() {
    in_child(|| {
        let scraper = Scraper(PrometheusBuilder::new().install_recorder().unwrap());
        let rig = Rig::in_real_time(|pool| pool.name("mail").threads(1));
        rig.execute(|| ());
        wait_until("the task and the idle worker are published", || {
            let scrape = scraper.published();
            (scrape["tasks_total outcome=succeeded"], scrape["threads state=idle"]) == (1.0, 1.0)
        });
    });
}

#[test]
fn every_metric_is_described_and_documented_and_every_alert_uses_real_ones() {
    recorded(|scraper| {
        let rig = watched(1);
        rig.schedule("sync", Schedule::every(SECOND), fail).unwrap();
        rig.step(SECOND);
        rig.step(Duration::ZERO);
        let read = |path| std::fs::read_to_string(path).unwrap();
        let (text, docs) = (scraper.0.render(), read("docs/monitoring.md"));
        for line in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
            let name = line.split(' ').next().unwrap();
            assert_contains(&text, &[&format!("# HELP {name} ")]);
            assert_contains(&docs, &[&format!("`{name}`")]);
        }
        let alerts = read("monitoring/alerts.yml");
        let words = alerts.split(|c: char| !c.is_ascii_lowercase() && !"_:".contains(c));
        for name in words.filter(|word| word.starts_with("steadypool_")) {
            assert_contains(&text, &[&format!("\n{name}{{")]);
        }
    });
}
