//! What a dump says of workers that wait, of jobs, of failures and of other pools.

use steadypool::{BlockedOn, Dump, Pool, Schedule, WorkerState};

use crate::scenes::*;
use crate::support::*;

#[test]
fn a_dump_begins_with_the_settings_and_follows_the_lifecycle() {
    let rig = Rig::with(|pool| pool.name("mail").core_threads(1).max_threads(3).queue_capacity(7));
    let gate = rig.occupy(1);
    let first_line = || rig.dump().to_string().lines().next().unwrap().to_owned();
    let expected = "pool \"mail\": running, 1 worker (core 1, max 3, queue 7, when full: Block)";
    assert_eq!(first_line(), expected);
    rig.shutdown();
    assert_contains(first_line(), &["shutting down, 1 worker"]);
    gate.open();
    assert!(rig.await_termination(PATIENCE));
    assert_contains(first_line(), &["terminated, 0 workers"]);
}

#[test]
fn a_dump_tells_waiting_workers_from_those_that_ended() {
    let rig = watched(1);
    rig.task("risky").execute(|| panic!("boom"));
    rig.settle();
    rig.step(2 * SECOND);
    let parts = ["mail-2: waiting for work", "mail-1: terminated 2.0s ago", "task \"risky\""];
    assert_contains(rig.dump(), &parts);
}

#[test]
fn a_dump_names_the_task_that_a_worker_waits_on_until_the_join_ends() {
    let (rig, slow, afterwards) = (watched(2), Gate::new(), Gate::new());
    let line = line!() + 1;
    let fetch = rig.task("fetch").submit(slow.task());
    slow.await_arrivals(1);
    let linger = afterwards.task();
    rig.task("render").execute(move || fetch.join().map(|()| linger()));
    await_blocked(&rig, 1);
    let during = rig.dump();
    slow.open();
    afterwards.await_arrivals(1);
    let after = rig.dump().to_string();
    afterwards.open();

    assert_contains(during, &[&format!("waiting on task \"fetch\" from {}:{line}:", file!())]);
    assert_contains(&after, &["running task \"render\""]);
    assert_occurs(&after, "waiting on", 0);
}

#[test]
fn a_dump_names_the_pool_whose_full_queue_blocks_a_worker() {
    let full = Rig::with(|pool| pool.name("disk").threads(1).queue_capacity(0));
    let (gate, disk, rig) = (full.occupy(1), full.spawner(), watched(1));
    rig.task("archive").execute(move || disk.execute(|| ()));
    await_blocked(&rig, 1);
    wait_until("the submitter is counted", || full.stats().blocked_submitters == 1);
    let (blocked, blocking) = (rig.dump(), full.dump());
    gate.open();

    let WorkerState::Running { blocked_on, .. } = &blocked.workers[0].state else { panic!() };
    assert!(matches!(blocked_on, Some(BlockedOn::FullQueue(pool)) if pool == "disk"));
    assert_contains(blocked, &["blocked on the full queue of pool \"disk\""]);
    assert_contains(blocking, &["blocked on the full queue: 1 submitter"]);
}

#[test]
fn a_dump_lists_the_tasks_that_run_inside_a_join_outermost_first() {
    let (rig, gate) = (watched(1), Gate::new());
    let (spawner, inner) = (rig.spawner(), gate.task());
    rig.task("outer").execute(move || {
        let again = spawner.clone();
        let middle = move || again.task("inner").submit(inner).join().unwrap();
        spawner.task("middle").submit(middle).join().unwrap();
    });
    gate.await_arrivals(1);
    let dump = rig.dump();
    gate.open();

    let WorkerState::Running { task, inline, .. } = &dump.workers[0].state else { panic!() };
    assert_eq!(task.name(), Some("outer"));
    assert_eq!(Vec::from_iter(inline.iter().flat_map(|task| task.name())), ["middle", "inner"]);
    assert_contains(dump, &["now inside task \"inner\""]);
}

