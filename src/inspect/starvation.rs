//! Tasks that get no turn: in the queue, behind a key, or with a submitter at a full pool.

use std::collections::HashMap;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use super::{FindingId, Snapshot, id_of};
use crate::failure::FailureKind::QueueStuck;
use crate::failure::TaskInfo;
use crate::registry::{Activity, TaskId, View};
use crate::time::Tick;
use crate::util::{Count, Site};

/// A look through the queue holds it up, so there are only this many in each `stall_after`.
const LOOKS: u32 = 8;

/// What the watchdog has seen of the waits. Times are in watched time.
#[derive(Default)]
pub(super) struct Waits {
    watched: Tick,
    standstill: Option<Standstill>,
    /// When each wait outside the queue was first seen.
    held_back: HashMap<FindingId, Tick>,
}

/// Tasks are queued, and none is taken in turn.
struct Standstill {
    popped: u64,
    /// How many tasks have started inline, and since when.
    inline: (u64, Tick),
    /// The same, at the last look through the queue.
    looked: (u64, Tick),
    /// What that found of each batch.
    eldest: HashMap<usize, Eldest>,
}

/// What is left of the tasks that a batch had queued at some moment. It moves while they dwindle,
/// in whatever order. Later tasks that overtake them are no progress.
struct Eldest {
    /// In the order of the queue, and never empty.
    tasks: Vec<TaskId>,
    /// When they were first seen, or were last found to be fewer.
    since: Tick,
}

/// A wait that has lasted for the pool's `stall_after`.
pub(super) struct Starved {
    pub(super) id: FindingId,
    pub(super) age: Duration,
    pub(super) why: String,
}

impl Waits {
    pub(super) fn note(&mut self, pool: &Snapshot<'_>, watched: Tick) {
        self.watched = watched;
        let before = self.standstill.take();
        self.standstill = queue_mark(pool).map(|(popped, inline)| {
            let now = (inline, watched);
            let fresh = || Standstill { popped, inline: now, looked: now, eldest: HashMap::new() };
            let mut it = before.filter(|it| it.popped == popped).unwrap_or_else(fresh);
            if it.inline.0 != inline {
                it.inline = now;
            }
            let is_due = watched.since(it.looked.1) >= pool.core.registry().stall_after / LOOKS;
            if is_due && it.looked.0 != inline {
                it.looked = now;
                it.look_through_queue(pool, watched);
            }
            it
        });
        let behind_keys = behind_keys(pool).map(|(id, ..)| id);
        let since = |id| (id, self.held_back.get(&id).copied().unwrap_or(watched));
        let entrances = at_the_entrance(pool).into_iter().chain(for_a_place(pool));
        self.held_back = behind_keys.chain(entrances).map(since).collect();
    }

    /// When, in watched time, the waits behind futures need another look. No thread shows those.
    pub(super) fn next_look(&self, pool: &Snapshot<'_>) -> Tick {
        let threshold = pool.core.registry().stall_after;
        let next = |&since: &Tick| pool.next_look(since, threshold);
        self.held_back.values().map(next).min().unwrap_or(Tick::NEVER)
    }

    /// A task that `is_reported` on its thread speaks for those that it holds back.
    pub(super) fn starved(
        &self,
        pool: &Snapshot<'_>,
        is_reported: impl Fn(&View) -> bool,
    ) -> Vec<Starved> {
        let age_of = |id| self.long_ago(pool, *self.held_back.get(&id)?);
        let mut starved = Vec::from_iter(self.in_the_queue(pool));
        for (id, thread, holder, site) in behind_keys(pool) {
            starved.extend(age_of(id).filter(|_| !thread.is_some_and(&is_reported)).map(|age| {
                let wait = format!("a task from {site} waits for a key");
                let why =
                    format!("{wait} that {holder} has kept from others for at least {age:.1?}");
                Starved { id, age, why }
            }));
        }
        if starved.is_empty()
            && let Some(id) = at_the_entrance(pool)
            && let Some(age) = age_of(id)
            && !pool.workers().any(is_reported)
        {
            let submitters = Count(pool.stats.blocked_submitters as u64, "blocked submitter");
            let why = format!("it has had no room for at least {age:.1?}, and has {submitters}");
            starved.push(Starved { id, age, why });
        }
        if let Some(id) = for_a_place(pool)
            && let Some(age) = age_of(id)
        {
            let calls = Count(pool.core.futures.waiting() as u64, "call");
            let why = format!(
                "futures that may run for ever have filled its `future_capacity` for at least \
                 {age:.1?}, and it has {calls} of `reserve` waiting"
            );
            starved.push(Starved { id, age, why });
        }
        starved
    }

    fn in_the_queue(&self, pool: &Snapshot<'_>) -> Option<Starved> {
        let (popped, inline) = queue_mark(pool)?;
        let standstill = self.standstill.as_ref().filter(|it| it.popped == popped)?;
        let id = (QueueStuck, 0, [popped; 2]);
        if let Some((site, age)) = self.passed_over(pool, standstill) {
            let wait = format!("a task from {site} has not started for at least {age:.1?}");
            return Some(Starved { id, age, why: format!("{wait}, while others ran inline") });
        }
        let age = self.long_ago(pool, standstill.inline.1)?;
        let is_stuck = standstill.inline.0 == inline
            && !expects_a_worker(pool, pool.workers().flat_map(View::tasks));
        is_stuck.then(|| {
            let tasks = Count(pool.stats.queued, "task");
            let busy = pool.workers().filter_map(View::outermost).count();
            let busy = Count(busy as u64, "busy worker");
            let why =
                format!("none of its {tasks} has started for at least {age:.1?}, behind {busy}");
            Starved { id, age, why }
        })
    }

