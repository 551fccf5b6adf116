//! Lists whose items go stale where they are.

use std::collections::VecDeque;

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
