//! Where a job's ticks come from: the pool's own clock, or a store that replicas share.

use super::machine::Machine;
use super::status::JobStatus;
use crate::failure::Failure;
use crate::time::Tick;

/// Decides when a job runs, and drives its [`Machine`] accordingly.
///
/// The schedule may be a function of the user's, which must not be called under the job's lock. So
/// a source consults it only in [`poll`](Self::poll), after a resume, and after the end of a run.
pub(super) trait Source: Send {
    /// Hears of a change that the machine has just made.
    fn changed(&mut self, machine: &mut Machine, change: Change);

    /// Deals with a tick or a reply, if one has come.
    fn poll(&mut self, machine: &mut Machine);

    /// Ends every transition, with whatever has become possible: a launch, a request or a stop.
    fn advance(&mut self, machine: &mut Machine);

    /// Hears that the active run has ended, before the machine does. Returns its failure.
    fn run_ended(&mut self, failure: Option<Failure>, _has_started: bool) -> Option<Failure> {
        failure
    }

    fn needs(&self, machine: &Machine) -> Needs;

    /// Why no run is active, for a report.
    fn why_idle(&self) -> String;

    /// Adds what only the source knows.
    fn describe(&self, _status: &mut JobStatus) {}

    fn boxed_clone(&self) -> Box<dyn Source>;
}

impl Clone for Box<dyn Source> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    Rescheduled,
    Resumed,
    RunRequested,
    /// The wall clock has moved against monotonic time.
    WallStepped {
        back: bool,
    },
}

/// What a source needs of the pool until the next transition. Times are monotonic.
pub(super) struct Needs {
    pub(super) poll_at: Tick,
    pub(super) advance_at: Tick,
    /// A request has been sent, and its reply has yet to be dealt with.
    pub(super) awaits_reply: bool,
    /// The pool must not end yet.
    pub(super) holds_pool: bool,
}
