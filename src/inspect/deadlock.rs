//! Finds cycles of waits that have no timeout, in one pool or several.
//!
//! Sleeping threads and what they need are the nodes of a graph. Each node is stuck if enough of
//! what it depends on is: a scope with one of its tasks, a group with all of them, a queued task
//! with all the workers, a submitter with as many tasks as the pool has places, and a wait for a
//! whole pool with any thread that works for it. All are taken to be stuck, and freed in turn by
//! whatever can move. What remains never will.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use crate::failure::TaskInfo;
use crate::pool::{Core, Lifecycle, WhenFull, shutdown};
use crate::registry::{Activity, Need, Role, Sleep, Until, View};
use crate::time::on_clock_thread;
use crate::util::{Deadline, Line, PoolId};

/// How long a look waits in all for threads that were woken in vain. The clock thread has timers to
/// fire, and will look again.
const PATIENCE: Duration = Duration::from_millis(250);
const CLOCKS_PATIENCE: Duration = Duration::from_millis(2);

/// A thread in a cycle.
#[derive(Clone)]
pub(super) struct Waiter {
    pub(super) pool: PoolId,
    pub(super) thread: usize,
    /// With the count of tasks that it has run inline. While both last, it has done nothing.
    sleep: (Sleep, u64),
    /// The innermost task, which makes the call, and the name of its pool.
    task: (Option<TaskInfo>, Arc<str>),
    /// What it needs that the next thread holds, unless that is a task of that thread.
    through: Vec<(Need, Arc<str>)>,
}

/// What the first thread of `cycle` waits on, and so on round to itself.
pub(super) fn describe(cycle: &[Waiter]) -> String {
    let step = |(index, waiter): (usize, &Waiter)| {
        let through = waiter.through.iter().map(|(need, pool)| match need {
            Need::Room(_) => format!("room in pool \"{}\", which waits on ", Line(pool)),
            Need::Key(..) => "a task behind a key, which waits on ".to_owned(),
            Need::Pool(_, until) => {
                let what = match until {
                    Until::Idle(_) | Until::OthersIdle => "the tasks",
                    Until::Terminated => "the end",
                    Until::Delivered(_) => "the reports",
                };
                format!("{what} of pool \"{}\", which waits on ", Line(pool))
            }
            _ => format!("a task queued in pool \"{}\", which waits on ", Line(pool)),
        });
        let next = cycle.get(index + 1).map_or("this task".to_owned(), |next| {
            let task =
                next.task.0.as_ref().map_or("a hook or destructor".into(), |it| it.to_string());
            format!("{task} in pool \"{}\", which waits on ", Line(&next.task.1))
        });
        String::from_iter(through) + &next
    };
    format!("it waits on {}", String::from_iter(cycle.iter().enumerate().map(step)))
}

/// Every cycle of the process, each thread followed by the one that it waits on.
pub(super) fn cycles() -> Vec<Vec<Waiter>> {
    let mut cycles = look();
    // Things are looked at one by one, so a cycle counts only if its threads slept through both.
    let again = if cycles.is_empty() { Vec::new() } else { look() };
    let sleeps = |cycle: &Vec<Waiter>| Vec::from_iter(cycle.iter().map(|waiter| waiter.sleep));
    let again = HashSet::<_>::from_iter(again.iter().map(sleeps));
    cycles.retain(|cycle| again.contains(&sleeps(cycle)));
    cycles
}

/// Each cycle begins at its thread with the lowest id.
fn look() -> Vec<Vec<Waiter>> {
    let pools = Vec::from_iter(Core::all().into_iter().map(|core| (core.registry().views(), core)));
    let mut graph = Graph { pools: &pools, nodes: Vec::new(), index: HashMap::new() };
    graph.add_sleepers();
    let by = Deadline::after(if on_clock_thread() { CLOCKS_PATIENCE } else { PATIENCE });
    let sleepers = graph.nodes.len();
    (0..sleepers).for_each(|sleeper| graph.link_sleeper(sleeper, by));
    (sleepers..graph.nodes.len()).for_each(|need| graph.link_whole_pool(need, sleepers));
    graph.free_what_can_move();
    graph.cycles()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Name {
    Thread(Sleep),
    Need(Need),
}

struct Node<'a> {
    core: &'a Core,
    name: Name,
    thread: Option<&'a View>,
    /// The nodes that it depends on, each with a weight.
    edges: Vec<(usize, u64)>,
    /// It is stuck while those that are stuck weigh this much, which is more than nothing.
    threshold: u64,
    is_free: bool,
}

struct Graph<'a> {
    pools: &'a [(Vec<View>, Arc<Core>)],
    nodes: Vec<Node<'a>>,
    /// `None` for a need that is plainly not stuck.
    index: HashMap<Name, Option<usize>>,
}

