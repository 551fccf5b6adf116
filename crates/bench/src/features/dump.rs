//! Asking a pool with a long queue what is in it.

use std::panic::Location;
use std::ptr;
use std::time::Instant;

use super::by_hand::Prioritized;
use super::feature::Feature;
use super::trial::Trial;
use crate::flags::Flags;
use crate::hold::Hold;

type Site = &'static Location<'static>;

pub static ROWS: &[Feature] = &[Feature {
    name: "dump",
    title: "one dump, 1,000,000 tasks queued",
    tasks: 1_000_000,
    own: |t| {
        let pool = t.steady();
        dumped(
            t,
            Hold::new(t.setup.workers, |task| pool.execute(task)),
            |flags, i| pool.execute(flags.task(i)),
            || pool.dump().queue.iter().map(|site| site.count).sum(),
        )
    },
    // It counts the queue by call site, but takes no stacks.
    peers: &[("std-by-hand", |t| {
        let pool = Prioritized::<Option<Site>>::start(t);
        dumped(
            t,
            Hold::new(t.setup.workers, |task| pool.execute(0, None, task)),
            |flags, i| pool.execute(0, Some(Location::caller()), flags.task(i)),
            || by_site(pool).iter().map(|(_, count)| count).sum(),
        )
    })],
}];

fn by_site(pool: &Prioritized<Option<Site>>) -> Vec<(Site, u64)> {
    let mut counts: Vec<(Site, u64)> = Vec::new();
    pool.for_each_queued(|&site| {
        let Some(site) = site else { return };
        match counts.iter_mut().find(|(known, _)| ptr::eq(*known, site)) {
            Some((_, count)) => *count += 1,
            None => counts.push((site, 1)),
        }
    });
    counts
}

/// Nanoseconds per call of `dump`, which gives the number of tasks that it found queued.
fn dumped(
    trial: Trial,
    hold: Hold,
    execute: impl Fn(&Flags, usize),
    dump: impl Fn() -> u64,
) -> Vec<f64> {
    let mut flags = Flags::new(trial.tasks);
    (0..trial.tasks).for_each(|index| execute(&flags, index));
    let figures = trial.setup.repeat(|| {
        let start = Instant::now();
        assert_eq!(dump(), trial.tasks as u64, "the dump miscounted");
        start.elapsed().as_nanos() as f64
    });
    hold.release();
    flags.wait();
    flags.end_round();
    figures
}
