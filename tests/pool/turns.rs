//! A task of low priority gets its turn, whatever happens to the workers and to other tasks.

use steadypool::Priority::Low;

use crate::support::*;

/// How many of 200 normal tasks run before a low one. `other` is the body of each.
fn passed_over(before: impl FnOnce(&Rig), other: fn(usize)) -> usize {
    let (rig, ran) = (Rig::new(1), Log::new());
    let gate = rig.occupy(1);
    before(&rig);
    rig.task("").priority(Low).execute(ran.task(true));
    for index in 0..200 {
        let note = ran.task(false);
        rig.execute(move || (note(), other(index)).1);
    }
    gate.open();
    rig.settle();
    ran.all().iter().position(|&is_low| is_low).unwrap()
}

#[test]
fn panics_that_replace_the_worker_do_not_restart_the_count() {
    assert_eq!(passed_over(|_| (), |index| assert!(index % 25 != 0)), 31);
}

#[test]
fn cancelled_tasks_do_not_use_up_a_turn() {
    let cancel = |rig: &Rig| assert!(rig.task("").priority(Low).submit(|| ()).cancel());
    assert_eq!(passed_over(|rig| (0..3).for_each(|_| cancel(rig)), |_| ()), 31);
}
