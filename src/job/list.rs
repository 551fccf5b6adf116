//! A pool's list of its jobs. It keeps their names apart, stops them with the pool, and tells them
//! when the wall clock steps. No job is called while the list is locked.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use super::{Change, Job, JobCell, JobState, JobStatus, State, Tally, WallStep, wall_step};
use crate::failure::TaskInfo;
use crate::pool::{Core, Ending, Extension, Refusal};
use crate::time::{Moment, Tick};
use crate::util::{Error, ErrorKind, LONGEST_TEXT, Mutex, clip, shrink_if_sparse};

/// Timers run on monotonic time, which a step of the wall clock or a suspend leaves behind. While a
/// job follows the wall clock, the two are compared this often.
const COMPARE_CLOCKS_EVERY: Duration = Duration::from_secs(30);
const LEAST_STEP_LOGGED: Duration = Duration::from_secs(1);
/// Timers that are due fire between one batch of this many jobs and the next.
const TOLD_AT_ONCE: usize = 256;
const CASUALTIES_KEPT: usize = 16;

#[derive(Default)]
pub(crate) struct Jobs {
    list: Mutex<List>,
    /// Locked under a job's lock, and never with `list`.
    pub(super) tally: Mutex<Tally>,
}

#[derive(Default)]
struct List {
    /// By [`JobCell::id`].
    live: BTreeMap<usize, Arc<JobCell>>,
    /// The ids of those that have names.
    names: HashMap<Box<str>, usize>,
    /// The latest jobs to have stopped by themselves, which dumps and `health` go on showing.
    casualties: VecDeque<Arc<JobCell>>,
    closed: bool,
    /// The live jobs that follow the wall clock, or have done.
    followers: BTreeSet<usize>,
    /// When they began to, or were last told of a step.
    compared_at: Option<Moment>,
    /// The followers that have yet to hear of a step.
    untold: Vec<(usize, Change)>,
}

impl Extension for Jobs {
    /// Tells the jobs if the wall clock has stepped, and returns when to look again.
    fn keep_time(&self, core: &Core, now: Tick) -> Tick {
        let mut list = self.list.lock();
        let then = list.compared_at.filter(|_| !list.followers.is_empty());
        let step = then.and_then(|then| wall_step(core.clock(), then));
        let List { live, followers, compared_at, untold, .. } = &mut *list;
        if let Some((moment, WallStep { is_back, .. })) = step {
            let change = if is_back { Change::WallWentBack } else { Change::WallWentForward };
            *compared_at = Some(moment);
            untold.extend(followers.iter().map(|&id| (id, change)));
        }
        // A manual clock does not come back by itself.
        let left =
            if core.clock().is_manual() { 0 } else { untold.len().saturating_sub(TOLD_AT_ONCE) };
        let batch = untold.drain(left..).filter_map(|(id, it)| Some((live.get(&id)?.clone(), it)));
        let batch = Vec::from_iter(batch);
        untold.shrink_to(2 * left);
        drop(list);

        if let Some((_, WallStep { size, is_back })) = step
            && size >= LEAST_STEP_LOGGED
        {
            let way = if is_back { "back" } else { "forward" };
            let news = || format!("saw the wall clock step {way} by {size:.1?}");
            core.reporter().notice(&core.reporter().own_origin(), news);
        }
        batch.into_iter().for_each(|(job, change)| job.update(|state| state.notify(change)));
        if left > 0 { now } else { then.map_or(Tick::NEVER, |_| now.plus(COMPARE_CLOCKS_EVERY)) }
    }

    fn unrecorded(&self) -> Vec<TaskInfo> {
        self.tally.lock().unrecorded.values().cloned().collect()
    }

    /// Stops every job, and refuses new ones.
    fn shut_down(&self, _: &Core, ending: Ending) -> Vec<TaskInfo> {
        let mut list = self.list.lock();
        list.closed = true;
        // Each keeps the pool's memory alive, and with it this list.
        list.casualties.clear();
        let live = Vec::from_iter(list.live.values().cloned());
        drop(list);
        // Those that are always on go first, since dropping another job's closure may block.
        let (mut live, others): (Vec<_>, _) =
            live.into_iter().partition(|job| job.read(|state| state.machine.is_on()));
        live.extend(others);
        let why = ending.reason();
        let advice = &format!("{why}; keep it alive, or call `shutdown` to mean this");
        let stop = |state: &mut State| match ending {
            Ending::Asked => state.machine.stop(JobState::ShutDown, why),
            Ending::Dropped => state.machine.stop_and_report(JobState::ShutDown, advice),
        };
        live.into_iter().filter(|job| job.update(stop)).map(|job| job.info()).collect()
    }
}

