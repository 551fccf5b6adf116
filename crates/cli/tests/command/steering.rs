//! `resize`, `job` and `cancel`.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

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

#[test]
fn cancels_only_the_task_that_it_has_shown() {
    let place = Place::new();
    let _service = Service::start(&place, "napping");
    let await_nap = |cancelled: u64| {
        wait_until("the next nap has begun", || {
            let pool = place.pool("bed");
            pool["stats"]["cancelled"] == cancelled && pool["workers"][0]["state"] == "running"
        });
    };
    let ask = || {
        let mut command = place.command(&["cancel", "nap"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut asking, mut shown) = (command.spawn().unwrap(), String::new());
        BufReader::new(asking.stdout.as_mut().unwrap()).read_line(&mut shown).unwrap();
        let confirm = move || {
            asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
            asking.wait().unwrap().code()
        };
        (shown.split(' ').next().unwrap().to_owned(), confirm)
    };
    await_nap(0);
    place.run(&["cancel", "nip"]).fails_with(r#"no running task matches "nip""#);
    place
        .run(&["cancel", "bed-1"])
        .prints(&["nap", "on bed-1"])
        .fails_with("nothing was cancelled");

    let (id, mut confirm_too_late) = ask();
    place.run(&["cancel", &id]).exits(0).prints(&["nap", "was asked to stop"]);
    await_nap(1);
    assert_eq!(confirm_too_late(), Some(2));
    place.run(&["cancel", &id]).fails_with("no running task matches");

    assert_eq!(ask().1(), Some(0));
    await_nap(2);
    place.run(&["cancel", "nap", "--yes"]).exits(0);
    wait_until("all are cancelled", || place.pool("bed")["stats"]["cancelled"] == 3);
}
