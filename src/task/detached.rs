//! A task with no handle and no options: nothing but its closure, stored in the queue itself.

use std::marker::PhantomData;

use super::erased::MayDangle;
use super::meta::MaybeMeta;
use super::{Discard, Finished, Runner, TaskOutput, Work};
use crate::failure::{MayBlock, Site, TaskInfo};

pub(crate) struct Detached<L, F, M> {
    label: L,
    body: MayDangle<F>,
    marker: PhantomData<fn() -> M>,
}

impl<L, F, M> Detached<L, F, M> {
    #[inline]
    pub(crate) fn new(label: L, body: F) -> Self {
        Self { label, body: MayDangle::new(body), marker: PhantomData }
    }
}

impl<L, F, R, M> Work for Detached<L, F, M>
where
    L: MaybeMeta,
    F: FnOnce() -> R + Send,
    R: TaskOutput<M>,
{
    #[inline]
    fn run(self, site: Site, runner: &Runner<'_>) -> Option<Finished> {
        let Self { label, body, .. } = self;
        let (label, body) = (label.get(), || body.into_inner()().into_result().map(drop));
        let attempt = runner.begin(site, label);
        let outcome = attempt.call(R::view, body);
        attempt.end(outcome.as_ref().err().map(|error| error.failure()), true);
        if let Err(error) = outcome {
            label.deliver(error.failure(), runner.outcomes, runner.may_block());
            error.into_failure(runner.outcomes);
        }
        label.note_settled(runner.may_block());
        None
    }

    fn discard(self, site: Site, discard: &Discard<'_>) -> Option<TaskInfo> {
        let label = self.label.get();
        label.deliver(&discard.settle(label.origin(site)), discard.outcomes, MayBlock::No);
        discard.outcomes.dispose(self.body, || label.origin(site));
        label.note_settled(MayBlock::No);
        Some(label.info(site))
    }
}
