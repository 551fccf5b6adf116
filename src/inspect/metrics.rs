//! Publishes a pool's figures through the `metrics` facade, from snapshots and never per task.

use std::collections::HashMap;
use std::time::{Duration, UNIX_EPOCH};

use metrics::{Label, counter, gauge, histogram};

use super::{Finding, FindingId, Snapshot, Watchdog};
use crate::failure::FailureKind;
use crate::job::{Job, JobFigures};
use crate::pool::Core;
use crate::registry::Activity;
use crate::time::{Offload, on_clock_thread};
use crate::util::{Condvar, Deadline, Line, Mutex};

const LAST_SUCCESS: &str = "steadypool_job_last_success_timestamp_seconds";
const WAIT: &str = "steadypool_task_wait_seconds";
const RUN: &str = "steadypool_task_run_seconds";

const RECORDER: &str = "the metrics recorder";
/// The label of the jobs that have no figures of their own.
const OTHER_JOBS: &str = "(other)";
const LONGEST_LABEL: usize = 100;
/// How long the end of a pool waits for a recorder that is still busy with earlier figures.
const LAST_WRITES: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Publisher {
    turn: Mutex<Turn>,
    /// With `turn`: the figures are back.
    turn_ended: Condvar,
    recording: Offload,
}

#[derive(Default)]
struct Turn {
    /// Taken out while the recorder is called, so that it runs under no lock.
    published: Option<Published>,
    /// Whoever has them must publish again, for a caller that could not wait.
    is_owed: bool,
}

#[derive(Default)]
struct Published {
    figures: Vec<Figure>,
    blocks: Blocks,
}

/// The polls that have blocked a runtime. They are counted, since that runtime may be the one that
/// serves the scrapes, and then no gauge would show them.
#[derive(Default)]
struct Blocks {
    now: Vec<FindingId>,
    ever: u64,
}

impl Blocks {
    /// Returns the snapshot's findings, and counts the blocks among them that are new.
    fn note<'s>(&mut self, snapshot: &'s Snapshot<'_>) -> Vec<Finding<'s>> {
        let before = std::mem::take(&mut self.now);
        snapshot.findings_if(&mut |id, _| {
            if id.0 == FailureKind::RuntimeBlocked {
                self.ever += u64::from(!before.contains(&id));
                self.now.push(id);
            }
            true
        })
    }

    fn figure(&self) -> Figure {
        Figure("steadypool_runtime_blocks_total", None, Value::Total(self.ever, String::new()))
    }
}

