//! The CPU time of each run of a periodic job.

use std::thread;
use std::time::Duration;

use scheduled_thread_pool::ScheduledThreadPool;
use steadypool::{MissedTicks, Schedule};

use super::feature::Feature;
use super::trial::Trial;
use crate::flags::Flags;
use crate::leak::leak;
use crate::os;
use crate::workloads::quiet::paced;

const RUNS: usize = 10;
/// Up to this many jobs are spread over their period, so that each run needs a wake-up of its own.
const FEW: usize = 100;

pub static ROWS: &[Feature] = &[
    row::<20>("periodic-30", "CPU per run, 30 jobs every 20 ms, out of step", 30),
    row::<10>("periodic", "CPU per run, 1,000 jobs every 10 ms", 1_000),
    row::<50>("periodic-10k", "CPU per run, 10,000 jobs every 50 ms", 10_000),
];

const fn row<const MILLIS: u64>(name: &'static str, title: &'static str, jobs: usize) -> Feature {
    Feature {
        name,
        title,
        tasks: jobs * RUNS,
        own: |t| {
            let (pool, period) = (t.steady(), Duration::from_millis(MILLIS));
            // The peer catches up too, so a stall of the machine costs neither of them a run.
            let schedule =
                || Schedule::every(period).times(RUNS as u64).on_missed_ticks(MissedTicks::CatchUp);
            cpu_per_run(t, period, |number, mut job| {
                pool.schedule(format!("job {number}"), schedule(), move || job.run()).unwrap();
            })
        },
        peers: &[("scheduled-thread-pool", |t| {
            let pool = leak(ScheduledThreadPool::new(t.setup.workers));
            let period = Duration::from_millis(MILLIS);
            cpu_per_run(t, period, |_, mut job| {
                pool.execute_at_dynamic_rate(period, move || {
                    job.run();
                    (job.runs < RUNS).then_some(period)
                });
            })
        })],
    }
}

/// Has a flag for each of its runs.
struct Job {
    flags: Flags,
    first_flag: usize,
    runs: usize,
}

impl Job {
    fn run(&mut self) {
        // A run too many sets a flag twice.
        self.flags.task(self.first_flag + self.runs % RUNS)();
        self.runs += 1;
    }
}

/// CPU time, since the schedule fixes the wall time. That of the scheduling thread is left out.
/// `schedule` is given a number that is unique over all rounds.
fn cpu_per_run(trial: Trial, period: Duration, schedule: impl Fn(usize, Job)) -> Vec<f64> {
    let (mut numbers, jobs) = (0.., trial.tasks / RUNS);
    let gap = if jobs <= FEW { period / jobs as u32 } else { Duration::ZERO };
    trial.setup.per_task(trial.tasks, |flags| {
        let before = os::other_threads_cpu_time();
        paced(jobs, gap, |job| {
            let number = numbers.next().unwrap();
            schedule(number, Job { flags: flags.clone(), first_flag: job * RUNS, runs: 0 });
        });
        // One period more, in which a run too many would show.
        thread::sleep(period * (RUNS as u32 + 1));
        flags.wait();
        os::other_threads_cpu_time() - before
    })
}
