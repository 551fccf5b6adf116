//! What a case is made of, and how one is drawn.
//!
//! The pool has one worker, which a task named "holder" takes at the start. The case is about a
//! second task, the *subject*. Neither moves on until a step says so.

use std::time::Duration;

use fastrand::Rng;
use steadypool::Priority;

use crate::promise::Model;

/// Time passes in ticks. One is as long as a failure may lie unread or a task hold up a shutdown.
pub const TICK: Duration = Duration::from_secs(10);
pub type Ticks = u32;

pub const DELAY: Ticks = 1;
pub const TIME_LIMIT: Ticks = 2;
pub const START_WITHIN: Ticks = 2;
pub const OWN_STALL_AFTER: Ticks = 2;
pub const GRACE: Ticks = 2;
pub const HOLDERS_LIMIT: Ticks = 3;
pub const POOLS_STALL_AFTER: Ticks = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Execute,
    TryExecute,
    Submit,
    Compute,
    After,
    /// The subject is a job's first run.
    Schedule,
    Spawn,
    ScheduleAsync,
}

impl Verb {
    pub const FOR_CLOSURES: &[Self] = {
        use Verb::*;
        &[Execute, TryExecute, Submit, Submit, Compute, After, Schedule]
    };
    pub const FOR_FUTURES: &[Self] = &[Self::Spawn, Self::Spawn, Self::ScheduleAsync];

    pub fn gives_handle(self) -> bool {
        matches!(self, Self::Submit | Self::Compute | Self::After | Self::Spawn)
    }

