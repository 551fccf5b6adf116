//! The thread that talks to the store. Requests that come during one call share the next.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::{io, iter, thread};

use super::store::{Claim, Finish, JobStore, Record, Renewal, StoreError};
use crate::failure::{Cause, FailureKind};
use crate::util::unwind;

/// Keeps each call to the store short.
const LARGEST_BATCH: usize = 1000;

/// One exchange with the store: the write if there is one, and then a read of the job's record.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) job: String,
    pub(super) write: Option<Write>,
    /// Where the reply is put.
    pub(super) reply: Arc<OnceLock<Reply>>,
}

#[derive(Clone)]
pub(super) enum Write {
    Claim(Claim),
    Renew(Renewal),
    Finish(Finish),
}

pub(super) type Reply = Result<Record, Cause>;

/// The thread ends when this is dropped.
pub(super) struct StoreClient(Sender<(Request, Waker)>);

impl StoreClient {
    pub(super) fn start(store: impl JobStore) -> io::Result<Self> {
        let (sender, requests) = mpsc::channel();
        let builder = thread::Builder::new().name("steadypool-store".to_owned());
        builder.spawn(move || serve(store, &requests))?;
        Ok(Self(sender))
    }

    /// Never waits, and wakes `waker` once the reply is in. A job has one request out at most, which
    /// bounds the queue.
    pub(super) fn send(&self, request: Request, waker: Waker) {
        let _the_thread_outlives_this = self.0.send((request, waker));
    }
}

fn serve(mut store: impl JobStore, requests: &Receiver<(Request, Waker)>) {
    for first in requests {
        let (batch, wakers): (Vec<_>, Vec<_>) =
            iter::once(first).chain(requests.try_iter()).take(LARGEST_BATCH).unzip();
        let failed = |why: String| Cause::new(FailureKind::StoreFailed, why);
        let records = match unwind::catch(|| exchange(&mut store, &batch)) {
            Ok(done) => done.map_err(|error| failed(error.to_string()).because_of(error.source())),
            Err(panic) => Err(failed(format!("the store panicked: {}", panic.message()))),
        };
        for (index, (request, waker)) in iter::zip(batch, wakers).enumerate() {
            let record = records.as_ref().map(|records| records[index].clone());
            request.reply.get_or_init(|| record.map_err(Cause::clone));
            waker.wake();
        }
    }
}

fn exchange(store: &mut impl JobStore, batch: &[Request]) -> Result<Vec<Record>, StoreError> {
    let (mut renewals, mut finishes, mut claims) = (vec![], vec![], vec![]);
    for write in batch.iter().filter_map(|request| request.write.clone()) {
        match write {
            Write::Renew(renewal) => renewals.push(renewal),
            Write::Finish(finish) => finishes.push(finish),
            Write::Claim(claim) => claims.push(claim),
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
    let jobs = Vec::from_iter(batch.iter().map(|request| request.job.as_str()));
    let records = store.read(&jobs)?;
    if records.len() != jobs.len() {
        return Err(format!("it gave {} records for {} jobs", records.len(), jobs.len()).into());
    }
    Ok(records)
}
