//! Async work that goes wrong in four ways, and what the pool says of each.
//!
//! `cargo run --example futures --features tokio`

use std::io;
use std::time::Duration;

use steadypool::{Pool, Schedule, TaskResult};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpStream};

const SECOND: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> TaskResult {
    let pool = Pool::builder().name("shop").stall_after(2 * SECOND).build()?;

    // An error that `tokio::spawn` would lose.
    pool.task("send mail").spawn(async { Err::<(), _>("no route to the mail server") });

    // A server that takes connections and never answers.
    let silent_server = TcpListener::bind("127.0.0.1:0").await?;
    for _ in 0..3 {
        let connection = TcpStream::connect(silent_server.local_addr()?).await?;
        pool.task("fetch rates").spawn(fetch_rates(connection));
    }

    // A loop that should never end.
    let always = Schedule::always().backoff(60 * SECOND, 60 * SECOND);
    pool.schedule_async("consume", always, async || ())?;

    // Blocking work on a thread of the runtime.
    pool.task("resize").spawn(async { std::thread::sleep(2 * SECOND) });

    tokio::time::sleep(3 * SECOND).await;
    println!("{}", pool.dump());
    println!("{}", pool.close_async(SECOND).await);
    Ok(())
}

async fn fetch_rates(mut connection: TcpStream) -> io::Result<String> {
    let mut rates = String::new();
    connection.read_to_string(&mut rates).await?;
    Ok(rates)
}
