//! The pool as its users see it, one module for each topic.

#![cfg(not(steadypool_loom))]

mod support;

mod capacity;
mod closures;
mod compilation;
mod default_reporter;
mod destructors;
mod dump;
mod errors;
mod exit;
mod handle;
mod handler;
mod jobs;
mod lifecycle;
mod liveness;
mod panic_hook;
mod reports;
mod settings;
mod timers;
mod workers;
