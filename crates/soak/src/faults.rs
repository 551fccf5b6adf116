//! Builds an episode's pool, with faults in all the code that it calls back.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::task::Wake;
use std::time::Duration;

use fastrand::Rng;
use steadypool::{Builder, ManualClock, Pool};
use tokio::runtime::{self, Runtime};

use crate::ledger::{Ledger, without_stack};
use crate::plan::{Plan, brief, pick};

/// Panics now and then, in an episode that has stray panics.
#[derive(Clone)]
pub struct Saboteur {
    ledger: Arc<Ledger>,
    active: bool,
}

impl Saboteur {
    pub fn new(plan: &Plan, ledger: &Arc<Ledger>) -> Self {
        Self { ledger: Arc::clone(ledger), active: plan.stray_panics }
    }

    pub fn strike(&self, one_in: u32) {
        if self.active && fastrand::u32(..one_in) == 0 {
            self.ledger.stray_panic();
        }
    }
}

impl Wake for Saboteur {
    fn wake(self: Arc<Self>) {
        self.strike(2);
    }
}

pub fn build_runtime(plan: &Plan) -> Option<Runtime> {
    (plan.futures && plan.runtime_threads > 0).then(|| {
        let mut runtime = runtime::Builder::new_multi_thread();
        runtime.worker_threads(plan.runtime_threads).enable_time().build().expect("a runtime")
    })
}

pub fn build_pool(
    plan: &Plan,
    ledger: &Arc<Ledger>,
    clock: Option<&ManualClock>,
    runtime: Option<&Runtime>,
) -> Pool {
    let rng = &mut Rng::with_seed(!plan.dice);
    let mut pool = Pool::builder()
        .name("soak")
        .core_threads(plan.core_threads)
        .max_threads(plan.max_threads)
        .queue_capacity(plan.queue_capacity)
        .queue_before_growing(plan.queue_before_growing)
        .when_full(plan.when_full)
        .keep_alive(if rng.bool() { brief(rng) } else { Duration::from_secs(60) })
        .core_timeout(rng.bool())
        .replace_worker_after_panic(rng.bool())
        .finish_timers_at_shutdown(rng.bool())
        .control_socket(true)
        .stall_after(if plan.symbols {
            Duration::from_millis(pick(rng, [1, 60_000]))
        } else {
            Duration::MAX
        });
    if let Some(clock) = clock {
        pool = pool.clock(clock.clone());
    }
    if let Some(runtime) = runtime {
        pool = pool.runtime(runtime.handle().clone());
    }
    if let Some(capacity) = plan.future_capacity.filter(|_| plan.futures) {
        pool = pool.future_capacity(capacity);
    }
    let saboteur = Saboteur::new(plan, ledger);
    if plan.handler {
        let saboteur = saboteur.clone();
        pool = pool.on_failure(move |failure| {
            // A report that the handler panics on has to reach the logger instead.
            saboteur.strike(50);
            // Looking up symbols could outlast the second that `close` gives a handler, and the
            // report in its hands would then go to the logger as well.
            saboteur.ledger.note_report(&without_stack(failure));
        });
    }
    if plan.task_hooks {
        pool = with_task_hooks(pool, &saboteur, if plan.burst > 0 { 20_000 } else { 40 });
    }
    with_thread_hooks(pool, &saboteur, plan.refused_threads).build().expect("a valid plan")
}

fn with_task_hooks(pool: Builder, saboteur: &Saboteur, one_in: u32) -> Builder {
    let [before, after, capture, enter] = [(); 4].map(|()| saboteur.clone());
    pool.before_task(move |_| before.strike(one_in))
        .after_task(move |_, _| after.strike(one_in))
        .carry_context(move || capture.strike(one_in), move |()| enter.strike(one_in))
}

fn with_thread_hooks(pool: Builder, saboteur: &Saboteur, refused: u8) -> Builder {
    let [spawn, start, stop, end] = [(); 4].map(|()| saboteur.clone());
    pool.thread_spawner(move |thread, body| {
        if fastrand::u8(..100) >= refused {
            return thread.spawn(body);
        }
        spawn.ledger.refused_threads.fetch_add(1, Relaxed);
        spawn.strike(8);
        Err(io::ErrorKind::WouldBlock.into())
    })
    .on_thread_start(move || {
        start.ledger.workers_started.fetch_add(1, Relaxed);
        start.strike(8);
    })
    .on_thread_stop(move || {
        stop.ledger.workers_stopped.fetch_add(1, Relaxed);
        stop.strike(8);
    })
    .on_terminated(move || {
        end.ledger.terminations.fetch_add(1, Release);
        end.strike(2);
    })
}
