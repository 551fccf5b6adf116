//! The pool as its users see it, one module for each topic.

#![cfg(not(steadypool_loom))]

mod support;

mod always_on;
mod always_on_threads;
mod asynchronous;
mod attempts;
mod capacity;
mod closing;
mod closures;
mod compilation;
#[cfg(feature = "cron")]
mod cron;
#[cfg(feature = "cron")]
mod cron_clocks;
#[cfg(feature = "cron")]
mod cron_dialects;
#[cfg(feature = "cron")]
mod cron_text;
#[cfg(feature = "cron")]
mod cron_zones;
mod deadlines;
mod default_reporter;
mod delivery;
mod depth;
mod destructors;
mod dump;
mod errors;
mod exit;
mod folding;
mod group;
mod handle;
mod handler;
mod hooks;
mod inline;
mod job_behind;
mod job_callbacks;
mod job_clocks;
mod job_control;
mod job_next_delay;
mod job_options;
mod job_reports;
#[cfg(feature = "shared")]
mod job_shared;
mod job_slow_function;
#[cfg(feature = "tracing")]
mod job_spans;
mod jobs;
mod key_equality;
mod keys;
mod lifecycle;
mod liveness;
mod long_texts;
mod map;
mod mixed;
mod outputs;
mod panic_hook;
mod priorities;
mod races;
mod reentry;
mod reports;
mod retry;
mod retry_at_once;
mod schedules;
mod scope;
mod settings;
mod settling;
mod sizing;
#[cfg(feature = "tracing")]
mod spans;
mod stops;
mod timers;
#[cfg(feature = "tracing")]
mod tools;
mod turns;
mod when_full;
mod worker_local;
mod workers;