impl<'a> Graph<'a> {
    fn add(&mut self, core: &'a Core, name: Name, thread: Option<&'a View>) -> usize {
        self.index.insert(name, Some(self.nodes.len()));
        let edges = Vec::new();
        self.nodes.push(Node { core, name, thread, edges, threshold: 1, is_free: false });
        self.nodes.len() - 1
    }

    /// A thread is one node, however many pools know it, and so are the tasks that it is running.
    fn add_sleepers(&mut self) {
        for (views, core) in self.pools {
            for view in views {
                let Some(sleep) = view.sleep.filter(|sleep| !sleep.is_timed) else { continue };
                let known = self.sleeper(view);
                let node = known.unwrap_or_else(|| self.add(core, Name::Thread(sleep), Some(view)));
                for frame in &view.frames {
                    if let Activity::Task(_, id) = frame.activity {
                        self.index.insert(Name::Need(Need::End(id)), Some(node));
                    }
                }
            }
        }
    }

    fn sleeper(&self, view: &View) -> Option<usize> {
        *self.index.get(&Name::Thread(view.sleep?))?
    }

    fn link_sleeper(&mut self, node: usize, by: Deadline) {
        let Node { name: Name::Thread(sleep), thread: Some(view), .. } = self.nodes[node] else {
            return;
        };
        let (mut needs, mut ends_with_any, mut will_wake) = (Vec::new(), false, false);
        view.ask_wait(by, |wait| {
            ends_with_any = wait.ends_with_any();
            wait.needs(&mut |need| {
                let is_assured = match need {
                    Need::End(_) => !self.index.contains_key(&Name::Need(need)),
                    _ => need == Need::Assured,
                };
                if !is_assured && needs.last() != Some(&need) {
                    needs.push(need);
                }
                let helps = sleep.helps.is_some_and(|pool| need == Need::Worker(pool));
                will_wake = helps || (is_assured && ends_with_any);
                if will_wake { Break(()) } else { Continue(()) }
            });
        });
        // It would also run the holder of a key that it waits behind.
        let makes_way = |need: &Need| match *need {
            Need::Key(pool, key, _) if sleep.helps == Some(pool) => {
                let core = self.pools.iter().find(|(_, core)| core.id == pool);
                core.and_then(|(_, core)| core.keys.holder(key))
                    .is_some_and(|(_, need)| need == Need::Worker(pool))
            }
            _ => false,
        };
        if !will_wake && !needs.iter().any(makes_way) {
            let edges = Vec::from_iter(needs.iter().filter_map(|&it| Some((self.resolve(it)?, 1))));
            let threshold = if ends_with_any { needs.len().max(1) as u64 } else { 1 };
            (self.nodes[node].edges, self.nodes[node].threshold) = (edges, threshold);
        }
    }

