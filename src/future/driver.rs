//! The task of the runtime that holds a future and polls it for the pool.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use pin_project_lite::pin_project;

use super::grace::Grace;
use super::trace;
use crate::failure::{Cause, FailureKind};
use crate::pool::flight::{self, Clearance};
use crate::pool::{Core, dispatch};
use crate::registry::Status;
use crate::task::{Ended, PollState, Poller, Promise, Stop, TaskOutput, TaskRef, as_poll};

const RUNTIME_ENDED: &str = "its tokio runtime has shut down";

pin_project! {
    /// It is written by hand because an `async` block would hold the future twice.
    pub(crate) struct Driver<F, Make, M>
    where
        F: Future,
        F::Output: TaskOutput<M>,
    {
        #[pin]
        future: Option<F>,
        // Makes the future for an attempt that finds none.
        make: Option<Make>,
        flight: Flight<F::Output, M>,
    }

    impl<F, Make, M> PinnedDrop for Driver<F, Make, M>
    where
        F: Future,
        F::Output: TaskOutput<M>,
    {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            let Flight { core, promise, progress } = this.flight;
            if progress.phase != Phase::Done && !core.id.is_inherited() {
                let mut step = Step { core, promise, progress };
                watch(core, promise.task(), |status| step.abandon(status, this.future, this.make));
            }
        }
    }
}

/// The part of a driver that need not be pinned.
struct Flight<R, M> {
    promise: Promise<R, M>,
    core: Arc<Core>,
    progress: Progress,
}

/// One call of a driver, by its runtime.
struct Step<'a, R, M> {
    core: &'a Core,
    promise: &'a Promise<R, M>,
    progress: &'a mut Progress,
}

#[derive(Default)]
struct Progress {
    grace: Option<Arc<Grace>>,
    phase: Phase,
    /// The cell has the driver's waker.
    can_be_woken: bool,
    /// The pool has been told where the future waits.
    is_traced: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// For its first attempt or its next.
    #[default]
    Waiting,
    Running,
    Done,
}

impl<F: Future<Output: TaskOutput<M>>, Make, M> Driver<F, Make, M> {
    /// Each attempt polls `future` if there still is one, and else one from `make`.
    #[inline]
    pub(crate) fn new(
        core: &Core,
        promise: Promise<F::Output, M>,
        future: Option<F>,
        make: Option<Make>,
    ) -> Self {
        let flight = Flight { promise, core: core.to_arc(), progress: Progress::default() };
        Self { future, make, flight }
    }
}

