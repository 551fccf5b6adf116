//! What the plots show, worked out from the differences between one dump and the next.

use std::collections::VecDeque;
use std::time::Instant;

use crate::remote::reply::{Pool, Sampled};

/// More than a plot has columns.
const MOST_POINTS: usize = 512;

pub struct Point {
    /// Tasks finished a second.
    pub throughput: Option<f64>,
    pub queued: u64,
    /// The mean time in the queue, if any timed task has ended since the point before.
    pub wait: Option<f64>,
}

#[derive(Default)]
pub struct History {
    last: Option<(Instant, u64, Option<Sampled>)>,
    /// Newest first.
    pub points: VecDeque<Point>,
}

impl History {
    /// Goes by this process's clock, since the pool's wall clock can step.
    pub fn record(&mut self, pool: &Pool, at: Instant) {
        let mut point = Point { throughput: None, queued: pool.stats.queued, wait: None };
        let before = self.last.replace((at, pool.stats.finished, pool.sampled.clone()));
        // A counter goes back when a new pool has taken an old one's name.
        if let Some((then, finished, sampled)) = before.filter(|&(then, ..)| at > then) {
            let finished = pool.stats.finished.checked_sub(finished);
            point.throughput = finished.map(|count| count as f64 / (at - then).as_secs_f64());
            point.wait = sampled.zip(pool.sampled.as_ref()).and_then(|(earlier, later)| {
                let timed = later.count.saturating_sub(earlier.count);
                (timed > 0).then(|| (later.wait - earlier.wait) / timed as f64)
            });
        }
        self.points.push_front(point);
        self.points.truncate(MOST_POINTS);
    }
}
