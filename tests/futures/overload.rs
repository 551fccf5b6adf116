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

#[cfg(feature = "tracing")]
#[test]
fn a_run_that_is_cancelled_on_its_way_in_keeps_no_place() {
    use crate::support::{HOUR, Log, fail};

    let (stage, runs) = (Stage::with(|pool| pool.future_capacity(1)), Log::new());
    let body = async move || (runs.push(()), if runs.len() == 1 { fail() } else { Ok(()) }).1;
    let schedule = steadypool::Schedule::every(HOUR).initial_delay(HOUR);
    let job = stage.schedule_async("job", schedule, body).unwrap();
    job.run_now();
    stage.turn();
    job.run_now();
    job.run_now();
    // The news of its recovery is logged between the launch of the third run and its admission.
    let logger = tracing_subscriber::fmt().with_writer(move || (job.cancel(), std::io::sink()).1);
    tracing::subscriber::with_default(logger.finish(), || stage.turn());
    assert_eq!(stage.settle().cancelled, 1);
    stage.outcome(stage.spawn(async {})).unwrap();
}
