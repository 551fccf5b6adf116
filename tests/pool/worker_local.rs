//! State that a worker keeps between tasks.

use steadypool::{FailureKind::*, WorkerLocal};

use crate::support::*;

fn count_uses(rig: &Rig, uses: &WorkerLocal<u32>) -> u32 {
    let uses = uses.clone();
    rig.compute(move || {
        uses.with(|uses| {
            *uses += 1;
            *uses
        })
    })
    .join()
    .unwrap()
}

#[test]
fn a_value_survives_an_error_and_is_rebuilt_with_its_worker() {
    let (rig, uses) = (Rig::new(1), WorkerLocal::new(|| 0));
    assert_eq!(count_uses(&rig, &uses), 1);
    assert_eq!(kind_of(rig.submit(fail)), Errored);
    assert_eq!(count_uses(&rig, &uses), 2);
    assert_eq!(kind_of(rig.submit(|| panic!("boom"))), Panicked);
    assert_eq!(count_uses(&rig, &uses), 1);
}

#[test]
fn a_panic_while_it_is_lent_discards_the_value_even_if_the_worker_stays() {
    let rig = Rig::with(|pool| pool.threads(1).replace_worker_after_panic(false));
    let uses = WorkerLocal::new(|| 0);
    assert_eq!(count_uses(&rig, &uses), 1);
    let lent = uses.clone();
    assert_eq!(kind_of(rig.submit(move || lent.with::<()>(|_| panic!("boom")))), Panicked);
    assert_eq!(count_uses(&rig, &uses), 1);
}

#[test]
fn each_worker_has_its_own_value_until_it_retires() {
    let rig = Rig::with(|pool| pool.core_threads(1).max_threads(3));
    let (drops, gate) = (std::sync::Arc::new(Drops::new()), Gate::new());
    let source = drops.clone();
    let token = WorkerLocal::new(move || source.token());
    rig.scope(|scope| (0..3).for_each(|_| scope.execute(|| token.with(|_| gate.meet(3))))).unwrap();
    assert_eq!((rig.settle().threads, drops.count()), (3, 0));
    rig.step(HOUR);
    assert_eq!(drops.count(), 2);
    drop(rig);
    assert_eq!(drops.count(), 3);
}

#[test]
fn a_value_that_fails_to_build_is_tried_again_and_then_kept() {
    let (rig, builds) = (Rig::new(1), Log::new());
    let log = builds.clone();
    let link = WorkerLocal::try_new(move || {
        log.push(());
        if log.len() == 1 { fail() } else { Ok(()) }
    });
    let used = |_| link.try_with(|()| Ok::<_, &str>(()));
    let worked = rig.scope(|scope| Vec::from_iter(scope.try_map(0..3, used).map(|it| it.is_ok())));
    assert_eq!((worked.unwrap(), builds.len()), (vec![false, true, true], 2));
}

#[test]
fn a_value_whose_destructor_panics_is_reported() {
    let (rig, bomb) = (Rig::new(1), WorkerLocal::new(|| Bomb));
    rig.execute(move || bomb.with(|_| ()));
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));
    assert_contains(rig.sink.only(), &["WorkerLocal", Bomb::MESSAGE]);
}
