//! A pool that has as many futures as it may.

use std::future::pending;

use crate::stage::Stage;
use crate::support::{Gate, Sink};

#[test]
fn a_rejected_spawn_does_not_wait_for_the_handler() {
    // More than the handler's backlog holds. A wait would end only by going round the handler.
    const REJECTED: usize = 5000;
    let (gate, sink) = (Gate::new(), Sink::new());
    let (pass, record) = (gate.task(), sink.handler());
    let stage =
        Stage::with(|pool| pool.future_capacity(1).on_failure(move |it| (pass(), record(it)).1));
    stage.spawn(pending::<()>());
    stage.runtime.block_on(async { (0..REJECTED).for_each(|_| drop(stage.spawn(async {}))) });
    gate.open();
    sink.await_len(REJECTED);
}
