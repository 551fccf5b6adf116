//! All that can be done with a handle.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_executor::block_on;

use super::driver::Driver;
use crate::faults::Saboteur;
use crate::ledger::Mark;
use crate::plan::brief;
use crate::process::watchdog::breach;

impl Driver<'_> {
    pub(super) fn tend_handle(&mut self) {
        if self.held.is_empty() {
            return;
        }
        let (id, mut handle) = self.held.swap_remove(self.rng.usize(..self.held.len()));
        let (world, was_finished) = (self.world, handle.is_finished());
        let handle = match self.rng.u8(..9) {
            0 | 1 => return drop(handle),
            2 => return world.read(Some(id), handle.join()),
            3 => return world.read(Some(id), block_on(handle)),
            4 => match handle.join_timeout(brief(&mut self.rng)) {
                Ok(outcome) => return world.read(Some(id), outcome),
                Err(handle) if was_finished => breach(format_args!("{handle:?} timed out")),
                Err(handle) => handle,
            },
            5 | 6 => {
                match Pin::new(&mut handle).poll(&mut Context::from_waker(&self.faulty_waker())) {
                    Poll::Ready(outcome) => return world.read(Some(id), outcome),
                    Poll::Pending if was_finished => breach(format_args!("{handle:?} is pending")),
                    Poll::Pending => handle,
                }
            }
            _ => {
                let entry = world.ledger.entry(id);
                entry.mark(Mark::CancelAsked);
                let withdrawn =
                    if self.rng.bool() { handle.cancel() } else { handle.cancel_token().cancel() };
                if withdrawn {
                    entry.mark(Mark::Withdrawn);
                }
                handle
            }
        };
        self.held.push((id, handle));
    }

    pub(super) fn faulty_waker(&self) -> Waker {
        Arc::new(Saboteur::new(&self.world.plan, &self.world.ledger)).into()
    }
}
