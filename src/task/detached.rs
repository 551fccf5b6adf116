//! A task with no handle: nothing but its closure, stored in the queue itself.

use std::marker::PhantomData;

use super::label::MaybeLabel;
use super::{Discard, Finished, Runner, TaskOutput, Work};
use crate::failure::{Patience, Site, TaskInfo};

pub(crate) struct Detached<L, F, M> {
    label: L,
    pub(crate) body: F,
    marker: PhantomData<fn() -> M>,
}

impl<L, F, M> Detached<L, F, M> {
    #[inline]
    pub(crate) fn new(label: L, body: F) -> Self {
        Self { label, body, marker: PhantomData }
    }
}

impl<L, F, R, M> Work for Detached<L, F, M>
where
    L: MaybeLabel,
    F: FnOnce() -> R + Send,
    R: TaskOutput<M>,
{
    #[inline]
    fn run(self, site: Site, runner: &mut Runner<'_>) -> Option<Finished> {
        let Self { label, body, .. } = self;
        let body = || body().into_result().map(drop);
        if let Err(error) = runner.attempt(site, label.get(), R::view, body) {
            runner.report(error);
        }
        None
    }

    fn discard(self, site: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        let label = self.label.get();
        discard.ledger.report(discard.settle(label.origin(site)), Patience::NoWait);
        discard.ledger.dispose(self.body, || label.origin(site));
        Some(label.info(site))
    }
}
