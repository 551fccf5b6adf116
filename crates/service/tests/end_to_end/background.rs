//! The async job and the always-on consumer.

use std::io::Write;
use std::net::TcpListener;

use crate::service::{PATIENCE, Service, wait_for};

#[test]
fn the_async_job_runs() {
    Service::start(PATIENCE).await_metric("notes_database_bytes", 1);
}

#[test]
fn the_consumer_outlives_a_bad_note_and_a_lost_feed_and_stops_cleanly() {
    let feed = TcpListener::bind("127.0.0.1:0").unwrap();
    feed.set_nonblocking(true).unwrap();
    let accept = || wait_for("the consumer to connect", || feed.accept().ok()).0;
    let address = feed.local_addr().unwrap().to_string();
    let mut service = Service::with(PATIENCE, &[("NOTES_FEED", &address)]);

    accept().write_all(b"a text of a\n\na again\nb text of b\n").unwrap();
    let mut second = accept();
    second.write_all(b"c text of c\n").unwrap();
    wait_for("the notes", || (service.stored().len() == 3).then_some(()));

    service.terminate();
    assert!(service.await_exit().success());
    let log = service.log();
    let reports = log.iter().filter_map(|it| it["task"].as_str().zip(it["kind"].as_str()));
    assert_eq!(Vec::from_iter(reports), [("import note", "Errored"), ("follow feed", "RunEnded")]);
}
