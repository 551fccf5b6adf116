//! The thread that asks the process: for a dump each second, and for stacks on demand.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Result;

use crate::remote::reply::{Snapshot, Text};
use crate::remote::{Gone, Process, Stacks};

pub const PERIOD: Duration = Duration::from_secs(1);

pub struct StackRequest {
    /// Tells the answer to this request from a late one to an earlier request.
    pub number: u64,
    pub pool: Text,
    pub stacks: Stacks,
}

pub enum Update {
    Polled(Result<Snapshot>, Instant),
    Stacks(u64, Result<Snapshot>),
}

/// Its thread ends once this is dropped. Nobody waits for that, as it may be in a slow request.
pub struct Poller {
    requests: Sender<StackRequest>,
    pub updates: Receiver<Update>,
}

impl Poller {
    pub fn start(process: Process) -> io::Result<Self> {
        let ((requests, asked), (answers, updates)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || serve(&process, &asked, &answers))?;
        Ok(Self { requests, updates })
    }

    pub fn ask(&self, request: StackRequest) {
        let _updates_tells_if_it_has_ended = self.requests.send(request);
    }
}

fn serve(process: &Process, asked: &Receiver<StackRequest>, answers: &Sender<Update>) {
    let mut polled_at = Instant::now();
    loop {
        let update = match asked.recv_timeout(PERIOD.saturating_sub(polled_at.elapsed())) {
            Ok(first) => {
                // Only the latest is still wanted, and a held key must not queue up signals.
                let StackRequest { number, pool, stacks } =
                    asked.try_iter().last().unwrap_or(first);
                Update::Stacks(number, process.dump(Some(pool.raw()), stacks))
            }
            Err(RecvTimeoutError::Timeout) => {
                let snapshot = process.dump(None, Stacks::OfFutures);
                polled_at = Instant::now();
                Update::Polled(snapshot, polled_at)
            }
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let has_exited = matches!(&update, Update::Polled(Err(error), _) if error.is::<Gone>());
        let _the_next_receive_tells = answers.send(update);
        if has_exited {
            // Another process may come to have the same PID, so the socket is left alone from here.
            for request in asked {
                let _likewise = answers.send(Update::Stacks(request.number, Err(Gone.into())));
            }
        }
    }
}