impl<F: Future<Output: TaskOutput<M>>, Make: FnMut() -> F, M> Future for Driver<F, Make, M> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let (future, make, flight) = (this.future, this.make, this.flight);
        // After a `fork` the task belongs to the parent, and the pool's locks may be held for good.
        if flight.core.id.is_inherited() {
            return Poll::Pending;
        }
        let Flight { core, promise, progress } = flight;
        let mut step = Step { core, promise, progress };
        if !std::mem::replace(&mut step.progress.can_be_woken, true) {
            step.polls().set_driver(context.waker().clone());
        }
        watch(core, promise.task(), |status| step.take(status, future, make, context.waker()));
        if flight.progress.phase == Phase::Done { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// Shows the pool that this thread is busy with the future `task`.
#[inline]
fn watch(core: &Core, task: &TaskRef, code: impl FnOnce(&Status)) {
    let described = task.meta().needs_describing().then(|| task.info());
    let code = |status: &Status| as_poll(&core.env, task, || code(status));
    core.registry().watch_poll(task.header().site, described, code);
}

impl<R: TaskOutput<M>, M> Step<'_, R, M> {
    fn task(&self) -> &TaskRef {
        self.promise.task()
    }

    fn polls(&self) -> &PollState {
        self.task().polls().expect("a promise is made for a future")
    }

    fn poller<'a>(&'a self, status: &'a Status) -> Poller<'a> {
        Poller { env: &self.core.env, status, task: self.task(), is_abandoned: false }
    }

    fn stop(&self) -> Option<Stop> {
        self.core.env.interrupts.stop(Some(self.task()), false)
    }

    /// Does all that can be done now. Users' code runs only under a catch.
    #[inline]
    fn take<F: Future<Output = R>>(
        &mut self,
        status: &Status,
        mut future: Pin<&mut Option<F>>,
        make: &mut Option<impl FnMut() -> F>,
        waker: &Waker,
    ) {
        if self.progress.phase == Phase::Waiting {
            match flight::begin(self.core, self.task()) {
                Clearance::Wait => return,
                Clearance::Settled => return self.finish(status, future, make),
                Clearance::Go => self.progress.phase = Phase::Running,
            }
            self.poller(status).begin();
        }
        self.forget_trace();
        let mut cause = self.reason_to_drop();
        if cause.is_none() {
            if let Poll::Ready(result) = self.poll(status, future.as_mut(), make, waker) {
                return self.end_attempt(status, future, make, Ok(result), waker);
            }
            // It may have heard of a stop, or have ceased to listen for one.
            cause = self.reason_to_drop();
        }
        if let Some(cause) = cause {
            self.end_attempt(status, future, make, Err(cause), waker);
        }
    }

    #[inline]
    fn poll<F: Future<Output = R>>(
        &mut self,
        status: &Status,
        mut future: Pin<&mut Option<F>>,
        make: &mut Option<impl FnMut() -> F>,
        waker: &Waker,
    ) -> Poll<Ended<R, M>> {
        let mut poll_with = |waker: &Waker| {
            if future.is_none() {
                future.set(make.as_mut().map(|make| make()));
            }
            let pinned = future.as_mut().as_pin_mut().expect("only a retry needs another");
            let polled = pinned.poll(&mut Context::from_waker(waker));
            // Like what a closure has captured, it is dropped as a part of the task.
            polled.map(|output| (future.set(None), output).1)
        };
        let mut trace = None;
        let poll = || match self.polls().take_trace_request() {
            false => poll_with(waker),
            true => trace::poll(waker, &mut poll_with, &mut trace),
        };
        let polled = self.poller(status).poll(poll);
        if let Some(trace) = trace.filter(|_| polled.is_pending()) {
            self.core.traces.record(self.task(), trace);
            self.progress.is_traced = true;
        }
        polled
    }

    /// Says why the future must be dropped now, if it must.
    #[inline]
    fn reason_to_drop(&mut self) -> Option<Cause> {
        if !self.task().state().is_claimed_in_place() {
            return Some(Stop::Shutdown.cause());
        }
        let stop = self.stop()?;
        if self.progress.grace.is_none() && self.polls().heeds_stops() {
            self.progress.grace = Grace::begin(self.core, self.task());
        }
        self.progress
            .grace
            .as_ref()
            .is_none_or(|grace| grace.is_over())
            .then(|| flight::cause_of_drop(stop))
    }

    /// The future has given its result, or is to be dropped for a cause.
    #[inline]
    fn end_attempt<F>(
        &mut self,
        status: &Status,
        mut future: Pin<&mut Option<F>>,
        make: &mut Option<impl Sized>,
        ending: Result<Ended<R, M>, Cause>,
        waker: &Waker,
    ) {
        self.progress.grace.take().inspect(|grace| grace.end(self.core));
        let is_abandoned = ending.as_ref().is_err_and(|cause| cause.kind == FailureKind::Abandoned);
        let poller = Poller { is_abandoned, ..self.poller(status) };
        // Before the task is settled, and its key passes to the next.
        if future.is_some() {
            poller.dispose(|| future.set(None));
        }
        let mut ending = Some(ending);
        let is_retried = flight::end(self.core, self.task(), |claim| {
            let result = ending.take().expect("it is called once");
            let result = result.unwrap_or_else(|cause| Err(poller.dropped(cause)));
            let concluded = poller.conclude(self.promise, claim, result);
            if concluded.is_ok() && make.is_some() {
                poller.dispose(|| *make = None);
            }
            concluded
        });
        if let Some(ending) = ending {
            poller.end_too_late(Stop::Shutdown.cause());
            poller.dispose(|| drop(ending));
        }
        if is_retried != Some(true) {
            return self.finish(status, future, make);
        }
        self.progress.phase = Phase::Waiting;
        self.polls().forget_stops();
        // The next attempt may be due already, and is made in a poll of its own.
        waker.wake_by_ref();
    }

    /// Lets go of everything, once the task is settled.
    #[inline]
    fn finish<F>(
        &mut self,
        status: &Status,
        mut future: Pin<&mut Option<F>>,
        make: &mut Option<impl Sized>,
    ) {
        self.progress.phase = Phase::Done;
        if future.is_some() {
            self.poller(status).dispose(|| future.set(None));
        }
        if make.is_some() {
            self.poller(status).dispose(|| *make = None);
        }

        self.forget_trace();
        if self.polls().is_trace_asked() {
            self.core.traces.note_settled();
        }
    }

    #[inline]
    fn forget_trace(&mut self) {
        if std::mem::take(&mut self.progress.is_traced) {
            self.core.traces.forget(self.task());
        }
    }

    /// The runtime drops the driver before the task has an outcome.
    #[cold]
    fn abandon<F>(
        &mut self,
        status: &Status,
        future: Pin<&mut Option<F>>,
        make: &mut Option<impl Sized>,
    ) {
        let cause = Cause::new(FailureKind::Abandoned, RUNTIME_ENDED);
        if self.progress.phase == Phase::Running {
            let cause = self.stop().map_or(cause.clone(), flight::cause_of_drop);
            self.end_attempt(status, future, make, Err(cause), Waker::noop());
        } else {
            self.finish(status, future, make);
        }
        // Either it was waiting, or a time-out has just earned it another attempt.
        dispatch::give_up(self.core, self.task().clone(), &cause);
    }
}
