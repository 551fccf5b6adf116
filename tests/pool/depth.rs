//! Tasks that end up inside one another do not overflow the stack, however many there are.

use steadypool::{Group, Handle, Spawner, WhenFull};

use crate::support::*;

const LINKS: usize = 20_000;

#[test]
fn a_chain_of_tasks_that_each_wait_for_the_one_before_ends() {
    let through_a_group = |handle| Group::from_iter([handle]).try_join_all().unwrap()[0];
    let ways: [fn(Handle<usize>) -> usize; 2] = [|handle| handle.join().unwrap(), through_a_group];
    for wait in ways {
        let rig = Rig::new(1);
        let pool = rig.spawner();
        let link = move |before, pool: &Spawner| pool.compute(move || wait(before) + 1);
        let chain = move || wait((0..LINKS).fold(pool.compute(|| 0), |it, _| link(it, &pool)));
        assert_eq!(rig.compute(chain).join().unwrap(), LINKS);
    }
}

#[test]
fn scopes_nest_to_any_depth() {
    fn nest(pool: &Spawner, depth: usize) {
        pool.scope(|scope| (depth > 0).then(|| scope.execute(|| nest(pool, depth - 1)))).unwrap();
    }
    let rig = Rig::new(1);
    let pool = rig.spawner();
    rig.submit(move || nest(&pool, LINKS)).join().unwrap();
    assert_eq!(rig.settle().succeeded, LINKS as u64 + 1);
}

#[test]
fn a_task_that_its_submitter_runs_can_renew_itself_any_number_of_times() {
    fn renew(pool: Spawner, left: usize) {
        (left > 0).then(|| pool.clone().execute(move || renew(pool, left - 1)));
    }
    let rig = Rig::with(|pool| pool.threads(1).queue_capacity(0).when_full(WhenFull::CallerRuns));
    let busy = rig.occupy(1);
    renew(rig.spawner(), LINKS);
    busy.open();
    assert_eq!(rig.settle().succeeded, LINKS as u64 + 1);
}

#[test]
fn a_cancel_runs_down_a_chain_of_any_length() {
    let rig = Rig::new(1);
    let link = |before: Option<Handle<()>>, _| {
        Some(rig.task("").cancel_on_drop().after(HOUR, move || drop(before)))
    };
    drop((0..LINKS).fold(None, link));
    assert_eq!(rig.settle().cancelled, LINKS as u64);
}

#[test]
fn so_do_scopes_whose_tasks_can_each_be_cancelled() {
    fn nest(pool: &Spawner, depth: usize) {
        pool.scope(|scope| _ = (depth > 0).then(|| scope.submit(|| nest(pool, depth - 1))))
            .unwrap();
    }
    let rig = Rig::with(|pool| pool.threads(1).stack_size(256 << 10));
    let pool = rig.spawner();
    rig.submit(move || nest(&pool, LINKS)).join().unwrap();
    assert_eq!(rig.settle().succeeded, LINKS as u64 + 1);
}
