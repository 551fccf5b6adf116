//! Every feature at once, from several threads, and then an audit. A seed fixes what each thread
//! asks for, but not how the threads interleave. Each test has a process of its own, which keeps
//! the notices of successful retries off the terminal.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{panic, thread};

use fastrand::Rng;
use steadypool::{
    FailureKind, FailureKind::*, Group, Handle, JoinError, Priority, Retry, Spawner, TaskBuilder,
    WhenFull,
};

use crate::support::*;

const THREADS: u64 = 3;
/// Each moves the clock by 1 ms at most, so no report of a stall or of a held handle comes due.
const STEPS: usize = 150;

type Task = Handle<(), &'static str>;

/// What was seen of the tasks, each of which is named after its number.
#[derive(Clone)]
struct Books {
    issued: Arc<AtomicUsize>,
    dropped: Log<usize>,
    succeeded: Log<usize>,
    read: Log<(usize, FailureKind)>,
    /// Tasks that may end without a word, since someone asked them to.
    cancelled: Log<usize>,
}

struct Capture(usize, Log<usize>);

impl Drop for Capture {
    fn drop(&mut self) {
        self.1.push(self.0);
    }
}

fn number(name: Option<&str>) -> Option<usize> {
    name?.parse().ok()
}

impl Books {
    fn new() -> Self {
        let (dropped, succeeded, read, cancelled) =
            (Log::new(), Log::new(), Log::new(), Log::new());
        Self { issued: Arc::default(), dropped, succeeded, read, cancelled }
    }

    fn issue(&self) -> usize {
        self.issued.fetch_add(1, SeqCst)
    }

    fn note<E>(&self, error: JoinError<E>) {
        self.read.push((number(error.failure().task_name()).unwrap(), error.kind()));
    }

    fn join(&self, task: Task) {
        task.join().unwrap_or_else(|error| self.note(error));
    }

    fn body(
        &self,
        id: usize,
        pool: &Spawner,
        rng: &mut Rng,
    ) -> impl FnMut() -> Result<(), &'static str> + Send + use<> {
        let (books, pool, mut rng) = (self.clone(), pool.clone(), rng.fork());
        let capture = Capture(id, self.dropped.clone());
        move || {
            let _owned = &capture;
            match rng.u8(..12) {
                0..3 => return fail(),
                3 => panic::resume_unwind(Box::new("boom")),
                4 => thread::yield_now(),
                5 => {
                    let child = books.issue();
                    let body = books.boxed(child, &pool, &mut rng);
                    books.join(pool.task(child.to_string()).retry(retry()).submit(body));
                }
                _ => {}
            }
            Ok(())
        }
    }

    /// Boxed, since a body that made another directly would have a recursive type.
    fn boxed(
        &self,
        id: usize,
        pool: &Spawner,
        rng: &mut Rng,
    ) -> Box<dyn FnMut() -> Result<(), &'static str> + Send> {
        Box::new(self.body(id, pool, rng))
    }
}

fn retry() -> Retry {
    Retry::attempts(3).backoff(Duration::ZERO, Duration::ZERO)
}

fn with_options<'a, 'b>(mut task: TaskBuilder<'a, 'b>, rng: &mut Rng) -> TaskBuilder<'a, 'b> {
    for _ in 0..rng.u8(..4) {
        task = match rng.u8(..5) {
            0 => task.priority(if rng.bool() { Priority::High } else { Priority::Low }),
            1 => task.start_within(MILLISECOND),
            2 => task.time_limit(MILLISECOND),
            _ => task.key(rng.u8(..3)),
        };
    }
    task
}

fn submit_one(rig: &Rig, books: &Books, rng: &mut Rng) -> Option<(usize, Task)> {
    let id = books.issue();
    let body = books.body(id, &rig.spawner(), rng);
    let task = with_options(rig.task(id.to_string()), rng);
    match rng.u8(..10) {
        0 => task.execute(body),
        1 => task.retry(retry()).execute(body),
        2 => task.try_execute(body).unwrap_or_else(|_| books.read.push((id, Rejected))),
        3 => futures_executor::block_on(task.reserve()).execute(body),
        4 => {
            books.cancelled.push(id);
            drop(task.cancel_on_drop().submit(body));
        }
        5 => return Some((id, task.after(MILLISECOND, body))),
        6 | 7 => return Some((id, task.retry(retry()).submit(body))),
        _ => return Some((id, task.submit(body))),
    }
    None
}

fn run_scope(rig: &Rig, books: &Books, rng: &mut Rng) {
    let outcome = rig.scope(|scope| {
        for id in [(); 3].map(|()| books.issue()) {
            let body = books.body(id, &rig.spawner(), rng);
            with_options(scope.task(id.to_string()), rng).execute(body);
        }
    });
    if rng.bool() {
        outcome.err().into_iter().flatten().for_each(|error| books.note(error));
    }
}

