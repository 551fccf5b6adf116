//! What a failure is: what went wrong, with which task, and how that reads.

mod likeness;
mod origin;
mod span;
mod stacks;

use std::any::Any;
use std::backtrace::Backtrace;
use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Display, Formatter};
use std::panic::Location;
use std::sync::{Arc, OnceLock, Weak};

pub(crate) use likeness::{Likeness, Vocabulary};
pub use origin::TaskInfo;
pub(crate) use origin::{Name, Origin};
pub(crate) use span::Span;
pub(crate) use stacks::LazyStack;
#[cfg(feature = "tokio")]
pub(crate) use stacks::frames_of;

use crate::stack::Stack;
use crate::time::Contained;
use crate::util::{Block, LONGEST_TEXT, Line, Panic, PanicLocation, PoolId, Scene, clip};

/// An error's `source` can lead back to itself.
const MOST_CAUSES: usize = 64;
/// In bytes, for each of an error's sources, and for a failure in brief.
const LONGEST_DETAIL: usize = 2 << 10;

const UNKNOWN_LOCATION: &str = "unknown (a resumed panic, or the panic hook was replaced)";

/// What went wrong.
///
/// ```
/// # use steadypool::{FailureKind, Pool};
/// let error = Pool::new(1).submit(|| Err::<(), _>("no route")).join().unwrap_err();
/// assert_eq!(error.kind(), FailureKind::Errored);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FailureKind {
    /// The task panicked, or other code that the pool called did: a destructor, a waker, the
    /// handler.
    Panicked,
    /// The task returned `Err`.
    Errored,
    /// The task was cancelled. A handle says so, but it is never reported: someone asked for it.
    Cancelled,
    /// The task did not start by its deadline, or ran past its time limit.
    TimedOut,
    /// The pool refused the task.
    Rejected,
    /// The task was pushed out of a full queue by a newer one.
    Evicted,
    /// The pool shut down before the task could start, or cut it short.
    Abandoned,
    /// The task has not ended when it should have.
    Stalled,
    /// The task joins another that, directly or not, joins it.
    Deadlocked,
    /// Tasks have had no turn for a long time: in the queue, behind a key or at a full pool.
    QueueStuck,
    /// A shutdown has waited a long time for this task.
    ShutdownHeldUp,
    /// A periodic job keeps missing its ticks.
    JobBehind,
    /// A periodic job has gone too long without a success.
    JobOverdue,
    /// A periodic job stopped without being asked to.
    JobStopped,
    /// A shared job could not read or write its store.
    StoreFailed,
    /// A run of a shared job, on this replica or another, lost its lease before it had ended.
    RunLost,
    /// A worker thread could not be started.
    ThreadRefused,
    /// A task has failed its attempts for `stall_after`, and is still being tried again.
    KeepsFailing,
    /// The pool's own threads, which cannot wait for room, have filled it far beyond its capacity.
    QueueOverfull,
    /// One poll of a future, or a blocking call of this crate inside any poll, has kept a thread
    /// from its async runtime for 1 s.
    RuntimeBlocked,
    /// A run of an always-on job returned without an error, though nobody had asked it to stop.
    RunEnded,
}

impl FailureKind {
    /// Returns whether the pool, being full or shut down, gave the task up: a reason to answer "try
    /// again later". See the example of [`reject_if_full`](crate::TaskBuilder::reject_if_full).
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::Rejected | Self::Evicted | Self::Abandoned)
    }

    fn predicate(self) -> &'static str {
        match self {
            Self::Panicked => "panicked",
            Self::Errored => "returned an error",
            Self::Cancelled => "was cancelled",
            Self::TimedOut => "timed out",
            Self::Evicted => "was evicted",
            Self::JobBehind => "is falling behind",
            Self::JobOverdue => "is overdue",
            Self::Rejected => "was rejected",
            Self::Abandoned => "was abandoned",
            Self::Stalled => "is still running",
            Self::Deadlocked => "is deadlocked",
            Self::QueueStuck => "is not moving",
            Self::ShutdownHeldUp => "holds up the shutdown",
            Self::JobStopped => "stopped",
            Self::StoreFailed => "cannot use its store",
            Self::RunLost => "lost a run",
            Self::RunEnded => "returned",
            Self::QueueOverfull => "is overfull",
            Self::ThreadRefused => "could not be started",
            Self::KeepsFailing => "keeps failing",
            Self::RuntimeBlocked => "blocks its async runtime",
        }
    }
}

