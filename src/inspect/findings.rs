//! What is wrong with a pool right now. The watchdog reports it, and `health` returns it.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::workers::{Activity, Observed};
use super::{WorkerState, all_pools};
use crate::failure::{Cause, Failure, FailureKind, Origin, Span, TaskInfo};
use crate::pool::Core;
use crate::task::{Blocked, Owner};
use crate::time::Tick;
use crate::util::role::PoolId;
use crate::util::text::{Count, Line};

/// A task that a shutdown has waited this long for is holding it up.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

/// Tells one spell of trouble from the next: its kind, its desk and that desk's turn.
pub(super) type FindingId = (FailureKind, usize, u64);

pub(super) struct Finding {
    pub(super) id: FindingId,
    /// How long it has lasted.
    pub(super) age: Duration,
    pub(super) failure: Failure,
    pub(super) worker: Option<Arc<Observed>>,
    /// False for a cycle of joins that another pool in it reports.
    pub(super) is_ours_to_report: bool,
}

pub(super) fn find(shared: &Core, now: Tick) -> Vec<Finding> {
    let roster = shared.roster.lock();
    let workers = Observed::all(&roster, now);
    let shutting_down_for = roster.shutdown_began.map(|began| now.since(began));
    let queue_still = roster.queue_still.filter(|&(popped, _)| popped == shared.lanes.popped());
    drop(roster);

    let busy =
        workers.iter().filter(|worker| !matches!(worker.info.state, WorkerState::Waiting)).count();
    let (mut findings, joins) = (Vec::new(), OnceCell::new());
    for worker in workers.into_iter().map(Arc::new) {
        let about_worker = |(age, failure): (Duration, Failure)| Finding {
            id: (failure.kind(), Arc::as_ptr(&worker.desk).addr(), worker.turn),
            age,
            failure: failure.on_worker(&worker.info.name.as_str().into()),
            worker: Some(Arc::clone(&worker)),
            is_ours_to_report: true,
        };
        let troubles =
            [stall(shared, &worker), held_up_shutdown(shared, &worker, shutting_down_for)];
        findings.extend(troubles.into_iter().flatten().map(about_worker));
        if let Some((trouble, is_ours_to_report)) = deadlock(shared, &worker, &joins) {
            findings.push(Finding { is_ours_to_report, ..about_worker(trouble) });
        }
    }
    findings.extend(
        queue_still.and_then(|(popped, since)| stuck_queue(shared, popped, now.since(since), busy)),
    );
    findings
}

fn about_task(shared: &Core, task: &TaskInfo, kind: FailureKind, why: String) -> Failure {
    shared
        .outcomes
        .reporter
        .failure(Origin::of_task(task.clone(), Span::default()), Cause::new(kind, why))
}

fn about_pool(shared: &Core, culprit: &'static str, kind: FailureKind, why: String) -> Failure {
    let reporter = &shared.outcomes.reporter;
    reporter.failure(reporter.own_origin(), Cause::new(kind, why)).blaming(culprit)
}

fn stall(shared: &Core, worker: &Observed) -> Option<(Duration, Failure)> {
    let (age, failure) = match &worker.info.state {
        state @ WorkerState::Running { task, age, .. }
            if *age >= task.stall_after.unwrap_or(shared.stall_after) =>
        {
            let why = format!("it began at least {age:.1?} ago{}", Activity(state));
            (age, about_task(shared, task, FailureKind::Stalled, why))
        }
        WorkerState::BetweenTasks { age } if *age >= shared.stall_after => {
            let why = format!("it began at least {age:.1?} ago");
            (age, about_pool(shared, "a hook, destructor or logger", FailureKind::Stalled, why))
        }
        _ => return None,
    };
    Some((*age, failure.followed_by("it keeps its worker, and is reported again at twice the age")))
}

