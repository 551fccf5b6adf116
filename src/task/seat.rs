//! What a worker shows to other threads. Only that worker writes to it.

use crossbeam_utils::CachePadded;

use super::Label;
use crate::atomic_site::AtomicSite;
use crate::failure::{Site, TaskInfo};
use crate::stats::Counter;
use crate::sync::{AtomicBool, Mutex, Ordering};

pub(crate) struct Seat {
    progress: CachePadded<Progress>,
    story: Mutex<Story>,
}

/// The part that changes with every task, and so takes no lock.
struct Progress {
    /// The running task's call site, marked if the story describes that task.
    running: AtomicSite,
    succeeded: Counter,
    failed: Counter,
    /// Whether any task is suspended. Relaxed: only this worker reads it.
    nested: AtomicBool,
}

#[derive(Default)]
struct Story {
    /// The latest task that had a label, rewritten only when the label changes.
    labelled: Option<TaskInfo>,
    /// Tasks that are running another one inline, outermost first.
    suspended: Vec<TaskInfo>,
}

impl Seat {
    pub(crate) fn new() -> Self {
        let (succeeded, failed, nested) = Default::default();
        let progress = Progress { running: AtomicSite::empty(), succeeded, failed, nested };
        Self { progress: CachePadded::new(progress), story: Mutex::default() }
    }

    /// The tasks under way on this thread, outermost first.
    pub(crate) fn tasks(&self) -> Vec<TaskInfo> {
        // The lock comes first: while it is held, the worker cannot move on to another label.
        let story = self.story.lock();
        story.suspended.iter().cloned().chain(self.innermost(&story)).collect()
    }

    pub(crate) fn is_running(&self) -> bool {
        self.progress.running.get().is_some()
    }

    pub(crate) fn succeeded(&self) -> u64 {
        self.progress.succeeded.get()
    }

    /// How many turns have ended, well or badly. Each gives back a place in the pool.
    pub(crate) fn runs(&self) -> u64 {
        self.succeeded() + self.progress.failed.get()
    }

    pub(super) fn show(&self, task: TaskInfo) {
        self.story.lock().labelled = Some(task);
    }

    #[inline]
    pub(super) fn begin(&self, site: Site, is_shown: bool) {
        self.progress.running.set(site, is_shown);
    }

    #[inline]
    pub(super) fn end(&self, succeeded: bool) {
        self.progress.running.clear();
        if succeeded { &self.progress.succeeded } else { &self.progress.failed }.bump_as_owner();
    }

    #[inline]
    pub(super) fn is_nested(&self) -> bool {
        self.progress.nested.load(Ordering::Relaxed)
    }

    /// Sets the present task aside while `code` runs others.
    pub(super) fn nested(&self, code: impl FnOnce()) {
        let mut story = self.story.lock();
        // A destructor or hook can join between tasks too.
        let outer = self.innermost(&story);
        story.suspended.extend(outer.clone());
        self.progress.running.clear();
        drop(story);

        let was_nested = self.progress.nested.swap(true, Ordering::Relaxed);
        code();
        self.progress.nested.store(was_nested, Ordering::Relaxed);

        if let Some(outer) = outer {
            let mut story = self.story.lock();
            story.labelled = story.suspended.pop();
            self.begin(outer.site, true);
        }
    }

    fn innermost(&self, story: &Story) -> Option<TaskInfo> {
        let (site, marked) = self.progress.running.get()?;
        let labelled = story.labelled.clone().filter(|_| marked);
        Some(TaskInfo { site, ..labelled.unwrap_or_else(|| Label::BLANK.info(site)) })
    }
}
