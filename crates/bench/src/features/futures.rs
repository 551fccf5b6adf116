//! What the promise adds to a future, beside tokio alone.

use std::future::pending;
use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::feature::Feature;
use super::trial::{BATCH, Trial};
use crate::flags::Flags;
use crate::leak::leak;
use crate::need::Need;
use crate::row::Row;
use crate::targets::Target;
use crate::unit::Unit;
use crate::{alloc, os};

/// Never reached.
const LIMIT: Duration = Duration::from_secs(60);
const AWAITED: usize = 30_000;
const PENDING: usize = 1_000_000;

static PLAIN: &[Feature] = &[
    plain::<BATCH, false>("future-ready", "spawn 1,000 ready futures, await them"),
    plain::<BATCH, true>("future-yield", "spawn 1,000 futures that yield once, await them"),
    plain::<1, false>("future-one", "spawn a ready future, await it"),
    plain::<1, true>("future-one-yield", "spawn a future that yields once, await it"),
];
static LIMITED: &[Feature] = &[
    limited::<BATCH, false>("future-limit", "`future-ready` with a time limit"),
    limited::<BATCH, true>("future-limit-yield", "`future-yield` with a time limit"),
    limited::<1, false>("future-limit-one", "`future-one` with a time limit"),
    limited::<1, true>("future-limit-one-yield", "`future-one-yield` with a time limit"),
];
static BYTES: &[Feature] = &[
    waiting::<0, false>("future-bytes", "memory per pending future, of a million tiny ones"),
    waiting::<400, false>("future-bytes-400", "the same, with 400 bytes more in each"),
];
static IDLE: Feature = waiting::<0, true>("future-idle", "CPU while a million futures wait");

pub fn rows() -> impl Iterator<Item = Row> {
    let plain = PLAIN.iter().map(|it| Row { target: Target::Rust(0.75), ..it.row() });
    let limited = LIMITED.iter().map(|it| Row { target: Target::Rust(1.0), ..it.row() });
    let once = |it: &'static Feature, unit, target| Row { unit, target, rounds: 1, ..it.row() };
    let bytes = BYTES.iter().map(move |it| once(it, Unit::Bytes, Target::OverPeer(256.0)));
    let idle =
        Row { needs: &[Need::Linux], ..once(&IDLE, Unit::PercentOfCore, Target::AtMost(0.0)) };
    plain.chain(limited).chain(bytes).chain([idle])
}

const fn plain<const AT_ONCE: usize, const YIELDS: bool>(
    name: &'static str,
    title: &'static str,
) -> Feature {
    Feature {
        name,
        title,
        tasks: AWAITED,
        own: |t| {
            let pool = t.steady();
            awaited(t, AT_ONCE, |flags, i| pool.spawn(short::<YIELDS>(flags, i)), Result::unwrap)
        },
        peers: &[("tokio", |t| {
            let spawn = |flags: &Flags, i| tokio::spawn(short::<YIELDS>(flags, i));
            awaited(t, AT_ONCE, spawn, |outcome| outcome.unwrap().unwrap())
        })],
    }
}

const fn limited<const AT_ONCE: usize, const YIELDS: bool>(
    name: &'static str,
    title: &'static str,
) -> Feature {
    Feature {
        name,
        title,
        tasks: AWAITED,
        own: |t| {
            let pool = t.steady();
            let spawn =
                |flags: &Flags, i| pool.task("").time_limit(LIMIT).spawn(short::<YIELDS>(flags, i));
            awaited(t, AT_ONCE, spawn, Result::unwrap)
        },
        peers: &[("tokio-util", |t| {
            let tracker = leak(TaskTracker::new());
            let spawn = |flags: &Flags, i| tracker.spawn(timeout(LIMIT, short::<YIELDS>(flags, i)));
            awaited(t, AT_ONCE, spawn, |outcome| outcome.unwrap().unwrap().unwrap())
        })],
    }
}

fn short<const YIELDS: bool>(
    flags: &Flags,
    index: usize,
) -> impl Future<Output = io::Result<u64>> + Send + use<YIELDS> {
    let task = flags.computation(index);
    async move {
        if YIELDS {
            tokio::task::yield_now().await;
        }
        Ok(task())
    }
}

/// Spawns from inside a task, where tokio is at its fastest: `block_on` would add a wake-up across
/// threads to both sides, and hide the difference.
fn awaited<H: Future + Send + 'static>(
    trial: Trial,
    at_once: usize,
    spawn: impl Fn(&Flags, usize) -> H + Copy + Send + 'static,
    value: impl Fn(H::Output) -> u64 + Copy + Send + 'static,
) -> Vec<f64> {
    let runtime = trial.runtime();
    trial.setup.per_task(trial.tasks, |flags| {
        let flags = flags.clone();
        let round = runtime.spawn(async move {
            let (mut handles, start) = (Vec::with_capacity(at_once), Instant::now());
            for first in (0..trial.tasks).step_by(at_once) {
                for index in first..first + at_once {
                    handles.push(spawn(&flags, index));
                }
                for (handle, index) in handles.drain(..).zip(first..) {
                    let outcome = handle.await;
                    assert_eq!(value(outcome), index as u64, "wrong result");
                }
            }
            start.elapsed()
        });
        runtime.block_on(round).expect("the round failed")
    })
}

const fn waiting<const PADDING: usize, const CPU: bool>(
    name: &'static str,
    title: &'static str,
) -> Feature {
    Feature {
        name,
        title,
        tasks: PENDING,
        own: |t| {
            let pool = t.steady();
            while_pending(t, CPU, |flags, i| pool.spawn(endless::<PADDING>(flags, i)))
        },
        peers: &[("tokio", |t| {
            while_pending(t, CPU, |flags, i| tokio::spawn(endless::<PADDING>(flags, i)))
        })],
    }
}

fn endless<const PADDING: usize>(
    flags: &Flags,
    index: usize,
) -> impl Future<Output = ()> + Send + use<PADDING> {
    let task = flags.task(index);
    async move {
        let padding = [0_u8; PADDING];
        task();
        pending::<()>().await;
        black_box(&padding);
    }
}

/// Once every future has been polled: the percent of a core in use, or else the bytes for each.
fn while_pending<H>(trial: Trial, cpu: bool, spawn: impl Fn(&Flags, usize) -> H) -> Vec<f64> {
    const SPAN: Duration = Duration::from_secs(1);
    let _inside = trial.runtime().enter();
    let (mut flags, mut handles) = (Flags::new(trial.tasks), Vec::with_capacity(trial.tasks));
    alloc::start_counting();
    handles.extend((0..trial.tasks).map(|index| spawn(&flags, index)));
    handles.leak();
    flags.wait();
    flags.end_round();
    if !cpu {
        return vec![alloc::live_bytes() as f64 / trial.tasks as f64];
    }
    thread::sleep(SPAN);
    let (switches, before) = (os::other_threads_switches(), os::other_threads_cpu_time());
    thread::sleep(SPAN);
    let used = os::other_threads_cpu_time().saturating_sub(before);
    // A reading is the difference of two clocks, so it is a little off even if no thread has run.
    let none_ran = switches == os::other_threads_switches() && used < SPAN / 1_000;
    vec![if none_ran { 0.0 } else { 100.0 * used.div_duration_f64(SPAN) }]
}