#[test]
fn a_dump_sums_up_the_queue_with_its_oldest_wait() {
    let rig = watched(1);
    let gate = rig.occupy(1);
    let line = line!() + 1;
    (0..3).for_each(|_| rig.execute(|| ()));
    rig.clock.advance(4 * SECOND);
    let dump = rig.dump().to_string();
    gate.open();
    let queued = dump.lines().find(|line| line.starts_with("  queued:")).unwrap();
    assert_contains(queued, &[&format!("3 tasks from {}:{line}:", file!()), "for at least 4.0s"]);
}

#[test]
fn a_dump_gives_the_status_of_each_live_job_by_name() {
    let rig = watched(1);
    let every = Schedule::every(10 * SECOND);
    rig.task("sync").schedule(every.clone(), fail).unwrap();
    rig.schedule("refresh", every.clone(), || ()).unwrap();
    rig.schedule("backup", every.clone(), || ()).unwrap().pause();
    rig.schedule("gone", every, || ()).unwrap().cancel();
    rig.step(10 * SECOND);
    rig.step(3 * SECOND);

    let dump = rig.dump();
    let names = dump.jobs.iter().flat_map(|status| status.job.name());
    assert_eq!(Vec::from_iter(names), ["backup", "refresh", "sync"]);
    let statuses = [
        "paused, 0 runs",
        "active, 1 run, last success 3.0s ago, next in 7.0s",
        "active, 1 run, 1 failed (1 in a row), next in 7.0s",
    ];
    assert_contains(dump, &statuses);
}

#[test]
fn a_dump_keeps_the_ten_latest_failures_newest_first() {
    let rig = watched(1);
    for number in 0..12 {
        rig.task(number.to_string()).execute(fail);
        rig.settle();
        rig.step(SECOND);
    }
    let dump = rig.dump();
    let recent = dump.recent_failures.iter();
    let recent = recent.map(|(failure, ago)| (failure.task_name().unwrap().to_owned(), *ago));
    let expected = (1..=10).map(|ago| ((12 - ago).to_string(), ago * SECOND));
    assert_eq!(Vec::from_iter(recent), Vec::from_iter(expected));
    assert_contains(dump, &["1.0s ago: task \"11\" from", "returned an error: no route"]);
}

#[test]
fn a_failure_is_listed_as_unread_until_it_is_read_or_reported() {
    let rig = watched(1);
    let (read, _held) = (rig.task("read").submit(fail), rig.task("held").submit(fail));
    rig.settle();
    assert_contains(rig.dump(), &["unread: task \"read\"", "unread: task \"held\""]);
    read.join().unwrap_err();
    assert_occurs(&rig.dump().to_string(), "unread:", 1);

    rig.step(10 * SECOND);
    assert_occurs(&rig.dump().to_string(), "unread:", 0);
    assert_eq!(rig.sink.names(), ["held"]);
}

#[test]
fn a_task_can_dump_its_own_pool() {
    let rig = watched(1);
    let spawner = rig.spawner();
    let dump = rig.task("introspect").compute(move || spawner.dump()).join().unwrap();
    assert_contains(dump, &["mail-1: running task \"introspect\""]);
}

#[test]
fn dump_all_lists_the_pools_that_exist_oldest_first() {
    in_child(|| {
        let [_c, b, _a] = ["c", "b", "a"].map(|name| Pool::builder().name(name).build().unwrap());
        let names = || Vec::from_iter(Dump::all().into_iter().map(|dump| dump.name));
        assert_eq!(names(), ["c", "b", "a"]);
        drop(b);
        assert_eq!(names(), ["c", "a"]);
    });
}

#[test]
fn a_failure_that_keeps_recurring_does_not_push_out_the_others() {
    let rig = Rig::new(1);
    rig.task("rare").execute(fail);
    (0..30).for_each(|_| rig.task("common").execute(fail));
    rig.settle();
    let recent = rig.dump().recent_failures;
    assert_eq!((recent.len(), recent[9].0.task_name()), (10, Some("rare")));
}
