//! Looking into a pool: dumps, the watchdog, health, metrics and the control socket.

#![cfg(not(steadypool_loom))]

#[allow(dead_code, unused_imports, reason = "the pool's own tests use the rest")]
#[path = "../pool/support/mod.rs"]
mod support;

mod agreement;
mod blocked_calls;
mod callbacks;
#[cfg(all(feature = "control", unix))]
mod control;
mod cycles;
mod deadlocks;
mod dump;
mod escaping;
#[cfg(all(feature = "metrics", feature = "tokio"))]
mod future_metrics;
mod health;
#[cfg(feature = "metrics")]
mod idle_jobs;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "metrics")]
mod last_metrics;
#[cfg(feature = "metrics")]
mod metrics;
mod nested;
mod overtaken;
mod recent;
mod scenes;
#[cfg(unix)]
mod sigpipe;
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
mod stacks;
mod starvation;
#[cfg(all(feature = "stacks", target_os = "linux", target_arch = "x86_64"))]
mod symbols;
mod watchdog;
mod whole_pools;

#[cfg(any(
    all(feature = "control", unix),
    all(feature = "stacks", target_os = "linux", target_arch = "x86_64")
))]
mod process;
