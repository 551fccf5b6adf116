//! From trouble in a real process, through a scrape on loopback, to the shipped alert rules.
//!
//! These need `promtool`, so they are ignored unless `scripts/check-metrics` runs them.

#![cfg(all(feature = "metrics", feature = "shared", feature = "tokio", not(steadypool_loom)))]

#[allow(dead_code, reason = "the tests of inspection use the rest")]
#[path = "../inspect/scenes.rs"]
mod scenes;
#[allow(dead_code, unused_imports, reason = "the pool's own tests use the rest")]
#[path = "../pool/support/mod.rs"]
mod support;

mod cases;
mod kinds;
mod prometheus;
mod store;
