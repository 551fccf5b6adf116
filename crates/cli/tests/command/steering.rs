//! `resize` and `job`.

use crate::service::Service;
use crate::support::{Place, wait_until};

#[test]
fn resizes_a_pool() {
    let place = Place::new();
    let _service = Service::start(&place, "calm");
    let sizes = || {
        let pool = place.pool("mail");
        ["core_threads", "max_threads", "queue_capacity"].map(|size| pool["settings"][size].clone())
    };
    place.run(&["resize", "--core", "2", "--max", "6", "--queue", "9"]).exits(0).prints(&["max 6"]);
    assert_eq!(sizes(), [2, 6, 9]);
    place.run(&["resize", "--threads", "3"]).exits(0);
    assert_eq!(sizes(), [3, 3, 9]);

    place.run(&["resize", "--core", "4"]).fails_with("core_threads");
    place.run(&["resize"]).fails_with("--threads");
    assert_eq!(sizes(), [3, 3, 9]);
}

#[test]
fn resizing_one_of_several_pools_takes_its_name() {
    let place = Place::new();
    let _service = Service::start(&place, "troubled");
    place.run(&["resize", "--max", "8"]).fails_with("name one of the process's 2 pools");
    place.run(&["resize", "--max", "8", "--pool", "shop"]).exits(0).prints(&["shop", "max 8"]);
}

#[test]
fn pauses_resumes_and_runs_a_job() {
    let place = Place::new();
    let service = Service::start(&place, "calm");
    let job = |field: &str| place.pool("mail")["jobs"][0][field].clone();

    place.run(&["job", "pause", "digest"]).exits(0).prints(&["was paused"]);
    assert_eq!(job("state"), "paused");
    place.run(&["job", "resume", "digest", &service.pid().to_string()]).exits(0);
    assert_eq!((job("state"), job("runs")), ("active".into(), 0.into()));
    place.run(&["job", "run", "digest"]).exits(0);
    wait_until("it has run", || job("runs") == 1);

    place.run(&["job", "run", "digset"]).fails_with(r#"no job "digset"; there are ["digest"]"#);
}
