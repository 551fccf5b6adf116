//! Plays a case on a real pool, and after each step waits to see what the model expects.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use steadypool::FailureKind::*;
use steadypool::{
    BlockedOn, CancelToken, Dump, Failure, ManualClock, Pool, ShutdownReport, Spawner, Stats,
    TaskInfo, WhenFull, WorkerState,
};
use tokio::sync::Semaphore;

use crate::actors::{self, KEY, Order, Shared, Subject};
use crate::case::*;
#[cfg(feature = "tokio")]
use crate::futures::Crank;
use crate::support::{Gate, MILLISECOND, Sink, Watchdog, wait_until};
use crate::view::{Name, Tally, Undone, View, add, report_of, set_of};
use crate::{promise, warnings};

/// How a case has failed, and after how many of its steps.
pub struct Breach {
    pub steps: usize,
    pub what: String,
}

pub fn play(case: &Case, patience: Duration) -> Result<(), Breach> {
    let _watchdog = Watchdog::start();
    let mut driver = Driver::new(case);
    let views = promise::expect(case).expect("the case can be played");
    for (steps, (&step, expected)) in (1..).zip(case.steps.iter().zip(&views)) {
        driver.take(step);
        let compare = |is_last| driver.compare(expected, is_last);
        eventually(patience, compare).map_err(|what| Breach { steps, what })?;
    }
    if promise::is_complete(case) && cfg!(feature = "log") {
        let steps = case.steps.len();
        eventually(patience, |_| driver.find_errors()).map_err(|what| Breach { steps, what })?;
    }
    Ok(())
}

/// The pool's threads take a moment to come to rest, and nothing signals that they have.
fn eventually(
    patience: Duration,
    check: impl Fn(bool) -> Result<(), String>,
) -> Result<(), String> {
    let start = Instant::now();
    while start.elapsed() < patience {
        if check(false).is_ok() {
            return Ok(());
        }
        thread::yield_now();
    }
    check(true)
}

struct Driver {
    pool: Option<Pool>,
    spawner: Spawner,
    clock: ManualClock,
    sink: Sink,
    shared: Shared,
    gate: Sender<()>,
    async_gate: Arc<Semaphore>,
    /// For a future, until its runtime ends.
    #[cfg(feature = "tokio")]
    crank: Option<Crank>,
    submitter: Sender<Order>,
    holder: Sender<Order>,
    holders_token: CancelToken,
}

impl Driver {
    fn new(case: &Case) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let (clock, sink, shared) = (ManualClock::new(), Sink::new(), Shared::default());
        let mut builder = Pool::builder().threads(1).stall_after(TICK * POOLS_STALL_AFTER);
        if case.has(Opt::CallerRuns) && !case.is_future() {
            builder = builder.queue_capacity(0).when_full(WhenFull::CallerRuns);
        }
        #[cfg(feature = "tokio")]
        let mut crank = None;
        #[cfg(feature = "tokio")]
        if case.is_future() {
            builder = crank.insert(Crank::new(case)).serve(case, builder);
        }
        let pool = builder.clock(clock.clone()).on_failure(sink.handler()).build().unwrap();
        #[cfg(feature = "tokio")]
        if let Some(crank) = crank.as_ref().filter(|_| case.has(Opt::CallerRuns)) {
            crank.fill(&pool.spawner());
        }

        let ((gate, at_gate), (submitter, orders)) = (mpsc::channel(), mpsc::channel());
        let async_gate = Arc::new(Semaphore::new(0));
        let subject = Arc::new(Subject {
            case: case.clone(),
            id: IDS.fetch_add(1, Relaxed),
            shared: shared.clone(),
            gate: Mutex::new(at_gate),
            async_gate: Arc::clone(&async_gate),
        });
        let spawner = pool.spawner();
        let obey = move || actors::obey(&spawner, &subject, &orders);
        let (holder, hold): (_, Box<dyn FnOnce() + Send>) = if case.has(Opt::FromHolder) {
            (submitter.clone(), Box::new(obey))
        } else {
            thread::spawn(obey);
            let (holder, orders) = mpsc::channel();
            (holder, Box::new(move || _ = orders.recv()))
        };

