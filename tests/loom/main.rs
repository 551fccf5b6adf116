//! Model checks of the real pool, run by `scripts/loom`.
//!
//! Loom fails a model in which a thread is left blocked, so a lost wake-up or a stranded task shows
//! as a deadlock. It also fails one with a data race on a task's closure, result or waker.

#![cfg(steadypool_loom)]

#[cfg(feature = "tokio")]
mod futures;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use loom::sync::mpsc;
use loom::thread;
use steadypool::{Builder, FailureKind, ManualClock, Pool, Priority, Retry, Schedule};

const SECOND: Duration = Duration::from_secs(1);

std::thread_local! {
    /// Loom runs all threads of a model on one OS thread, so this counts one model's reports.
    static REPORTS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

struct CountReports;

impl log::Log for CountReports {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target() == "steadypool"
    }

    fn log(&self, record: &log::Record<'_>) {
        if self.enabled(record.metadata()) {
            // A report that nobody formats goes on to stderr.
            drop(record.args().to_string());
            REPORTS.set(REPORTS.get() + 1);
        }
    }

    fn flush(&self) {}
}

/// Explores every interleaving with up to this many preemptions; `LOOM_MAX_PREEMPTIONS` overrides it.
/// The scenario returns its pool, unless it has dropped that.
fn model<P: Into<Option<Pool>>>(
    preemptions: usize,
    scenario: impl Fn(Builder, ManualClock) -> P + Send + Sync + 'static,
) {
    // The watchdog looks at every pool in the process, so it must not meet another model's.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    static LOGGER: Once = Once::new();
    LOGGER.call_once(|| {
        log::set_logger(&CountReports).unwrap();
        log::set_max_level(log::LevelFilter::Error);
    });
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(preemptions);
    model.max_branches = 20_000;
    let scenario = Arc::new(scenario);
    model.check(move || {
        REPORTS.set(0);
        let scenario = Arc::clone(&scenario);
        // Loom's own stacks are too small for a pool.
        let main = thread::Builder::new().stack_size(STACK).spawn(move || {
            let clock = ManualClock::new();
            let builder = Pool::builder().clock(clock.clone()).threads(1);
            let spawner = |thread: thread::Builder, body| thread.stack_size(STACK).spawn(body);
            let pool = scenario(builder.thread_spawner(spawner), clock);
            // Shutdown has models of its own; here it would only multiply the interleavings.
            loom::stop_exploring();
            pool.into().inspect(|pool| assert_eq!(finish(pool).queued, 0));
        });
        main.unwrap().join().unwrap();
    });
}

const STACK: usize = 1 << 14;

fn spawn<T: Send + 'static>(code: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(code).unwrap()
}

/// Counts without adding any ordering that loom could see.
#[derive(Clone, Default)]
struct Tally(Arc<AtomicUsize>);

impl Tally {
    fn adder(&self) -> impl Fn() + Send + use<> {
        let tally = self.clone();
        move || _ = tally.0.fetch_add(1, Relaxed)
    }

    fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

/// Sets a scene in one interleaving only.
fn without_exploring<T>(code: impl FnOnce() -> T) -> T {
    loom::stop_exploring();
    let result = code();
    loom::explore();
    result
}

/// Holds a worker until something is sent.
fn occupy(pool: &Pool) -> mpsc::Sender<()> {
    without_exploring(|| {
        let ((started, has_started), (release, released)) = (mpsc::channel(), mpsc::channel());
        pool.execute(move || (started.send(()).unwrap(), released.recv()).1);
        has_started.recv().unwrap();
        release
    })
}

/// Runs two tasks, of which the first can end only once the second has started.
fn rendezvous(pool: &Pool) {
    let (sender, receiver) = mpsc::channel();
    let first = pool.submit(move || receiver.recv());
    pool.execute(move || sender.send(()).unwrap());
    first.join().unwrap();
}

fn finish(pool: &Pool) -> steadypool::Stats {
    pool.shutdown();
    assert!(pool.await_termination(Duration::MAX));
    let stats = pool.stats();
    assert_eq!(stats.submitted, stats.finished(), "{stats}");
    stats
}

#[test]
fn a_task_that_arrives_as_the_worker_parks_is_run() {
    model(1, |builder, _| {
        let pool = builder.build().unwrap();
        for n in 0..2 {
            assert_eq!(pool.compute(move || n).join().unwrap(), n);
        }
        pool
    });
}

#[test]
fn tasks_that_wait_for_each_other_get_a_worker_each() {
    model(1, |builder, _| {
        let pool = builder.threads(2).build().unwrap();
        rendezvous(&pool);
        pool
    });
}

#[test]
fn a_parked_worker_is_woken_for_a_task_behind_a_blocked_one() {
    model(1, |builder, _| {
        let pool = builder.threads(2).build().unwrap();
        without_exploring(|| {
            rendezvous(&pool);
            pool.wait_idle();
        });
        rendezvous(&pool);
        pool
    });
}

#[test]
fn two_submitters_share_segments() {
    model(2, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let release = occupy(&pool);
        let (spawner, tasks) = (pool.spawner(), [runs.adder(), runs.adder()]);
        let other = spawn(move || tasks.into_iter().for_each(|task| spawner.execute(task)));
        (0..2).for_each(|_| pool.execute(runs.adder()));
        other.join().unwrap();
        without_exploring(|| {
            release.send(()).unwrap();
            pool.wait_idle();
        });
        assert_eq!(runs.get(), 4);
        pool
    });
}

#[test]
fn a_task_that_arrives_as_the_last_worker_retires_is_run() {
    model(1, |builder, clock| {
        let pool = builder.core_threads(0).keep_alive(SECOND).build().unwrap();
        pool.execute(|| ());
        pool.wait_idle();
        let timekeeper = spawn(move || clock.advance(SECOND));
        pool.submit(|| ()).join().unwrap();
        timekeeper.join().unwrap();
        pool
    });
}

#[test]
fn a_worker_with_no_keep_alive_strands_no_task() {
    model(2, |builder, _| {
        let pool = builder.core_threads(0).keep_alive(Duration::ZERO).build().unwrap();
        pool.submit(|| ()).join().unwrap();
        pool
    });
}

#[test]
fn a_task_that_races_with_shutdown_is_run_or_rejected() {
    model(2, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let (spawner, task) = (pool.spawner(), runs.adder());
        let submitter = spawn(move || spawner.try_execute(task).is_ok());
        pool.shutdown();
        assert!(pool.await_termination(Duration::MAX));
        let ran_before_termination = runs.get();
        assert_eq!(usize::from(submitter.join().unwrap()), ran_before_termination);
        assert_eq!(finish(&pool).submitted, 1);
        pool
    });
}

#[test]
fn a_task_that_races_with_shutdown_now_has_one_outcome() {
    model(2, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let (spawner, task) = (pool.spawner(), runs.adder());
        let submitter = spawn(move || spawner.submit(task).join().map_err(|error| error.kind()));
        let listed = pool.shutdown_now().abandoned().len();
        let outcome = submitter.join().unwrap();
        assert_eq!(runs.get(), usize::from(outcome.is_ok()));
        assert_eq!(listed, usize::from(outcome == Err(FailureKind::Abandoned)));
        assert_eq!(finish(&pool).submitted, 1);
        pool
    });
}

#[test]
fn a_blocked_submitter_is_given_room() {
    model(2, |builder, _| {
        let pool = builder.queue_capacity(0).build().unwrap();
        occupy(&pool).send(()).unwrap();
        pool.execute(|| ());
        pool
    });
}

#[test]
fn a_blocked_submitter_is_woken_by_shutdown() {
    model(2, |builder, _| {
        let pool = builder.queue_capacity(0).build().unwrap();
        let sender = occupy(&pool);
        let spawner = pool.spawner();
        let blocked = spawn(move || spawner.submit(|| ()).join().unwrap_err().kind());
        pool.shutdown();
        assert_eq!(blocked.join().unwrap(), FailureKind::Rejected);
        sender.send(()).unwrap();
        pool
    });
}

