//! Trouble that plain counters and gauges would hide, and health that they would take for trouble.

use std::time::{Duration, SystemTime};

use metrics_exporter_prometheus::PrometheusBuilder;
use steadypool::{MissedTicks, Schedule};

use crate::prometheus::{Exporter, Scrape, assert_alerts};
use crate::scenes::{MINUTE, watched};
use crate::store::{record, share_a_job};
use crate::support::*;

const ALL: &str = "";
const ROUTINE: (&str, &str) = ("RoutineFailure", "info");

fn exported(test: impl FnOnce(&mut Exporter)) {
    in_child(|| test(&mut Exporter::install(PrometheusBuilder::new())));
}

/// Moves the clock on, and scrapes.
fn after(step: Duration, rig: &Rig, exporter: &mut Exporter) -> Scrape {
    rig.clock.advance(step);
    exporter.scrape("mail", rig.clock.wall())
}

/// For a pool on the real clock, which must publish by itself.
fn once_it_shows(parts: &[&str], exporter: &mut Exporter) -> Scrape {
    wait_until(parts[0], || exporter.scrape("mail", SystemTime::now()).shows(parts));
    exporter.scrape("mail", SystemTime::now())
}

fn panicked_at_the_start(rig: &Rig, exporter: &mut Exporter) -> Scrape {
    rig.submit(|| -> Result<(), &str> { panic!("boom") }).join().unwrap_err();
    after(Duration::ZERO, rig, exporter)
}

#[test]
#[ignore = "needs promtool"]
fn a_panic_that_was_read_before_the_first_scrape_fires_for_ten_minutes() {
    exported(|exporter| {
        let rig = watched(1);
        let mut scrapes = vec![panicked_at_the_start(&rig, exporter)];
        scrapes.extend((0..11).map(|_| after(MINUTE, &rig, exporter)));
        assert_alerts(&scrapes[..1], ALL, &[("TaskPanicked", "warning")]);
        assert_alerts(&scrapes[..9], ALL, &[("TaskPanicked", "warning")]);
        assert_alerts(&scrapes, ALL, &[]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn a_panic_at_every_start_fires_though_its_counter_never_rises() {
    in_child(|| {
        let starts = (0..20).map(|minute| {
            let recorder = PrometheusBuilder::new().build_recorder();
            let mut exporter = Exporter::serve(recorder.handle());
            metrics::with_local_recorder(&recorder, || {
                let rig = watched(1);
                rig.clock.advance(minute * MINUTE);
                panicked_at_the_start(&rig, &mut exporter)
            })
        });
        assert_alerts(&Vec::from_iter(starts), ALL, &[("TaskPanicked", "warning")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn rejections_by_a_pool_that_is_idle_or_gone_fire_at_the_first_scrape() {
    exported(|exporter| {
        let Rig { pool, .. } = Rig::in_real_time(|pool| pool.name("mail"));
        let spawner = pool.spawner();
        drop(pool);
        (0..500).for_each(|_| _ = spawner.compute(|| ()).join().unwrap_err());
        assert_alerts(&[once_it_shows(&["Rejected"], exporter)], ALL, &[ROUTINE]);
        spawner.execute(|| ());
        once_it_shows(&["reports_total", "Rejected"], exporter);
    });
}

#[test]
#[ignore = "needs promtool"]
fn the_jobs_of_a_dropped_pool_fire() {
    exported(|exporter| {
        let rig = Rig::in_real_time(|pool| pool.name("mail"));
        rig.schedule("sync", Schedule::every(HOUR), || ()).unwrap();
        drop(rig);
        let scrapes = [exporter.scrape("mail", SystemTime::now())];
        assert_alerts(&scrapes, ALL, &[("JobStopped", "critical"), ("Failure", "warning")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn a_nightly_job_fires_from_its_first_failure_on() {
    exported(|exporter| {
        let rig = watched(1);
        rig.schedule("bill", Schedule::every(24 * HOUR), fail).unwrap();
        assert_alerts(&[after(HOUR, &rig, exporter)], ALL, &[]);
        rig.step(23 * HOUR);
        let scrapes = Vec::from_iter((0..30).map(|_| after(MINUTE, &rig, exporter)));
        assert_alerts(&scrapes[..1], ALL, &[("JobFailing", "warning"), ROUTINE]);
        assert_alerts(&scrapes, ALL, &[("JobFailing", "warning")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn tasks_that_all_fail_fire_though_there_is_only_one_in_six_minutes() {
    exported(|exporter| {
        let rig = watched(1);
        let scrapes = Vec::from_iter((0..30).map(|minute| {
            if minute % 6 == 0 {
                rig.submit(fail).join().unwrap_err();
            }
            rig.settle();
            after(MINUTE, &rig, exporter)
        }));
        assert_alerts(&scrapes[..1], ALL, &[ROUTINE]);
        assert_alerts(&scrapes, ALL, &[ROUTINE, ("TasksFailing", "warning")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn a_healthy_pool_does_not_hide_the_trouble_of_its_namesake() {
    exported(|exporter| {
        let (troubled, healthy) = (watched(1), watched(1));
        troubled.schedule("sync", Schedule::every(SECOND).stop_after_failures(1), fail).unwrap();
        troubled.step(SECOND);
        let scrapes = (0..15).map(|_| {
            troubled.clock.advance(MINUTE);
            after(MINUTE, &healthy, exporter)
        });
        assert_alerts(&Vec::from_iter(scrapes), r#"name="""#, &[("JobStopped", "critical")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn a_backlog_behind_long_tasks_is_stuck_only_once_they_have_had_their_time() {
    exported(|exporter| {
        let (rig, gate) = (watched(1), Gate::new());
        (0..5).for_each(|_| rig.task("render").stall_after(15 * MINUTE).execute(gate.task()));
        gate.await_arrivals(1);
        let scrapes = Vec::from_iter((0..20).map(|_| after(MINUTE, &rig, exporter)));
        gate.open();
        assert_alerts(&scrapes[..12], ALL, &[]);
        assert_alerts(&scrapes, r#"severity="critical""#, &[("QueueStuck", "critical")]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn the_first_missed_tick_fires() {
    exported(|exporter| {
        let (rig, gate) = (watched(1), Gate::new());
        let schedule = Schedule::every(SECOND).on_missed_ticks(MissedTicks::Skip);
        let job = rig.schedule("sync", schedule, gate.task()).unwrap();
        rig.clock.advance(SECOND);
        gate.await_arrivals(1);
        rig.clock.advance(SECOND);
        gate.open();
        rig.settle();
        assert_eq!(job.status().missed_ticks, 1);
        assert_alerts(&[after(Duration::ZERO, &rig, exporter)], ALL, &[ROUTINE]);
    });
}

#[test]
#[ignore = "needs promtool"]
fn ticks_that_a_shared_job_missed_before_this_process_fire_nothing() {
    exported(|exporter| {
        let rig = watched(1);
        share_a_job(&rig, Some(record(rig.clock.wall(), 7, None)));
        wait_until("the record is read", || rig.dump().jobs[0].missed_ticks == 7);
        assert_alerts(&[after(Duration::ZERO, &rig, exporter)], r#"kind="MissedTick""#, &[]);
    });
}
