//! Many async cron jobs that are all due at once, each second.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use steadypool::Schedule;
use tokio_cron_scheduler::{Job, JobScheduler};

use super::feature::Feature;
use super::trial::Trial;
use crate::leak::leak;
use crate::need::Need;
use crate::os;
use crate::row::Row;
use crate::targets::Target;
use crate::unit::Unit;

const EACH_SECOND: &str = "* * * * * *";
const SECOND: Duration = Duration::from_secs(1);

static ROWS: &[Feature] = &[
    jobs::<false>("cron-p99", "lateness of 10,000 async cron jobs, p99"),
    jobs::<true>("cron-cpu", "CPU per run, 10,000 async cron jobs each second"),
];

pub fn rows() -> impl Iterator<Item = Row> {
    ROWS.iter().map(|feature| Row {
        unit: Unit::Micros,
        rounds: 1,
        target: Target::Rust(2.0),
        needs: &[Need::Linux],
        ..feature.row()
    })
}

const fn jobs<const CPU: bool>(name: &'static str, title: &'static str) -> Feature {
    Feature {
        name,
        title,
        tasks: 10_000,
        own: |t| {
            let (pool, tick, _inside) = (t.steady(), Tick::new(t), t.runtime().enter());
            for job in 0..t.tasks {
                let schedule = Schedule::cron(EACH_SECOND, "UTC").unwrap();
                let run = async move || tick.run(job);
                pool.schedule_async(format!("job {job}"), schedule, run).unwrap();
            }
            tick.watch(CPU)
        },
        peers: &[("tokio-cron-scheduler", |t| {
            let tick = Tick::new(t);
            t.runtime().block_on(async {
                // Its default of 200 is too few for the jobs that are due at once.
                let scheduler = leak(JobScheduler::new_with_channel_size(t.tasks).await.unwrap());
                for job in 0..t.tasks {
                    let job = Job::new_async(EACH_SECOND, move |_, _| {
                        Box::pin(async move { tick.run(job) })
                    });
                    scheduler.add(job.unwrap()).await.unwrap();
                }
                // It looks every 500 ms from its start, so this gives it its average wait.
                let start = next_second() - SECOND / 4;
                sleep_until(if start.elapsed().is_ok() { start + SECOND } else { start });
                scheduler.start().await.unwrap();
            });
            tick.watch(CPU)
        })],
    }
}

/// The one second that is measured.
struct Tick {
    due: OnceLock<SystemTime>,
    /// Of each job's first run from then on.
    lateness: Vec<OnceLock<Duration>>,
    runs: AtomicUsize,
}

impl Tick {
    fn new(trial: Trial) -> &'static Self {
        let lateness = vec![OnceLock::new(); trial.tasks];
        leak(Self { due: OnceLock::new(), lateness, runs: AtomicUsize::new(0) })
    }

    fn run(&self, job: usize) {
        if let Some(Ok(late)) = self.due.get().map(SystemTime::elapsed) {
            let _ = self.lateness[job].set(late);
            self.runs.fetch_add(1, Relaxed);
        }
    }

    /// Microseconds of CPU time per run, or else of lateness. One tick before it is a warm-up.
    fn watch(&self, cpu: bool) -> Vec<f64> {
        const MARGIN: Duration = Duration::from_millis(50);
        let due = *self.due.get_or_init(|| next_second() + SECOND);
        sleep_until(due - MARGIN);
        let before = os::other_threads_cpu_time();
        sleep_until(due + SECOND - MARGIN);
        let mut lateness: Vec<_> = self.lateness.iter().map(|late| *late.wait()).collect();
        let per_run = (os::other_threads_cpu_time() - before) / self.runs.load(Relaxed) as u32;
        lateness.sort();
        let figure = if cpu { per_run } else { lateness[lateness.len() * 99 / 100] };
        vec![figure.as_secs_f64() * 1e6]
    }
}

fn next_second() -> SystemTime {
    UNIX_EPOCH
        + Duration::from_secs(UNIX_EPOCH.elapsed().expect("a clock before 1970").as_secs() + 1)
}

fn sleep_until(time: SystemTime) {
    thread::sleep(time.duration_since(SystemTime::now()).unwrap_or_default());
}
