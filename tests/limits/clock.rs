//! The clock thread is refused, or stands still with the whole process.

use std::process::{self, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use steadypool::{FailureKind, Pool, WorkerState};

use crate::os::ThreadLimit;
use crate::support::{Gate, MILLISECOND, SECOND, Sink, assert_contains, in_child, wait_until};

#[test]
fn a_refused_clock_thread_is_reported_and_comes_by_itself_to_enforce_a_time_limit() {
    in_child(|| {
        let (sink, gate, limit) = (Sink::new(), Gate::new(), Arc::new(Mutex::new(None)));
        let (switch, imposed) = (Arc::clone(&limit), Gate::new());
        // The system has a thread for the worker, and for nothing else.
        let builder = Pool::builder().threads(1).thread_spawner(move |builder, body| {
            switch.lock().unwrap().take();
            let thread = builder.spawn(imposed.before(body));
            *switch.lock().unwrap() = Some(ThreadLimit::impose());
            imposed.open();
            thread
        });
        let pool = builder.on_failure(sink.handler()).build().unwrap();
        *limit.lock().unwrap() = Some(ThreadLimit::impose());
        let nap = gate.before(|| steadypool::sleep(Duration::MAX));
        let nap = pool.task("nap").time_limit(MILLISECOND).submit(nap);
        gate.await_arrivals(1);
        sink.await_len(1);
        assert_eq!(sink.only().kind(), FailureKind::ThreadRefused);
        assert_contains(sink.only(), &["the clock thread", "os error 11"]);
        assert_contains(pool.health(), &["unhealthy", "the clock thread"]);

        limit.lock().unwrap().take();
        gate.open();
        assert_eq!(nap.join().unwrap_err().kind(), FailureKind::TimedOut);
        assert!(pool.health().is_healthy());
    });
}

#[test]
fn time_for_which_the_process_is_stopped_ages_nothing() {
    in_child(|| {
        let (sink, gate) = (Sink::new(), Gate::new());
        let builder = Pool::builder().threads(1).stall_after(3 * SECOND);
        let pool = builder.on_failure(sink.handler()).build().unwrap();
        (0..2).for_each(|_| pool.execute(gate.task()));
        let age = || match pool.dump().workers[0].state {
            WorkerState::Running { age, .. } => age,
            _ => Duration::ZERO,
        };
        wait_until("the watchdog has seen the task", || !age().is_zero());

        let script = format!("kill -STOP {0}; sleep 3.5; kill -CONT {0}", process::id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        let (health, before) = (pool.health(), age());
        wait_until("the watchdog has looked again", || age() > before);
        gate.open();
        pool.wait_idle();
        assert!(health.is_healthy(), "{health}");
        assert_eq!(sink.kinds(), []);
    });
}
