//! Finding a running task for an operator, and cancelling it.
//!
//! A name or a worker may mean another task a moment later. So a task that is found gets a number,
//! which goes when its attempt or its wait for the next ends, and a cancel takes only that.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use crate::failure::TaskInfo;
use crate::inspect::{Snapshot, at_least};
use crate::pool::{Core, dispatch};
use crate::task::{PollState, Stop, TaskRef};
use crate::util::Line;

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
}

/// Finds the tasks that have `wanted` as their name, thread, call site or id.
pub(super) fn find(pools: &[Arc<Core>], wanted: &str) -> Found {
    let (mut found, wanted_number) = (Found::default(), number_in(wanted));
    for pool in pools {
        for status in pool.registry().statuses() {
            let thread = status.name();
            for (number, task, age) in status.number_tasks(fresh_number) {
                if wanted_number == Some(number)
                    || is_shown_as(&thread, wanted)
                    || is(&task, wanted)
                {
                    found.add(number, &task, &format!("on {}", Line(&thread)), pool, age);
                }
            }
        }
        for (number, task) in between_attempts(pool) {
            let task = task.info();
            if wanted_number == Some(number) || is(&task, wanted) {
                found.add(number, &task, "between attempts", pool, Duration::ZERO);
            }
        }
        let mut futures = pool.futures.all();
        futures.retain(|future| is(&future.info(), wanted));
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
        pool.env.interrupts.wake_for_operator(future.state().id());
        future.wake_driver();
        return Some(future.info());
    }
    if let Some((task, id)) = pool.registry().statuses().iter().find_map(|it| it.cancel(number)) {
        pool.env.interrupts.wake_for_operator(id);
        return Some(task);
    }
    let (_, task) = between_attempts(pool).find(|&(other, _)| other == number)?;
    dispatch::give_up(pool, task.clone(), &Stop::Operator.cause()).then(|| task.info())
}

/// The tasks that wait for a retry. Nothing has room for their numbers, which are therefore made
/// from the task and its time, and have 15 digits so as not to meet those of [`fresh_number`].
fn between_attempts(pool: &Core) -> impl Iterator<Item = (u64, TaskRef)> {
    static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    const LEAST: u64 = 10_u64.pow(14);
    let number = |due: u64, task| LEAST + SEED.hash_one((due, task)) % (9 * LEAST);
    let retries = pool.timers.retries().into_iter();
    retries.map(move |(due, task)| (number(due.0, task.state().id()), task))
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