    pub fn is_job(self) -> bool {
        matches!(self, Self::Schedule | Self::ScheduleAsync)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opt {
    Name,
    Key,
    /// The holder has the subject's key.
    KeyIsTaken,
    Priority(Priority),
    TimeLimit,
    StartWithin,
    Retry {
        attempts: u32,
        backoff: Ticks,
    },
    /// `None` is never.
    StallAfter(Option<Ticks>),
    CancelOnDrop,
    /// The holder submits it, and not a plain thread. If it then waits, the subject runs inline.
    FromHolder,
    InScope,
    /// The pool is full, and has submitters run their own tasks. It has no place for a future.
    CallerRuns,
    HolderHasLimit,
    /// Nobody drives the runtime until a step says so.
    RuntimeIsLate,
}

/// When the subject looks whether it has been asked to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Looks {
    Never,
    AsItEnds,
    /// It is in `sleep`, or awaits `cancelled`, until then.
    Asleep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ends {
    Succeeds,
    Fails,
    FailsOnce,
    Panics,
    /// With `Cancelled` if it has seen a stop, and otherwise well.
    PassesOnStop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Submit,
    /// The subject, which has hung at a gate, ends its attempt.
    EndAttempt,
    EndHolder,
    /// The scope's closure returns, so its owner begins to wait.
    EndScope,
    Tick,
    Cancel,
    CancelHolder,
    /// Joins a handle that is finished.
    Join,
    /// The holder joins a handle that is not.
    JoinInHolder,
    DropHandle,
    ReadFailures,
    /// Formats the scope's `Failures` with `{:?}`, and drops them.
    DropFailures,
    /// Runs another task with the subject's key.
    ReuseKey,
    WaitIdle,
    Shutdown,
    ShutdownNow,
    Close,
    /// The last millisecond of that grace passes, apart from whatever else a tick sets off.
    EndGrace,
    CloseAtOnce,
    DropPool,
    StartRuntime,
    EndRuntime,
}

impl Step {
    fn interrupts(self) -> bool {
        use Step::*;
        matches!(self, Cancel | CancelHolder | DropHandle | EndRuntime)
            || matches!(self, Shutdown | ShutdownNow | Close | CloseAtOnce | DropPool)
    }

    /// After this many in one case, another is seldom drawn.
    fn enough(self) -> usize {
        match self {
            Self::Tick | Self::EndAttempt => 6,
            _ => 1,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub verb: Verb,
    pub options: Vec<Opt>,
    pub looks: Looks,
    pub ends: Ends,
    pub steps: Vec<Step>,
}

impl Case {
    pub fn draw(seed: u64, verbs: &[Verb]) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut case =
            std::iter::repeat_with(|| Self::draw_task(rng, verbs)).find(Self::is_sound).unwrap();
        // Each case has its own habits, so that some wait long and some never cancel.
        let weights = WEIGHTS.iter().chain(RUNTIME_WEIGHTS.iter().filter(|_| case.is_future()));
        let weights = Vec::from_iter(weights.map(|&(step, it)| (step, it * pick(rng, [1, 4, 16]))));
        // Retries take many steps to get anywhere, so they are often left in peace for a while.
        let peace = if case.retry().is_some() { pick(rng, [0, 4, 6, 12, 12]) } else { 0 };
        let (mut model, mut steps) = (Model::new(&case), Vec::new());
        while !model.is_over() {
            let allowed = weights.iter().filter(|(step, _)| model.allows(*step));
            let lots = allowed.flat_map(|&(step, weight)| {
                let times = steps.iter().filter(|&&taken| taken == step).count();
                let is_timely = steps.len() >= peace || !step.interrupts();
                std::iter::repeat_n(
                    step,
                    if is_timely && times < step.enough() { weight } else { 1 },
                )
            });
            let step = rng.choice(Vec::from_iter(lots)).expect("some step leads on");
            model.take(step);
            steps.push(step);
        }
        case.steps = steps;
        case
    }

    fn draw_task(rng: &mut Rng, verbs: &[Verb]) -> Self {
        use Ends::*;
        let options = [
            Opt::Name,
            Opt::Key,
            Opt::KeyIsTaken,
            Opt::Priority(pick(rng, [Priority::Low, Priority::High])),
            Opt::TimeLimit,
            Opt::StartWithin,
            Opt::StallAfter(pick(rng, [None, Some(OWN_STALL_AFTER), Some(OWN_STALL_AFTER)])),
            Opt::CancelOnDrop,
        ];
        let others = [
            (Opt::Retry { attempts: pick(rng, [2, 9, 9]), backoff: pick(rng, [0, 1]) }, 0.6),
            (Opt::FromHolder, 0.6),
            (Opt::InScope, 0.45),
            (Opt::CallerRuns, 0.25),
            (Opt::HolderHasLimit, 0.25),
        ];
        // A task with no option at all takes a way of its own through the pool.
        let chance = pick(rng, [0.05, 0.5, 0.5, 0.5]);
        let options = options.map(|option| (option, chance)).into_iter().chain(others);
        let mut case = Self {
            options: options.filter(|it| rng.f32() < it.1).map(|it| it.0).collect(),
            verb: *rng.choice(verbs).unwrap(),
            looks: pick(rng, [Looks::Never, Looks::AsItEnds, Looks::AsItEnds, Looks::Asleep]),
            ends: pick(rng, [Succeeds, Fails, Fails, Fails, FailsOnce, Panics, PassesOnStop]),
            steps: Vec::new(),
        };
        if case.is_future() && rng.f32() < 0.3 {
            case.options.push(Opt::RuntimeIsLate);
        }
        case
    }

    /// Whether it can be written, can end, and has only one right result.
    fn is_sound(&self) -> bool {
        use Opt::*;
        let all = |options: &[Opt]| options.iter().all(|&option| self.has(option));
        let unsound = [
            matches!(self.verb, Verb::TryExecute | Verb::Compute) && self.retry().is_some(),
            self.verb == Verb::Compute && !matches!(self.ends, Ends::Succeeds | Ends::Panics),
            (self.verb.is_job() || self.is_future()) && self.has(InScope),
            self.ends == Ends::PassesOnStop && self.looks == Looks::Never,
            self.has(KeyIsTaken) && !self.has(Key),
            all(&[KeyIsTaken, FromHolder, InScope]),
            all(&[Key, CallerRuns]),
            // Two limits that pass in one tick would race to wake it.
            self.looks == Looks::Asleep && all(&[TimeLimit, HolderHasLimit, InScope]),
        ];
        !unsound.contains(&true)
    }

    /// The cases that have one step or option fewer.
    pub fn simpler(&self) -> impl Iterator<Item = Self> {
        let without = |remove: &dyn Fn(&mut Self)| {
            let mut case = self.clone();
            remove(&mut case);
            case
        };
        let steps = (0..self.steps.len()).map(move |at| without(&|it| _ = it.steps.remove(at)));
        let options =
            (0..self.options.len()).map(move |at| without(&|it| _ = it.options.remove(at)));
        options.chain(steps).filter(|it| it.is_sound() && crate::promise::expect(it).is_some())
    }

    pub fn is_future(&self) -> bool {
        Verb::FOR_FUTURES.contains(&self.verb)
    }

    pub fn has(&self, option: Opt) -> bool {
        self.options.contains(&option)
    }

    pub fn name(&self) -> &'static str {
        if self.has(Opt::Name) { "subject" } else { "" }
    }

    /// The attempts in all, and the wait between them.
    pub fn retry(&self) -> Option<(u32, Ticks)> {
        self.options.iter().find_map(|option| match *option {
            Opt::Retry { attempts, backoff } => Some((attempts, backoff)),
            _ => None,
        })
    }

    pub fn stall_after(&self) -> Ticks {
        let own = self.options.iter().find_map(|option| match option {
            Opt::StallAfter(age) => Some(age.unwrap_or(Ticks::MAX)),
            _ => None,
        });
        own.unwrap_or(POOLS_STALL_AFTER)
    }
}

const WEIGHTS: [(Step, usize); 20] = [
    (Step::Submit, 100),
    (Step::EndAttempt, 36),
    (Step::EndHolder, 36),
    (Step::EndScope, 24),
    (Step::Tick, 24),
    (Step::Cancel, 5),
    (Step::CancelHolder, 4),
    (Step::Join, 12),
    (Step::JoinInHolder, 24),
    (Step::DropHandle, 3),
    (Step::ReadFailures, 12),
    (Step::DropFailures, 12),
    (Step::ReuseKey, 12),
    (Step::WaitIdle, 6),
    (Step::Shutdown, 3),
    (Step::ShutdownNow, 3),
    (Step::Close, 2),
    (Step::EndGrace, 6),
    (Step::CloseAtOnce, 1),
    (Step::DropPool, 2),
];

const RUNTIME_WEIGHTS: [(Step, usize); 2] = [(Step::StartRuntime, 12), (Step::EndRuntime, 2)];

fn pick<T, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    rng.choice(choices).unwrap()
}
