//! Cycles of waits through keys, queues, groups, maps and scopes, and waits that are none.

use std::mem::forget;
use std::sync::mpsc;

use steadypool::{Group, Handle, Spawner, WhenFull};

use crate::scenes::*;
use crate::support::*;

/// A task with the key 7 waits in this way, beside idle workers.
fn deadlocks_on_its_own_key(wait: fn(&Spawner)) {
    in_child(|| {
        let rig = Rig::new(3);
        let spawner = rig.spawner();
        rig.task("parent").key(7).execute(move || wait(&spawner));
        await_blocked(&rig, 1);
        assert_deadlock(&[&rig], &["task \"parent\"", "behind a key, which waits on this task"]);
        forget(rig);
    });
}

fn keyed(pool: &Spawner) -> Handle<()> {
    pool.task("child").key(7).compute(|| ())
}

#[test]
fn a_join_of_a_child_with_the_same_key() {
    deadlocks_on_its_own_key(|pool| keyed(pool).join().unwrap());
}

#[test]
fn a_group_of_children_with_the_same_key() {
    deadlocks_on_its_own_key(|pool| drop(Group::from_iter([keyed(pool), keyed(pool)]).join_all()));
}

#[test]
fn a_map_with_the_same_key() {
    deadlocks_on_its_own_key(|pool| drop(pool.task("").key(7).map(0..9, drop).next()));
}

#[test]
fn an_unordered_map_with_the_same_key() {
    deadlocks_on_its_own_key(|pool| drop(pool.task("").key(7).map(0..9, drop).unordered().next()));
}

#[test]
fn a_scope_is_stuck_with_one_task_though_another_may_end() {
    deadlocks_on_its_own_key(|pool| {
        drop(pool.scope(|scope| {
            drop(scope.task("later").after(HOUR, || ()));
            scope.task("child").key(7).execute(|| ());
        }));
    });
}

#[test]
fn a_group_is_stuck_only_once_all_its_tasks_are() {
    in_child(|| {
        let (rig, gate) = (Rig::new(3), Gate::new());
        let (spawner, slow) = (rig.spawner(), rig.compute(gate.task()));
        gate.await_arrivals(1);
        let taken = Gate::new();
        let took_one = taken.clone();
        taken.open();
        rig.task("parent").key(7).execute(move || {
            Group::from_iter([keyed(&spawner), slow]).for_each(|_| took_one.pass());
        });
        await_blocked(&rig, 1);
        assert_none(&[&rig]);
        gate.open();
        taken.await_arrivals(1);
        await_blocked(&rig, 1);
        assert_deadlock(&[&rig], &["task \"parent\""]);
        forget(rig);
    });
}

#[test]
fn a_child_that_will_expire_behind_the_key_is_no_deadlock() {
    let rig = Rig::new(2);
    let spawner = rig.spawner();
    let child = move || spawner.task("").key(7).start_within(HOUR).compute(|| ()).join().is_err();
    let parent = rig.task("parent").key(7).compute(child);
    await_blocked(&rig, 1);
    assert_none(&[&rig]);
    rig.clock.advance(HOUR);
    assert!(parent.join().unwrap());
}

/// Each of two workers in each of two pools calls `wait` with the other pool.
fn cross(mail: &Rig, disk: &Rig, wait: fn(&Spawner)) {
    let all = Gate::new();
    for (own, other) in [(mail, disk), (disk, mail)].repeat(2) {
        let (all, other) = (all.clone(), other.spawner());
        own.execute(move || (all.meet(4), wait(&other)).1);
    }
    [mail, disk].iter().for_each(|rig| await_blocked(rig, 2));
}

#[test]
fn pools_whose_workers_all_join_tasks_queued_in_the_other() {
    in_child(|| {
        let (mail, disk) = (named("mail", 2), named("disk", 2));
        cross(&mail, &disk, |other| other.compute(|| ()).join().unwrap());
        assert_deadlock(&[&mail, &disk], &["queued in pool \"mail\"", "queued in pool \"disk\""]);
        forget((mail, disk));
    });
}

