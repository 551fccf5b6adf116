//! Finding a running task for an operator, and cancelling it.
//!
//! A name or a worker may mean another task a moment later. So a task that is found gets a number,
//! which is never given again, and a cancel takes only that. It goes when the attempt ends or, for a
//! task that is being retried, with the last attempt.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::failure::TaskInfo;
use crate::inspect::{Snapshot, at_least};
use crate::pool::{Core, dispatch};
use crate::task::{PollState, Stop, TaskRef};
use crate::util::{Deadline, Line, fence};

const MOST_SHOWN: usize = 20;
/// How long a cancel waits for a task that is passing from one attempt to the next.
const PATIENCE: Duration = Duration::from_secs(1);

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
}

/// Finds the tasks that have `wanted` as their name, thread, call site or id.
pub(super) fn find(pools: &[Arc<Core>], wanted: &str) -> Found {
    let (mut found, wanted_number) = (Found::default(), number_in(wanted));
    for pool in pools {
        let mut retried = pool.retried.all();
        retried.retain(|(task, number)| {
            (number.is_some() && *number == wanted_number) || is(&task.info(), wanted)
        });
        for (task, _) in &retried {
            if let Some(number) = pool.retried.number(task, fresh_number) {
                found.add(number, &task.info(), "being retried", pool, Duration::ZERO);
            }
        }
        let retried_ids = HashSet::<_>::from_iter(retried.iter().map(|(it, _)| it.state().id()));
        for status in pool.registry().statuses() {
            let thread = status.name();
            for (number, task, id, age) in status.number_tasks(fresh_number) {
                let is_wanted = wanted_number == Some(number)
                    || is_shown_as(&thread, wanted)
                    || is(&task, wanted);
                if is_wanted && !retried_ids.contains(&id) {
                    found.add(number, &task, &format!("on {}", Line(&thread)), pool, age);
                }
            }
        }
        let mut futures = pool.futures.all();
        futures.retain(|it| is(&it.info(), wanted) && !retried_ids.contains(&it.state().id()));
        futures.extend(wanted_number.and_then(|number| pool.futures.numbered(number, |_| ())));
        // There may be a million, and each number takes memory.
        found.count += futures.drain(futures.len().min(MOST_SHOWN)..).count();
        let now = Snapshot::of(pool).watched;
        for future in futures {
            if let Some((number, since)) = pool.futures.number(&future, fresh_number) {
                let age = since.map_or(Duration::ZERO, |since| now.since(since));
                found.add(number, &future.info(), "a future", pool, age);
            }
        }
    }
    found
}

/// Asks the task that has this id to stop, if it still runs in `pool`.
pub(super) fn cancel(pool: &Core, id: &str) -> Option<TaskInfo> {
    let number = number_in(id)?;
    if let Some(future) = pool.futures.numbered(number, PollState::cancel_for_operator) {
        wake_future(pool, &future);
        return Some(future.info());
    }
    if let Some((task, _)) = pool.retried.all().into_iter().find(|it| it.1 == Some(number)) {
        return cancel_retried(pool, &task).then(|| task.info());
    }
    cancel_frame(pool, number)
}

fn wake_future(pool: &Core, future: &TaskRef) {
    pool.env.interrupts.wake_for_operator(future.state().id());
    future.wake_driver();
}

fn cancel_frame(pool: &Core, number: u64) -> Option<TaskInfo> {
    let (task, id) = pool.registry().statuses().iter().find_map(|it| it.cancel(number))?;
    pool.env.interrupts.wake_for_operator(id);
    Some(task)
}

/// Settles `task` if it waits, and otherwise asks its attempt to stop. Returns whether it has.
fn cancel_retried(pool: &Core, task: &TaskRef) -> bool {
    let give_up = || dispatch::give_up(pool, task.clone(), &Stop::Operator.cause());
    if let Some(polls) = task.polls().filter(|_| !task.state().is_done()) {
        polls.cancel_for_operator();
        // Pairs with the fence of a task that is let go for a retry, and then looks for a cancel.
        fence(Ordering::SeqCst);
        give_up();
        wake_future(pool, task);
        return true;
    }
    let cancel_attempt = || {
        let statuses = pool.registry().statuses();
        let mut running = statuses.iter().flat_map(|status| status.number_tasks(fresh_number));
        cancel_frame(pool, running.find(|&(_, _, id, _)| id == task.state().id())?.0)
    };
    let by = Deadline::after(PATIENCE);
    while !task.state().is_done() && !by.has_passed() {
        if give_up() || cancel_attempt().is_some() {
            return true;
        }
        std::thread::yield_now();
    }
    false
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