impl Jobs {
    pub(super) fn add(job: &Arc<JobCell>) -> Result<(), Error> {
        let (core, info) = (&job.core, job.info());
        let refuse = |kind, why: &str| {
            Error::new(kind, format!("{} cannot be scheduled: {why}", info.subject()))
        };
        if core.id.is_inherited() {
            return Err(refuse(ErrorKind::Inherited, &Refusal::Inherited.to_string()));
        }
        // Starts the clock's thread, so that a job which could never fire is refused here.
        let keeps_time = core.timers.alarm.ring_by(Tick(0));
        let mut list = core.extension::<Self>().list.lock();
        let (kind, why) = if list.closed {
            (ErrorKind::Stopped, "the pool is shut down")
        } else if let Err(error) = keeps_time {
            (ErrorKind::System, &*format!("no thread could be started to keep time: {error}"))
        } else if info.name().is_some_and(|name| list.names.contains_key(name)) {
            (ErrorKind::NameTaken, "the pool has a job of that name already")
        } else {
            list.live.insert(job.id(), Arc::clone(job));
            list.names.extend(info.name().map(|name| (name.into(), job.id())));
            list.casualties.retain(|casualty| casualty.info().name() != info.name());
            return Ok(());
        };
        Err(refuse(kind, why))
    }

    /// Follows the job's stop in `state`.
    pub(super) fn remove(job: &Arc<JobCell>, state: JobState) {
        let mut list = job.core.extension::<Self>().list.lock();
        list.live.remove(&job.id());
        list.followers.remove(&job.id());
        job.info().name().map(|name| list.names.remove(name));
        shrink_if_sparse(&mut list.names);
        if state == JobState::Stopped && !list.closed {
            list.casualties.truncate(CASUALTIES_KEPT - 1);
            list.casualties.push_front(Arc::clone(job));
        }
    }

    /// Must be called before the job turns a wall time into a timer.
    pub(super) fn follow_wall_clock(job: &Arc<JobCell>) {
        let core = &job.core;
        let mut list = core.extension::<Self>().list.lock();
        let is_new = list.live.contains_key(&job.id()) && list.followers.insert(job.id());
        if is_new && list.followers.len() == 1 {
            list.compared_at = Some(core.clock().both());
            drop(list);
            let _the_jobs_timer_will_fail_too =
                core.timers.alarm.ring_by(core.clock().now().plus(COMPARE_CLOCKS_EVERY));
        }
    }
}

impl Job {
    pub(super) fn named(core: &Core, name: &str) -> Option<Self> {
        if core.id.is_inherited() {
            return None;
        }
        let name = clip(name, LONGEST_TEXT);
        let list = core.extension::<Jobs>().list.lock();
        list.live.get(list.names.get(&*name)?).cloned().map(Self)
    }

    /// The live jobs, and those that have lately stopped by themselves.
    pub(crate) fn all_of(core: &Core) -> Vec<Self> {
        let list = core.extension::<Jobs>().list.lock();
        list.live.values().chain(&list.casualties).cloned().map(Self).collect()
    }

    /// The status of each of those, by name.
    pub(crate) fn statuses(core: &Core) -> Vec<JobStatus> {
        Self::statuses_of(&Self::all_of(core))
    }

    /// The same, of just those that may be a problem.
    pub(crate) fn troubled(core: &Core) -> Vec<JobStatus> {
        let jobs = core.extension::<Jobs>();
        let ids = jobs.tally.lock().troubled.clone();
        let list = jobs.list.lock();
        let cells = ids.iter().filter_map(|id| list.live.get(id)).chain(&list.casualties);
        let troubled = Vec::from_iter(cells.cloned().map(Self));
        drop(list);
        Self::statuses_of(&troubled)
    }

    /// With how many jobs have lately stopped by themselves.
    #[cfg(feature = "metrics")]
    pub(crate) fn figures(core: &Core) -> (super::JobFigures, usize) {
        let jobs = core.extension::<Jobs>();
        let figures = jobs.tally.lock().figures.clone();
        (figures, jobs.list.lock().casualties.len())
    }

    fn statuses_of(jobs: &[Self]) -> Vec<JobStatus> {
        let mut statuses = Vec::from_iter(jobs.iter().map(Self::status));
        statuses.sort_by(|one, other| one.job.name().cmp(&other.job.name()));
        statuses
    }
}
