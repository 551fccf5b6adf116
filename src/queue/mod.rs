//! Where tasks wait for a worker, and how a submitter knows whether to wake one.

mod idle;
mod lanes;
mod segments;

pub(crate) use {idle::Idle, lanes::Cursors, lanes::Lanes, segments::Place};