/// The report of one failure. `Display` prints all of it, with users' text escaped.
///
/// ```
/// use steadypool::{Failure, FailureKind, Pool};
///
/// let (sender, reports) = std::sync::mpsc::channel::<Failure>();
/// let pool = Pool::builder()
///     .name("billing")
///     .on_failure(move |failure| sender.send(failure.clone()).unwrap())
///     .build()?;
/// pool.task("invoice").execute(|| Err::<(), _>(anyhow::anyhow!("timed out").context("no total")));
///
/// let failure = reports.recv()?;
/// assert_eq!(failure.kind(), FailureKind::Errored);
/// assert_eq!((failure.pool(), failure.task_name()), ("billing", Some("invoice")));
/// assert_eq!(failure.submitted_at().file(), file!());
/// assert_eq!((failure.worker(), failure.attempt()), (Some("billing-1"), 1));
/// assert_eq!(failure.message(), "no total");
/// assert!(failure.causes().eq(["timed out"]));
/// assert!(failure.panic_location().is_none() && failure.backtrace().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Failure(Arc<Facts>);

#[derive(Clone)]
struct Facts {
    pool_id: PoolId,
    pool: Arc<str>,
    origin: Origin,
    cause: Cause,
    notes: Notes,
}

/// What is added to a failure on its way to a report.
#[derive(Clone, Default)]
pub(crate) struct Notes {
    /// What failed, if not the task itself, in words that the task's description can follow.
    pub(crate) culprit: Option<&'static str>,
    pub(crate) worker: Option<Arc<str>>,
    /// How many attempts came before, and some of their failures.
    pub(crate) retries: u32,
    pub(crate) earlier: Vec<Failure>,
    /// Whom to tell if it is read, since a reader seldom looks at those.
    pub(crate) attempt_log: Option<Weak<dyn AttemptLog>>,
    pub(crate) stack: Option<LazyStack>,
    pub(crate) captured: Option<Captured>,
    /// Why a failure that has a handle is reported.
    pub(crate) unread: Option<&'static str>,
    /// It was reported as it happened, before its task had ended.
    pub(crate) was_reported: bool,
    /// It came after a shutdown had asked tasks to stop, or its task was denied another attempt.
    pub(crate) was_interrupted: bool,
    /// What the pool does about it.
    pub(crate) next: Option<Cow<'static, str>>,
}

/// What the user's hook has made of a task's error.
pub(crate) type Captured = Arc<Contained<Box<dyn Any + Send + Sync>>>;

pub(crate) trait AttemptLog: Send + Sync {
    /// Logs the errors of earlier attempts that differ from the one that was read.
    fn outcome_was_read(&self, outcome: &Failure);
}

/// The part of a failure that says what went wrong, apart from where.
#[derive(Clone, Debug)]
pub(crate) struct Cause {
    pub(crate) kind: FailureKind,
    message: Cow<'static, str>,
    causes: Vec<String>,
    scene: Option<Scene>,
    /// A digest of the texts, made when it is first asked for.
    wording: OnceLock<u64>,
}

impl Cause {
    pub(crate) fn new(kind: FailureKind, message: impl Into<Cow<'static, str>>) -> Self {
        let (message, wording) = (clip(message, LONGEST_TEXT), OnceLock::new());
        Self { kind, message, causes: Vec::new(), scene: None, wording }
    }

    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        self.message == other.message
    }

    pub(crate) fn of_panic(panic: &Panic) -> Self {
        let cause = Self::new(FailureKind::Panicked, panic.message().into_owned());
        Self { scene: panic.scene.clone(), ..cause }
    }

    pub(crate) fn because_of(self, source: Option<&(dyn Error + 'static)>) -> Self {
        self.caused_by(error_chain(source).map(ToString::to_string))
    }

    fn caused_by(self, causes: impl Iterator<Item = String>) -> Self {
        let causes = causes.map(|text| clip(text, LONGEST_DETAIL).into_owned()).collect();
        Self { causes, wording: OnceLock::new(), ..self }
    }

    /// The message, and then those of its sources.
    fn texts(&self) -> impl Iterator<Item = &str> {
        [&*self.message].into_iter().chain(self.causes.iter().map(String::as_str))
    }
}

/// `first`, its source, and so on.
fn error_chain<'a>(
    first: Option<&'a (dyn Error + 'static)>,
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(first, |&error| error.source()).take(MOST_CAUSES)
}

/// The first `E` among `error` and its causes, with those that the `source` of an `io::Error` skips.
pub(crate) fn find_error<'a, E: Error + 'static>(
    error: &'a (dyn Error + 'static),
) -> Option<&'a E> {
    let chain = std::iter::successors(Some(error), |&error| {
        let wrapped = error.downcast_ref().and_then(std::io::Error::get_ref);
        wrapped.map_or_else(|| error.source(), |wrapped| Some(wrapped))
    });
    chain.take(MOST_CAUSES).find_map(|error| error.downcast_ref())
}

