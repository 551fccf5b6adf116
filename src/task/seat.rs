//! What a worker shows to other threads. Only that worker writes to it.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::Meta;
use crate::failure::{Site, TaskInfo};
use crate::task::Counter;
use crate::util::atomic_site::AtomicSite;
use crate::util::sync::{AtomicBool, Mutex, Ordering};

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
    /// Tasks that are running another one inline, outermost first, with their identities.
    suspended: Vec<(TaskInfo, usize)>,
    /// What the innermost task waits for, and that task's identity.
    blocked: Option<(Blocked, usize)>,
    /// The turn in which tasks are running inline, and how many ever have.
    nested_in_turn: Option<u64>,
    inline_runs: u64,
}

#[derive(Clone)]
pub(crate) enum Blocked {
    /// `awaited` is the task's identity, if the join has no timeout.
    Joining {
        task: TaskInfo,
        awaited: Option<usize>,
    },
    Submitting {
        pool: Arc<str>,
    },
}

/// A seat at one moment.
pub(crate) struct View {
    /// How many tasks have been taken from the queue and finished here.
    pub(crate) turn: u64,
    /// The tasks under way, outermost first.
    pub(crate) tasks: Vec<TaskInfo>,
    pub(crate) blocked: Option<Blocked>,
    /// The identities of the tasks that cannot finish while it is blocked.
    pub(crate) identities: Vec<usize>,
}

impl Seat {
    pub(crate) fn new() -> Self {
        let (succeeded, failed, nested) = Default::default();
        let progress = Progress { running: AtomicSite::empty(), succeeded, failed, nested };
        Self { progress: CachePadded::new(progress), story: Mutex::default() }
    }

    pub(crate) fn view(&self) -> View {
        // The lock comes first: while it is held, the worker cannot move on to another label.
        let story = self.story.lock();
        let turn = story.nested_in_turn.unwrap_or_else(|| self.runs() - story.inline_runs);
        let (mut tasks, mut identities): (Vec<_>, Vec<_>) = story.suspended.iter().cloned().unzip();
        tasks.extend(self.innermost(&story));
        let (blocked, identity) = story.blocked.clone().unzip();
        identities.extend(identity);
        View { turn, tasks, blocked, identities }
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
    pub(super) fn nested(&self, identity: usize, code: impl FnOnce()) {
        let mut story = self.story.lock();
        // A destructor or hook can join between tasks too.
        let outer = self.innermost(&story);
        story.suspended.extend(outer.clone().map(|outer| (outer, identity)));
        story.blocked = None;
        let turn = self.runs() - story.inline_runs;
        story.nested_in_turn.get_or_insert(turn);
        self.progress.running.clear();
        drop(story);

        let was_nested = self.progress.nested.swap(true, Ordering::Relaxed);
        code();
        self.progress.nested.store(was_nested, Ordering::Relaxed);

        let mut story = self.story.lock();
        if let Some(turn) = story.nested_in_turn.take_if(|_| !was_nested) {
            story.inline_runs = self.runs() - turn;
        }
        if let Some(outer) = outer {
            story.labelled = story.suspended.pop().map(|(task, _)| task);
            self.begin(outer.site, true);
        }
    }

    pub(super) fn note_blocked(&self, identity: usize, blocked: Option<Blocked>) {
        self.story.lock().blocked = blocked.map(|blocked| (blocked, identity));
    }

    fn innermost(&self, story: &Story) -> Option<TaskInfo> {
        let (site, marked) = self.progress.running.get()?;
        let labelled = story.labelled.clone().filter(|_| marked);
        Some(TaskInfo { site, ..labelled.unwrap_or_else(|| Meta::BLANK.info(site)) })
    }
}
