//! Futures and async jobs, on tokio.

#![cfg(all(feature = "tokio", not(steadypool_loom)))]

#[allow(dead_code, unused_imports, reason = "the pool's own tests use the rest")]
#[path = "../pool/support/mod.rs"]
mod support;

mod always_on;
mod blocking;
mod bound;
mod endings;
mod jobs;
mod odd_endings;
mod options;
mod outcomes;
mod overload;
mod readme;
mod runtimes;
mod stage;
mod stalls;
mod starvation;
mod stops;