fn held_up_shutdown(
    shared: &Core,
    worker: &Observed,
    shutting_down_for: Option<Duration>,
) -> Option<(Duration, Failure)> {
    let state @ WorkerState::Running { task, age, .. } = &worker.info.state else { return None };
    let waited = shutting_down_for?.min(*age);
    (waited >= SHUTDOWN_PATIENCE && shared.stall_after != Duration::MAX).then(|| {
        let why = format!("the pool has waited at least {waited:.1?} for it{}", Activity(state));
        let failure = about_task(shared, task, FailureKind::ShutdownHeldUp, why);
        (
            waited,
            failure.followed_by("the shutdown waits on; `close` would give up after its grace"),
        )
    })
}

fn stuck_queue(shared: &Core, popped: u64, age: Duration, busy: usize) -> Option<Finding> {
    let queued =
        (age >= shared.stall_after).then(|| shared.stats().queued).filter(|&queued| queued > 0)?;
    let (tasks, workers) = (Count(queued, "task"), Count(busy as u64, "busy worker"));
    let why = format!("none of its {tasks} has started for at least {age:.1?}, behind {workers}");
    let failure = about_pool(shared, "the queue", FailureKind::QueueStuck, why);
    let failure = failure.followed_by("the tasks wait on; a dump shows what the workers are doing");
    Some(Finding {
        id: (FailureKind::QueueStuck, 0, popped),
        age,
        failure,
        worker: None,
        is_ours_to_report: true,
    })
}

/// A worker of any pool that is in a join with no timeout.
#[derive(Clone)]
struct Join {
    pool: PoolId,
    desk: usize,
    turn: u64,
    awaited: usize,
    description: String,
}

/// Each join, by the tasks that it keeps from finishing.
type Joins = HashMap<usize, Join>;

/// Each pool in a cycle finds it once, at its worker with the lowest address, so that all of them
/// are unhealthy. Only the lowest of all reports it, which is what the flag says.
fn deadlock(
    shared: &Core,
    worker: &Observed,
    joins: &OnceCell<Joins>,
) -> Option<((Duration, Failure), bool)> {
    let WorkerState::Running { task, age, blocked_on: Some(_), inline, .. } = &worker.info.state
    else {
        return None;
    };
    let me = Arc::as_ptr(&worker.desk).addr();
    let cycle = cycle_through(me, joins.get_or_init(all_joins))
        .filter(|cycle| cycle.iter().all(|join| join.desk >= me || join.pool != cycle[0].pool))?;
    // Workers are looked at one by one, so only a cycle that is still the same was ever there.
    let links = |cycle: &[&Join]| {
        cycle.iter().map(|join| (join.desk, join.turn, join.awaited)).collect::<Vec<_>>()
    };
    cycle_through(me, &all_joins()).filter(|again| links(again) == links(&cycle))?;

    let others = cycle[1..].iter().map(|join| format!("{}, which waits on ", join.description));
    let why = format!("it waits on {}this task", others.collect::<String>());
    let failure = about_task(shared, inline.last().unwrap_or(task), FailureKind::Deadlocked, why);
    let failure = failure.followed_by("none of them can ever finish, and each keeps its worker");
    Some(((*age, failure), cycle.iter().all(|join| join.desk >= me)))
}

fn all_joins() -> Joins {
    let mut joins = Joins::new();
    for pool in all_pools() {
        for member in &pool.roster.lock().members {
            let view = member.desk.seat.view();
            if let (Some(Blocked::Joining { awaited: Some(awaited), .. }), Some(task)) =
                (view.blocked, view.tasks.last())
            {
                let description = format!("{task} in pool \"{}\"", Line(pool.name()));
                let join = Join {
                    pool: pool.id(),
                    desk: Arc::as_ptr(&member.desk).addr(),
                    turn: view.turn,
                    awaited,
                    description,
                };
                joins.extend(view.identities.into_iter().map(|identity| (identity, join.clone())));
            }
        }
    }
    joins
}

fn cycle_through(desk: usize, joins: &Joins) -> Option<Vec<&Join>> {
    let mut cycle = vec![joins.values().find(|join| join.desk == desk)?];
    while cycle.len() <= joins.len() {
        match joins.get(&cycle.last()?.awaited)? {
            next if next.desk == desk => return Some(cycle),
            next => cycle.push(next),
        }
    }
    None
}