#[test]
fn pools_whose_workers_all_open_scopes_in_the_other() {
    in_child(|| {
        let (mail, disk) = (named("mail", 2), named("disk", 2));
        cross(&mail, &disk, |other| other.scope(|scope| scope.execute(|| ())).unwrap());
        assert_deadlock(&[&mail, &disk], &["queued in pool \"mail\"", "queued in pool \"disk\""]);
        forget((mail, disk));
    });
}

fn narrow(name: &str, policy: WhenFull) -> Rig {
    Rig::with(|pool| pool.name(name).threads(2).queue_capacity(1).when_full(policy))
}

#[test]
fn pools_whose_workers_all_submit_to_the_others_full_queue() {
    in_child(|| {
        let (mail, disk) = (narrow("mail", WhenFull::Block), narrow("disk", WhenFull::Block));
        cross(&mail, &disk, |other| (0..2).for_each(|_| other.execute(|| ())));
        assert_deadlock(&[&mail, &disk], &["room in pool \"mail\"", "room in pool \"disk\""]);
        forget((mail, disk));
    });
}

#[test]
fn a_full_queue_with_a_timeout_is_no_deadlock() {
    in_child(|| {
        let (mail, disk) =
            (narrow("mail", WhenFull::BlockFor(HOUR)), narrow("disk", WhenFull::Block));
        cross(&mail, &disk, |other| (0..2).for_each(|_| other.execute(|| ())));
        assert_none(&[&mail, &disk]);
        forget((mail, disk));
    });
}

#[test]
fn a_queue_that_is_full_of_tasks_behind_a_key_beside_an_idle_worker() {
    in_child(|| {
        let (mail, disk, gate) = (narrow("mail", WhenFull::Block), named("disk", 1), Gate::new());
        let spawner = mail.spawner();
        let save = disk.task("save").compute(gate.before(move || spawner.execute(|| ())));
        gate.await_arrivals(1);
        mail.task("send").key(7).execute(move || save.join().unwrap());
        (0..2).for_each(|_| mail.task("").key(7).execute(|| ()));
        gate.open();
        [&mail, &disk].iter().for_each(|rig| await_blocked(rig, 1));
        assert_deadlock(&[&mail, &disk], &["task \"send\"", "task \"save\"", "room in pool"]);
        forget((mail, disk));
    });
}

#[test]
fn a_queued_task_is_not_stuck_while_one_worker_can_go_on() {
    let (mail, disk, started) = (named("mail", 2), named("disk", 1), Gate::new());
    let (gate, spawner, (give, save)) = (mail.occupy(1), mail.spawner(), mpsc::channel());
    started.open();
    mail.execute(started.before(move || Handle::<()>::join(save.recv().unwrap()).unwrap()));
    started.await_arrivals(1);
    give.send(disk.compute(move || spawner.compute(|| ()).join().unwrap())).unwrap();
    [&mail, &disk].iter().for_each(|rig| await_blocked(rig, 1));
    assert_none(&[&mail, &disk]);
    gate.open();
    assert_eq!(mail.settle().succeeded, 3);
}

#[test]
fn a_worker_that_will_run_what_it_waits_for_is_not_stuck() {
    let rig = Rig::new(1);
    for _ in 0..50 {
        let spawner = rig.spawner();
        rig.execute(move || spawner.after(SECOND, || ()).join().unwrap());
        await_blocked(&rig, 1);
        rig.step(SECOND);
    }
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn a_deadlock_in_a_pool_that_is_otherwise_busy_is_reported_once() {
    in_child(|| {
        let rig = Rig::new(2);
        let spawner = rig.spawner();
        rig.task("parent").key(7).execute(move || keyed(&spawner).join().unwrap());
        await_blocked(&rig, 1);
        for key in 100..400 {
            rig.task("").key(key).execute(|| ());
            rig.clock.advance(MILLISECOND);
        }
        assert_deadlock(&[&rig], &["task \"parent\""]);
        forget(rig);
    });
}
