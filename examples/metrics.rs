//! Does some work and prints what Prometheus would scrape.
//!
//! `cargo run --example metrics --features metrics`

use std::time::Duration;

use metrics_exporter_prometheus::PrometheusBuilder;
use steadypool::{Pool, Schedule};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // Without buckets the times are exported as summaries. A service would serve `render()` at
    // `/metrics`, or turn on the exporter's own listener.
    let buckets = [0.0001, 0.001, 0.01, 0.1, 1.0, 10.0, 60.0];
    let prometheus = PrometheusBuilder::new().set_buckets(&buckets)?.install_recorder()?;

    let pool = Pool::builder().name("mail").threads(2).build()?;
    let refresh = pool.schedule("refresh", Schedule::every(Duration::from_secs(60)), || ())?;
    refresh.run_now();
    for _ in 0..100 {
        pool.task("send").execute(|| std::thread::sleep(Duration::from_millis(1)));
    }
    pool.task("send").execute(|| Err::<(), _>("no route to the mail server"));
    pool.wait_idle();

    // A busy pool publishes four times a second, and once more when it has gone idle.
    std::thread::sleep(Duration::from_millis(600));
    print!("{}", prometheus.render());
    refresh.cancel();
    Ok(())
}
