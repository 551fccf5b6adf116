//! Stands in for `runtime` in model-checked builds, where each driver has a thread of loom's.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::{Condvar, Deadline, Mutex};

#[allow(dead_code, reason = "this module has `Runtimes` of its own")]
#[path = "no_runtime.rs"]
mod none;

pub(crate) use none::{Vitals, holds_up_runtime, is_in_poll};

/// In words. Loom's own stacks are too small for a driver.
const STACK: usize = 1 << 14;

#[derive(Clone)]
pub(crate) struct Runtime;

impl Runtime {
    pub(crate) fn spawn(&self, driver: impl Future<Output = ()> + Send + 'static) {
        let thread = loom::thread::Builder::new().stack_size(STACK);
        thread.spawn(|| block_on(driver)).expect("loom refuses no thread");
    }
}

#[derive(Default)]
pub(crate) struct Runtimes;

impl Runtimes {
    pub(crate) fn give(&mut self, _: tokio::runtime::Handle) {}

    pub(crate) fn note_current(&mut self) {}

    pub(crate) fn with_chosen<R>(&self, code: impl FnOnce(Option<&Runtime>) -> R) -> R {
        code(Some(&Runtime))
    }

    pub(crate) fn enter(&self) -> Option<std::convert::Infallible> {
        None
    }
}

/// Polls only when woken, so that a lost wake-up shows as a deadlock.
fn block_on(driver: impl Future<Output = ()>) {
    let (signal, mut driver) = (Arc::new(Signal::default()), pin!(driver));
    let waker = Waker::from(Arc::clone(&signal));
    while driver.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        *signal.changed.wait_for(signal.is_set.lock(), Deadline::Never, |it| *it) = false;
    }
}

#[derive(Default)]
struct Signal {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.is_set.lock() = true;
        self.changed.notify_all();
    }
}
