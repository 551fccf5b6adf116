//! The thread that talks to the store. Requests that come during one call share the next.

use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, iter, thread};

use super::store::{Claim, Finish, JobStore, Record, Renewal, StoreError};
use crate::failure::{Cause, FailureKind};
use crate::util::unwind;

/// Keeps each call to the store short.
const LARGEST_BATCH: usize = 1000;

/// One exchange with the store: the write if there is one, and then a read.
pub(in crate::job) struct Request {
    pub(super) job: String,
    pub(super) write: Option<Write>,
    /// A process that exits before the reply could leave a run to be taken for lost.
    pub(in crate::job) must_be_awaited: bool,
}

#[derive(Clone)]
pub(super) enum Write {
    Claim(Claim),
    Renew(Renewal),
    Finish(Finish),
}

pub(in crate::job) type Reply = Result<Record, Cause>;

type Deliver = Box<dyn FnOnce(Reply) + Send>;

/// The thread ends when this is dropped.
pub(in crate::job) struct Courier(Sender<(Request, Deliver)>);

impl Courier {
    pub(super) fn start(store: impl JobStore) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        let builder = thread::Builder::new().name("steadypool-store".to_owned());
        builder.spawn(move || serve(store, &requests))?;
        Ok(Self(sender))
    }

    /// Never waits. A job has one request out at most, which bounds the queue.
    pub(in crate::job) fn send(
        &self,
        request: Request,
        deliver: impl FnOnce(Reply) + Send + 'static,
    ) {
        let _the_thread_outlives_this = self.0.send((request, Box::new(deliver)));
    }
}

fn serve(mut store: impl JobStore, requests: &Receiver<(Request, Deliver)>) {
    for first in requests {
        let (batch, deliveries): (Vec<_>, Vec<_>) =
            iter::once(first).chain(requests.try_iter()).take(LARGEST_BATCH).unzip();
        let failed = |why: String| Cause::new(FailureKind::StoreFailed, why);
        let records = match unwind::catch(|| exchange(&mut store, batch)) {
            Ok(done) => done.map_err(|error| failed(error.to_string()).because_of(error.source())),
            Err(panic) => Err(failed(format!("the store panicked: {}", panic.message()))),
        };
        match records {
            Ok(records) => iter::zip(deliveries, records).for_each(|(to, record)| to(Ok(record))),
            Err(cause) => deliveries.into_iter().for_each(|to| to(Err(cause.clone()))),
        }
    }
}

fn exchange(store: &mut impl JobStore, batch: Vec<Request>) -> Result<Vec<Record>, StoreError> {
    let (mut jobs, mut renewals, mut finishes, mut claims) = (vec![], vec![], vec![], vec![]);
    for Request { job, write, .. } in batch {
        jobs.push(job);
        match write {
            Some(Write::Renew(renewal)) => renewals.push(renewal),
            Some(Write::Finish(finish)) => finishes.push(finish),
            Some(Write::Claim(claim)) => claims.push(claim),
            None => {}
        }
    }
    // The most urgent go first.
    if !renewals.is_empty() {
        store.renew(&renewals)?;
    }
    if !finishes.is_empty() {
        store.finish(&finishes)?;
    }
    if !claims.is_empty() {
        store.claim(&claims)?;
    }
    let records = store.read(&Vec::from_iter(jobs.iter().map(String::as_str)))?;
    if records.len() != jobs.len() {
        return Err(format!("it gave {} records for {} jobs", records.len(), jobs.len()).into());
    }
    Ok(records)
}
