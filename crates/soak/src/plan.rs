//! What an episode will be like, as a function of the seed and its number.

use std::time::Duration;

use fastrand::Rng;
use steadypool::WhenFull;

/// How the `Pool` goes.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Shutdown,
    ShutdownNow,
    Close(Duration),
    CloseAsync(Duration),
    Drop,
    DropInTask,
    DropInPanic,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub seed: u64,
    pub episode: u64,
    pub flood: u64,
    /// Seeds every further choice.
    pub dice: u64,

    pub core_threads: usize,
    pub max_threads: usize,
    pub queue_capacity: usize,
    pub queue_before_growing: bool,
    pub when_full: WhenFull,
    pub manual_clock: bool,
    pub handler: bool,
    pub task_hooks: bool,
    /// Whether tasks are submitted in spans, and reports go to the subscriber, not the logger.
    pub tracing: bool,
    /// Whether a client asks the control socket for dumps.
    pub client: bool,

    /// Whether code other than tasks panics.
    pub stray_panics: bool,
    /// Out of 100.
    pub refused_threads: u8,
    /// Whether there are backtraces and stacks. They fill process-wide caches of symbols, so the
    /// heap is not checked after such an episode.
    pub symbols: bool,
    pub jobs: bool,

    pub futures: bool,
    /// With none there is no runtime, and futures are rejected.
    pub runtime_threads: usize,
    pub future_capacity: Option<usize>,
    /// The second driver's step at which the runtime ends. If it has none such, after the pool.
    pub runtime_ends_at: usize,

    pub drivers: usize,
    pub steps: usize,
    /// How many plain tasks a driver adds at each step.
    pub burst: usize,
    pub ending: Ending,
    /// The first driver's step at which the ending comes. If it has none such, after all drivers.
    pub ends_at: usize,
    /// Whether the `Pool` may go before its tasks and drivers have. If not, it is only shut down
    /// at that step.
    pub disowns_early: bool,
}

impl Plan {
    pub fn new(seed: u64, episode: u64, flood: u64) -> Self {
        let rng = &mut Rng::with_seed(Rng::with_seed(seed).u64(..).wrapping_add(episode));
        let is_flood = rng.u8(..10) == 0;
        let most_threads = pick(rng, [1, 2, 4, 8, 64]);
        let max_threads = rng.usize(most_threads / 2 + 1..=most_threads);
        let manual_clock = rng.bool();
        // A report made after the `Pool` has gone keeps a real clock's thread for 10 s more.
        let disowns_early = manual_clock || rng.u16(..2_000) == 0;
        let (drivers, steps) = (rng.usize(2..=8), rng.usize(10..150));
        let (grace, patience) = (pick(rng, [0, 1, 5_000]), brief(rng));
        let grace = Duration::from_millis(if disowns_early { grace } else { 5_000 });
        let policies = {
            use WhenFull::*;
            [Block, BlockFor(patience), Reject, CallerRuns, EvictOldest]
        };
        let endings = {
            use Ending::*;
            let in_task = if disowns_early { DropInTask } else { Drop };
            [Shutdown, ShutdownNow, Close(grace), CloseAsync(grace), Drop, in_task, DropInPanic]
        };
        Self {
            seed,
            episode,
            flood,
            dice: rng.u64(..),
            core_threads: rng.usize(..=max_threads),
            max_threads,
            queue_capacity: capacity(rng, is_flood),
            queue_before_growing: rng.bool(),
            when_full: pick(rng, policies),
            manual_clock,
            handler: rng.u8(..3) > 0,
            task_hooks: rng.u8(..3) == 0,
            stray_panics: rng.bool(),
            refused_threads: pick(rng, [0, 0, 0, 10, 80]),
            symbols: rng.u8(..6) == 0,
            jobs: rng.bool(),
            drivers,
            steps,
            burst: if is_flood { flood as usize / (drivers * steps) } else { 0 },
            ending: pick(rng, endings),
            ends_at: rng.usize(if is_flood { steps - 2..steps * 2 } else { 0..steps * 2 }),
            disowns_early,
            tracing: rng.u8(..3) == 0,
            client: rng.u8(..4) == 0,
            futures: rng.u8(..3) > 0,
            runtime_threads: pick(rng, [0, 1, 1, 2, 2, 2, 4, 4]),
            future_capacity: pick(rng, [Some(1), Some(4), Some(32), None, None]),
            runtime_ends_at: rng.usize(..steps * 4),
        }
    }
}

pub fn capacity(rng: &mut Rng, is_flood: bool) -> usize {
    if is_flood { pick(rng, [20_000, 200_000, 1_000_000]) } else { pick(rng, [0, 1, 4, 32, 600]) }
}

/// A span that is over about as soon as a few tasks are.
pub fn brief(rng: &mut Rng) -> Duration {
    Duration::from_micros(pick(rng, [0, 20, 200, 1_000]))
}

pub fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}
