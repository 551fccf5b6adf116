//! The pool at the real limits of a process. Each test runs in a process of its own.

#![cfg(not(steadypool_loom))]
#![cfg(target_os = "linux")]

#[allow(dead_code, unused_imports, reason = "these tests need only a part of it")]
#[path = "../pool/support/mod.rs"]
mod support;

mod burst;
mod clock;
mod fork;
mod handler;
mod one_cpu;
mod os;
mod scheduling;
mod stderr;
mod threads;
