//! Publishes a pool's figures through the `metrics` facade, from snapshots and never per task.

use std::collections::HashMap;
use std::time::UNIX_EPOCH;

use metrics::{
    Unit, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};

use super::WorkerState;
use super::findings::Finding;
use super::workers::Observed;
use crate::failure::FailureKind;
use crate::job::{Job, JobState, JobStatus};
use crate::pool::Core;
use crate::task::Stats;
use crate::util::text::Line;

/// How many job names one pool ever uses as labels. Failures of the rest count under `OTHER_JOBS`.
const MOST_JOB_LABELS: usize = 100;
const OTHER_JOBS: &str = "(other)";
const LONGEST_LABEL: usize = 100;

/// What has been published so far. Counters go up by the difference, so pools of one name add up.
#[derive(Default)]
pub(super) struct Published {
    stats: Stats,
    /// The failures of each live job, by its name and call site.
    job_failures: HashMap<String, u64>,
    job_labels: Vec<String>,
}

impl Published {
    pub(super) fn publish(&mut self, shared: &Core, findings: &[Finding]) {
        shared.call_hook("the metrics recorder", || {
            // Each time, since the recorder may have been installed after the pool was built.
            describe();
            let pool = label(shared.name());
            self.publish_tasks(shared, &pool);
            publish_workers(shared, &pool, findings);
            self.publish_jobs(&Job::statuses(shared), &pool);
        });
    }

    fn publish_tasks(&mut self, shared: &Core, pool: &str) {
        let pool = [("pool", pool.to_owned())];
        let stats = shared.stats();
        for ((outcome, now), (_, before)) in stats.outcomes().into_iter().zip(self.stats.outcomes())
        {
            let labels = [pool[0].clone(), ("outcome", outcome.replace(' ', "_"))];
            counter!("steadypool_tasks_total", &labels).increment(now - before);
        }
        counter!("steadypool_retries_total", &pool).increment(stats.retries - self.stats.retries);
        gauge!("steadypool_queue_depth", &pool).set(stats.queued as f64);
        self.stats = stats;

        let mut roster = shared.roster.lock();
        let (limits, samples) = (roster.limits, std::mem::take(&mut roster.timing.unpublished));
        drop(roster);
        gauge!("steadypool_queue_capacity", &pool).set(limits.queue_capacity as f64);
        gauge!("steadypool_max_threads", &pool).set(limits.max_threads as f64);
        let wait = histogram!("steadypool_task_wait_seconds", &pool);
        let run = histogram!("steadypool_task_run_seconds", &pool);
        for sample in samples {
            wait.record(sample.wait);
            run.record(sample.run);
        }
    }

    fn publish_jobs(&mut self, jobs: &[JobStatus], pool: &str) {
        let before = std::mem::take(&mut self.job_failures);
        let mut streaks = HashMap::new();
        for job in jobs {
            let (name, key) = (label(job.job.name().unwrap_or_default()), job.job.to_string());
            if self.job_labels.len() < MOST_JOB_LABELS && !self.job_labels.contains(&name) {
                self.job_labels.push(name.clone());
            }
            let has_label = self.job_labels.contains(&name);
            // Prometheus keeps the label `job` for the target that it scrapes.
            let labels = [
                ("pool", pool.to_owned()),
                ("name", if has_label { name } else { OTHER_JOBS.to_owned() }),
            ];
            // Fewer than before means a new job of the same name.
            let new_failures = job.failures.checked_sub(before.get(&key).copied().unwrap_or(0));
            counter!("steadypool_job_failures_total", &labels)
                .increment(new_failures.unwrap_or(job.failures));
            self.job_failures.insert(key, job.failures);
            if has_label {
                let last_success =
                    job.last_success.and_then(|at| at.duration_since(UNIX_EPOCH).ok());
                gauge!("steadypool_job_last_success_timestamp_seconds", &labels)
                    .set(last_success.unwrap_or_default());
                streaks.insert(labels[1].1.clone(), job.failures_in_a_row);
            }
        }
        // A series cannot be withdrawn, so that of a job that is gone must stop saying it fails.
        for name in &self.job_labels {
            let labels = [("pool", pool.to_owned()), ("name", name.clone())];
            gauge!("steadypool_job_failures_in_a_row", &labels)
                .set(streaks.get(name).copied().unwrap_or(0) as f64);
        }
        let stopped = jobs.iter().filter(|job| job.state == JobState::Stopped).count();
        gauge!("steadypool_jobs_stopped", "pool" => pool.to_owned()).set(stopped as f64);
        let overdue = jobs.iter().filter(|job| job.overdue).count();
        gauge!("steadypool_jobs_overdue", "pool" => pool.to_owned()).set(overdue as f64);
    }
}

fn publish_workers(shared: &Core, pool: &str, findings: &[Finding]) {
    let workers = Observed::all(&shared.roster.lock(), shared.clock().now());
    let state_of = |worker: &Observed| match &worker.info.state {
        WorkerState::Waiting => "idle",
        WorkerState::Running { blocked_on: Some(_), .. } => "blocked",
        _ => "running",
    };
    for state in ["idle", "running", "blocked"] {
        let count = workers.iter().filter(|worker| state_of(worker) == state).count();
        gauge!("steadypool_threads", "pool" => pool.to_owned(), "state" => state).set(count as f64);
    }
    for (name, kind) in [
        ("steadypool_stalled_tasks", FailureKind::Stalled),
        ("steadypool_deadlocks", FailureKind::Deadlocked),
    ] {
        let count = findings.iter().filter(|finding| finding.failure.kind() == kind).count();
        gauge!(name, "pool" => pool.to_owned()).set(count as f64);
    }
}

fn label(text: &str) -> String {
    Line(text).to_string().chars().take(LONGEST_LABEL).collect()
}

fn describe() {
    describe_counter!("steadypool_tasks_total", "Finished tasks, by outcome.");
    describe_counter!("steadypool_retries_total", "Failed attempts that were followed by another.");
    describe_counter!("steadypool_job_failures_total", "Failed runs of a job.");
    describe_gauge!("steadypool_threads", "Worker threads, by state.");
    describe_gauge!("steadypool_max_threads", "The most worker threads that there may be.");
    describe_gauge!("steadypool_queue_depth", "Tasks that wait for a worker or a key.");
    describe_gauge!("steadypool_queue_capacity", "The most tasks that may wait.");
    describe_gauge!("steadypool_stalled_tasks", "Tasks that have run for longer than stall_after.");
    describe_gauge!("steadypool_deadlocks", "Cycles of tasks that join each other.");
    describe_gauge!("steadypool_jobs_stopped", "Jobs that have stopped by themselves.");
    describe_gauge!("steadypool_jobs_overdue", "Jobs that have gone too long without a success.");
    describe_gauge!(
        "steadypool_job_failures_in_a_row",
        "Failed runs of a job since its last success."
    );
    describe_gauge!(
        "steadypool_job_last_success_timestamp_seconds",
        Unit::Seconds,
        "When a job last succeeded, or 0."
    );
    describe_histogram!(
        "steadypool_task_wait_seconds",
        Unit::Seconds,
        "Time in the queue, for a sample of tasks."
    );
    describe_histogram!(
        "steadypool_task_run_seconds",
        Unit::Seconds,
        "Time on a worker, for a sample of tasks."
    );
}
