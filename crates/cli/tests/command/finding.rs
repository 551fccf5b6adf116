//! Which process is meant, and which directories are trusted.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::service::Service;
use crate::support::{Place, Ran};

#[test]
fn with_no_process_it_says_how_to_turn_the_socket_on() {
    let place = Place::new();
    for args in [&["ps"][..], &["dump"], &["health"], &["health", "7"]] {
        place.run(args).fails_with("STEADYPOOL_CONTROL=1").fails_with(".control_socket(true)");
    }
}

#[test]
fn with_several_it_lists_them() {
    let place = Place::new();
    let services = [(); 2].map(|()| Service::start(&place, "calm"));
    for pid in services.iter().map(Service::pid) {
        place.run(&["dump"]).fails_with("give a PID").fails_with(&format!("{pid} (command-"));
        place.run(&["dump", &pid.to_string()]).exits(0).prints(&[&format!("process {pid} ")]);
    }
}

#[test]
fn clears_the_socket_of_a_killed_process_and_nothing_else() {
    let place = Place::new();
    let (killed, _live) = (Service::start(&place, "calm"), Service::start(&place, "calm"));
    let (stale, plain_file) = (place.socket(killed.pid()), place.socket(i32::MAX as u32));
    fs::write(&plain_file, "").unwrap();
    drop(killed);
    assert!(stale.exists());

    place.run(&["health"]).exits(0);
    assert!(!stale.exists() && plain_file.exists());
}

#[test]
fn gives_up_on_a_stopped_process_and_leaves_no_change_behind() {
    let place = Place::new();
    let service = Service::start(&place, "calm");
    let pid = Pid::from_raw(service.pid() as i32).unwrap();
    kill_process(pid, Signal::STOP).unwrap();
    waitpid(Some(pid), WaitOptions::UNTRACED).unwrap();
    place.run(&["resize", "--max", "9"]).fails_with("no answer within 5s");
    kill_process(pid, Signal::CONT).unwrap();
    assert_eq!(place.pool("mail")["settings"]["max_threads"], 1);
}

#[test]
fn refuses_a_directory_that_others_can_write_to() {
    let place = Place::new();
    fs::set_permissions(place.path(), Permissions::from_mode(0o777)).unwrap();
    place.run(&["ps"]).fails_with("other users can write to it (mode 777)");
}

#[test]
fn refuses_a_link_to_a_directory() {
    let place = Place::new();
    symlink(place.path(), place.path().join("link")).unwrap();
    let link = place.path().join("link/");
    Ran::of(place.command(&["ps"]).env("STEADYPOOL_CONTROL_DIR", link)).fails_with("it is a link");
}
