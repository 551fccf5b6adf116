//! A tour of what steadypool tells you: `cargo run --release --example tour`.
//!
//! With no handler, subscriber or logger, reports go to stderr.

use std::sync::mpsc;
use std::time::Duration;
use std::{fs, panic};

use steadypool::{Pool, Schedule, TaskResult};

fn main() -> TaskResult {
    // Silences std's own line about each panic, which the pool's report repeats.
    panic::set_hook(Box::new(|_| {}));
    let pool = Pool::builder().name("shop").threads(2).build()?;

    println!("== 1. A task panics, and nobody has a handle to it");
    pool.task("average basket").execute(|| println!("{}", average(&[])));
    show_workers(&pool);

    println!("\n== 2. A task returns an error, and nobody reads its handle");
    pool.task("load prices").submit(|| fs::read("no/such/prices.csv"));
    show_workers(&pool);

    println!("\n== 3. A periodic job fails on its third run, and carries on");
    let (mut run, (runs, seen)) = (0, mpsc::channel());
    let job = pool.schedule(
        "sync stock",
        Schedule::every(Duration::from_millis(200)),
        move || -> TaskResult {
            run += 1;
            if run == 3 {
                return Err("the warehouse did not answer".into());
            }
            Ok(runs.send(run)?)
        },
    )?;
    seen.iter().take(3).for_each(|run| println!("run {run} succeeded"));
    job.cancel();
    show_workers(&pool);

    println!("\n== 4. A task hangs, and the watchdog says where (by default after 60 s)");
    let ((answer, line), (stalled, reports)) = (mpsc::channel(), mpsc::channel());
    let watched = Pool::builder()
        .name("rates")
        .stall_after(Duration::from_millis(400))
        .on_failure(move |failure| _ = stalled.send(failure.clone()))
        .build()?;
    watched.task("fetch rates").execute(move || println!("got {}", await_rate(&line)));
    println!("{}", reports.recv()?);
    answer.send(1.08)?;
    drop(watched);

    println!("\n== 5. A graceful shutdown finishes the queue");
    for _ in 0..5 {
        pool.execute(|| steadypool::sleep(Duration::from_millis(50)));
    }
    println!("{}", pool.close(Duration::from_secs(10)));

    println!("\n== 6. An immediate shutdown says what it gave up");
    let pool = Pool::builder().name("mail").threads(1).build()?;
    let (started, has_started) = mpsc::channel();
    pool.task("newsletter").execute(move || -> TaskResult {
        started.send(())?;
        Ok(steadypool::sleep(Duration::from_secs(3600))?)
    });
    pool.task("receipt").execute(|| println!("never sent"));
    has_started.recv()?;
    println!("{}", pool.shutdown_now());
    Ok(())
}

#[inline(never)]
fn average(prices: &[usize]) -> usize {
    prices.iter().sum::<usize>() / std::hint::black_box(prices).len()
}

#[inline(never)]
fn await_rate(line: &mpsc::Receiver<f64>) -> f64 {
    line.recv().unwrap_or_default()
}

/// `pool.dump()` prints this and much more.
fn show_workers(pool: &Pool) {
    pool.wait_idle();
    for worker in pool.dump().workers {
        println!("{}: {}", worker.name, worker.state);
    }
}
