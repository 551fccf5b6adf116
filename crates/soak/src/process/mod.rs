//! What belongs to the whole process, and outlives episodes.

pub mod memory;
pub mod threads;
pub mod watchdog;

use std::backtrace::Backtrace;
use std::panic;
use std::time::Duration;

/// Begins the message of each failure that the soak causes on purpose.
pub const INJECTED: &str = "injected";

pub fn install(patience: Duration) {
    watchdog::start(patience);
    // The pool catches panics, so one of its own assertions could otherwise pass for a task's.
    panic::set_hook(Box::new(|panic| {
        let message = panic.payload().downcast_ref::<String>();
        if !message.is_some_and(|message| message.starts_with(INJECTED)) {
            watchdog::breach(format_args!("{panic}\n{}", Backtrace::force_capture()));
        }
    }));
}
