//! Endings that meet keys, or that come from inside the pool.

use std::future::pending;

use steadypool::FailureKind::Abandoned;

use crate::stage::Stage;
use crate::support::{assert_contains, wait_until};

#[test]
fn a_drop_abandons_a_line_of_any_length_behind_a_future_or_a_closure() {
    const LINE: usize = 10_000;
    let stage = Stage::new();
    let (spawner, gate) = (stage.spawner(), stage.occupy(1));
    stage.task("").key(1).execute(|| ());
    let spawn = |index| stage.task("").key(index % 2).spawn(pending::<()>());
    let handles = Vec::from_iter((0..2 * LINE).map(spawn));
    let dropper = std::thread::spawn(move || drop(stage.rig.pool));
    wait_until("all are settled", || spawner.stats().abandoned == 2 * LINE as u64);
    gate.open();
    dropper.join().unwrap();
    for error in handles.into_iter().map(|handle| handle.join().unwrap_err()) {
        assert_eq!(error.kind(), Abandoned);
        assert_contains(error.failure().message(), &["`Pool` was dropped"]);
    }
    assert_eq!(spawner.stats().succeeded, 2);
}
