//! The latest reports, for a dump.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::time::Duration;

use super::FAILURES_SHOWN;
use crate::failure::{Failure, Likeness, Vocabulary};
use crate::time::Tick;

/// Failures that match at an earlier grade of likeness say the same.
const FIRST_LOOSE_GRADE: usize = 2;

/// Newest first.
#[derive(Default)]
pub(super) struct Recent(VecDeque<Entry>);

struct Entry {
    failure: Failure,
    likeness: Likeness,
    at: Tick,
    vocabulary: OnceCell<Vocabulary>,
}

impl Entry {
    fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| Vocabulary::of(&self.failure))
    }
}

impl Recent {
    /// `failure` must be [bare](Failure::bare), since it is dropped under a lock.
    pub(super) fn add(&mut self, failure: Failure, likeness: Likeness, at: Tick) {
        self.0.push_front(Entry { failure, likeness, at, vocabulary: OnceCell::new() });
        if self.0.len() > FAILURES_SHOWN {
            // Repeats make way first, and the closest of them before the rest.
            let repeat = (0..FIRST_LOOSE_GRADE)
                .find_map(|grade| self.oldest_repeat(grade))
                .or_else(|| self.most_typical())
                .or_else(|| {
                    (FIRST_LOOSE_GRADE..=Likeness::GRADES).find_map(|it| self.oldest_repeat(it))
                });
            self.0.remove(repeat.unwrap_or(FAILURES_SHOWN));
        }
    }

    /// The newer entries that match the one `at`, at this grade.
    fn newer_like(&self, at: usize, grade: usize) -> impl Iterator<Item = &Entry> + Clone {
        self.0.range(..at).filter(move |newer| newer.likeness.matches(&self.0[at].likeness, grade))
    }

    fn oldest_repeat(&self, grade: usize) -> Option<usize> {
        (0..self.0.len()).rfind(|&at| self.newer_like(at, grade).next().is_some())
    }

    /// The one that has the most words in common with the newer ones of its source, if any has
    /// some. Texts that are made from one pattern have more than a lone error does.
    fn most_typical(&self) -> Option<usize> {
        let mean_share = |at: usize| {
            let newer = self.newer_like(at, Likeness::GRADES);
            let shares = newer.clone().map(|it| self.0[at].vocabulary().share_in(it.vocabulary()));
            shares.sum::<usize>().checked_div(newer.count()).filter(|&share| share > 0)
        };
        (0..self.0.len()).filter_map(|at| Some((mean_share(at)?, at))).max().map(|(_, at)| at)
    }

    pub(super) fn with_ages(&self, now: Tick) -> Vec<(Failure, Duration)> {
        self.0.iter().map(|entry| (entry.failure.clone(), now.since(entry.at))).collect()
    }
}
