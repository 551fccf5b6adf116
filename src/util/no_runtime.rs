//! Stands in for `runtime` in builds without tokio.

#[derive(Default)]
pub(crate) struct Runtimes;

impl Runtimes {
    pub(crate) fn note_current(&mut self) {}

    pub(crate) fn enter(&self) -> Option<std::convert::Infallible> {
        None
    }
}

pub(crate) fn is_in_poll() -> bool {
    false
}

pub(crate) fn holds_up_runtime() -> bool {
    false
}

pub(crate) enum Vitals {}

impl Vitals {
    pub(crate) fn current() -> Option<Self> {
        None
    }

    pub(crate) fn has_stuck_worker(&mut self) -> bool {
        match *self {}
    }
}
