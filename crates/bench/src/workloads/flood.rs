//! Tasks with no handle, as fast as the producers can hand them over.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use crate::flags::Flags;
use crate::hold::Hold;
use crate::leak::leak;
use crate::pools::Pool;
use crate::setup::Setup;

pub fn measure<P: Pool, T: FnOnce() + Send + 'static>(
    setup: Setup,
    tasks: usize,
    producers: usize,
    task: impl Fn(&Flags, usize) -> T + Sync,
) -> Vec<f64> {
    let pool = setup.pool::<P>();
    // A pool that starts its workers on demand would otherwise run with fewer than its peers.
    Hold::new(setup.workers, |task| pool.execute(task)).release();
    setup.per_task(tasks, |flags| {
        time_split(flags, tasks, producers, |index| pool.execute(task(flags, index)))
    })
}

pub fn sleeper(flags: &Flags, index: usize) -> impl FnOnce() + Send + use<> {
    let task = flags.task(index);
    move || {
        thread::sleep(Duration::from_millis(1));
        task();
    }
}

/// The workers are the producers: each task hands over two more, and waits for neither.
pub fn tree<P: Pool>(setup: Setup, tasks: usize) -> Vec<f64> {
    fn spawn<P: Pool>(tree: &'static (&P, Flags, usize), index: usize) {
        let (pool, _, tasks) = tree;
        if index < *tasks {
            pool.execute(move || {
                spawn(tree, 2 * index + 1);
                spawn(tree, 2 * index + 2);
                tree.1.task(index)();
            });
        }
    }
    let pool = setup.pool::<P>();
    setup.time(tasks, |flags| spawn(leak((pool, flags.clone(), tasks)), 0))
}

/// Splits `0..tasks` among new threads, and times from the first call of `each` until all flags
/// are set.
pub fn time_split(
    flags: &Flags,
    tasks: usize,
    threads: usize,
    each: impl Fn(usize) + Sync,
) -> Duration {
    let ready = Barrier::new(threads);
    let run = |part: usize| {
        ready.wait();
        let start = Instant::now();
        (tasks * part / threads..tasks * (part + 1) / threads).for_each(&each);
        start
    };
    let start = thread::scope(|scope| {
        let handles: Vec<_> = (0..threads).map(|part| scope.spawn(move || run(part))).collect();
        handles
            .into_iter()
            .map(|handle| handle.join().expect("a producer panicked"))
            .min()
            .expect("no producers")
    });
    flags.wait();
    start.elapsed()
}
