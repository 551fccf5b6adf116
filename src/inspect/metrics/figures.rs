//! The figures of a pool and its jobs, and their names.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use metrics::Label;

use super::series::Value::{Event, Level, Peak, Spans, Total};
use super::series::{Figures, label};
use crate::failure::FailureKind::{self, *};
use crate::inspect::{Finding, FindingId, Snapshot};
use crate::job::{Job, JobFigures};

pub(super) const WAIT: &str = "steadypool_task_wait_seconds";
pub(super) const RUN: &str = "steadypool_task_run_seconds";
const JOB_RUN: &str = "steadypool_job_run_seconds";
const LAST_SUCCESS: &str = "steadypool_job_last_success_timestamp_seconds";
const LAST_FAILURE: &str = "steadypool_last_failure_timestamp_seconds";

/// The label of the jobs that have no figures of their own.
const OTHER_JOBS: &str = "(other)";
/// It stands among the kinds of failure, though only repeated misses are reported.
const MISSED_TICK: &str = "MissedTick";

/// What no single snapshot shows.
#[derive(Default)]
pub(super) struct History {
    /// The polls that block a runtime now, and how many ever have. They are counted, since that
    /// runtime may be the one that serves the scrapes, and then no gauge would show them.
    blocks: (Vec<FindingId>, u64),
    /// For each kind of failure, a number that rises with every one, and when it last did.
    failures: HashMap<String, (u64, SystemTime)>,
}

/// Returns the figures, and whether a gauge among them shows trouble.
pub(super) fn of(
    snapshot: &Snapshot<'_>,
    reports: &HashMap<FailureKind, u64>,
    history: &mut History,
) -> (Figures, bool) {
    let (findings, (jobs, stopped)) = (history.findings(snapshot), Job::figures(snapshot.core));
    let mut figures = Figures::default();
    add_pool(&mut figures, snapshot, &findings);
    add_jobs(&mut figures, &jobs, stopped);
    figures.add(("steadypool_runtime_blocks_total", None), Total(history.blocks.1));
    for (kind, &count) in reports {
        let kind = Label::new("kind", format!("{kind:?}"));
        figures.add(("steadypool_reports_total", Some(kind)), Total(count));
    }
    // A time, unlike a count, shows at the first scrape whether a failure is recent.
    history.note_failures(snapshot, reports, &jobs);
    for (kind, &(_, at)) in &history.failures {
        figures.add((LAST_FAILURE, Some(Label::new("kind", kind.clone()))), Event(timestamp(at)));
    }
    let is_failing = jobs.by_name.values().any(|runs| runs.failures_in_a_row > 0);
    (figures, !findings.is_empty() || stopped > 0 || jobs.overdue > 0 || is_failing)
}

impl History {
    /// Returns the snapshot's findings, and counts the blocks among them that are new.
    fn findings<'s>(&mut self, snapshot: &'s Snapshot<'_>) -> Vec<Finding<'s>> {
        let (now, ever) = &mut self.blocks;
        let before = std::mem::take(now);
        snapshot.findings_if(&mut |id, _| {
            if id.0 == RuntimeBlocked {
                *ever += u64::from(!before.contains(&id));
                now.push(id);
            }
            true
        })
    }

    fn note_failures(
        &mut self,
        Snapshot { stats, wall, .. }: &Snapshot<'_>,
        reports: &HashMap<FailureKind, u64>,
        jobs: &JobFigures,
    ) {
        // An outcome that was read from its handle is in no report.
        let outcomes = [
            (Errored, stats.errored),
            (Panicked, stats.panicked),
            (TimedOut, stats.timed_out),
            (Rejected, stats.rejected),
            (Evicted, stats.evicted),
            (Abandoned, stats.abandoned),
        ];
        let mut signs = reports.clone();
        outcomes.into_iter().for_each(|(kind, count)| *signs.entry(kind).or_default() += count);
        let signs = signs.into_iter().map(|(kind, count)| (format!("{kind:?}"), count));
        let missed = jobs.totals().map(|(_, totals)| totals.missed_ticks).sum();
        for (kind, count) in signs.chain([(MISSED_TICK.to_owned(), missed)]) {
            if count > self.failures.get(&kind).map_or(0, |&(known, _)| known) {
                self.failures.insert(kind, (count, *wall));
            }
        }
    }
}

