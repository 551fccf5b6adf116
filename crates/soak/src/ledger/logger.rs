//! Passes the default reporter's output to the ledger.

use std::fmt::Display;
use std::sync::{Arc, RwLock};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::books::Ledger;
use super::report::without_stack;
use crate::process::watchdog::breach;

static LOGGER: Logger = Logger(RwLock::new(None));

struct Logger(RwLock<Option<Arc<Ledger>>>);

pub fn install() {
    log::set_logger(&LOGGER).expect("the only logger");
    log::set_max_level(LevelFilter::Warn);
}

pub fn send_to(ledger: Option<Arc<Ledger>>) {
    *LOGGER.0.write().unwrap() = ledger;
}

/// Takes what the logger or the subscriber was given.
pub fn record(is_report: bool, text: &dyn Display) {
    match &*LOGGER.0.read().unwrap() {
        Some(ledger) if is_report => ledger.note_report(text),
        // Formatted all the same, or the pool might take it for lost and write it to stderr.
        Some(_) => drop(without_stack(text)),
        None => breach(format_args!("this was logged after its episode: {text}")),
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Warn
    }

    fn log(&self, record: &Record<'_>) {
        self::record(record.level() == Level::Error, record.args());
    }

    fn flush(&self) {}
}
