//! Tasks that get no turn: in the queue, behind a key, or with a submitter at a full pool.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::time::Duration;

use super::{FindingId, Snapshot, id_of};
use crate::failure::FailureKind::QueueStuck;
use crate::failure::TaskInfo;
use crate::registry::{Activity, View};
use crate::time::Tick;
use crate::util::{Count, Site};

/// What the watchdog has seen of the waits. Times are in watched time.
#[derive(Default)]
pub(super) struct Waits {
    watched: Tick,
    standstill: Option<Standstill>,
    /// The call sites of the tasks that have started inline since the queue was last empty. Their
    /// entries may be tombstones, or be in line for the worker that waits for them.
    inline_sites: HashSet<Site>,
    /// When each wait outside the queue was first seen.
    held_back: HashMap<FindingId, Tick>,
}

/// Tasks are queued, and none is taken in turn.
struct Standstill {
    popped: u64,
    /// How many tasks have started inline, and since when.
    inline: (u64, Tick),
    /// For each other call site in the queue, when it was first seen and whether it was last time.
    /// A sweep moves entries, so their positions tell no age, and a single look can miss one.
    passed_over: HashMap<Site, (Tick, bool)>,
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
        self.inline_sites.extend(pool.workers().flat_map(View::take_inline_sites));
        if pool.core.queue.is_empty() {
            self.inline_sites.clear();
        }
        self.standstill = match (self.standstill.take(), queue_mark(pool)) {
            (Some(mut it), Some((popped, inline))) if it.popped == popped => {
                let has_missed = it.passed_over.values().any(|(_, is_there)| !is_there);
                if it.inline.0 != inline || has_missed {
                    it.inline = (inline, watched);
                    it.look_through_queue(pool, &self.inline_sites, watched);
                }
                Some(it)
            }
            (_, Some((popped, inline))) => {
                Some(Standstill { popped, inline: (inline, watched), passed_over: HashMap::new() })
            }
            // The count of queued tasks can be short while a task ends.
            (Some(mut it), None) => {
                it.passed_over.retain(|_, (_, is_there)| std::mem::take(is_there));
                (!it.passed_over.is_empty()).then_some(it)
            }
            (None, None) => None,
        };
        let behind_keys = behind_keys(pool).map(|(id, ..)| id);
        let since = |id| (id, self.held_back.get(&id).copied().unwrap_or(watched));
        self.held_back = behind_keys.chain(at_the_entrance(pool)).map(since).collect();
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
            starved.extend(age_of(id).filter(|_| !is_reported(thread)).map(|age| {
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
        starved
    }

    fn in_the_queue(&self, pool: &Snapshot<'_>) -> Option<Starved> {
        let (popped, inline) = queue_mark(pool)?;
        let standstill = self.standstill.as_ref().filter(|it| it.popped == popped)?;
        let id = (QueueStuck, 0, [popped; 2]);
        let passed_over = standstill.passed_over.iter().filter(|(_, (_, is_there))| *is_there);
        if let Some((since, site)) = passed_over.map(|(site, (since, _))| (*since, site)).min() {
            // A task that runs inline gives its worker back only to the task around it.
            let outermost = pool.workers().filter_map(|worker| worker.tasks().next());
            let age = self.long_ago(pool, since).filter(|_| !expects_a_worker(pool, outermost))?;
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

    fn long_ago(&self, pool: &Snapshot<'_>, since: Tick) -> Option<Duration> {
        Some(self.watched.since(since)).filter(|&age| age >= pool.core.registry().stall_after)
    }
}

impl Standstill {
    fn look_through_queue(&mut self, pool: &Snapshot<'_>, inline: &HashSet<Site>, watched: Tick) {
        let passed_over = &mut self.passed_over;
        passed_over
            .retain(|site, (_, is_there)| std::mem::take(is_there) && !inline.contains(site));
        let mut previous = None;
        pool.core.queue.inspect(pool.now, |site, _| {
            let is_repeat = previous.replace(site).is_some_and(|it| ptr::eq(it, site));
            if !is_repeat && !inline.contains(site) {
                passed_over.entry(site).or_insert((watched, true)).1 = true;
            }
        });
    }
}

/// While tasks are queued, how many have been taken in turn and how many have started inline.
fn queue_mark(pool: &Snapshot<'_>) -> Option<(u64, u64)> {
    let inline = pool.workers().map(|worker| worker.inline_starts).sum();
    let waits = pool.stats.queued > 0 && !pool.core.queue.is_empty();
    waits.then(|| (pool.core.queue.popped(), inline))
}

/// Whether the workers are only taking the time that their `tasks` were given. Tasks that may all
/// run for ever leave the queue no hope.
fn expects_a_worker<'t>(
    pool: &Snapshot<'_>,
    mut tasks: impl Iterator<Item = &'t TaskInfo>,
) -> bool {
    tasks.any(|task| task.stall_after.is_some() && !is_endless(task))
        && pool.workers().all(|worker| pool.overdue(worker).is_none())
}

/// Any other task ends in its time, or is reported itself.
fn is_endless(task: &TaskInfo) -> bool {
    task.stall_after == Some(Duration::MAX)
}

/// Each running task that may keep its key for ever, with the call site of the next in line.
fn behind_keys<'t>(
    pool: &'t Snapshot<'_>,
) -> impl Iterator<Item = (FindingId, &'t View, &'t TaskInfo, Site)> {
    let frames = pool.threads.iter().flat_map(|on| on.frames.iter().map(move |it| (on, it)));
    frames.filter_map(|(thread, frame)| match &frame.activity {
        Activity::Task(task, id) if is_endless(task) => {
            let next = pool.core.keys.next_behind_endless(*id)?;
            Some((id_of(QueueStuck, thread, frame), thread, task, next))
        }
        _ => None,
    })
}

/// The wait of the submitters, if any is blocked while every worker's task may run for ever.
fn at_the_entrance(pool: &Snapshot<'_>) -> Option<FindingId> {
    let is_hopeless = pool.stats.blocked_submitters > 0
        && pool.core.workers.is_saturated()
        && pool.workers().all(|worker| worker.tasks().next().is_some_and(is_endless));
    is_hopeless.then(|| (QueueStuck, 1, [pool.core.queue.popped(); 2]))
}