        let (mut task, started) = (pool.task("holder").stall_after(Duration::MAX), Gate::new());
        if case.has(Opt::KeyIsTaken) {
            task = task.key(KEY);
        }
        if case.has(Opt::HolderHasLimit) {
            task = task.time_limit(TICK * HOLDERS_LIMIT);
        }
        started.open();
        let holders_token = task.submit(started.before(hold)).cancel_token();
        started.await_arrivals(1);
        wait_until("the submitter is ready", || shared.lock().is_ready);
        let (spawner, pool) = (pool.spawner(), Some(pool));
        Self {
            pool,
            spawner,
            clock,
            sink,
            shared,
            gate,
            async_gate,
            #[cfg(feature = "tokio")]
            crank,
            submitter,
            holder,
            holders_token,
        }
    }

    fn take(&mut self, step: Step) {
        let shared = self.shared.clone();
        let handle = || shared.lock().handle.take().unwrap();
        let failures = || shared.lock().failures.take().unwrap();
        match step {
            Step::Submit => self.submitter.send(Order::Submit).unwrap(),
            Step::EndAttempt => {
                self.gate.send(()).unwrap();
                self.async_gate.add_permits(1);
            }
            Step::EndHolder => self.holder.send(Order::Leave).unwrap(),
            Step::EndScope => self.submitter.send(Order::Leave).unwrap(),
            Step::Tick => self.clock.advance(TICK),
            Step::Cancel => {
                let notes = shared.lock();
                notes.token.iter().for_each(|token| _ = token.cancel());
                notes.job.iter().for_each(|job| job.cancel());
            }
            Step::CancelHolder => _ = self.holders_token.cancel(),
            Step::Join => shared.join(handle()),
            Step::JoinInHolder => self.holder.send(Order::Join(handle())).unwrap(),
            Step::DropHandle => drop(handle()),
            Step::ReadFailures => {
                for error in failures() {
                    let mut notes = shared.lock();
                    notes.view.scope_failures.push(error.kind());
                    notes.read.push(error.failure().clone());
                }
            }
            Step::DropFailures => drop(format!("{:?}", failures())),
            Step::ReuseKey => self.spawner.task("next").key(KEY).execute(|| ()),
            Step::WaitIdle => self.pool().wait_idle(),
            Step::Shutdown => self.pool().shutdown(),
            Step::ShutdownNow => {
                let report = self.pool().shutdown_now();
                shared.lock().view.shutdown_report = Some(undone(&report));
            }
            Step::Close => self.end(Some(TICK * GRACE + MILLISECOND)),
            Step::EndGrace => self.clock.advance(MILLISECOND),
            Step::CloseAtOnce => self.end(Some(Duration::ZERO)),
            Step::DropPool => self.end(None),
            #[cfg(feature = "tokio")]
            Step::StartRuntime => self.crank.as_mut().unwrap().is_started = true,
            #[cfg(feature = "tokio")]
            Step::EndRuntime => self.crank = None,
            #[cfg(not(feature = "tokio"))]
            Step::StartRuntime | Step::EndRuntime => unreachable!("a closure has no runtime"),
        }
    }

    fn pool(&self) -> &Pool {
        self.pool.as_ref().unwrap()
    }

    /// Closes or drops the pool on another thread, since that waits for later steps.
    fn end(&mut self, grace: Option<Duration>) {
        let (pool, shared) = (self.pool.take().unwrap(), self.shared.clone());
        thread::spawn(move || {
            let report = grace.map(move |grace| undone(&pool.close(grace)));
            let view = &mut shared.lock().view;
            view.shutdown_report = report.or(view.shutdown_report.take());
            view.is_pool_gone = true;
        });
    }

    /// A dump is slow, so it is taken only once the rest agrees, or to explain a failure.
    fn compare(&self, expected: &View, explains: bool) -> Result<(), String> {
        #[cfg(feature = "tokio")]
        self.crank.iter().for_each(Crank::turn);
        let mut seen = self.glance(expected);
        if explains || seen == *expected {
            self.inspect(&mut seen);
        }
        let why = || if explains { expected.differences(&seen) } else { String::new() };
        if seen == *expected { Ok(()) } else { Err(why()) }
    }

    /// Takes what needs a dump from `expected`.
    fn glance(&self, expected: &View) -> View {
        let mut reports = Tally::new();
        self.sink.all().iter().for_each(|failure| add(&mut reports, report(failure), 1));
        let (notes, expected) = (self.shared.lock(), expected.clone());
        let job = notes.job.as_ref().map(|job| job.status());
        View {
            is_finished: notes.handle.as_ref().map(|handle| handle.is_finished()),
            job: job.map(|job| (job.state, job.failures)),
            counters: counters(&self.spawner.stats()),
            reports,
            lifecycle: expected.lifecycle,
            health: expected.health,
            dump: expected.dump,
            ..notes.view.clone()
        }
    }

    fn dump(&self) -> Dump {
        #[cfg(feature = "tokio")]
        if let Some(crank) = &self.crank {
            return crank.dump(&self.spawner);
        }
        self.spawner.dump()
    }

    fn inspect(&self, seen: &mut View) {
        let (dump, health) = (self.dump(), self.spawner.health());
        let problems = health.problems().iter().chain(dump.health.problems());
        seen.health = set_of(problems.map(|problem| report_of("", problem.kind)));
        (seen.lifecycle, seen.counters) = (Some(dump.lifecycle), counters(&dump.stats));

        let (mut running, mut has_join) = (Vec::new(), false);
        for worker in &dump.workers {
            if let WorkerState::Running { task, inline, blocked_on, .. } = &worker.state {
                running.extend([task].into_iter().chain(inline));
                has_join |= matches!(blocked_on, Some(BlockedOn::Task(_)));
            }
        }
        running.extend(dump.futures.iter().map(|futures| &futures.oldest));
        seen.dump = crate::view::Dump {
            running: names(running),
            has_join,
            // Cancelled tasks may linger there.
            has_queue: dump.stats.queued > 0 && !dump.queue.is_empty(),
            unread: dump.unread_failures.iter().map(Failure::kind).collect(),
            recent: set_of(dump.recent_failures.iter().map(|(failure, _)| report(failure))),
        };
    }

    /// In the end every error of every attempt has been read, reported or logged as a warning.
    fn find_errors(&self) -> Result<(), String> {
        let notes = self.shared.lock();
        let told = [self.sink.all(), notes.read.clone()].concat();
        let is_seen = |error: &&String| {
            told.iter().any(|failure| mentions(failure, error)) || warnings::mention(error)
        };
        let lost = notes.errors.iter().find(|error| !is_seen(error));
        lost.map_or(Ok(()), |error| Err(format!("\n  no one was told of {error:?}")))
    }
}

