//! An exporter that drops idle series must not end the alert of an idle pool.

#[path = "../../../tests/alerts/prometheus.rs"]
mod prometheus;

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use metrics_exporter_prometheus::PrometheusBuilder;
use metrics_util::MetricKindMask;
use prometheus::{Exporter, assert_alerts};
use steadypool::{Pool, Schedule};

#[test]
#[ignore = "needs promtool"]
fn an_idle_pool_in_trouble_outlasts_the_exporters_idle_timeout() {
    let timeout = Some(Duration::from_secs(3));
    let mut exporter =
        Exporter::install(PrometheusBuilder::new().idle_timeout(MetricKindMask::ALL, timeout));
    let pool = Pool::builder().name("mail").on_failure(|_| ()).build().unwrap();
    let once = Schedule::every(Duration::from_millis(1)).stop_after_failures(1);
    pool.schedule("sync", once, || Err::<(), _>("no route")).unwrap();

    let began = Instant::now();
    let mut scrape_when_failures_show = |do_show: bool| loop {
        let scrape = exporter.scrape("mail", SystemTime::now());
        if scrape.shows(&["last_failure", "JobStopped"]) == do_show {
            return scrape;
        }
        assert!(began.elapsed() < Duration::from_secs(30), "{scrape:#?}");
        thread::yield_now();
    };
    scrape_when_failures_show(true);
    // The time of a failure is set only once, so the exporter drops it.
    let scrape = scrape_when_failures_show(false);
    assert_alerts(&[scrape], r#"severity="critical""#, &[("JobStopped", "critical")]);
}
