use std::sync::{Arc, Condvar, Mutex};

use super::PATIENCE;

/// Holds threads until it is opened, and counts those that have come. Clones are the same gate.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<(Mutex<State>, Condvar)>);

#[derive(Debug, Default)]
struct State {
    open: bool,
    arrivals: usize,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    /// Arrives, and waits until the gate is open.
    #[track_caller]
    pub fn pass(&self) {
        self.change(|state| state.arrivals += 1);
        assert!(self.wait(|state| state.open), "the gate was never opened");
    }

    /// Arrives, and waits until `count` have.
    #[track_caller]
    pub fn meet(&self, count: usize) {
        self.change(|state| state.arrivals += 1);
        self.await_arrivals(count);
    }

    /// A task that passes the gate, and then returns what `then` does.
    pub fn before<R, F: FnOnce() -> R>(&self, then: F) -> impl FnOnce() -> R + use<R, F> {
        let gate = self.clone();
        move || {
            gate.pass();
            then()
        }
    }

    /// A task or a job that only passes the gate.
    pub fn task(&self) -> impl Fn() + use<> {
        let gate = self.clone();
        move || gate.pass()
    }

    pub fn open(&self) {
        self.change(|state| state.open = true);
    }

    #[track_caller]
    pub fn await_arrivals(&self, count: usize) {
        let came = self.wait(|state| state.arrivals >= count);
        assert!(came, "only {} of {count} came to the gate", self.arrivals());
    }

    pub fn arrivals(&self) -> usize {
        self.0.0.lock().unwrap().arrivals
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let (state, changed) = &*self.0;
        change(&mut state.lock().unwrap());
        changed.notify_all();
    }

    fn wait(&self, done: impl Fn(&State) -> bool) -> bool {
        let (state, changed) = &*self.0;
        let waited = changed.wait_timeout_while(state.lock().unwrap(), PATIENCE, |s| !done(s));
        done(&waited.unwrap().0)
    }
}