/// Ends a case that was broken off. Its gates open as their senders are dropped.
impl Drop for Driver {
    fn drop(&mut self) {
        if self.pool.is_some() {
            self.end(Some(Duration::ZERO));
        }
    }
}

fn mentions(failure: &Failure, error: &str) -> bool {
    [failure.message()].into_iter().chain(failure.causes()).any(|text| text.contains(error))
        || failure.earlier_attempts().iter().any(|earlier| mentions(earlier, error))
}

fn counters(stats: &Stats) -> Tally {
    let mut tally = Tally::new();
    let stages = [
        ("submitted", stats.submitted),
        ("scheduled", stats.scheduled),
        ("queued", stats.queued),
        ("running", stats.running),
        ("succeeded", stats.succeeded),
        ("retries", stats.retries),
    ];
    let failures = [
        (Errored, stats.errored),
        (Panicked, stats.panicked),
        (Cancelled, stats.cancelled),
        (TimedOut, stats.timed_out),
        (Rejected, stats.rejected),
        (Evicted, stats.evicted),
        (Abandoned, stats.abandoned),
    ];
    stages.into_iter().for_each(|(what, count)| add(&mut tally, what, count));
    failures.into_iter().for_each(|(kind, count)| add(&mut tally, format!("{kind:?}"), count));
    tally
}

fn undone(report: &ShutdownReport) -> Undone {
    Undone {
        abandoned: names(report.abandoned()),
        rejected: names(report.rejected()),
        still_running: names(report.still_running()),
        stopped_jobs: names(report.stopped_jobs()),
        is_clean: report.is_clean(),
    }
}

fn report(failure: &Failure) -> String {
    report_of(name(failure.task_name(), failure.submitted_at().file()), failure.kind())
}

fn names<'a>(tasks: impl IntoIterator<Item = &'a TaskInfo>) -> Vec<Name> {
    let name = |task: &TaskInfo| name(task.name(), task.submitted_at().file());
    let mut names = Vec::from_iter(tasks.into_iter().map(name));
    names.sort();
    names
}

fn name(name: Option<&str>, submitted_in: &str) -> Name {
    match name {
        _ if !submitted_in.starts_with("tests") => "a task with the wrong call site",
        None => "",
        Some("subject") => "subject",
        Some("holder") => "holder",
        Some(_) => "another task",
    }
}
