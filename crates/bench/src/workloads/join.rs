//! Submit a batch, join it in order, repeat. A batch of one is a round trip.

use std::thread;
use std::time::{Duration, Instant};

use crate::caller::Caller;
use crate::flags::Flags;
use crate::pools::Pool;
use crate::setup::Setup;

/// A round ends early after this long, since a join that loses its core costs thousands of times
/// more than one that does not.
const LONGEST_ROUND: Duration = Duration::from_millis(100);
const TASKS_PER_CLOCK_READ: usize = 32;

/// A pause after each batch lets the workers fall asleep, and is not counted.
pub fn measure<P: Pool>(
    setup: Setup,
    tasks: usize,
    batch: usize,
    pause: Option<Duration>,
) -> Vec<f64> {
    let pool = setup.pool::<P>();
    match setup.caller {
        Caller::Sleeps => {
            rounds(setup, tasks, batch, pause, |flags, i| pool.submit(flags.computation(i)))
        }
        Caller::Spins => rounds(setup, tasks, batch, pause, |flags, i| {
            let receiver = pool.submit_any(flags.computation(i));
            move || Caller::Spins.receive(receiver)
        }),
    }
}

fn rounds<J: FnOnce() -> u64>(
    setup: Setup,
    tasks: usize,
    batch: usize,
    pause: Option<Duration>,
    submit: impl Fn(&Flags, usize) -> J,
) -> Vec<f64> {
    let (mut flags, mut joins) = (Flags::new(tasks), Vec::with_capacity(batch));
    setup.repeat(|| {
        let (mut start, mut done) = (Instant::now(), 0);
        while done < tasks {
            joins.extend((done..done + batch).map(|index| submit(&flags, index)));
            for (join, index) in joins.drain(..).zip(done..) {
                assert_eq!(join(), index as u64, "wrong result");
            }
            done += batch;
            if let Some(pause) = pause {
                let paused = Instant::now();
                thread::sleep(pause);
                start += paused.elapsed();
            }
            let reads_clock = batch > 1 || done.is_multiple_of(TASKS_PER_CLOCK_READ);
            if reads_clock && start.elapsed() > LONGEST_ROUND {
                break;
            }
        }
        let time = start.elapsed();
        (done..tasks).for_each(|index| flags.task(index)());
        flags.end_round();
        time.as_nanos() as f64 / done as f64
    })
}
