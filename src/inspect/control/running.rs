//! Finding a running task for an operator, and cancelling it.
//!
//! A name or a worker may mean another task a moment later. So a task that is found gets a number,
//! which is never given again, and a cancel takes only that. It goes when the attempt ends, unless
//! the task had already failed one: then it lasts as long as the task.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::failure::TaskInfo;
use crate::inspect::{Snapshot, at_least};
use crate::pool::{Core, dispatch};
use crate::task::{Stop, TaskRef};
use crate::util::{Line, fence};

const MOST_SHOWN: usize = 20;

#[derive(Default)]
pub(super) struct Found {
    pub(super) count: usize,
    /// The id and a description of the first few.
    pub(super) first: Vec<(String, String)>,
}

impl Found {
    fn add(&mut self, number: u64, task: &TaskInfo, place: &str, pool: &Core, age: Duration) {
        self.count += 1;
        if self.first.len() < MOST_SHOWN {
            let text =
                format!("{task}, {place} in pool \"{}\"{}", Line(pool.name()), at_least(age));
            self.first.push((format!("@{number}"), text));
        }
    }

    /// Returns those of `tasks` that may be shown, and only counts the rest. There may be a million,
    /// and each number takes memory.
    fn first_of(&mut self, mut tasks: Vec<TaskRef>) -> Vec<TaskRef> {
        self.count += tasks.drain(tasks.len().min(MOST_SHOWN)..).count();
        tasks
    }
}

/// Finds the tasks that have `wanted` as their name, thread, call site or id.
pub(super) fn find(pools: &[Arc<Core>], wanted: &str) -> Found {
    let mut found = Found::default();
    pools.iter().for_each(|pool| find_in(pool, wanted, &mut found));
    found
}

fn find_in(pool: &Core, wanted: &str, found: &mut Found) {
    let wanted_number = number_in(wanted);
    // Holding them keeps their ids from going to other tasks.
    let retried = pool.retried.all().into_iter().map(|task| (task.state().id(), task));
    let retried = HashMap::<_, _>::from_iter(retried);
    let lasting_number = |id| pool.retried.number(retried.get(&id)?, fresh_number);
    let mut waiting = retried.clone();
    waiting.retain(|_, task| is(&task.info(), wanted));

    for status in pool.registry().statuses() {
        let thread = status.name();
        for (number, task, id, age) in status.number_tasks(fresh_number) {
            // A retried task is listed once, even if it has moved to a later worker meanwhile.
            let is_named =
                is(&task, wanted) && (waiting.remove(&id).is_some() || !retried.contains_key(&id));
            if is_named || wanted_number == Some(number) || is_shown_as(&thread, wanted) {
                let place = format!("on {}", Line(&thread));
                found.add(lasting_number(id).unwrap_or(number), &task, &place, pool, age);
            }
        }
    }

    let mut futures = pool.futures.all();
    futures.retain(|future| is(&future.info(), wanted));
    futures.iter().for_each(|future| _ = waiting.remove(&future.state().id()));
    futures.extend(wanted_number.and_then(|number| pool.futures.numbered(number)));
    let now = Snapshot::of(pool).watched;
    for future in found.first_of(futures) {
        let (number, since) = pool.futures.number(&future, fresh_number).unzip();
        if let Some(number) = lasting_number(future.state().id()).or(number) {
            let age = since.flatten().map_or(Duration::ZERO, |since| now.since(since));
            found.add(number, &future.info(), "a future", pool, age);
        }
    }

    let mut waiting = Vec::from_iter(waiting.into_values());
    waiting.extend(wanted_number.and_then(|number| pool.retried.numbered(number)));
    for task in found.first_of(waiting) {
        if let Some(number) = pool.retried.number(&task, fresh_number) {
            found.add(number, &task.info(), "being retried", pool, Duration::ZERO);
        }
    }
}

/// Asks the task that has this id to stop, if it still runs in `pool`.
pub(super) fn cancel(pool: &Core, id: &str) -> Option<TaskInfo> {
    let number = number_in(id)?;
    let Some(task) = pool.futures.numbered(number).or_else(|| pool.retried.numbered(number)) else {
        return cancel_frame(pool, number);
    };
    task.state().cancel_for_operator().then_some(())?;
    // Pairs with the fence of a task that is let go for a retry, and then looks for a cancel.
    fence(Ordering::SeqCst);
    dispatch::give_up(pool, task.clone(), &Stop::Operator.cause());
    pool.env.interrupts.wake_for_operator(task.state().id());
    task.wake_driver();
    // The watchdog goes by the frame, to tell whether a closure ignores the request.
    let statuses = pool.registry().statuses();
    let mut frames = statuses.iter().flat_map(|status| status.number_tasks(fresh_number));
    frames.find(|it| it.2 == task.state().id()).and_then(|(number, ..)| cancel_frame(pool, number));
    Some(task.info())
}

/// A running closure may have no cell, and then its frame is all that there is to mark.
fn cancel_frame(pool: &Core, number: u64) -> Option<TaskInfo> {
    let (task, id) = pool.registry().statuses().iter().find_map(|it| it.cancel(number))?;
    pool.env.interrupts.wake_for_operator(id);
    Some(task)
}

/// A call site may lack its column.
fn is(task: &TaskInfo, wanted: &str) -> bool {
    let site = task.submitted_at();
    let is_place = |it: &str| {
        it == format!(":{}", site.line()) || it == format!(":{}:{}", site.line(), site.column())
    };
    task.name().is_some_and(|name| is_shown_as(name, wanted))
        || wanted.trim().strip_prefix(site.file()).is_some_and(is_place)
}

/// An operator may have copied the name with its escapes, or with space around it.
fn is_shown_as(name: &str, wanted: &str) -> bool {
    name == wanted || Line(name).to_string() == wanted.trim()
}

fn number_in(id: &str) -> Option<u64> {
    id.trim().strip_prefix('@')?.parse().ok()
}

/// They begin anywhere, so that one from before a restart is unlikely to mean anything.
fn fresh_number() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| fastrand::u64(100_000..900_000).into());
    NEXT.fetch_add(1, Ordering::Relaxed)
}
