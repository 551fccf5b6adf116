//! A web service that keeps notes in SQLite, with its blocking and background work on one pool.
//!
//! ```sh
//! cargo run -p steadypool-service
//! curl -d 'milk, eggs' localhost:8080/notes/shopping   # 201, or 409 if it exists
//! curl localhost:8080/notes/shopping
//! curl localhost:8080/count                            # from a cache
//! curl localhost:8080/health localhost:8080/metrics    # for people and for alerts
//! curl localhost:8080/live localhost:8080/ready        # for an orchestrator's probes
//! ```
//!
//! | Variable | Default | Meaning |
//! |---|---|---|
//! | `NOTES_ADDRESS` | `127.0.0.1:8080` | Where to listen |
//! | `NOTES_DATABASE` | `notes.db` | The SQLite file |
//! | `NOTES_FEED` | none | A TCP address to follow, where each line is a note: `TITLE TEXT` |
//! | `NOTES_GRACE_SECONDS` | `10` | How long to drain after SIGTERM or Ctrl-C |
//!
//! It logs JSON to stdout, and exits with a failure if the drain left work undone.

mod background;
mod notes;
mod routes;

use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::Context;
use metrics_exporter_prometheus::PrometheusBuilder;
use steadypool::{Pool, Schedule, WhenFull};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tracing::{info, warn};

use notes::Notes;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::main]
async fn main() -> anyhow::Result<ExitCode> {
    let address = setting("NOTES_ADDRESS", "127.0.0.1:8080");
    let database = setting("NOTES_DATABASE", "notes.db");
    let grace = setting("NOTES_GRACE_SECONDS", "10").parse().context("bad NOTES_GRACE_SECONDS")?;
    let grace = Duration::from_secs(grace);

    // The pool finds both by itself: its reports go to the one, and its figures to the other.
    tracing_subscriber::fmt().json().flatten_event(true).init();
    let metrics = PrometheusBuilder::new().install_recorder()?;

    let notes = Notes::open(database.clone()).context(format!("cannot open {database}"))?;
    let listener =
        TcpListener::bind(&address).await.context(format!("cannot listen on {address}"))?;
    let stop_signal = stop_signal()?;

    // By default a full pool makes the submitter wait, which an async handler must not.
    let pool = Pool::builder()
        .name("db")
        .threads(4)
        .queue_capacity(64)
        .when_full(WhenFull::Reject)
        .build()?;

    // A run that fails is logged, and the job goes on. One that keeps failing shows in `/health`.
    let (cache, file, recorder) = (notes.clone(), notes.clone(), metrics.clone());
    let each_second = Schedule::every(SECOND).initial_delay(Duration::ZERO);
    pool.schedule("refresh count", each_second, move || cache.refresh_count())?;
    pool.schedule("vacuum", Schedule::cron("30 2 * * *", "UTC")?, move || file.vacuum())?;
    pool.schedule("trim metrics", Schedule::every(5 * SECOND), move || recorder.run_upkeep())?;

    // These runs are futures, and hold no worker. The time limit drops one that hangs.
    let (path, now_and_then) =
        (database.clone(), Schedule::every(5 * SECOND).initial_delay(Duration::ZERO));
    let measure = async move || background::measure(&path).await;
    pool.task("measure file").time_limit(30 * SECOND).schedule_async(now_and_then, measure)?;

    // Whenever this loop ends, that is logged and it starts again.
    if let Ok(feed) = env::var("NOTES_FEED") {
        let (spawner, notes) = (pool.spawner(), notes.clone());
        let always = Schedule::always().expect_success_within(60 * SECOND);
        let follow = async move || background::follow(&feed, &spawner, &notes).await;
        pool.schedule_async("follow feed", always, follow)?;
    }

    info!(address = %listener.local_addr()?, database, "listening");
    let (stop_listening, stopped) = oneshot::channel();
    let server = axum::serve(listener, routes::router(pool.spawner(), notes, metrics))
        .with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
    let mut server = tokio::spawn(server.into_future());

    stop_signal.await;
    let _ = stop_listening.send(());
    info!(?grace, "draining");
    // The server goes first, since a request that is still arriving will need the pool.
    let began = Instant::now();
    let has_drained = timeout(grace, &mut server).await.is_ok();
    let report = pool.close_async(grace.saturating_sub(began.elapsed())).await;
    // The extra second lets a request whose task was abandoned at the deadline get its 503.
    if !has_drained && timeout(SECOND, server).await.is_err() {
        warn!("cutting off the clients that are still connected");
    }
    let stats = report.stats();
    info!(stats.succeeded, stats.errored, stats.rejected, stats.abandoned, %report, "stopped");
    Ok(if report.is_clean() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn setting(name: &str, default: &str) -> String {
    env::var(name).unwrap_or_else(|_| default.to_owned())
}

/// Catches SIGTERM and Ctrl-C from this call on, and not only from the first poll.
#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};

    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await })
}
