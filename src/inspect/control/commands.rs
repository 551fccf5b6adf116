//! What a client of the control socket can ask.

use std::sync::Arc;

use super::{Request, running};
use crate::inspect::json::{self, ToValue, Value};
use crate::inspect::{Dump, Stacks};
use crate::job::Job;
use crate::pool::{Core, Limits, scaling};

pub(super) fn run(request: Request) -> Result<Value, String> {
    match &*request.text("command")? {
        "dump" => dump(&request),
        "resize" => resize(&request),
        "job" => job(&request),
        "find" => find(&request),
        "cancel" => cancel(&request),
        other => Err(format!("there is no command {other:?}")),
    }
}

/// `{"command": "dump", "stacks": "none" | "blocked" | "all", "awaits": BOOL}`
///
/// `awaits` gets the stacks of futures even with those of no thread. It is a field of its own,
/// which an older library ignores.
fn dump(request: &Request) -> Result<Value, String> {
    let stacks = match request.optional_text("stacks")?.as_deref() {
        Some("none") => Stacks::None,
        Some("blocked") | None => Stacks::Blocked,
        Some("all") => Stacks::All,
        Some(bad) => return Err(format!("stacks is {bad:?}, but must be none, blocked or all")),
    };
    let awaits = request.flag("awaits")?;
    let (mut pools, mut rendered) = (Vec::new(), Vec::new());
    for pool in pools_named(request)? {
        let dump = Dump::with_awaits(&pool, stacks, awaits);
        let (count, total) = pool.sampler.totals();
        let sampled = json::Sampled::new(count, total.wait, total.run);
        pools.push(json::Pool::new(&dump, Some(sampled)));
        rendered.push(dump.to_string());
    }
    Ok(json::Snapshot::new(pools, rendered.join("\n\n")).to_value())
}

/// `{"command": "resize", "pool": NAME, "core": N, "max": N, "queue_capacity": N}`, any of the
/// numbers.
fn resize(request: &Request) -> Result<Value, String> {
    let (core, max) = (request.number("core")?, request.number("max")?);
    let capacity = request.number("queue_capacity")?;
    let pools = pools_named(request)?;
    let [pool] = &pools[..] else {
        return Err(format!("name one of the process's {} pools: {}", pools.len(), names(&pools)));
    };
    let changed = scaling::reconfigure(pool, |limits| {
        limits.core_threads = core.unwrap_or(limits.core_threads);
        limits.max_threads = max.unwrap_or(limits.max_threads);
        limits.queue_capacity = capacity.unwrap_or(limits.queue_capacity);
    });
    changed.map_err(|error| error.to_string())?;
    let Limits { core_threads, max_threads, queue_capacity, .. } = pool.workers.limits();
    let change = format!("now has core {core_threads}, max {max_threads}, queue {queue_capacity}");
    notice(pool, &format!("{change}, by way of the control socket"));
    Ok(Value::String(format!("pool {:?} {change}", pool.name())))
}

/// `{"command": "job", "action": "pause" | "resume" | "run", "name": NAME, "pool": NAME}`
fn job(request: &Request) -> Result<Value, String> {
    let (name, action) = (&*request.text("name")?, &*request.text("action")?);
    let pools = pools_named(request)?;
    let with_status = |pool| Job::all_of(pool).into_iter().map(move |it| (pool, it.status(), it));
    let jobs = Vec::from_iter(pools.iter().map(Arc::as_ref).flat_map(with_status));
    let named = Vec::from_iter(jobs.iter().filter(|(_, it, _)| it.job.name() == Some(name)));
    let (pool, status, job) = match named[..] {
        [only] => only,
        [] => {
            let known = Vec::from_iter(jobs.iter().filter_map(|(_, it, _)| it.job.name()).take(20));
            return Err(format!("there is no job {name:?}; there are {known:?}"));
        }
        _ => return Err(format!("{} pools have a job {name:?}; name one", named.len())),
    };
    let done = match action {
        _ if status.stop_reason.is_some() => return Err(format!("job {name:?} has stopped")),
        "pause" => (job.pause(), "was paused").1,
        "resume" => (job.resume(), "was resumed").1,
        "run" if job.run_now() => "was asked to run",
        "run" => {
            return Err(format!("job {name:?} is running, and skips what it is asked meanwhile"));
        }
        other => return Err(format!("action is {other:?}, but must be pause, resume or run")),
    };
    notice(pool, &format!("had a request on the control socket: {} {done}", status.job));
    Ok(Value::String(format!("job {name:?} {done}")))
}

/// `{"command": "find", "task": NAME | WORKER | CALL_SITE | ID, "pool": NAME}`
///
/// The reply has the `count` of the running tasks that match, and the first few as `tasks`.
fn find(request: &Request) -> Result<Value, String> {
    let found = running::find(&pools_named(request)?, &request.text("task")?);
    let shown =
        |(id, text)| Value::Object(vec![("id", Value::String(id)), ("text", Value::String(text))]);
    let tasks = Vec::from_iter(found.first.into_iter().map(shown));
    Ok(Value::Object(vec![("count", found.count.to_value()), ("tasks", Value::Array(tasks))]))
}

/// `{"command": "cancel", "id": ID, "pool": NAME}`, with an id from `find`.
fn cancel(request: &Request) -> Result<Value, String> {
    let (id, pools) = (&*request.text("id")?, pools_named(request)?);
    let cancelled = pools.iter().find_map(|pool| Some((pool, running::cancel(pool, id)?)));
    let (pool, task) =
        cancelled.ok_or_else(|| format!("{id:?} is not running now, so nothing was cancelled"))?;
    let done = format!("{}{task} was asked to stop", if task.periodic { "a run of " } else { "" });
    notice(pool, &format!("had a request on the control socket: {done}"));
    Ok(Value::String(done))
}

/// Tells the pool's reporter of a change.
fn notice(pool: &Core, message: &str) {
    pool.reporter().notice(&pool.reporter().own_origin(), || message);
}

/// The pools of the name that the request gives, or all if it gives none.
fn pools_named(request: &Request) -> Result<Vec<Arc<Core>>, String> {
    let pools = Core::all();
    let Some(name) = request.optional_text("pool")? else { return Ok(pools) };
    let named: Vec<_> = pools.iter().filter(|pool| pool.name() == name).cloned().collect();
    if named.is_empty() {
        return Err(format!("there is no pool {name:?}; there are {}", names(&pools)));
    }
    Ok(named)
}

fn names(pools: &[Arc<Core>]) -> String {
    format!("{:?}", Vec::from_iter(pools.iter().map(|pool| pool.name())))
}
