//! A dump as JSON. Spans of time are in seconds, moments in seconds since 1970, and never is null.

use std::fmt::Write;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{BlockedOn, Dump, WorkerInfo, WorkerState};
use crate::failure::{Failure, TaskInfo};
use crate::job::store::RunOutcome;
use crate::job::{JobStatus, SharedStatus};
use crate::stack::Stack;
use crate::util::text::acts_on_terminal;

impl Dump {
    /// Returns the dump as one line of JSON. Needs the feature `json`, which is on by default.
    ///
    /// ```
    /// assert!(steadypool::Pool::new(2).dump().to_json().contains(r#""lifecycle":"running""#));
    /// ```
    pub fn to_json(&self) -> String {
        to_line(&dump(self))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Dump {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        dump(self).serialize(serializer)
    }
}

/// JSON allows some characters in strings that a terminal would act on; here they are escaped too.
pub(crate) fn to_line(value: &Value) -> String {
    value.to_string().chars().fold(String::new(), |mut line, c| {
        let _cannot_fail = if acts_on_terminal(c) {
            write!(line, "\\u{:04x}", u32::from(c))
        } else {
            line.write_char(c)
        };
        line
    })
}

pub(crate) fn dump(dump: &Dump) -> Value {
    let (limits, stats) = (&dump.limits, &dump.stats);
    let bounded = |size: usize| (size != usize::MAX).then_some(size);
    let mut counters = json!({
        "threads": stats.threads,
        "peak_threads": stats.peak_threads,
        "blocked_submitters": stats.blocked_submitters,
        "submitted": stats.submitted,
        "scheduled": stats.scheduled,
        "queued": stats.queued,
        "running": stats.running,
        "finished": stats.finished(),
        "retries": stats.retries,
    });
    for (outcome, count) in stats.outcomes() {
        counters[outcome.replace(' ', "_")] = count.into();
    }
    let recent = dump.recent_failures.iter().map(|(recent, ago)| {
        let mut recent = failure(recent);
        recent["ago"] = seconds(*ago).into();
        recent
    });
    json!({
        "name": dump.name,
        "taken_at": moment(dump.taken_at),
        "lifecycle": dump.lifecycle.to_string(),
        "settings": {
            "core_threads": bounded(limits.core_threads),
            "max_threads": bounded(limits.max_threads),
            "keep_alive": seconds(limits.keep_alive),
            "core_timeout": limits.core_timeout,
            "queue_capacity": bounded(limits.queue_capacity),
            "queue_before_growing": limits.queue_before_growing,
            "when_full": format!("{:?}", dump.when_full),
            "stall_after": seconds(dump.stall_after),
        },
        "problems": list(dump.health.problems(), |problem| json!({
            "kind": format!("{:?}", problem.kind),
            "description": problem.description,
        })),
        "stats": counters,
        "workers": list(&dump.workers, worker),
        "queue": list(&dump.queue, |tasks| json!({
            "submitted_at": tasks.submitted_at.to_string(),
            "count": tasks.count,
            "oldest": seconds(tasks.oldest),
        })),
        "jobs": list(&dump.jobs, job),
        "recent_failures": Value::from_iter(recent),
        "unread_failures": list(&dump.unread_failures, failure),
    })
}

fn worker(worker: &WorkerInfo) -> Value {
    let mut value = match &worker.state {
        WorkerState::Running { task: running, age, inline, blocked_on, cpu } => json!({
            "state": "running",
            "task": task(running),
            "age": seconds(*age),
            "inline": list(inline, task),
            "blocked_on": blocked_on.as_ref().map(|blocked_on| match blocked_on {
                BlockedOn::Task(awaited) => json!({ "task": task(awaited) }),
                BlockedOn::FullQueue(pool) => json!({ "full_queue": pool }),
            }),
            "cpu": cpu,
        }),
        WorkerState::Waiting => json!({ "state": "waiting" }),
        WorkerState::BetweenTasks { age } => {
            json!({ "state": "between_tasks", "age": seconds(*age) })
        }
        WorkerState::Terminated { reason, ago } => {
            json!({ "state": "terminated", "reason": reason.to_string(), "ago": seconds(*ago) })
        }
    };
    value["name"] = worker.name.as_str().into();
    value["thread_id"] = worker.thread_id.into();
    value["stack"] = worker.stack().map(stack).into();
    value
}

fn stack(stack: &Stack) -> Value {
    json!({
        "frames": list(&stack.frames, |frame| json!({ "function": frame.function, "place": frame.place })),
        "note": stack.note,
    })
}

fn job(status: &JobStatus) -> Value {
    json!({
        "name": status.job.name(),
        "submitted_at": status.job.submitted_at().to_string(),
        "state": status.state.to_string(),
        "stop_reason": status.stop_reason,
        "in_flight": status.in_flight,
        "overdue": status.overdue,
        "runs": status.runs,
        "failures": status.failures,
        "failures_in_a_row": status.failures_in_a_row,
        "missed_ticks": status.missed_ticks,
        "last_start": status.last_start.map(moment),
        "last_success": status.last_success.map(moment),
        "last_failure": status.last_failure.as_ref().map(failure),
        "next_run": status.next_run.map(moment),
        "shared": status.shared.as_ref().map(shared),
    })
}

fn shared(status: &SharedStatus) -> Value {
    json!({
        "replica": status.replica,
        "last_run": status.last_run.as_ref().map(|run| json!({
            "replica": run.replica,
            "token": run.token,
            "scheduled_at": moment(run.scheduled_at),
            "started_at": moment(run.started_at),
            "ended_at": run.outcome.as_ref().map(|_| moment(run.until)),
            "outcome": run.outcome.as_ref().map_or("running", RunOutcome::name),
            "message": run.outcome.as_ref().and_then(RunOutcome::message),
        })),
        "store_failure": status.store_failure.as_ref().map(failure),
    })
}

fn failure(failure: &Failure) -> Value {
    json!({
        "kind": format!("{:?}", failure.kind()),
        "task": failure.task_name(),
        "submitted_at": failure.submitted_at().to_string(),
        "worker": failure.worker(),
        "attempt": failure.attempt(),
        "message": failure.message(),
        "causes": Value::from_iter(failure.causes()),
        "panicked_at": failure.panic_location().map(ToString::to_string),
    })
}

fn task(task: &TaskInfo) -> Value {
    json!({ "name": task.name(), "submitted_at": task.submitted_at().to_string() })
}

fn list<T>(items: &[T], each: impl Fn(&T) -> Value) -> Value {
    items.iter().map(each).collect()
}

fn seconds(span: Duration) -> Option<f64> {
    (span != Duration::MAX).then_some(span.as_secs_f64())
}

fn moment(time: SystemTime) -> f64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