impl Failure {
    /// Returns what went wrong. See the [example](Self).
    pub fn kind(&self) -> FailureKind {
        self.0.cause.kind
    }

    /// Returns the pool's name. See the [example](Self).
    pub fn pool(&self) -> &str {
        &self.0.pool
    }

    /// Returns the name of the task or job, if it has one. See the [example](Self).
    pub fn task_name(&self) -> Option<&str> {
        self.0.origin.task.name()
    }

    /// Returns the call that submitted the task or, where no task is at fault, the call that built
    /// the pool. See the [example](Self).
    pub fn submitted_at(&self) -> &'static Location<'static> {
        self.0.origin.task.submitted_at()
    }

    /// Returns the name of the thread that ran the task, if one did. See the [example](Self).
    pub fn worker(&self) -> Option<&str> {
        self.notes().worker.as_deref()
    }

    /// Returns which attempt at the task this was, counted from 1. See the [example](Self).
    pub fn attempt(&self) -> u32 {
        self.notes().retries + 1
    }

    /// Returns the failures of the attempts before this one, oldest first. Of more than 100, the
    /// oldest repeats are left out, but never the first. See the example of
    /// [`Retry`](crate::Retry).
    pub fn earlier_attempts(&self) -> &[Failure] {
        &self.notes().earlier
    }

    /// Returns the error's or panic's own message, unescaped. Of more than 8 KiB the middle is left
    /// out; a handle still gives the whole error. See the [example](Self).
    pub fn message(&self) -> &str {
        &self.0.cause.message
    }

    /// Returns the messages of the error's sources, outermost first, each cut to 2 KiB. See the
    /// [example](Self).
    pub fn causes(&self) -> impl Iterator<Item = &str> {
        self.0.cause.causes.iter().map(String::as_str)
    }

    /// Returns where a panic began. It is unknown after `resume_unwind`, or if the panic hook was
    /// replaced by one that does not call [`record_panic`](crate::record_panic).
    /// See the [example](PanicLocation).
    pub fn panic_location(&self) -> Option<&PanicLocation> {
        self.0.cause.scene.as_ref().map(|scene| &scene.location)
    }

    /// Returns a panic's backtrace, whatever `RUST_BACKTRACE` says. Symbols are looked up only
    /// when it is displayed, which a report does unless `RUST_BACKTRACE` is `0`.
    ///
    /// ```
    /// let error = steadypool::Pool::new(1).submit(|| panic!("boom")).join().unwrap_err();
    /// println!("{}", error.failure().backtrace().unwrap());
    /// ```
    pub fn backtrace(&self) -> Option<&Backtrace> {
        self.0.cause.scene.as_ref().map(|scene| &*scene.backtrace)
    }

    /// Returns where a stalled or deadlocked task is stuck. Symbols are looked up at the first
    /// call.
    ///
    /// ```
    /// let error = steadypool::Pool::new(1).submit(|| Err::<(), _>("no")).join().unwrap_err();
    /// assert!(error.failure().stack().is_none());
    /// ```
    pub fn stack(&self) -> Option<&Stack> {
        self.notes().stack.as_ref().map(LazyStack::get)
    }

    /// Returns what [`capture_error`](crate::Builder::capture_error) made of the task's own error,
    /// if that is a `T`. See the example there.
    pub fn captured<T: Any>(&self) -> Option<&T> {
        self.notes().captured.as_ref()?.get().downcast_ref()
    }