    /// A task that is still queued, and whose batch has long stood still while others ran inline.
    fn passed_over(
        &self,
        pool: &Snapshot<'_>,
        standstill: &Standstill,
    ) -> Option<(Site, Duration)> {
        let is_starved = |eldest: &&Eldest| {
            // A task that began later has overtaken them, and so is no reason for their wait.
            let waited = self.watched.since(eldest.since);
            let frames = pool.workers().flat_map(|worker| worker.frames.iter().enumerate());
            let ahead = frames.filter(|(depth, frame)| *depth == 0 || frame.age >= waited);
            standstill.looked.1.since(eldest.since) >= pool.core.registry().stall_after
                && !expects_a_worker(pool, ahead.filter_map(|(_, frame)| frame.task()))
        };
        let starved = standstill.eldest.iter().filter(|(_, eldest)| is_starved(eldest));
        let (&batch, eldest) = starved.min_by_key(|&(batch, eldest)| (eldest.since, batch))?;
        let mut found = None;
        _ = pool.core.queue.live(|site, task| {
            found = (task.batch == batch).then_some((site, task.id));
            if found.is_some() { Break(()) } else { Continue(()) }
        });
        let (site, _) = found.filter(|(_, id)| eldest.tasks.contains(id))?;
        Some((site, self.watched.since(eldest.since)))
    }

    fn long_ago(&self, pool: &Snapshot<'_>, since: Tick) -> Option<Duration> {
        Some(self.watched.since(since)).filter(|&age| age >= pool.core.registry().stall_after)
    }
}

impl Standstill {
    fn look_through_queue(&mut self, pool: &Snapshot<'_>, watched: Tick) {
        let (mut live, mut batches) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        _ = pool.core.queue.live(|_, task| {
            live.push(task);
            Continue(())
        });
        for run in live.chunk_by(|one, next| one.batch == next.batch) {
            batches.entry(run[0].batch).or_default().extend(run.iter().map(|task| task.id));
        }
        let eldest = |(batch, mut tasks): (usize, Vec<TaskId>)| {
            let mut since = watched;
            if let Some(before) = self.eldest.get(&batch) {
                // The queue keeps its order, so what is left of them is at the front.
                let mut known = before.tasks.iter();
                let left = tasks.iter().take_while(|&id| known.any(|it| it == id)).count();
                tasks.truncate(if left > 0 { left } else { usize::MAX });
                since = if left == before.tasks.len() { before.since } else { watched };
            }
            (batch, Eldest { tasks, since })
        };
        self.eldest = batches.into_iter().map(eldest).collect();
    }
}

/// While tasks are queued, how many have been taken in turn and how many have started inline.
fn queue_mark(pool: &Snapshot<'_>) -> Option<(u64, u64)> {
    let inline = pool.workers().map(|worker| worker.inline_starts).sum();
    let waits = !pool.core.queue.is_empty() && pool.core.queue.live(|_, _| Break(())).is_break();
    waits.then(|| (pool.core.queue.popped(), inline))
}

/// Whether the workers are only taking the time that their `tasks` were given. Tasks that may all
/// run for ever leave the queue no hope.
fn expects_a_worker<'t>(
    pool: &Snapshot<'_>,
    mut tasks: impl Iterator<Item = &'t TaskInfo>,
) -> bool {
    tasks.any(|task| task.stall_after.is_some() && !task.is_endless())
        && pool.workers().all(|worker| pool.overdue(worker).is_none())
}

/// Each running task that may keep its key for ever, with its thread unless it is a future, and the
/// call site of the next in line.
fn behind_keys<'t>(
    pool: &'t Snapshot<'_>,
) -> impl Iterator<Item = (FindingId, Option<&'t View>, TaskInfo, Site)> {
    let frames = pool.threads.iter().flat_map(|on| on.frames.iter().map(move |it| (on, it)));
    let closures = frames.filter_map(|(thread, frame)| match &frame.activity {
        Activity::Task(task, id) if task.is_endless() => {
            let next = pool.core.keys.next_behind_endless(*id)?;
            Some((id_of(QueueStuck, thread, frame), Some(thread), task.clone(), next))
        }
        _ => None,
    });
    let futures = pool.core.keys.behind_endless_futures().into_iter();
    closures.chain(
        futures.map(|(holder, spell, next)| ((QueueStuck, 3, [spell; 2]), None, holder, next)),
    )
}

/// The wait of the submitters, if any is blocked while every worker's task may run for ever.
fn at_the_entrance(pool: &Snapshot<'_>) -> Option<FindingId> {
    let is_hopeless = pool.stats.blocked_submitters > 0
        && pool.core.workers.is_saturated()
        && pool.workers().all(|worker| worker.tasks().next().is_some_and(TaskInfo::is_endless));
    is_hopeless.then(|| (QueueStuck, 1, [pool.core.queue.popped(); 2]))
}

/// The wait of the calls of `reserve`, if there is any while every future may run for ever.
fn for_a_place(pool: &Snapshot<'_>) -> Option<FindingId> {
    let futures = &pool.core.futures;
    let is_hopeless = futures.waiting() > 0
        && !pool.cohorts.is_empty()
        && pool.cohorts.iter().all(|cohort| cohort.oldest.info().is_endless());
    is_hopeless.then(|| futures.left_if_full())?.map(|left| (QueueStuck, 4, [left; 2]))
}
