//! What the command shows of a process's futures.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use steadypool::Pool;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

use crate::service::Service;
use crate::support::{Place, wait_until};

const AWAITS_AT: u32 = line!() + 2;
async fn quote() {
    Notify::new().notified().await;
}

/// Runs in the service: three futures that wait, and one that keeps a thread of the runtime.
pub fn stuck() -> Pool {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).build().unwrap());
    let pool = Pool::builder().name("shop").threads(4).runtime(RUNTIME.handle().clone());
    let pool = pool.build().unwrap();
    for _ in 0..3 {
        pool.task("quote").stall_after(Duration::from_millis(1)).spawn(quote());
    }
    pool.task("resize").spawn(async { thread::sleep(Duration::MAX) });
    pool
}

fn quotes(pool: &Value) -> Value {
    let futures = pool["futures"].as_array().unwrap();
    futures.iter().find(|it| it["oldest"]["name"] == "quote").unwrap().clone()
}

fn names_the_await(pool: &Value) -> bool {
    quotes(pool)["stack"].to_string().contains(&format!("futures.rs:{AWAITS_AT}:"))
}

#[test]
fn names_the_await_of_a_stalled_future_and_a_poll_that_blocks() {
    let place = Place::new();
    let _service = Service::start(&place, "async");
    wait_until("both are problems", || {
        let pool = place.pool("shop");
        let problems = pool["problems"].to_string();
        ["Stalled", "RuntimeBlocked"].iter().all(|kind| problems.contains(kind))
            && names_the_await(&pool)
    });

    let pool = place.pool("shop");
    assert_eq!((&quotes(&pool)["count"], &pool["is_live"]), (&json!(3), &json!(true)));
    (place.run(&["dump"]).exits(0))
        .prints(&["3 futures", "quote"])
        .prints(&[&format!("futures.rs:{AWAITS_AT}:")]);
    place.run(&["health"]).exits(1).prints(&["resize", "blocks its async runtime"]);

    let listed = place.run(&["ps"]).exits(0).stdout;
    let row = |with| listed.lines().find(|line| line.contains(with)).unwrap().split_whitespace();
    let cells = Vec::from_iter(row("PID").zip(row("shop")));
    assert_eq!(cells[3..6], [("THREADS", "0/4"), ("RUNNING", "0"), ("FUTURES", "4")]);
}

#[test]
fn the_request_that_top_repeats_brings_the_awaits() {
    let place = Place::new();
    let service = Service::start(&place, "async");
    let ask = |awaits: Value| {
        let request =
            json!({ "command": "dump", "pool": "shop", "stacks": "none", "awaits": awaits });
        let mut socket = UnixStream::connect(place.socket(service.pid())).unwrap();
        socket.write_all(format!("{request}\n").as_bytes()).unwrap();
        let reply = BufReader::new(socket).lines().next().unwrap().unwrap();
        serde_json::from_str::<Value>(&reply).unwrap()
    };
    wait_until("it is known", || names_the_await(&ask(true.into())["ok"]["pools"][0]));
    assert_eq!(quotes(&ask(false.into())["ok"]["pools"][0])["stack"], Value::Null);
    assert_eq!(ask(1.into())["error"], "awaits is 1, but must be true or false");
}
