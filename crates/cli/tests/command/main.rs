//! Runs the real command against real processes, each test in a socket directory of its own.

#![cfg(unix)]

mod cron;
mod finding;
mod futures;
mod inspecting;
mod replies;
mod service;
mod steering;
mod support;
