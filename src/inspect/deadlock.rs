//! Finds tasks that join each other, in one pool or several.

use std::collections::HashMap;

use crate::pool::Core;
use crate::registry::{Activity, Blocked, TaskId};
use crate::util::{Line, PoolId};

/// A thread that is in a join with no timeout.
#[derive(Clone, PartialEq)]
pub(super) struct Join {
    pub(super) pool: PoolId,
    pub(super) thread: usize,
    /// The innermost task, which makes the call, and its pool.
    pub(super) task: String,
    serial: u64,
    awaited: TaskId,
}

/// Every cycle of the process, each join followed by the one that it waits on.
pub(super) fn cycles() -> Vec<Vec<Join>> {
    let mut cycles = look();
    // Threads are looked at one by one, so only a cycle that is still the same was ever there.
    let again = if cycles.is_empty() { Vec::new() } else { look() };
    cycles.retain(|cycle| again.contains(cycle));
    cycles
}

/// Each cycle begins at its thread with the lowest id.
fn look() -> Vec<Vec<Join>> {
    let (mut joins, mut held_up_by) = (Vec::new(), HashMap::new());
    for core in Core::all() {
        for view in core.registry().views() {
            let Some(Blocked::Joining(_, Some(awaited))) = view.blocked else { continue };
            let Some(task) = view.tasks().last() else { continue };
            for frame in &view.frames {
                if let Activity::Task(_, id) = frame.activity {
                    held_up_by.insert(id, joins.len());
                }
            }
            let task = format!("{task} in pool \"{}\"", Line(core.name()));
            let (pool, thread, serial) = (core.id, view.id(), view.frames[0].serial);
            joins.push(Join { pool, thread, task, serial, awaited });
        }
    }

    // Each join waits on one other at most, so following each chain once finds every cycle.
    let (mut cycles, mut visited) = (Vec::new(), vec![false; joins.len()]);
    for start in 0..joins.len() {
        let (mut chain, mut next) = (Vec::new(), Some(start));
        while let Some(index) = next.filter(|&index| !std::mem::replace(&mut visited[index], true))
        {
            chain.push(index);
            next = held_up_by.get(&joins[index].awaited).copied();
        }
        let cycle = chain.iter().skip_while(|&&index| Some(index) != next);
        let mut cycle = Vec::from_iter(cycle.map(|&index| joins[index].clone()));
        if let Some(lowest) = (0..cycle.len()).min_by_key(|&index| cycle[index].thread) {
            cycle.rotate_left(lowest);
            cycles.push(cycle);
        }
    }
    cycles
}
