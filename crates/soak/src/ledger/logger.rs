//! Passes the default reporter's output to the ledger.

use std::sync::{Arc, RwLock};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::books::Ledger;
use crate::process::watchdog::breach;

static LOGGER: Logger = Logger(RwLock::new(None));

struct Logger(RwLock<Option<Arc<Ledger>>>);

pub fn install() {
    log::set_logger(&LOGGER).expect("the only logger");
    log::set_max_level(LevelFilter::Error);
}

pub fn send_to(ledger: Option<Arc<Ledger>>) {
    *LOGGER.0.write().unwrap() = ledger;
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() == Level::Error
    }

    fn log(&self, record: &Record<'_>) {
        match &*self.0.read().unwrap() {
            Some(ledger) => ledger.note_report(record.args()),
            None => breach(format_args!("a report came after its episode: {}", record.args())),
        }
    }

    fn flush(&self) {}
}
