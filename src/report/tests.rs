//! What no program can bring about at will.

use std::panic::Location;
use std::sync::mpsc::{Sender, channel};

use super::*;
use crate::time::{Contained, Timekeeper};

/// Says whether it is dropped off the clock thread, and where the watchdog sees it.
struct Probe(Arc<Reporter>, Sender<bool>);

impl Drop for Probe {
    fn drop(&mut self) {
        self.1.send(!on_clock_thread() && self.0.registry.is_inside(|_| true)).unwrap();
    }
}

struct Keeper(Arc<Reporter>, Mutex<Option<Contained<Probe>>>);

impl Timekeeper for Keeper {
    fn keep_time(&self) -> Tick {
        self.1.lock().take();
        self.0.keep_time(self.0.now())
    }
}

#[test]
fn what_the_clock_thread_lets_go_of_is_dropped_under_watch() {
    let (reporter, (sender, is_watched)) =
        (Reporter::stand_in(None, Location::caller()), channel());
    let probe = Contained::new(Probe(Arc::clone(&reporter), sender));
    let keeper = Arc::new(Keeper(Arc::clone(&reporter), Mutex::new(Some(probe))));
    let alarm = &reporter.registry.alarm;
    alarm.connect(Arc::<Keeper>::downgrade(&keeper));
    alarm.ring_by(Tick(0)).unwrap();
    assert!(is_watched.recv().unwrap());
    alarm.stop();
}