    /// Links a wait for a whole pool to those of the first `sleepers` nodes that hold it up.
    fn link_whole_pool(&mut self, node: usize, sleepers: usize) {
        let Node { name: Name::Need(Need::Pool(pool, until)), core, .. } = self.nodes[node] else {
            return;
        };
        let views = self.pools.iter().filter(|(_, it)| it.id == pool).flat_map(|(views, _)| views);
        let views = HashMap::<_, _>::from_iter(views.filter_map(|it| Some((it.sleep?, it))));
        // Workers that wait for their own pool do not wait for each other.
        let is_peer = |sleeper: &Node<'_>| {
            let need = Name::Need(Need::Pool(pool, Until::OthersIdle));
            until == Until::OthersIdle
                && sleeper.edges.iter().any(|&(on, _)| self.nodes[on].name == need)
        };
        let holds_up = |&index: &usize| {
            let sleeper = &self.nodes[index];
            matches!(sleeper.name, Name::Thread(sleep) if !is_peer(sleeper)
                && shutdown::holds_up(core, until, sleep.thread, views.get(&sleep).copied()))
        };
        self.nodes[node].edges = (0..sleepers).filter(holds_up).map(|it| (it, 1)).collect();
    }

    /// Returns the node that stands for `need`, unless that is plainly not stuck.
    fn resolve(&mut self, need: Need) -> Option<usize> {
        if let Some(&known) = self.index.get(&Name::Need(need)) {
            return known;
        }
        let (Need::Worker(pool) | Need::Key(pool, ..) | Need::Room(pool) | Need::Pool(pool, _)) =
            need
        else {
            return None;
        };
        self.index.insert(Name::Need(need), None);
        let (views, core) = self.pools.iter().find(|(_, core)| core.id == pool)?;
        let workers = views.iter().filter(|view| view.role == Role::Worker && !view.has_left);
        let (edges, threshold) = match need {
            Need::Key(_, key, task) => {
                let (_, holder) = core.keys.holder(key).filter(|&(holder, _)| holder != task)?;
                (vec![(self.resolve_holder(holder)?, 1)], 1)
            }
            Need::Room(_) => self.places(core, workers)?,
            // It is linked once all the sleepers are.
            Need::Pool(..) => (Vec::new(), 1),
            _ => {
                let most = workers.clone().count().max(core.workers.limits().max_threads);
                (workers.filter_map(|it| Some((self.sleeper(it)?, 1))).collect(), most as u64)
            }
        };
        let node = self.add(core, Name::Need(need), None);
        (self.nodes[node].edges, self.nodes[node].threshold) = (edges, threshold);
        Some(node)
    }

    /// The holder of a key that is held back waits only for its next attempt.
    fn resolve_holder(&mut self, need: Need) -> Option<usize> {
        if matches!(need, Need::Key(..)) { None } else { self.resolve(need) }
    }

    /// What keeps how many of a pool's places taken, and how many it has.
    fn places(
        &mut self,
        core: &Core,
        workers: impl Iterator<Item = &'a View>,
    ) -> Option<(Vec<(usize, u64)>, u64)> {
        if core.lifecycle.stage() != Lifecycle::Running || core.queue.may_expire(core.clock().now())
        {
            return None;
        }
        // A task that its submitter runs has no place, and looks like any other that runs inline.
        let most = if core.settings.when_full == WhenFull::CallerRuns { 1 } else { usize::MAX };
        let running = |it| Some((self.sleeper(it)?, it.tasks().take(most).count() as u64));
        let mut edges = Vec::from_iter(workers.filter_map(running));
        let mut queued = core.observe().0.queued;
        for (holder, behind) in core.keys.lines() {
            queued = queued.saturating_sub(behind);
            edges.extend(self.resolve_holder(holder).map(|holder| (holder, behind)));
        }
        edges.extend(self.resolve(Need::Worker(core.id)).map(|workers| (workers, queued)));
        edges.retain(|&(_, places)| places > 0);
        let limits = core.workers.limits();
        Some((edges, limits.max_threads.saturating_add(limits.queue_capacity) as u64))
    }

    fn free_what_can_move(&mut self) {
        let mut dependants = vec![Vec::new(); self.nodes.len()];
        let mut stuck_weight = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            for &(on, weight) in &node.edges {
                dependants[on].push((index, weight));
                stuck_weight[index] += weight;
            }
        }
        let mut to_check = Vec::from_iter(0..self.nodes.len());
        while let Some(index) = to_check.pop() {
            let node = &mut self.nodes[index];
            if !node.is_free && stuck_weight[index] < node.threshold {
                node.is_free = true;
                for &(dependant, weight) in &dependants[index] {
                    stuck_weight[dependant] -= weight;
                    to_check.push(dependant);
                }
            }
        }
    }

    /// Each stuck node depends on another. Following the first leads into a cycle, and gives one
    /// report where all the workers of a pool wait for the same reason.
    fn cycles(&self) -> Vec<Vec<Waiter>> {
        let is_stuck = |&index: &usize| !self.nodes[index].is_free;
        let (mut cycles, mut visited) = (Vec::new(), vec![false; self.nodes.len()]);
        for start in (0..self.nodes.len()).filter(is_stuck) {
            let (mut chain, mut next) = (Vec::new(), Some(start));
            while let Some(index) = next.filter(|&it| !std::mem::replace(&mut visited[it], true)) {
                chain.push(index);
                next = self.nodes[index].edges.iter().map(|&(on, _)| on).find(is_stuck);
            }
            let cycle = chain.iter().skip_while(|&&index| Some(index) != next);
            let mut cycle = Vec::from_iter(cycle.map(|&index| &self.nodes[index]));
            let threads =
                cycle.iter().enumerate().filter_map(|(at, it)| Some((it.thread?.id(), at)));
            if let Some((_, lowest)) = threads.min() {
                cycle.rotate_left(lowest);
                cycles.push(waiters(&cycle));
            }
        }
        cycles
    }
}

/// The threads of a cycle that begins with one.
fn waiters(cycle: &[&Node<'_>]) -> Vec<Waiter> {
    let mut waiters = Vec::<Waiter>::new();
    for node in cycle {
        let (pool, name) = (node.core.id, Arc::clone(&node.core.reporter().name));
        match (node.name, node.thread, waiters.last_mut()) {
            (Name::Thread(sleep), Some(view), _) => {
                let (task, sleep) =
                    ((view.tasks().last().cloned(), name), (sleep, view.inline_starts));
                waiters.push(Waiter { pool, thread: view.id(), sleep, task, through: Vec::new() });
            }
            (Name::Need(need), _, Some(waiter)) => waiter.through.push((need, name)),
            _ => {}
        }
    }
    waiters
}
