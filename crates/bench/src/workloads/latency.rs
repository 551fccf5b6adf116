//! How long after it is due a task starts.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::quiet;
use crate::flags::Flags;
use crate::pools::Pool;
use crate::setup::Setup;

const PERIOD: Duration = Duration::from_micros(200);

/// Tasks that note when they start.
pub struct Starts {
    flags: Flags,
    times: &'static [OnceLock<Instant>],
}

impl Starts {
    pub fn new(tasks: usize) -> Self {
        Self { flags: Flags::new(tasks), times: Vec::leak(vec![OnceLock::new(); tasks]) }
    }

    pub fn task(&self, index: usize) -> impl FnOnce() + Send + use<> {
        let (time, task) = (&self.times[index], self.flags.task(index));
        move || {
            let _ = time.set(Instant::now());
            task();
        }
    }

    /// Waits for the tasks, and gives that quantile of their delays since `due`, in microseconds.
    pub fn delay(mut self, due: &[Instant], per_mille: usize) -> f64 {
        self.flags.wait();
        self.flags.end_round();
        let delay = |(due, start): (&Instant, &OnceLock<Instant>)| {
            start.wait().checked_duration_since(*due).expect("a task started early")
        };
        let mut delays: Vec<_> = due.iter().zip(self.times).map(delay).collect();
        delays.sort();
        delays[(delays.len() * per_mille).div_ceil(1_000) - 1].as_secs_f64() * 1e6
    }
}

/// From just before the call that submits a task, at a rate that leaves the pool mostly idle.
pub fn measure<P: Pool>(setup: Setup, tasks: usize, per_mille: usize) -> Vec<f64> {
    const WARM_UP_TASKS: usize = 200;
    let pool = setup.pool::<P>();
    let round = |tasks| {
        let (starts, mut submitted) = (Starts::new(tasks), Vec::with_capacity(tasks));
        quiet::paced(tasks, PERIOD, |index| {
            submitted.push(Instant::now());
            pool.execute(starts.task(index));
        });
        starts.delay(&submitted, per_mille)
    };
    round(WARM_UP_TASKS);
    (0..setup.rounds).map(|_| round(tasks)).collect()
}
