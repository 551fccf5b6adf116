//! Keeps what the pools log as a warning or worse.

use std::sync::Mutex;

use log::{LevelFilter, Log, Metadata, Record};

static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

struct Warnings(Mutex<Vec<String>>);

pub fn keep() {
    let _set_by_the_other_test = log::set_logger(&WARNINGS);
    log::set_max_level(LevelFilter::Warn);
}

pub fn mention(text: &str) -> bool {
    WARNINGS.0.lock().unwrap().iter().rev().any(|warning| warning.contains(text))
}

impl Log for Warnings {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let warning = record.args().to_string();
        self.0.lock().unwrap().push(warning);
    }

    fn flush(&self) {}
}
