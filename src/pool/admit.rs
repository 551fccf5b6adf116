//! The one way into a pool.

use super::{
    Core, FuturePlace, Hold, Refusal, Reservation, WhenFull, dispatch, flight, scaling, shutdown,
    timekeeping, when_full,
};
use crate::failure::{Cause, FailureKind};
use crate::queue::Place;
use crate::registry::BlockingCall;
use crate::task::{Body, Discard, HandBack, Host, Outcomes, Priority, Runner, Task, with_worker};
use crate::time::Tick;
use crate::util::{Defer, Site};

/// An error means that the closure was handed back.
pub(crate) type Admitted = Result<(), Refusal>;

/// How a task is offered, apart from the options that it carries.
#[derive(Default)]
pub(crate) struct Terms<'a> {
    /// It has no options, is not to be timed, and has none of the next three.
    pub(crate) is_plain: bool,
    /// It joins the queue only then. It must have a cell.
    pub(crate) due: Option<Tick>,
    /// The place that it already has.
    pub(crate) reservation: Option<Reservation<'a>>,
    /// It is a future, and no run of a job. None of the rest then applies.
    pub(crate) future: Option<FutureTerms<'a>>,
    /// It is a run of a job, which neither a full queue nor a graceful shutdown keeps out.
    pub(crate) is_owed: bool,
    /// It is in a scope whose tasks a graceful shutdown takes.
    pub(crate) is_scoped: bool,
    /// The submitter will not wait, and wants the closure back if it is refused.
    pub(crate) hand_back: Option<HandBack<'a>>,
}

pub(crate) struct FutureTerms<'a> {
    pub(crate) place: Option<FuturePlace<'a>>,
    pub(crate) has_runtime: bool,
}

/// Counts a task as submitted, and accepts it or settles it. Returns why if it was handed back.
///
/// The task is made where it will lie. Moving it there would cost several times the rest of this.
#[inline(always)]
pub(crate) fn admit(
    core: &Core,
    site: Site,
    terms: Terms,
    make: impl FnOnce() -> Body,
) -> Admitted {
    if let Some(terms) = terms.future {
        return admit_future(core, Task::new(site, make()), terms);
    }
    if terms.is_plain
        && let Some(place) = place_at_once(core)
    {
        place.fill(site, make());
        scaling::wake_if_needed(core);
        return Ok(());
    }
    admit_slowly(core, Task::new(site, make()), terms)
}

/// A position in the queue, with no lock, if there is known to be room. It also does the counting.
#[inline(always)]
fn place_at_once(core: &Core) -> Option<Place<'_>> {
    let is_unmanned = core.workers.idle.has_no_worker() || core.id.is_inherited();
    let limit = if is_unmanned { 0 } else { core.capacity.limit() };
    core.queue.normal().reserve(limit)
}

#[inline]
fn admit_future(core: &Core, task: Task, terms: FutureTerms<'_>) -> Admitted {
    if core.id.is_inherited() {
        return refuse_inherited(core, task, None);
    }
    core.capacity.offered.bump();
    let accepted = match terms.has_runtime {
        true => flight::accept(core, task, terms.place),
        false => Err((task, Refusal::NoRuntime)),
    };
    accepted.or_else(|(task, refusal)| refuse(core, task, refusal, false, None))
}

#[inline(never)]
fn admit_slowly(core: &Core, mut task: Task, terms: Terms<'_>) -> Admitted {
    let Terms { due, reservation, is_owed, is_scoped, hand_back, .. } = terms;
    if core.id.is_inherited() {
        return refuse_inherited(core, task, hand_back);
    }
    let (priority, options) = (task.meta().priority(), task.meta().options());
    let has_key = options.is_some_and(|options| options.key.is_some());
    let policy = match core.settings.when_full {
        _ if hand_back.is_some() || options.is_some_and(|it| it.reject_if_full) => WhenFull::Reject,
        // It may not overtake the others of its key.
        WhenFull::CallerRuns if has_key => WhenFull::Block,
        policy => policy,
    };
    let needs_room = due.is_none() && !is_owed;
    let is_direct = needs_room && reservation.is_none() && priority == Priority::Normal && !has_key;
    if is_direct && let Some(place) = place_at_once(core) {
        let deadline = task.cell().and_then(|task| timekeeping::start_deadline(core, task));
        dispatch::sample(core, &mut task);
        let (site, body) = task.into_parts();
        place.fill(site, body);
        scaling::wake_if_needed(core);
        timekeeping::watch_start(core, deadline);
        return Ok(());
    }
    let reserve = || when_full::reserve(core, policy, priority, is_scoped);
    let reservation = needs_room.then(|| reservation.map_or_else(reserve, Ok));
    core.capacity.offered.bump();
    let accepted = match reservation {
        Some(Ok(reservation)) => accept(core, task, reservation, is_scoped),
        Some(Err(refusal)) => Err((task, refusal)),
        None => hold_until(core, task, due),
    };
    let Err((task, mut refusal)) = accepted else { return Ok(()) };

    if matches!(refusal, Refusal::Full { .. }) && policy == WhenFull::CallerRuns {
        if let Some(_hold) = hold_if_accepted(core, is_scoped) {
            core.registry().block(BlockingCall::FullQueue, || run_on_submitter(core, task));
            return Ok(());
        }
        refusal = Refusal::ShutDown;
    }
    refuse(core, task, refusal, is_scoped, hand_back)
}

