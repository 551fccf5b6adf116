//! The `on_failure` handler's thread, and which reports it gets.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::sink::{self, Level};
use super::{HANDLER, LOGGER, Passage, Reporter};
use crate::failure::{Failure, FailureKind};
use crate::registry::{Role, blocks_a_poll};
use crate::time::on_clock_thread;
use crate::util::{Lent, borrow, lend, per_thread, spawn_named};

per_thread! {
    /// The reporter whose handler this thread is in.
    static SERVED: Lent<Reporter> = Lent::nothing();
}

impl Failure {
    /// Writes it where reports go by default: to the first of `tracing`, `log` and stderr that
    /// records it. Inside an [`on_failure`](crate::Builder::on_failure) handler, floods are summed
    /// up as they are with no handler.
    ///
    /// ```
    /// # fn page(_: &steadypool::Failure) {}
    /// use steadypool::{FailureKind, Pool};
    ///
    /// let pool = Pool::builder()
    ///     .on_failure(|failure| match failure.kind() {
    ///         FailureKind::Deadlocked => page(failure),
    ///         _ => failure.log(),
    ///     })
    ///     .build()?;
    /// # Ok::<(), steadypool::Error>(())
    /// ```
    pub fn log(&self) {
        borrow(&SERVED, |reporter| reporter.write(self.clone()))
            .unwrap_or_else(|| sink::write(Level::Error, self, self));
    }
}

impl Reporter {
    pub(super) fn passage(self: &Arc<Self>, failure: &Failure) -> Passage {
        // Async code chooses a rejection so as not to block, and the handler may need its runtime.
        let is_refusal_in_a_poll = || failure.kind() == FailureKind::Rejected && blocks_a_poll();
        if !self.start_handler() || failure.notes().culprit == Some(HANDLER) {
            Passage::Barred
        } else if self.registry.role_here() == Some(Role::Handler) {
            // What the handler causes could feed it for ever, but it can shut a pool down only
            // once.
            let is_last = failure.kind() == FailureKind::Abandoned;
            if is_last { Passage::AtOnce } else { Passage::Barred }
        } else if on_clock_thread() || is_refusal_in_a_poll() {
            Passage::AtOnce
        } else {
            Passage::InTurn
        }
    }

    /// Returns whether there is a handler. If it gets no thread, the next call tries again.
    pub(super) fn start_handler(self: &Arc<Self>) -> bool {
        let Some(handler) = &self.handler else { return false };
        if let (Some(_), thread @ None) = &mut *handler.lock_or_back_off() {
            let (name, reporter) = (format!("{}-report", self.name), Arc::clone(self));
            *thread = spawn_named(&name, Box::new(move || reporter.serve())).ok();
            self.backlog.set_handler_runs(thread.is_some());
        }
        true
    }

    /// The body of the handler's thread.
    fn serve(self: Arc<Self>) {
        self.registry.adopt(&self.registry.add(Role::Handler, "".into()));
        let handler = self.handler.as_ref().and_then(|handler| handler.lock().0.take());
        let Some(mut handler) = handler else { return };
        while let Some((key, failure)) = self.backlog.next_for_handler() {
            let blames_logger = failure.notes().culprit == Some(LOGGER);
            self.handler_has_loggers_fault.store(blames_logger, Ordering::Relaxed);
            let handle = || failure.origin().span.in_scope(|| handler(&failure));
            if self.call(HANDLER, || lend(&SERVED, Some(&*self), handle)).is_none() {
                self.write(failure.clone());
            }
            // Closing a span calls the subscriber, which must be seen if it blocks.
            let is_watched = failure.holds_users_values();
            let strike_off = || {
                drop(failure);
                self.backlog.remove(key);
            };
            if is_watched {
                self.call(HANDLER, strike_off);
            } else {
                strike_off()
            }
        }
        self.call(HANDLER, || drop(handler));
        self.backlog.set_handler_runs(false);
    }
}
