//! Keeps collections from holding on to what they no longer need.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, Hash};

/// Pushes `item`. If `list` would have to grow, it first takes out and returns what is stale, to be
/// dropped outside the lock. `is_stale` then sees each item once, in order.
pub(crate) fn push_and_prune<T>(
    list: &mut VecDeque<T>,
    item: T,
    is_stale: impl FnMut(&T) -> bool,
) -> VecDeque<T> {
    let mut stale = VecDeque::new();
    if list.len() == list.capacity() {
        (stale, *list) = list.drain(..).partition(is_stale);
        // Leaving room for as many again keeps this constant-time on average.
        list.reserve(list.len().max(if stale.is_empty() { 0 } else { 16 }));
    }
    list.push_back(item);
    stale
}

/// Follows a removal. It takes constant time on average.
#[inline]
pub(crate) fn shrink_if_sparse<K: Eq + Hash, V, S: BuildHasher>(map: &mut HashMap<K, V, S>) {
    if map.capacity() > 4 * map.len().max(16) {
        map.shrink_to(2 * map.len());
    }
}
