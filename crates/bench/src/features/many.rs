//! Many tasks from one call.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc;

use rayon::prelude::*;
use steadypool::Group;
use tokio::task::JoinSet;

use super::feature::{BY_HAND, Feature};
use super::trial::{check_in_order, check_sum};
use crate::flags::Flags;
use crate::leak::leak;
use crate::pools::Pool as _;

/// As many items as steadypool's `map` has under way by default on a small pool.
const WINDOW: usize = 64;

pub static ROWS: &[Feature] = &[
    Feature {
        name: "scope",
        title: "scopes of 1,000 tasks",
        tasks: 100_000,
        own: |t| {
            let pool = t.steady();
            t.batches(|flags, batch| {
                pool.scope(|s| batch.for_each(|i| s.execute(move || flags.task(i)()))).unwrap();
            })
        },
        peers: &[
            ("rayon", |t| {
                let pool = t.rayon();
                t.batches(|flags, batch| pool.scope(|s| spawn_all(s, flags, batch)))
            }),
            ("rayon-in-place", |t| {
                let pool = t.rayon();
                t.batches(|flags, batch| pool.in_place_scope(|s| spawn_all(s, flags, batch)))
            }),
        ],
    },
    Feature {
        name: "nested",
        title: "submit and join on workers, as a binary tree",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.time(|flags| {
                let flags = leak(flags.clone());
                let root = pool.compute(move || steady_tree(pool, flags, 0..t.tasks));
                check_sum(root.join().unwrap(), 0..t.tasks);
            })
        },
        peers: &[("rayon", |t| {
            let pool = t.rayon();
            t.time(|flags| check_sum(pool.install(|| rayon_tree(flags, 0..t.tasks)), 0..t.tasks))
        })],
    },
    Feature {
        name: "group",
        title: "group: 1,000 results in order of completion",
        tasks: 30_000,
        own: |t| {
            let pool = t.steady();
            t.batches(|flags, batch| {
                let group: Group<_> =
                    batch.clone().map(|i| pool.compute(flags.computation(i))).collect();
                check_sum(group.map(|(_, outcome)| outcome.unwrap()).sum(), batch);
            })
        },
        peers: &[
            ("tokio", |t| {
                let tokio = t.tokio();
                t.batches(|flags, batch| {
                    let mut set = JoinSet::new();
                    for i in batch.clone() {
                        set.spawn_blocking_on(flags.computation(i), tokio.handle());
                    }
                    check_sum(tokio.block_on(set.join_all()).iter().sum(), batch);
                })
            }),
            (BY_HAND, |t| {
                let pool = t.plain();
                t.batches(|flags, batch| {
                    let (sender, results) = mpsc::channel();
                    for i in batch.clone() {
                        let (sender, task) = (sender.clone(), flags.computation(i));
                        pool.execute(move || sender.send(task()).unwrap());
                    }
                    check_sum(results.iter().take(batch.len()).sum(), batch);
                })
            }),
        ],
    },
    Feature {
        name: "map",
        title: "map: ordered, streaming",
        tasks: 50_000,
        own: |t| {
            let pool = t.steady();
            t.time(|flags| {
                let items = (0..t.tasks).map(|i| flags.computation(i));
                let results = pool.map(items, |item| item());
                check_in_order(results.map(Result::unwrap), 0..t.tasks);
            })
        },
        peers: &[
            // Its iterators either hold all of the input or lose its order, hence the chunks.
            ("rayon", |t| {
                let pool = t.rayon();
                t.time(|flags| {
                    let mut items = (0..t.tasks).map(|i| flags.computation(i));
                    let chunks = std::iter::from_fn(|| {
                        let chunk: Vec<_> = items.by_ref().take(WINDOW).collect();
                        let results: Vec<_> =
                            pool.install(|| chunk.into_par_iter().map(|item| item()).collect());
                        (!results.is_empty()).then_some(results)
                    });
                    check_in_order(chunks.flatten(), 0..t.tasks);
                })
            }),
            (BY_HAND, |t| {
                let pool = t.plain();
                t.time(|flags| {
                    let mut joins = (0..t.tasks).map(|i| pool.submit(flags.computation(i)));
                    let mut window = VecDeque::new();
                    let results = std::iter::from_fn(|| {
                        window.extend(joins.by_ref().take(WINDOW - window.len()));
                        window.pop_front().map(|join| join())
                    });
                    check_in_order(results, 0..t.tasks);
                })
            }),
        ],
    },
];

fn spawn_all<'a>(scope: &rayon::Scope<'a>, flags: &'a Flags, batch: Range<usize>) {
    batch.for_each(|index| scope.spawn(move |_| flags.task(index)()));
}

fn halves(range: Range<usize>) -> (Range<usize>, Range<usize>) {
    let middle = range.start.midpoint(range.end);
    (range.start..middle, middle..range.end)
}

fn steady_tree(pool: &'static steadypool::Pool, flags: &'static Flags, range: Range<usize>) -> u64 {
    if range.len() == 1 {
        return flags.computation(range.start)();
    }
    let (left, right) = halves(range);
    let right = pool.compute(move || steady_tree(pool, flags, right));
    steady_tree(pool, flags, left) + right.join().unwrap()
}

fn rayon_tree(flags: &Flags, range: Range<usize>) -> u64 {
    if range.len() == 1 {
        return flags.computation(range.start)();
    }
    let (left, right) = halves(range);
    let (left, right) = rayon::join(|| rayon_tree(flags, left), || rayon_tree(flags, right));
    left + right
}
