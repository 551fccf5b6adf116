//! Where tasks wait for a worker, and how a submitter knows whether to wake one.

mod ages;
mod idle;
mod lanes;
mod segments;

pub(crate) use idle::Idle;
pub(crate) use lanes::{Cursors, Lanes};
pub(crate) use segments::Place;