/// A metric's name, its label besides the pool's, and its value.
#[derive(PartialEq)]
struct Figure(&'static str, Option<Label>, Value);

#[derive(PartialEq)]
enum Value {
    Gauge(f64),
    /// A total, and what it is the total of. Its series rises by the difference from the last, so
    /// that pools of one name add up, and so do jobs.
    Total(u64, String),
}

impl Publisher {
    pub(crate) fn start(&self, core: &Core) {
        core.sampler.start();
        self.turn.lock().published = Some(Published::default());
        self.publish(core, false);
    }

    /// Returns false if the recorder is still busy with earlier figures.
    pub(super) fn tick(&self, core: &Core) -> bool {
        let is_routine = on_clock_thread();
        let timeout = if is_routine { Duration::ZERO } else { LAST_WRITES };
        let is_free = self.recording.wait(Deadline::after(timeout));
        if is_free {
            let core = core.to_arc();
            let publish = move || core.extension::<Watchdog>().metrics.publish(&core, is_routine);
            self.recording.run(publish);
        }
        is_free
    }

    fn publish(&self, core: &Core, is_routine: bool) {
        let Some(Published { figures: before, mut blocks }) = self.take_turn(core) else { return };
        let (snapshot, (jobs, stopped)) = (Snapshot::of(core), Job::figures(core));
        let mut figures = pool_figures(&snapshot, &blocks.note(&snapshot), jobs.overdue, stopped);
        figures.push(blocks.figure());
        figures.extend(job_figures(&jobs));
        // Calling the recorder wakes the watchdog, so on an idle pool the two would never rest.
        // Futures that merely wait leave it idle, though they count as running.
        let is_busy = snapshot.threads.iter().any(|thread| thread.tasks().next().is_some());
        if !is_routine || is_busy || figures != before {
            let record = || record(core, &figures, &before);
            core.reporter().call(RECORDER, record);
        }
        let ended = Turn { published: Some(Published { figures, blocks }), is_owed: false };
        let Turn { is_owed, .. } = std::mem::replace(&mut *self.turn.lock(), ended);
        self.turn_ended.notify_all();
        if is_owed {
            self.publish(core, true);
        }
    }

    /// Returns the figures last published, unless another call has them. During a shutdown no later
    /// call may come, so this one waits for the other, and failing that leaves its work to it.
    fn take_turn(&self, core: &Core) -> Option<Published> {
        let is_recorder = |it: &Activity| matches!(it, Activity::Callback(RECORDER, _));
        if core.lifecycle.shutdown_began().is_none() || core.registry().is_inside(is_recorder) {
            return self.turn.lock().published.take();
        }
        let by = Deadline::after(if on_clock_thread() { Duration::ZERO } else { LAST_WRITES });
        let mut turn = self
            .turn_ended
            .wait_for(self.turn.lock(), by, |it| it.published.is_some() || it.is_owed);
        turn.is_owed = turn.published.is_none();
        turn.published.take()
    }
}

fn record(core: &Core, figures: &[Figure], before: &[Figure]) {
    // Each time, since the recorder may have been installed after the pool was built.
    describe();
    let before = before.iter().filter_map(|Figure(name, _, value)| {
        if let Value::Total(total, of) = value { Some(((name, of), *total)) } else { None }
    });
    let before: HashMap<_, _> = before.collect();
    let pool = vec![Label::new("pool", label(core.name()))];
    for Figure(name, label, value) in figures {
        let labels = Vec::from_iter(pool.iter().cloned().chain(label.clone()));
        match value {
            Value::Gauge(value) => gauge!(*name, labels).set(*value),
            Value::Total(total, of) => {
                let before = before.get(&(name, of)).copied().unwrap_or(0);
                counter!(*name, labels).increment(total.saturating_sub(before));
            }
        }
    }
    let (wait, run) = (histogram!(WAIT, pool.clone()), histogram!(RUN, pool));
    for sample in core.sampler.take_unpublished() {
        wait.record(sample.wait);
        run.record(sample.run);
    }
}

fn pool_figures(
    snapshot: &Snapshot<'_>,
    findings: &[Finding<'_>],
    overdue: usize,
    stopped: usize,
) -> Vec<Figure> {
    let (stats, limits) = (&snapshot.stats, snapshot.census.limits);
    let found = |kind| findings.iter().filter(|finding| finding.failure.kind() == kind).count();
    // A future that waits for its key counts as queued, but takes no place in the queue.
    let (futures, behind_keys) = snapshot.core.futures.places();
    let gauges = [
        ("steadypool_queue_depth", (stats.queued as usize).saturating_sub(behind_keys)),
        ("steadypool_queue_capacity", limits.queue_capacity),
        ("steadypool_max_threads", limits.max_threads),
        ("steadypool_futures", futures),
        ("steadypool_future_capacity", snapshot.core.futures.capacity),
        ("steadypool_queue_stuck", found(FailureKind::QueueStuck).min(1)),
        ("steadypool_blocked_runtime_threads", found(FailureKind::RuntimeBlocked)),
        ("steadypool_stalled_tasks", found(FailureKind::Stalled)),
        ("steadypool_deadlocks", found(FailureKind::Deadlocked)),
        ("steadypool_jobs_stopped", stopped),
        ("steadypool_jobs_overdue", overdue),
    ];
    let gauge = |name, label, value: usize| Figure(name, label, Value::Gauge(value as f64));
    let mut figures = Vec::from(gauges.map(|(name, value)| gauge(name, None, value)));

    let states = Vec::from_iter(snapshot.workers().filter_map(|worker| match worker.outermost() {
        Some(_) if worker.blocked.is_some() => Some("blocked"),
        Some(_) => Some("running"),
        None => (!worker.has_left).then_some("idle"),
    }));
    figures.extend(["idle", "running", "blocked"].map(|state| {
        let count = states.iter().filter(|&&other| other == state).count();
        gauge("steadypool_threads", Some(Label::new("state", state)), count)
    }));
    figures.extend(stats.outcomes().map(|(outcome, count)| {
        let label = Label::new("outcome", outcome.replace(' ', "_"));
        Figure("steadypool_tasks_total", Some(label), Value::Total(count, outcome.into()))
    }));
    let retries = Value::Total(stats.retries, String::new());
    figures.push(Figure("steadypool_retries_total", None, retries));
    figures
}

fn job_figures(jobs: &JobFigures) -> impl Iterator<Item = Figure> {
    // Prometheus keeps the label `job` for the target that it scrapes.
    let figure =
        |metric, name: &str, value| Figure(metric, Some(Label::new("name", label(name))), value);
    let failures = move |name, total, of| {
        figure("steadypool_job_failures_total", name, Value::Total(total, of))
    };
    let named = jobs.by_name.iter().flat_map(move |(name, runs)| {
        let at = runs.last_success.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let streak = Value::Gauge(runs.failures_in_a_row as f64);
        [
            figure(LAST_SUCCESS, name, Value::Gauge(at.unwrap_or_default().as_secs_f64())),
            figure("steadypool_job_failures_in_a_row", name, streak),
            failures(name, runs.failures, format!("{name:?}")),
        ]
    });
    named.chain(jobs.other_failures.map(|total| failures(OTHER_JOBS, total, String::new())))
}

fn label(text: &str) -> String {
    Line(text).to_string().chars().take(LONGEST_LABEL).collect()
}

fn describe() {
    use metrics::{Unit::Seconds, describe_counter as counter, describe_gauge as gauge};
    counter!("steadypool_tasks_total", "Finished tasks, by outcome.");
    counter!("steadypool_retries_total", "Failed attempts that were followed by another.");
    counter!("steadypool_job_failures_total", "Failed runs of a job.");
    counter!("steadypool_runtime_blocks_total", "Polls that kept a runtime's thread for 1 s.");
    gauge!("steadypool_blocked_runtime_threads", "Threads that such a poll keeps now.");
    gauge!("steadypool_futures", "Futures in flight, which hold no worker.");
    gauge!("steadypool_future_capacity", "The most futures that may be in flight.");
    gauge!("steadypool_queue_stuck", "1 while tasks have had no turn for stall_after.");
    gauge!("steadypool_threads", "Worker threads, by state.");
    gauge!("steadypool_max_threads", "The most worker threads that there may be.");
    gauge!("steadypool_queue_depth", "Tasks that wait for a worker or a key.");
    gauge!("steadypool_queue_capacity", "The most tasks that may wait.");
    gauge!("steadypool_stalled_tasks", "Tasks, and call sites of futures, past stall_after.");
    gauge!("steadypool_deadlocks", "Cycles of tasks that join each other.");
    gauge!("steadypool_jobs_stopped", "Jobs that have stopped by themselves.");
    gauge!("steadypool_jobs_overdue", "Jobs that have gone too long without a success.");
    gauge!("steadypool_job_failures_in_a_row", "Failed runs of a job since its last success.");
    gauge!(LAST_SUCCESS, Seconds, "When a job last succeeded, or 0.");
    metrics::describe_histogram!(WAIT, Seconds, "Time in the queue, for a sample of tasks.");
    metrics::describe_histogram!(RUN, Seconds, "Time on a worker, for a sample of tasks.");
}
