//! One flag per task: how a round learns that it is over, and that each task ran exactly once.

use std::hint::black_box;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;
use std::time::{Duration, Instant};

pub const POLL: Duration = Duration::from_micros(50);
pub const SETTLE: Duration = Duration::from_millis(5);

/// A flag counts its task's runs over all rounds, so even a repeat that comes after its own
/// round's check fails the next one. A clone sets the same flags.
#[derive(Clone)]
pub struct Flags {
    runs: &'static [AtomicU8],
    rounds_done: u8,
}

impl Flags {
    pub fn new(tasks: usize) -> Self {
        Self {
            // Leaked so that tasks can borrow a flag without touching a shared reference count.
            runs: Vec::leak((0..tasks).map(|_| AtomicU8::new(0)).collect()),
            rounds_done: 0,
        }
    }

    /// A 16-byte closure that sets flag `index` and returns `index`.
    #[inline]
    pub fn computation(&self, index: usize) -> impl Fn() -> u64 + Send + use<> {
        let (flag, value) = (&self.runs[index], index as u64);
        move || {
            // An addition, since a store would hide a second run.
            flag.fetch_add(1, Release);
            value
        }
    }

    /// The same 16 bytes, without a result.
    #[inline]
    pub fn task(&self, index: usize) -> impl FnOnce() + Send + use<> {
        let computation = self.computation(index);
        move || {
            black_box(computation());
        }
    }

    pub fn any_set(&self) -> bool {
        self.runs.iter().any(|flag| self.is_set(flag))
    }

    /// Sleeps between looks, to leave the cores to the workers. A lost task makes this hang,
    /// which the runner's time limit turns into a failure.
    pub fn wait(&self) {
        let began = Instant::now();
        for flag in self.runs {
            while !self.is_set(flag) {
                // Each look takes a core from a worker, so a long wait has fewer, and ends 1% late at most.
                thread::sleep(POLL.max(began.elapsed() / 100));
            }
        }
    }

    /// Panics unless every task ran exactly once in this round.
    pub fn end_round(&mut self) {
        // Time for a repeat to show itself, and for spinning workers to stop.
        thread::sleep(SETTLE);
        for (index, flag) in self.runs.iter().enumerate() {
            let runs = flag.load(Acquire).wrapping_sub(self.rounds_done);
            assert!(runs == 1, "task {index} ran {runs} times");
        }
        self.rounds_done = self.rounds_done.wrapping_add(1);
    }

    fn is_set(&self, flag: &AtomicU8) -> bool {
        flag.load(Acquire) != self.rounds_done
    }
}

/// An assertion for use inside a task, where the pool would swallow a panic.
#[inline]
pub fn require(condition: bool, complaint: &str) {
    if !condition {
        eprintln!("{complaint}");
        std::process::exit(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(flags: &mut Flags, tasks: &[usize]) {
        tasks.iter().for_each(|&index| flags.task(index)());
        flags.end_round();
    }

    #[test]
    fn tasks_capture_16_bytes() {
        let flags = Flags::new(1);
        assert_eq!(size_of_val(&flags.task(0)), 16);
        assert_eq!(size_of_val(&flags.computation(0)), 16);
    }

    #[test]
    #[should_panic(expected = "task 1 ran 2 times")]
    fn a_repeat_fails_the_round() {
        let mut flags = Flags::new(2);
        round(&mut flags, &[0, 1]);
        round(&mut flags, &[0, 1, 1]);
    }

    #[test]
    #[should_panic(expected = "task 0 ran 0 times")]
    fn a_lost_task_fails_the_round() {
        round(&mut Flags::new(2), &[1]);
    }
}