    /// The stack of a stuck task or, unless backtraces are turned off, of a panic, on one line.
    /// Symbols are looked up only if it is displayed.
    #[cfg(feature = "tracing")]
    pub(crate) fn stack_on_one_line(&self) -> Option<impl Display> {
        let backtrace = self.backtrace().filter(|_| stacks::shows_backtraces());
        let write = move |f: &mut Formatter<'_>| {
            let frames = self.stack().map(|stack| stack.frames.clone());
            let frames = frames.or_else(|| backtrace.map(stacks::users_frames));
            let frames = frames.iter().flatten().map(ToString::to_string);
            f.write_str(&Vec::from_iter(frames).join(" <- "))
        };
        (self.notes().stack.is_some() || backtrace.is_some()).then(|| fmt::from_fn(write))
    }

    /// Whether dropping it can run users' code.
    pub(crate) fn holds_users_values(&self) -> bool {
        let Notes { captured, earlier, .. } = self.notes();
        !self.0.origin.span.is_none() || captured.is_some() || !earlier.is_empty()
    }

    /// A copy to remember it by, which keeps no span open and no value of the user's alive.
    pub(crate) fn bare(&self) -> Self {
        if !self.holds_users_values() {
            return self.clone();
        }
        self.clone().amend(|Facts { origin, notes, .. }| {
            (origin.span, notes.earlier, notes.captured) = Default::default();
        })
    }

    /// What failed, given how to describe its `task`.
    pub(crate) fn subject(&self, task: impl Display) -> String {
        match self.notes().culprit {
            Some(culprit) if self.0.origin.is_pool => culprit.to_owned(),
            Some(culprit) => format!("{culprit} {task}"),
            None => task.to_string(),
        }
    }

    pub(crate) fn new(pool_id: PoolId, pool: Arc<str>, origin: Origin, cause: Cause) -> Self {
        Self(Arc::new(Facts { pool_id, pool, origin, cause, notes: Notes::default() }))
    }

    pub(crate) fn notes(&self) -> &Notes {
        &self.0.notes
    }

    pub(crate) fn noting(self, note: impl FnOnce(&mut Notes)) -> Self {
        self.amend(|facts| note(&mut facts.notes))
    }

    /// Makes `cause` the failure, and what was the failure its cause.
    pub(crate) fn overridden_by(self, cause: Cause) -> Self {
        let cause = cause.caused_by(self.0.cause.texts().map(String::from));
        self.with_cause(cause)
    }

    pub(crate) fn with_cause(self, cause: Cause) -> Self {
        self.amend(|facts| facts.cause = cause)
    }

    /// What happened and why, in brief, without saying to what.
    pub(crate) fn gist(&self) -> String {
        let mut gist = self.kind().predicate().to_owned();
        gist.extend(self.0.cause.texts().map(|why| format!(": {}", Line(why))));
        clip(gist, LONGEST_DETAIL).into_owned()
    }

    /// The lines of a report that tell of earlier attempts.
    pub(crate) fn earlier_lines(&self) -> String {
        let line = |it: &Self| format!("\n  attempt {} {}", it.attempt(), it.gist());
        String::from_iter(self.earlier_attempts().iter().map(line))
    }

    pub(crate) fn blaming(self, culprit: &'static str) -> Self {
        self.noting(|notes| notes.culprit = Some(culprit))
    }

    pub(crate) fn followed_by(self, next: impl Into<Cow<'static, str>>) -> Self {
        self.noting(|notes| notes.next = Some(next.into()))
    }

    pub(crate) fn pool_id(&self) -> PoolId {
        self.0.pool_id
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    fn amend(mut self, change: impl FnOnce(&mut Facts)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// The first line of the report: what failed, and why.
    pub(crate) fn headline(&self) -> String {
        let (subject, pool) = (self.subject(self.0.origin.task.subject()), Line(self.pool()));
        let (predicate, message) = (self.kind().predicate(), Block(self.message()));
        format!("{subject} in pool \"{pool}\" {predicate}: {message}")
    }
}

/// Writes a line of a report for each of `values`.
fn detail(f: &mut Formatter, name: &str, values: impl IntoIterator<Item: Display>) -> fmt::Result {
    values.into_iter().try_for_each(|value| write!(f, "\n  {name}: {value}"))
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.headline())?;
        detail(f, "caused by", self.causes().map(Block))?;
        let is_unknown = self.kind() == FailureKind::Panicked && self.panic_location().is_none();
        detail(f, "panicked at", self.panic_location())?;
        detail(f, "panicked at", is_unknown.then_some(UNKNOWN_LOCATION))?;
        let verb = if self.0.origin.is_pool { "pool built" } else { "submitted" };
        write!(f, "\n  {verb} at: {}", self.submitted_at())?;
        if let Some(worker) = self.worker() {
            write!(f, "\n  worker: {}, attempt {}", Line(worker), self.attempt())?;
        }
        write!(f, "{}", self.earlier_lines())?;
        detail(f, "reported because", self.notes().unread)?;
        detail(f, "next", &self.notes().next)?;
        self.notes().stack.iter().try_for_each(|stack| write!(f, "\n  stack:{stack}"))?;
        let frames = self.backtrace().map(stacks::users_frames).unwrap_or_default();
        if !frames.is_empty() {
            write!(f, "\n  backtrace:")?;
        }
        frames.iter().try_for_each(|frame| write!(f, "\n    {frame}"))
    }
}

/// It has no `source`, since `Display` has the causes.
impl Error for Failure {}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