#[test]
fn a_cancel_and_a_worker_never_both_get_the_closure() {
    model(1, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let handle = pool.submit(runs.adder());
        let token = handle.cancel_token();
        let canceller = spawn(move || token.cancel());
        let outcome = handle.join();
        let prevented = canceller.join().unwrap();
        assert_eq!((outcome.is_err(), runs.get() == 0), (prevented, prevented));
        assert_eq!(pool.stats().cancelled, u64::from(prevented));
        pool
    });
}

#[test]
fn a_failure_whose_handle_is_dropped_is_reported_once() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let witness = Arc::new(std::io::Error::other("no"));
        let error = Arc::clone(&witness);
        drop(pool.submit(move || Err::<(), _>(std::io::Error::other(error))));
        pool.wait_idle();
        assert_eq!((REPORTS.get(), Arc::strong_count(&witness)), (1, 1));
        pool
    });
}

#[test]
fn a_changed_waker_is_the_one_that_is_woken() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let mut handle = pool.compute(|| 7);
        let first = std::pin::Pin::new(&mut handle)
            .poll(&mut std::task::Context::from_waker(std::task::Waker::noop()));
        let outcome = match first {
            std::task::Poll::Ready(outcome) => outcome,
            std::task::Poll::Pending => handle.join(),
        };
        assert_eq!(outcome.unwrap(), 7);
        pool
    });
}

#[test]
fn a_sweep_keeps_live_tasks_in_order_while_a_worker_pops() {
    model(1, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let sender = occupy(&pool);
        let numbered = |_| {
            let runs = runs.clone();
            pool.compute(move || runs.0.fetch_add(1, Relaxed))
        };
        let (live, doomed): (Vec<_>, Vec<_>) =
            (0..8).map(numbered).enumerate().partition(|(n, _)| n % 4 == 2);
        doomed[1..4].iter().for_each(|(_, handle)| assert!(handle.cancel()));
        sender.send(()).unwrap();
        doomed[4].1.cancel();
        let turns: Vec<_> = live.into_iter().map(|(_, handle)| handle.join().unwrap()).collect();
        assert!(turns[0] < turns[1]);
        pool
    });
}

#[test]
fn a_timer_that_fires_during_shutdown_has_one_outcome() {
    model(2, |builder, clock| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let timer = pool.after(SECOND, runs.adder());
        let timekeeper = spawn(move || clock.advance(SECOND));
        let stats = finish(&pool);
        timekeeper.join().unwrap();
        assert_eq!(usize::from(timer.join().is_ok()), runs.get());
        assert_eq!(stats.succeeded + stats.abandoned, 1);
        pool
    });
}

#[test]
fn a_job_cancelled_as_it_runs_lets_go_of_its_closure() {
    model(2, |builder, clock| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let job = pool.schedule("job", Schedule::every(SECOND), runs.adder()).unwrap();
        clock.advance(SECOND);
        job.cancel();
        pool.wait_idle();
        assert_eq!(Arc::strong_count(&runs.0), 1);
        clock.advance(SECOND);
        assert_eq!(finish(&pool).submitted, 1);
        pool
    });
}

#[test]
fn a_cancel_between_attempts_settles_the_task_once() {
    model(2, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let release = occupy(&pool);
        let (retry, count) =
            (Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO), runs.adder());
        let handle =
            pool.task("flaky").retry(retry).submit(move || Err::<(), _>((count(), "no").1));
        release.send(()).unwrap();
        let prevented = handle.cancel();
        let kind = handle.join().unwrap_err().kind();
        assert!(kind == FailureKind::Cancelled || (!prevented && runs.get() > 0));
        pool
    });
}

