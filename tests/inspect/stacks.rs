//! The stack of a stuck task, in the stall report and in the dump.

use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use steadypool::{Dump, Stack, WorkerState};

use crate::process::*;
use crate::scenes::*;
use crate::support::*;

// Each function does something after its call, so that the call cannot replace its frame.

#[inline(never)]
fn take_the_lock(lock: &Mutex<()>) {
    black_box(lock.lock().is_ok());
}

#[inline(never)]
fn read_the_reply(mut socket: UnixStream) -> io::Result<usize> {
    black_box(socket.read(&mut [0]))
}

#[inline(never)]
fn sleep_an_hour() {
    thread::sleep(HOUR);
    black_box(());
}

#[inline(never)]
fn spin_until(stop: &AtomicBool) {
    while !stop.load(SeqCst) {}
}

fn has(stack: &Stack, function: &str) -> bool {
    stack.frames.iter().any(|frame| frame.function.contains(function))
}

fn first_stack(dump: Dump) -> Stack {
    dump.workers[0].stack().cloned().unwrap_or_default()
}

/// Waits until the one task is blocked in `function`, and checks a dump and a stall report of it.
#[track_caller]
fn assert_found_in(rig: &Rig, function: &str) {
    wait_until("the dump shows the function", || has(&first_stack(rig.dump()), function));
    rig.clock.advance(MINUTE);
    rig.sink.await_len(1);
    let (dump, report) = (rig.dump(), rig.sink.only());
    for stack in [dump.workers[0].stack().unwrap(), report.stack().unwrap()] {
        assert!(has(stack, function) && stack.note.is_none(), "{stack:#?}");
        assert!(!has(stack, "steadypool::") && !has(stack, "start_thread"), "{stack:#?}");
    }
    let frame = format!("inspect::stacks::{function}");
    assert_contains(&dump, &[&frame]);
    assert_contains(&report, &["\n  stack:\n", &frame]);
    #[cfg(feature = "json")]
    assert_contains(dump.to_json(), &[&format!(r#""function":"{frame}""#)]);
}

fn find_a_task_blocked_on_a_lock() {
    let (rig, lock) = (watched(1), Arc::new(Mutex::new(())));
    let (_held, theirs) = (lock.lock().unwrap(), Arc::clone(&lock));
    rig.execute(move || take_the_lock(&theirs));
    assert_found_in(&rig, "take_the_lock");
}

#[test]
fn a_task_blocked_on_a_lock_shows_its_function() {
    find_a_task_blocked_on_a_lock();
}

#[test]
fn stacks_need_no_privilege() {
    let as_nobody = |folder: &std::path::Path, command: &mut Command| {
        if is_root() {
            // The original may be out of that user's reach. Another process copies it, since a file
            // that this one had open for writing could leak into a fork and then refuse to run.
            let copy = folder.join("tests");
            assert!(
                Command::new("cp")
                    .arg(command.get_program())
                    .arg(&copy)
                    .status()
                    .unwrap()
                    .success()
            );
            for path in [folder, &copy] {
                std::os::unix::fs::chown(path, Some(NOBODY), None).unwrap();
            }
            *command = Command::new(copy);
            command.uid(NOBODY).gid(NOBODY).current_dir(folder);
        }
    };
    in_folder(as_nobody, |_| find_a_task_blocked_on_a_lock());
}

#[test]
fn a_timed_socket_read_shows_its_function_and_is_never_interrupted() {
    let (rig, (mut ours, theirs)) = (watched(1), UnixStream::pair().unwrap());
    theirs.set_read_timeout(Some(HOUR)).unwrap();
    let reply = rig.submit(move || read_the_reply(theirs));
    assert_found_in(&rig, "read_the_reply");
    assert!(has(&first_stack(rig.dump_with_signal()), "read_the_reply"));
    ours.write_all(b"!").unwrap();
    assert_eq!(reply.join().unwrap(), 1);
}

#[test]
fn a_sleeping_task_shows_its_function() {
    in_child(|| {
        let rig = watched(1);
        rig.execute(sleep_an_hour);
        assert_found_in(&rig, "sleep_an_hour");
        std::mem::forget(rig);
    });
}

#[test]
fn a_spinning_task_shows_its_cpu_share_and_gives_its_stack_only_when_asked() {
    let (rig, stop) = (watched(1), Arc::new(AtomicBool::new(false)));
    let theirs = Arc::clone(&stop);
    rig.execute(move || spin_until(&theirs));
    wait_until("the signal finds it", || has(&first_stack(rig.dump_with_signal()), "spin_until"));
    rig.clock.advance(SECOND);
    wait_until(
        "it has used some CPU",
        || matches!(rig.dump().workers[0].state, WorkerState::Running { cpu: Some(cpu), .. } if cpu > 0.0),
    );
    rig.clock.advance(MINUTE);
    let unasked = first_stack(rig.dump());
    stop.store(true, SeqCst);
    rig.settle();

    assert!(unasked.frames.is_empty(), "{unasked:#?}");
    assert_contains(rig.sink.only(), &["% of a CPU", "(no stack: it is running"]);
}

#[test]
fn a_workers_thread_id_is_the_kernels() {
    let rig = watched(1);
    let gate = rig.occupy(1);
    let id = rig.dump().workers[0].thread_id.unwrap();
    gate.open();
    assert_eq!(fs::read_to_string(format!("/proc/self/task/{id}/comm")).unwrap(), "mail-1\n");
}
