//! Shared jobs on a real PostgreSQL, one throw-away server for each test.

mod support;

mod always_on;
mod connecting;
mod control;
mod faults;
mod fleet;
mod futures;
mod leases;
mod showing;
mod tables;
mod ticks;