fn refuse(
    core: &Core,
    task: Task,
    refusal: Refusal,
    is_scoped: bool,
    hand_back: Option<HandBack<'_>>,
) -> Admitted {
    let is_handed_back = hand_back.is_some();
    if matches!(refusal, Refusal::ShutDown) && !is_handed_back {
        shutdown::note_refusal(core, task.meta().info(task.site), is_scoped);
    }
    // A pool that sheds load refuses often, so the reason is put into words only for a report.
    let cause =
        if is_handed_back { Cause::new(FailureKind::Rejected, "") } else { refusal.cause() };
    dispatch::discard(core, task, &cause, hand_back);
    if is_handed_back { Err(refusal) } else { Ok(()) }
}

/// Touches nothing of the pool's: its handler has no thread here, and its locks may be held for
/// good.
#[cold]
fn refuse_inherited(core: &Core, task: Task, hand_back: Option<HandBack<'_>>) -> Admitted {
    let admitted = if hand_back.is_some() { Err(Refusal::Inherited) } else { Ok(()) };
    let outcomes = &Outcomes::new(core.reporter().heir());
    let discard = Discard { outcomes, cause: &Refusal::Inherited.cause(), hand_back };
    task.discard(discard, |finished| finished.publish(outcomes));
    admitted
}

/// Takes in a task that needs no room: one that is delayed, or with no time the run of a job.
#[inline]
fn hold_until(core: &Core, task: Task, due: Option<Tick>) -> Result<(), (Task, Refusal)> {
    let task = task.into_cell();
    let Some(due) = due else {
        let _hold = Hold::new(core);
        dispatch::release_due(core, task);
        return Ok(());
    };
    task.state().hold_back();
    core.timers.delay(due, task).map_err(|(task, refusal)| {
        task.state().make_ready();
        (task.into(), refusal)
    })?;
    timekeeping::expect_task(core);
    Ok(())
}

fn accept(
    core: &Core,
    task: Task,
    place: Reservation<'_>,
    is_scoped: bool,
) -> Result<(), (Task, Refusal)> {
    let Some(_hold) = hold_if_accepted(core, is_scoped) else {
        return Err((task, Refusal::ShutDown));
    };
    place.fill();
    task.cell().inspect(|task| task.state().hold_back());
    dispatch::line_up(core, task).map_err(|task| (task, Refusal::ShutDown))
}

/// While it is held, a graceful shutdown waits for the task that is being accepted.
fn hold_if_accepted(core: &Core, is_scoped: bool) -> Option<Hold<&Core>> {
    let hold = Hold::new(core);
    shutdown::accepts(core, is_scoped).then_some(hold)
}

fn run_on_submitter(core: &Core, task: Task) {
    core.lifecycle.count_running_submitter(1);
    let _until_it_ends = Defer(|| core.lifecycle.count_running_submitter(-1));
    shutdown::review(core);
    let runner = Runner::new(&core.env, Host::Submitter);
    dispatch::inline(core, &runner, || {
        if let Some(finished) = dispatch::run(core, task, &runner) {
            dispatch::publish(core, finished);
        }
    });
    // If the submitter is itself a worker, the panic has happened on a worker's thread.
    if let Some(culprit) = runner.take_taint() {
        with_worker(|worker| worker.taint(culprit));
    }
}
