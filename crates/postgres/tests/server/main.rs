//! Shared jobs on a real PostgreSQL, one throw-away server for each test.

mod support;

mod always_on;
mod connecting;
mod control;
mod faults;
mod fleet;
mod format_1;
mod futures;
mod leases;
mod moving;
mod showing;
mod tables;
mod ticks;
mod together;
