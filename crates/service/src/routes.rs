//! The HTTP handlers.
//!
//! When a client hangs up, axum drops its handler, and the task's handle with it. The task still
//! runs. If it fails, the pool logs that, inside the span of the request.

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use metrics_exporter_prometheus::PrometheusHandle;
use rusqlite::ErrorCode;
use steadypool::{JoinError, Lifecycle, Spawner};
use tracing::instrument;

use crate::notes::Notes;

#[derive(Clone)]
struct App {
    pool: Spawner,
    notes: Notes,
}

pub fn router(pool: Spawner, notes: Notes, metrics: PrometheusHandle) -> Router {
    Router::new()
        .route("/notes/{title}", get(read).post(add))
        .route("/count", get(count))
        .route("/health", get(health))
        .route("/live", get(live))
        .route("/ready", get(ready))
        .route("/metrics", get(async move || metrics.render()))
        .with_state(App { pool, notes })
}

#[instrument(skip_all, fields(%title))]
async fn add(State(app): State<App>, Path(title): Path<String>, text: String) -> Response {
    match app.pool.task("add note").submit(move || app.notes.add(&title, &text)).await {
        Ok(()) => StatusCode::CREATED.into_response(),
        Err(error) => failed(&error),
    }
}

#[instrument(skip_all, fields(%title))]
async fn read(State(app): State<App>, Path(title): Path<String>) -> Response {
    // A read that no one waits for any more need not run.
    let task = app.pool.task("read note").cancel_on_drop();
    match task.submit(move || app.notes.get(&title)).await {
        Ok(text) => text.ok_or(StatusCode::NOT_FOUND).into_response(),
        Err(error) => failed(&error),
    }
}

async fn count(State(app): State<App>) -> String {
    app.notes.cached_count().to_string()
}

/// Every problem shows here, so no probe should act on it: a restart mends few of them.
async fn health(State(app): State<App>) -> (StatusCode, String) {
    let health = app.pool.health();
    (status(health.is_healthy()), health.to_string())
}

async fn live(State(app): State<App>) -> StatusCode {
    status(app.pool.health().is_live())
}

async fn ready(State(app): State<App>) -> StatusCode {
    status(app.pool.lifecycle() == Lifecycle::Running)
}

fn status(is_well: bool) -> StatusCode {
    if is_well { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
}

/// The pool does not report a failure that was read from its handle, and the client may be gone
/// before the answer reaches it. So it is reported all the same.
fn failed(error: &JoinError<rusqlite::Error>) -> Response {
    let status = match (error.kind(), error.error().and_then(|error| error.sqlite_error_code())) {
        (kind, _) if kind.is_refusal() => StatusCode::SERVICE_UNAVAILABLE,
        (_, Some(ErrorCode::ConstraintViolation)) => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    error.report();
    status.into_response()
}