#[test]
fn a_key_passes_on_when_its_holder_is_cancelled() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let release = occupy(&pool);
        let [first, second, third] = [(); 3].map(|()| pool.task("").key(1).submit(|| ()));
        release.send(()).unwrap();
        first.cancel();
        second.cancel();
        third.join().unwrap();
        pool
    });
}

#[test]
fn the_first_task_with_a_priority_is_not_overlooked() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        occupy(&pool).send(()).unwrap();
        pool.task("").priority(Priority::Low).submit(|| ()).join().unwrap();
        pool
    });
}

#[test]
fn a_joining_worker_and_an_idle_one_never_both_run_a_task() {
    model(1, |builder, _| {
        let (pool, runs) = (builder.threads(2).build().unwrap(), Tally::default());
        let (spawner, child) = (pool.spawner(), runs.adder());
        pool.submit(move || spawner.submit(child).join()).join().unwrap();
        assert_eq!(runs.get(), 1);
        pool
    });
}

#[test]
fn a_joining_worker_runs_a_timer_that_comes_due() {
    model(1, |builder, clock| {
        let pool = builder.build().unwrap();
        let timer = pool.after(SECOND, || ());
        let joiner = pool.submit(move || timer.join());
        clock.advance(SECOND);
        joiner.join().unwrap();
        pool
    });
}

#[test]
fn a_scope_ends_only_after_its_tasks_have_written() {
    model(1, |builder, _| {
        let pool = builder.build().unwrap();
        let mut cells = [(); 2].map(|()| loom::cell::Cell::new(0));
        let [one, other] = &mut cells;
        let scope = pool.scope(|scope| {
            scope.execute(move || one.set(1));
            scope.submit(move || other.set(2));
        });
        scope.unwrap();
        assert_eq!(cells.map(|cell| cell.get()), [1, 2]);
        pool
    });
}

#[test]
fn a_larger_maximum_reaches_a_task_that_races_with_it() {
    model(1, |builder, _| {
        let pool = std::sync::Arc::new(builder.build().unwrap());
        let (release, theirs) = (occupy(&pool), Arc::clone(&pool));
        let resizer = spawn(move || theirs.resize(2, 2).unwrap());
        pool.submit(|| ()).join().unwrap();
        without_exploring(|| (resizer.join().unwrap(), release.send(()).unwrap()));
        Arc::into_inner(pool).unwrap()
    });
}

#[test]
fn a_result_is_published_by_a_worker_that_has_more_to_do() {
    model(2, |builder, _| {
        let pool = builder.build().unwrap();
        let release = occupy(&pool);
        let first = pool.compute(|| 7);
        pool.execute(|| ());
        release.send(()).unwrap();
        assert_eq!(first.join().unwrap(), 7);
        pool
    });
}

#[test]
fn a_task_on_the_lock_free_path_is_refused_once_shutdown_has_returned() {
    model(1, |builder, _| {
        let (pool, runs) = (builder.build().unwrap(), Tally::default());
        let release = occupy(&pool);
        let (spawner, task) = (pool.spawner(), runs.adder());
        let submitter = spawn(move || spawner.try_execute(task).is_ok());
        pool.shutdown();
        assert!(pool.try_execute(|| ()).is_err());
        release.send(()).unwrap();
        assert!(pool.await_termination(Duration::MAX));
        let ran_before_termination = runs.get();
        assert_eq!(usize::from(submitter.join().unwrap()), ran_before_termination);
        pool
    });
}

#[test]
fn two_plain_submitters_do_not_share_the_last_place() {
    model(2, |builder, _| {
        let pool = builder.queue_capacity(1).build().unwrap();
        let sender = occupy(&pool);
        // Uses the place and gives it back, so that the cached limit is behind.
        without_exploring(|| assert!(pool.submit(|| ()).cancel()));
        let spawner = pool.spawner();
        let other = spawn(move || spawner.try_execute(|| ()).is_ok());
        let admitted = (pool.try_execute(|| ()).is_ok(), other.join().unwrap());
        assert_ne!(admitted, (true, true));
        without_exploring(|| sender.send(()).unwrap());
        pool
    });
}