fn drive(rig: &Rig, books: &Books, mut rng: Rng, midway: impl Fn()) {
    let mut held: Vec<(usize, Task)> = Vec::new();
    for step in 0..STEPS {
        if step == STEPS / 2 {
            midway();
        }
        match rng.u8(..20) {
            0 => rig.resize(1, rng.usize(1..=3)).unwrap(),
            1 => rig.reconfigure(|limits| limits.queue_capacity = rng.usize(..8)).unwrap(),
            2 => run_scope(rig, books, &mut rng),
            3 => drop(held.pop()),
            4 | 5 => held.last().into_iter().for_each(|(id, task)| {
                books.cancelled.push(*id);
                task.cancel();
            }),
            6 | 7 => {
                rig.clock.advance(MILLISECOND);
                held.pop().into_iter().for_each(|(_, task)| books.join(task));
            }
            _ => held.extend(submit_one(rig, books, &mut rng)),
        }
    }
    rig.clock.advance(MILLISECOND);
    let group = Group::from_iter(held.into_iter().map(|(_, task)| task));
    group.filter_map(|(_, outcome)| outcome.err()).for_each(|error| books.note(error));
}

/// Termination reports the failures of handles that are still held, which can be read afterwards.
fn audit(rig: &Rig, books: &Books, terminated: bool, case: &str) {
    let (stats, issued) = (rig.settle(), books.issued.load(SeqCst));
    let mut dropped = books.dropped.all();
    dropped.sort_unstable();
    assert_eq!(dropped, Vec::from_iter(0..issued), "{case}: closures dropped");

    let mut outcomes = vec![Vec::new(); issued];
    books.succeeded.all().into_iter().for_each(|id| outcomes[id].push(None));
    for failure in rig.sink.all() {
        assert_ne!(failure.kind(), Cancelled, "{case}: {failure}");
        let id = number(failure.task_name()).unwrap_or_else(|| panic!("{case}: {failure}"));
        outcomes[id].push(Some(failure.kind()));
    }
    for (id, kind) in books.read.all() {
        if !(terminated && outcomes[id] == [Some(kind)]) {
            outcomes[id].push(Some(kind));
        }
    }
    for id in books.cancelled.all() {
        if outcomes[id].is_empty() {
            outcomes[id].push(Some(Cancelled));
        }
    }
    for (id, seen) in outcomes.iter().enumerate() {
        assert_eq!(seen.len(), 1, "{case}: task {id} had the outcomes {seen:?}");
    }

    assert_eq!(stats.submitted, issued as u64, "{case}");
    for (kind, counted) in [
        (None, stats.succeeded),
        (Some(Errored), stats.errored),
        (Some(Panicked), stats.panicked),
        (Some(Cancelled), stats.cancelled),
        (Some(TimedOut), stats.timed_out),
        (Some(Rejected), stats.rejected),
        (Some(Evicted), stats.evicted),
        (Some(Abandoned), stats.abandoned),
    ] {
        let seen = outcomes.iter().filter(|seen| seen[0] == kind).count();
        assert_eq!(seen as u64, counted, "{case}: the count of {kind:?}");
    }
}

/// Runs a mix for each policy and order of admission. `stop` is called half-way through each.
fn mix(seeds: std::ops::Range<u64>, stop: Option<fn(&Rig)>) {
    use WhenFull::*;
    let policies = [Block, BlockFor(MILLISECOND), Reject, CallerRuns, EvictOldest];
    for (seed, policy) in seeds.zip(policies.into_iter().cycle()) {
        let books = Books::new();
        let succeeded = books.succeeded.clone();
        let rig = Rig::with(|pool| {
            let pool = pool.core_threads(1).max_threads(3).queue_capacity(4).when_full(policy);
            pool.queue_before_growing(seed % 2 == 1).after_task(move |task, failure| {
                if let (Some(id), None) = (number(task.name()), failure) {
                    succeeded.push(id);
                }
            })
        });
        let case = format!("seed {seed}, {policy:?}");
        // Shown only after a failure, for which a hang would leave no other clue.
        eprintln!("{case}");
        thread::scope(|threads| {
            for own in 0..THREADS {
                let (rig, books, rng) = (&rig, &books, Rng::with_seed(seed * THREADS + own));
                let midway = move || stop.into_iter().for_each(|stop| stop(rig));
                threads.spawn(move || drive(rig, books, rng, midway));
            }
        });
        assert!(stop.is_none() || rig.await_termination(PATIENCE), "{case}: {}", rig.dump());
        audit(&rig, &books, stop.is_some(), &case);
        if stop.is_none() {
            rig.assert_all_places_free();
        }
    }
}

#[test]
fn in_any_mix_each_task_has_one_outcome_and_gives_its_place_back() {
    in_child(|| mix(0..10, None));
}

#[test]
fn in_any_mix_each_task_has_one_outcome_across_a_shutdown() {
    in_child(|| mix(10..15, Some(|rig| rig.shutdown())));
}

#[test]
fn in_any_mix_each_task_has_one_outcome_across_shutdown_now() {
    in_child(|| mix(15..20, Some(|rig| drop(rig.shutdown_now()))));
}
