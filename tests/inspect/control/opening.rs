//! When the socket opens, where, and for whom.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, chown, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use steadypool::Pool;

use super::{ask, socket_in};
use crate::process::*;
use crate::support::*;

fn with_variable(value: &str) -> impl FnOnce(&Path, &mut Command) {
    move |_, command| {
        command.env("STEADYPOOL_CONTROL", value);
    }
}

fn open() -> Result<Pool, steadypool::Error> {
    Pool::builder().control_socket(true).build()
}

fn answers(folder: &Path) -> bool {
    ask(&socket_in(folder), r#"{"command": "dump"}"#).unwrap()["pid"] == std::process::id()
}

fn private_directory(path: &Path) {
    DirBuilder::new().mode(0o700).create(path).unwrap();
}

/// Expects the builder to refuse the directory that `prepare` leaves, and to put nothing in it.
#[track_caller]
fn assert_refused(prepare: impl FnOnce(&Path), why: &str) {
    in_folder(
        |folder, _| prepare(&folder.join("sockets")),
        |folder| {
            assert_contains(open().unwrap_err(), &["control socket", "sockets", why]);
            assert!(!socket_in(folder).exists());
        },
    );
}

#[test]
fn the_socket_is_closed_by_default() {
    in_folder(
        |_, _| (),
        |folder| {
            let _pool = Pool::new(1);
            assert!(!folder.join("sockets").exists());
        },
    );
}

#[test]
fn the_variable_opens_the_socket_unless_the_builder_forbids_it() {
    in_folder(with_variable("1"), |folder| {
        let _shy = Pool::builder().control_socket(false).build().unwrap();
        assert!(!folder.join("sockets").exists());
        let _pool = Pool::new(1);
        assert!(answers(folder));
    });
}

#[test]
fn the_builder_opens_the_socket_whatever_the_variable_says() {
    in_folder(with_variable("0"), |folder| {
        let _closed = Pool::new(1);
        assert!(!folder.join("sockets").exists());
        let _pools = (open().unwrap(), open().unwrap());
        assert!(answers(folder));
    });
}

#[test]
fn a_bad_value_of_the_variable_is_reported_once_and_the_pool_runs() {
    let (folder, stderr) = in_folder(with_variable("maybe"), |_| {
        for _ in 0..2 {
            assert_eq!(Pool::new(1).compute(|| 7).join().unwrap(), 7);
        }
    });
    assert_occurs(&stderr, "STEADYPOOL_CONTROL is \"maybe\", but must be 1 or 0", 1);
    assert!(!folder.0.join("sockets").exists());
}

#[test]
fn a_bad_directory_is_only_reported_when_the_variable_asked() {
    let launch = |folder: &Path, command: &mut Command| {
        fs::write(folder.join("sockets"), "").unwrap();
        command.env("STEADYPOOL_CONTROL", "1");
    };
    let (_, stderr) = in_folder(launch, |_| drop(Pool::new(1)));
    assert_contains(stderr, &["opening the control socket", "the pool runs without it"]);
}

#[test]
fn the_socket_and_its_directory_are_the_users_alone() {
    in_folder(
        |_, _| (),
        |folder| {
            let _pool = open().unwrap();
            let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
            assert_eq!((mode(folder.join("sockets")), mode(socket_in(folder))), (0o700, 0o600));
        },
    );
}

#[test]
fn a_directory_that_others_can_write_to_is_refused() {
    let prepare = |directory: &Path| {
        private_directory(directory);
        fs::set_permissions(directory, Permissions::from_mode(0o770)).unwrap();
    };
    assert_refused(prepare, "other users can write to it (mode 770)");
}

#[test]
fn a_directory_of_another_user_is_refused() {
    if !is_root() {
        return eprintln!("skipped: only root can give a directory away");
    }
    let prepare = |directory: &Path| {
        private_directory(directory);
        chown(directory, Some(NOBODY), None).unwrap();
    };
    assert_refused(prepare, "it belongs to user 65534");
}

#[test]
fn a_link_to_a_directory_is_refused() {
    let prepare = |link: &Path| {
        private_directory(&link.with_file_name("real"));
        symlink("real", link).unwrap();
    };
    assert_refused(prepare, "it is a link");
}

#[test]
fn stale_sockets_are_cleared_and_nothing_else() {
    in_folder(
        |_, _| (),
        |folder| {
            let directory = folder.join("sockets");
            private_directory(&directory);
            // No system gives out such high ids, but a process in a container may listen under any.
            let [dead, listening, file, foreign] =
                ["2000000001.sock", "2000000002.sock", "2000000003.sock", "other.sock"]
                    .map(|name| directory.join(name));
            let starting = directory.join(format!("{}.sock", std::os::unix::process::parent_id()));
            for path in [&dead, &foreign, &starting, &socket_in(folder)] {
                drop(UnixListener::bind(path).unwrap());
            }
            let _listener = UnixListener::bind(&listening).unwrap();
            fs::write(&file, "").unwrap();

            let _pool = open().unwrap();
            assert!(answers(folder) && !dead.exists());
            assert_eq!([listening, file, foreign, starting].map(|path| path.exists()), [true; 4]);
        },
    );
}

#[test]
fn the_socket_outlives_its_pool_and_is_removed_at_exit() {
    let (folder, _) = in_folder(
        |_, _| (),
        |folder| {
            drop(open().unwrap());
            assert!(answers(folder));
        },
    );
    assert_eq!(fs::read_dir(folder.0.join("sockets")).unwrap().count(), 0);
}
