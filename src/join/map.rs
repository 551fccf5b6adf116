//! A task for each item of an iterator, a few at a time.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt::{self, Debug, Formatter};
use std::iter::Fuse;
use std::panic::Location;
use std::sync::Arc;

use super::Scope;
use super::group::{Group, Outcome};
use crate::api::{Handle, Pool, Spawner, TaskBuilder};
use crate::task::{Once, PlainValueUseSubmitForResult, TaskOutput};

/// The outcomes of a task for each item of an iterator, by default in the items' order.
///
/// It takes items only as its own outcomes are taken, so the input may be endless. Dropping it
/// cancels the tasks that are under way; any failure among them is reported.
///
/// ```
/// let pool = steadypool::Pool::new(4);
/// let squares = pool.map(1_u64.., |n| n * n).take(3).collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(squares, [1, 4, 9]);
///
/// let numbers = pool.task("parse").try_map(["1", "2"], str::parse::<u8>).unordered().window(8);
/// assert_eq!(numbers.sum::<Result<u8, _>>()?, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "no task is submitted until the first outcome is asked for"]
pub struct Map<'a, I: Iterator, T, E = Infallible> {
    items: Fuse<I>,
    submit: Submit<'a, I::Item, T, E>,
    window: usize,
    ordered: VecDeque<Handle<T, E>>,
    unordered: Option<Group<T, E>>,
}

type Submit<'a, Item, T, E> = Box<dyn Fn(Item) -> Handle<T, E> + Send + 'a>;

impl<I: Iterator, T, E> Map<'_, I, T, E> {
    /// Yields outcomes as they come, so that one slow item holds up no others. See the
    /// [example](Self).
    pub fn unordered(mut self) -> Self {
        self.unordered.get_or_insert_default().extend(self.ordered.drain(..));
        self
    }

    /// Sets how many items may be under way or waiting to be taken; there is always one. The
    /// default is four for each worker that the pool may have, and at least 64. See the
    /// [example](Self).
    pub fn window(mut self, items: usize) -> Self {
        self.window = items.max(1);
        self
    }

    fn under_way(&self) -> usize {
        self.ordered.len() + self.unordered.as_ref().map_or(0, Group::len)
    }
}

impl<I: Iterator, T, E> Iterator for Map<'_, I, T, E> {
    type Item = Outcome<T, E>;

    fn next(&mut self) -> Option<Self::Item> {
        let room = self.window.saturating_sub(self.under_way());
        let handles = self.items.by_ref().take(room).map(&self.submit);
        if let Some(group) = &mut self.unordered {
            group.extend(handles);
            return group.next().map(|(_, outcome)| outcome);
        }
        self.ordered.extend(handles);
        self.ordered.pop_front().map(Handle::join)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ((least, most), under_way) = (self.items.size_hint(), self.under_way());
        (least.saturating_add(under_way), most.and_then(|most| most.checked_add(under_way)))
    }
}

impl<I: Iterator, T, E> Drop for Map<'_, I, T, E> {
    fn drop(&mut self) {
        self.ordered.iter().rev().for_each(|handle| _ = handle.cancel());
        self.unordered.iter().for_each(Group::cancel_all);
    }
}

impl<I: Iterator, T, E> Debug for Map<'_, I, T, E> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map")
            .field("window", &self.window)
            .field("under_way", &self.under_way())
            .finish_non_exhaustive()
    }
}

impl<'a, 'body: 'a> TaskBuilder<'a, 'body> {
    /// As [`Pool::map`], with this name and these options for each task. See the [example](Map).
    #[track_caller]
    pub fn map<I, F, T, UseSubmitOrSpawn>(self, items: I, task: F) -> Map<'a, I::IntoIter, T>
    where
        I: IntoIterator<Item: Send + 'body>,
        F: Fn(I::Item) -> T + Send + Sync + 'body,
        T: PlainValueUseSubmitForResult<UseSubmitOrSpawn> + Send + 'body,
    {
        self.try_map(items, move |item| Ok::<T, Infallible>(task(item)))
    }

    /// As [`Pool::try_map`], with this name and these options for each task. See the
    /// [example](Map).
    #[track_caller]
    pub fn try_map<I, F, R, UseSpawnForFuture>(
        self,
        items: I,
        task: F,
    ) -> Map<'a, I::IntoIter, R::Value, R::Error>
    where
        I: IntoIterator<Item: Send + 'body>,
        F: Fn(I::Item) -> R + Send + Sync + 'body,
        R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + 'body,
    {
        let (site, task, template) = (Location::caller(), Arc::new(task), self.duplicate());
        let window = self.core.workers.limits().max_threads.saturating_mul(4).clamp(64, 1 << 16);
        let submit = move |item| {
            let task = Arc::clone(&task);
            template.duplicate().submit_with_handle(site, None, Once(move || task(item)))
        };
        let (items, submit) = (items.into_iter().fuse(), Box::new(submit));
        Map { items, submit, window, ordered: VecDeque::new(), unordered: None }
    }
}

macro_rules! map {
    ($($life:lifetime),*; $type:ty, $body:lifetime) => {
        impl<$($life),*> $type {
            /// Runs `task`, which returns a plain value, on each item. See the [example](Map).
            #[track_caller]
            pub fn map<I, F, T, UseSubmitOrSpawn>(
                &self,
                items: I,
                task: F,
            ) -> Map<'_, I::IntoIter, T>
            where
                I: IntoIterator<Item: Send + $body>,
                F: Fn(I::Item) -> T + Send + Sync + $body,
                T: PlainValueUseSubmitForResult<UseSubmitOrSpawn> + Send + $body,
            {
                self.task("").map(items, task)
            }

            /// Runs `task`, which returns a `Result`, on each item. A failure does not stop the
            /// others. See the [example](Map).
            #[track_caller]
            pub fn try_map<I, F, R, UseSpawnForFuture>(
                &self,
                items: I,
                task: F,
            ) -> Map<'_, I::IntoIter, R::Value, R::Error>
            where
                I: IntoIterator<Item: Send + $body>,
                F: Fn(I::Item) -> R + Send + Sync + $body,
                R: TaskOutput<UseSpawnForFuture, Value: Send, Error: Send> + $body,
            {
                self.task("").try_map(items, task)
            }
        }
    };
}
map!(; Pool, 'static);
map!(; Spawner, 'static);
map!('scope, 'env; Scope<'scope, 'env>, 'scope);
