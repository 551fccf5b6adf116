//! A service with a hung task, a join cycle, stuck futures, a failing job and some steady load, to
//! try the command on. It runs until it is killed.
//!
//! ```text
//! cargo run -p steadypool-cli --example troubled
//! cargo run -p steadypool-cli -- top          # in another terminal
//! ```

use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use steadypool::{Handle, Pool, Schedule, TaskResult};
use tokio::sync::Semaphore;

fn main() -> TaskResult {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build()?;
    let shop = Pool::builder()
        .runtime(runtime.handle().clone())
        .name("shop")
        .threads(6)
        .stall_after(Duration::from_secs(5))
        .control_socket(true)
        .build()?;
    let mail = Pool::builder().name("mail").threads(1).build()?;
    println!("process {} is running; try `steadypool top`", std::process::id());

    // A hung task: the server takes the connection and never answers.
    let silent_server = TcpListener::bind("127.0.0.1:0")?;
    let connection = TcpStream::connect(silent_server.local_addr()?)?;
    shop.task("fetch rates").execute(move || fetch_rates(connection));

    join_each_other(&shop)?;

    // A task that polls for ever. Unlike those above it looks for a stop, so it can be cancelled.
    shop.task("await payment").execute(|| -> TaskResult {
        loop {
            steadypool::sleep(Duration::from_secs(1))?;
        }
    });

    // Stuck futures: they wait for a permit that nobody gives back.
    for _ in 0..40 {
        shop.task("print label").spawn(print_label());
    }

    // A failing job, and a sound one.
    let every = |seconds| Schedule::every(Duration::from_secs(seconds));
    shop.schedule("sync stock", every(2), || Err::<(), _>("the warehouse answered 503"))?;
    mail.schedule("send digest", every(3), || ())?;

    // Orders come in waves, at whose crests the two free workers fall behind.
    let began = Instant::now();
    loop {
        let wave = (began.elapsed().as_secs_f64() / 2.0).sin();
        for _ in 0..(13.0 + 10.0 * wave) as u32 {
            shop.task("take order").execute(|| thread::sleep(Duration::from_millis(10)));
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn fetch_rates(mut connection: TcpStream) -> TaskResult {
    connection.read_to_end(&mut Vec::new())?;
    Ok(())
}

async fn print_label() -> TaskResult {
    static PRINTERS: Semaphore = Semaphore::const_new(0);
    let _printer = PRINTERS.acquire().await?;
    Ok(())
}

/// A join cycle: each of two tasks is sent the other's handle.
fn join_each_other(pool: &Pool) -> TaskResult {
    let (started, has_started) = mpsc::channel();
    let start = |name: &'static str| {
        let (started, (give, given)) = (started.clone(), mpsc::channel::<Handle<()>>());
        let handle = pool.task(name).compute(move || {
            started.send(()).expect("main waits for this");
            let _never = given.recv().expect("main sends a handle").join();
        });
        (give, handle)
    };
    let ((to_charge, charge), (to_reserve, reserve)) =
        (start("charge card"), start("reserve item"));
    // A worker that joins a task which is still queued would run it itself.
    has_started.iter().take(2).for_each(drop);
    to_charge.send(reserve).map_err(|_| "the task has ended")?;
    to_reserve.send(charge).map_err(|_| "the task has ended")?;
    Ok(())
}