fn add_pool(figures: &mut Figures, snapshot: &Snapshot<'_>, findings: &[Finding<'_>]) {
    let (stats, limits) = (&snapshot.stats, snapshot.census.limits);
    let found = |kind| findings.iter().filter(|finding| finding.failure.kind() == kind).count();
    // A future that waits for its key counts as queued, but takes no place in the queue.
    let (futures, behind_keys) = snapshot.core.futures.places();
    let levels = [
        ("steadypool_queue_depth", (stats.queued as usize).saturating_sub(behind_keys)),
        ("steadypool_queue_capacity", limits.queue_capacity),
        ("steadypool_max_threads", limits.max_threads),
        ("steadypool_futures", futures),
        ("steadypool_future_capacity", snapshot.core.futures.capacity),
        ("steadypool_blocked_runtime_threads", found(RuntimeBlocked)),
        ("steadypool_stalled_tasks", found(Stalled)),
        ("steadypool_deadlocks", found(Deadlocked)),
    ];
    figures.extend(levels.map(|(name, level)| ((name, None), Level(level as f64))));
    figures.add(("steadypool_queue_stuck", None), Peak(found(QueueStuck).min(1) as f64));

    let states = Vec::from_iter(snapshot.workers().filter_map(|worker| match worker.outermost() {
        Some(_) if worker.blocked.is_some() => Some("blocked"),
        Some(_) => Some("running"),
        None => (!worker.has_left).then_some("idle"),
    }));
    figures.extend(["idle", "running", "blocked"].map(|state| {
        let count = states.iter().filter(|&&other| other == state).count();
        (("steadypool_threads", Some(Label::new("state", state))), Level(count as f64))
    }));
    figures.extend(stats.outcomes().map(|(outcome, count)| {
        let outcome = Label::new("outcome", outcome.replace(' ', "_"));
        (("steadypool_tasks_total", Some(outcome)), Total(count))
    }));
    figures.add(("steadypool_retries_total", None), Total(stats.retries));
}

fn add_jobs(figures: &mut Figures, jobs: &JobFigures, stopped: usize) {
    figures.add(("steadypool_jobs_stopped", None), Level(stopped as f64));
    figures.add(("steadypool_jobs_overdue", None), Level(jobs.overdue as f64));
    let mut add = |name: &str, values: &[_]| {
        // Prometheus keeps the label `job` for the target that it scrapes.
        let name = label("name", name);
        figures.extend(values.iter().map(|&(metric, value)| ((metric, Some(name.clone())), value)));
    };
    for (name, totals) in jobs.totals() {
        let values = [
            ("steadypool_job_runs_total", Total(totals.runs)),
            ("steadypool_job_failures_total", Total(totals.failures)),
            ("steadypool_job_missed_ticks_total", Total(totals.missed_ticks)),
            (JOB_RUN, Spans(totals.runs, totals.run_time)),
        ];
        add(name.unwrap_or(OTHER_JOBS), &values);
    }
    for (name, runs) in &jobs.by_name {
        let values = [
            ("steadypool_job_failures_in_a_row", Peak(runs.failures_in_a_row as f64)),
            (LAST_SUCCESS, Peak(runs.last_success.map_or(0.0, timestamp))),
        ];
        add(name, &values);
    }
}

fn timestamp(at: SystemTime) -> f64 {
    at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

pub(super) fn describe() {
    use metrics::{Unit::Seconds, describe_counter as counter, describe_gauge as gauge};
    counter!("steadypool_tasks_total", "Finished tasks, by outcome.");
    counter!("steadypool_retries_total", "Failed attempts that were followed by another.");
    counter!("steadypool_reports_total", "Reports, by kind of failure.");
    counter!("steadypool_job_runs_total", "Ended runs of a job.");
    counter!("steadypool_job_missed_ticks_total", "Ticks of a job that had no run of their own.");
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
    gauge!(LAST_FAILURE, Seconds, "When there last was a failure of a kind, read or reported.");
    metrics::describe_histogram!(JOB_RUN, Seconds, "Time that the runs of a job took.");
    metrics::describe_histogram!(WAIT, Seconds, "Time in the queue, for a sample of tasks.");
    metrics::describe_histogram!(RUN, Seconds, "Time on a worker, for a sample of tasks.");
}
