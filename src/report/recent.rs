//! The latest reports, for a dump.

use std::collections::VecDeque;
use std::time::Duration;

use super::FAILURES_SHOWN;
use crate::failure::{Failure, Likeness};
use crate::time::Tick;

/// Newest first.
#[derive(Default)]
pub(super) struct Recent(VecDeque<(Failure, Likeness, Tick)>);

impl Recent {
    /// `failure` must hold no span, since it is dropped under a lock.
    pub(super) fn add(&mut self, failure: Failure, likeness: Likeness, now: Tick) {
        self.0.push_front((failure, likeness, now));
        if self.0.len() > FAILURES_SHOWN {
            // Repeats make way first, and the closest of them before the rest.
            let repeat = (0..=Likeness::GRADES).find_map(|grade| self.oldest_repeat(grade));
            self.0.remove(repeat.unwrap_or(FAILURES_SHOWN));
        }
    }

    fn oldest_repeat(&self, grade: usize) -> Option<usize> {
        let is_repeated =
            |&at: &usize| self.0.range(..at).any(|newer| newer.1.matches(&self.0[at].1, grade));
        (0..self.0.len()).rfind(is_repeated)
    }

    pub(super) fn with_ages(&self, now: Tick) -> Vec<(Failure, Duration)> {
        self.0.iter().map(|(failure, _, at)| (failure.clone(), now.since(*at))).collect()
    }
}
