//! When a task is let in, and in what order it runs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;
use steadypool::Priority;
use tokio::sync::Semaphore;

use super::by_hand::{Bounded, Keyed, Prioritized};
use super::feature::{BY_HAND, Feature};
use crate::busy::work;
use crate::flags::{Flags, require};
use crate::leak::leak;
use crate::pools::Pool as _;

pub const CAPACITY: usize = 16;
const KEYS: usize = 64;
const KEYED_TASKS: usize = 1_000 * KEYS;

pub static ROWS: &[Feature] = &[
    Feature {
        name: "bounded",
        title: "full queue of 16, tasks of about 1 µs",
        tasks: 10_000,
        own: |t| {
            let pool = t.steady_with(|b| b.queue_capacity(CAPACITY));
            t.flood(|flags, i| pool.execute(slow(flags, i)))
        },
        peers: &[("crossbeam-by-hand", |t| {
            let pool = Bounded::new(t, CAPACITY);
            t.flood(|flags, i| pool.execute(slow(flags, i)))
        })],
    },
    Feature {
        name: "hand-off",
        title: "hand-off: no queue",
        tasks: 5_000,
        own: |t| {
            let pool = t.steady_with(|b| b.queue_capacity(0));
            t.flood(|flags, i| pool.execute(flags.task(i)))
        },
        peers: &[("crossbeam-by-hand", |t| {
            let pool = Bounded::new(t, 0);
            t.flood(|flags, i| pool.execute(flags.task(i)))
        })],
    },
    Feature {
        name: "reserve",
        title: "async wait for room in a full queue of 16",
        tasks: 10_000,
        own: |t| {
            let (pool, tokio) = (t.steady_with(|b| b.queue_capacity(CAPACITY)), t.tokio());
            t.time(|flags| {
                tokio.block_on(async {
                    for i in 0..t.tasks {
                        pool.task("").reserve().await.execute(slow(flags, i));
                    }
                });
            })
        },
        peers: &[(BY_HAND, |t| {
            let (pool, tokio, room) = (t.plain(), t.tokio(), leak(Semaphore::new(CAPACITY)));
            t.time(|flags| {
                tokio.block_on(async {
                    for i in 0..t.tasks {
                        let (place, task) = (room.acquire().await.unwrap(), slow(flags, i));
                        pool.execute(move || {
                            drop(place);
                            task();
                        });
                    }
                });
            })
        })],
    },
    Feature {
        name: "priorities",
        title: "three priorities in turn",
        tasks: 100_000,
        own: |t| {
            let (pool, levels) = (t.steady(), [Priority::High, Priority::Normal, Priority::Low]);
            t.flood(|flags, i| pool.task("").priority(levels[i % 3]).execute(flags.task(i)))
        },
        peers: &[("std-by-hand", |t| {
            let pool = Prioritized::start(t);
            t.flood(|flags, i| pool.execute(i % 3, (), flags.task(i)))
        })],
    },
    Feature {
        name: "keys",
        title: "64 keys in turn",
        tasks: KEYED_TASKS,
        own: |t| {
            let pool = t.steady();
            t.flood(|flags, i| pool.task("").key(i % KEYS).execute(in_key_order(flags, i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = Keyed::start(t);
            t.flood(|flags, i| pool.execute(i % KEYS, in_key_order(flags, i)))
        })],
    },
];

/// Slower than the producer, or the queue would not stay full.
pub fn slow(flags: &Flags, index: usize) -> impl FnOnce() + Send + use<> {
    let task = flags.task(index);
    move || {
        work(700);
        task();
    }
}

fn in_key_order(flags: &Flags, index: usize) -> impl FnOnce() + Send + use<> {
    static TURNS: [CachePadded<AtomicUsize>; KEYS] =
        [const { CachePadded::new(AtomicUsize::new(0)) }; KEYS];
    let task = flags.computation(index);
    move || {
        let index = task() as usize;
        let turn = TURNS[index % KEYS].fetch_add(1, Relaxed) % (KEYED_TASKS / KEYS);
        require(turn == index / KEYS, "a task ran out of its key's order");
    }
}
