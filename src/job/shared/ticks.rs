//! Ticks from a store: when a shared job asks the store, and what it does with the reply.
//!
//! Each *exchange* is perhaps a write, and then a read of the job's record, from which the next
//! step is decided. No write's own reply is relied on, so one that is lost changes nothing. A job
//! has one exchange at a time. They go on after it has stopped, until its last run is on record.

use std::hash::{BuildHasher, RandomState};
use std::mem;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::due::{self, Step};
use super::lease::{Lease, Terms};
use super::replica::{Exchange, Replica, SharedStatus, Write};
use super::store::{Claim, Finish, Record, Renewal, Run, RunOutcome, Start};
use crate::failure::{Cause, Failure, FailureKind, TaskInfo};
use crate::job::{Change, First, JobState, JobStatus, Machine, Needs, RunEnding, Schedule, Source};
use crate::task::Backoff;
use crate::time::Tick;
use crate::util::{Count, Error};

const FIRST_RETRY: Duration = Duration::from_millis(50);
/// Another replica's run is looked at again when it is twice as old, but no sooner than this.
const WATCH_OTHERS_EVERY: Duration = Duration::from_secs(1);
/// Of a failure that goes on record, in characters.
const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone)]
pub(in crate::job) struct StoreTicks {
    replica: Replica,
    job: String,
    /// Marks the runs that this job has claimed.
    claimant: u64,
    /// The latest record that was read.
    record: Option<Record>,
    /// Since when, on the store's clock, this replica has had its schedule.
    joined: Option<Tick>,
    /// The one whose reply has not been dealt with.
    exchange: Option<Arc<Exchange>>,
    /// When to begin the next exchange.
    look_at: Tick,
    /// That of the active run.
    lease: Option<Lease>,
    /// The end of a run, until the store has it.
    unrecorded: Option<Finish>,
    /// The run that has just ended could not start here.
    could_not_start: bool,
    /// The job had stopped by the end of the previous transition.
    had_stopped: bool,
    /// The token of the latest run that the store has granted to this job.
    last_granted: Option<u64>,
    /// The token of the latest run that was reported lost.
    last_lost: Option<u64>,
    outage: Option<Outage>,
    /// Ticks are passing while a run goes on.
    is_held_up: bool,
    /// The token of the latest run that was reported for that, and how many had passed.
    last_overrun: Option<(u64, u64)>,
}

/// A series of exchanges that have failed or had no effect.
#[derive(Clone, Default)]
struct Outage {
    since: Tick,
    exchanges: u64,
    failures: u64,
    latest: Option<Failure>,
}

impl Source for StoreTicks {
    /// What is owed from before is on record in the store.
    fn adopt(&mut self, machine: &mut Machine, schedule: Schedule, first: First) {
        machine.adopt(schedule, first.slot);
        (self.joined, self.look_at) = (None, Tick(0));
        if !machine.schedule.has_grid() {
            // The initial delay is counted in the store, or each restart would begin it again.
            machine.quiet_until = machine.now;
        }
    }

    fn changed(&mut self, _: &mut Machine, _: Change) {
        // A step of the wall clock moves no slot, but the computer may have been asleep.
        self.look_at = Tick(0);
    }

    fn poll(&mut self, machine: &mut Machine) {
        let Some(exchange) = self.exchange.take_if(|it| it.reply.get().is_some()) else { return };
        match exchange.reply.get() {
            Some(Ok(record)) => self.act_on(machine, record, &exchange),
            Some(Err(cause)) if exchange.write.is_some() || self.needs_store(machine) => {
                self.retry_later(machine, Some(cause.clone()))
            }
            _ => {}
        }
    }

    fn advance(&mut self, machine: &mut Machine) {
        match &self.lease {
            Some(lease) if machine.now < lease.cancel_at => {}
            Some(Lease { run, .. }) if machine.effects.launch.is_some() => {
                self.give_back(machine, run.token);
            }
            Some(lease) => self.lose_own_run(machine, &lease.why_it_ends()),
            None => {}
        }
        if mem::take(&mut self.could_not_start) {
            // Or it would win the tick straight back. The others look at least once a lease.
            machine.quiet_until = machine.quiet_until.max(machine.now.plus(self.replica.lease));
        }
        let has_just_stopped = !machine.is_live() && !mem::replace(&mut self.had_stopped, true);
        if has_just_stopped && self.unrecorded.is_some() {
            // The pool now waits for the last run to go on record.
            self.look_at = Tick(0);
        }
        if machine.now >= self.next_look(machine) {
            self.ask(machine, self.write_for_own_run(machine.now));
        }
    }

    /// A run that was cancelled for want of its lease has not succeeded, whatever it returned.
    fn run_ended(&mut self, failure: Option<Failure>, ending: RunEnding) -> Option<Failure> {
        let Some(Lease { run, loss, .. }) = self.lease.take() else { return failure };
        self.finish(run.token, outcome(loss.as_ref().or(failure.as_ref()), ending));
        let is_own = |failure: &Failure| failure.kind() != FailureKind::Cancelled;
        let failure = if failure.as_ref().is_some_and(is_own) { failure } else { loss.or(failure) };
        self.could_not_start = !ending.has_started && failure.as_ref().is_some_and(is_own);
        failure
    }

    fn needs(&self, machine: &Machine) -> Needs {
        let (exchange, lease) = (self.exchange.as_ref(), self.lease.as_ref());
        let cancel_at = lease.filter(|it| it.loss.is_none()).map_or(Tick::NEVER, |it| it.cancel_at);
        // This ends at the next failure, or after a third of a lease of writes with no effect.
        let is_finishing = !machine.is_live() && self.unrecorded.is_some();
        Needs {
            poll_at: exchange.and_then(|it| it.reply.get()).map_or(Tick::NEVER, |_| Tick(0)),
            advance_at: self.next_look(machine).min(cancel_at),
            awaits_reply: exchange.is_some(),
            holds_pool: is_finishing || exchange.is_some_and(|it| it.holds_pool),
        }
    }

    fn why_idle(&self) -> String {
        match self.status() {
            SharedStatus { store_failure: Some(failure), .. } => format!("it {}", failure.gist()),
            SharedStatus { paused_at: Some(_), .. } => "it is paused on all replicas".to_owned(),
            SharedStatus { last_run: Some(Run { replica, outcome, .. }), .. } => match outcome {
                Some(outcome) => format!("its last run was on replica {replica:?}: {outcome}"),
                None => format!("a run is under way on replica {replica:?}"),
            },
            SharedStatus { last_run: None, .. } => "no run is known".to_owned(),
        }
    }

    fn is_troubled(&self) -> bool {
        self.is_held_up || self.outage.as_ref().is_some_and(|outage| outage.latest.is_some())
    }

    fn describe(&self, status: &mut JobStatus) {
        let shared = status.shared.insert(self.status());
        status.next_run.take_if(|_| shared.paused_at.is_some());
        status.behind |= self.is_held_up && status.stop_reason.is_none();
    }

    fn boxed_clone(&self) -> Box<dyn Source> {
        Box::new(self.clone())
    }
}

impl StoreTicks {
    pub(in crate::job) fn new(replica: &Replica, job: &TaskInfo) -> Result<Self, Error> {
        let job = replica.key_of(job.name().unwrap_or_default())?;
        Ok(Self {
            replica: replica.clone(),
            // Unlike `fastrand`, this is seeded by the system, so it differs between like
            // processes.
            claimant: RandomState::new().hash_one(&job),
            job,
            record: None,
            joined: None,
            exchange: None,
            look_at: Tick::NEVER,
            lease: None,
            unrecorded: None,
            could_not_start: false,
            had_stopped: false,
            last_granted: None,
            last_lost: None,
            outage: None,
            is_held_up: false,
            last_overrun: None,
        })
    }

    fn status(&self) -> SharedStatus {
        SharedStatus {
            replica: self.replica.name().to_owned(),
            last_run: self.record.as_ref().and_then(|record| record.last_run.clone()),
            paused_at: self.record.as_ref().and_then(|record| record.paused_at),
            store_failure: self.outage.as_ref().and_then(|outage| outage.latest.clone()),
        }
    }

    fn terms(&self, machine: &Machine) -> Terms {
        Terms::new(self.replica.lease, machine.schedule.sharing.longest_lease)
    }

    fn act_on(&mut self, machine: &mut Machine, record: &Record, exchange: &Exchange) {
        let before = self.record.replace(record.clone());
        machine.remote_clock = Some((Tick::of_wall(record.now), machine.now));
        self.check_own_run(machine, record, exchange.asked_at);
        self.note_progress(machine, before.as_ref(), record);

        // The same kind of write, to the same version, is one that had no effect.
        let is_unchanged = before.is_some_and(|before| before.version == record.version);
        let wrote = exchange.write.as_ref().map(mem::discriminant);
        match self.write_for_own_run(machine.now).or_else(|| self.next_claim(machine, record)) {
            Some(write) if is_unchanged && wrote == Some(mem::discriminant(&write)) => {
                // A race that another replica is about to win looks the same, but not for long.
                let waited = self.outage.as_ref().map(|outage| machine.now.since(outage.since));
                let is_stuck = waited.is_some_and(|waited| waited >= self.replica.lease / 3);
                let why = "writes to the job's record have no effect in time; is it locked?";
                let cause = is_stuck.then(|| Cause::new(FailureKind::StoreFailed, why));
                self.retry_later(machine, cause);
            }
            // A read ends no outage, since reads may work while writes fail.
            Some(write) if wrote.is_none() => self.ask(machine, Some(write)),
            write => {
                if let Some(Outage { failures: failures @ 1.., .. }) = self.outage.take() {
                    let count = Count(failures, "failure");
                    machine.effects.notices.push(format!("can use its store again after {count}"));
                }
                write.into_iter().for_each(|write| self.ask(machine, Some(write)));
            }
        }
    }
}

/// The run that this replica has claimed.
impl StoreTicks {
    /// Starts the run, extends its lease or gives it up, as the record says.
    fn check_own_run(&mut self, machine: &mut Machine, record: &Record, asked_at: Tick) {
        let (length, terms) = (self.replica.lease, self.terms(machine));
        let open = record.last_run.as_ref().filter(|run| run.outcome.is_none());
        let own = open.filter(|run| run.claimant == self.claimant);
        self.unrecorded.take_if(|finish| own.is_none_or(|run| run.token != finish.token));

        match (&mut self.lease, own.map(|run| Lease::of(run, record, asked_at, terms))) {
            (Some(held), Some(granted))
                if held.run.token == granted.run.token && record.leased_run().is_some() =>
            {
                // Even a run that is cancelled keeps the others out until it ends.
                let loss = held.loss.take();
                *held = granted;
                held.loss = loss;
            }
            (Some(held), _) => {
                held.renew_at = None;
                self.lose_own_run(machine, "its lease has expired or been taken over");
            }
            (None, Some(new)) if self.last_granted < Some(new.run.token) => {
                self.start(machine, new)
            }
            (None, _) => {}
        }
        // One that began after the pause was asked for with `run_now`.
        if own.zip(record.paused_at).is_some_and(|(run, paused_at)| run.started_at <= paused_at) {
            machine.cancel_always_on_run();
        }
        // Replicas look in step with the store's clock, so that the looks of many jobs share a
        // call.
        let into_round = Tick::of_wall(record.now).0 % Tick(0).plus(length).0;
        let next_round = machine.now.plus(length - Duration::from_nanos(into_round));
        self.look_at = self.lease.as_ref().and_then(|lease| lease.renew_at).unwrap_or(next_round);
    }

    fn start(&mut self, machine: &mut Machine, lease: Lease) {
        let Run { token, scheduled_at, .. } = lease.run;
        self.last_granted = Some(token);
        // It would not end by itself, and the pause came too early to stop it.
        let is_off =
            machine.schedule.is_always() && machine.is(JobState::Paused) && !machine.run_requested;
        if !machine.is_live() || is_off {
            self.finish(token, RunOutcome::Released);
        } else {
            machine.launch(Tick::of_wall(scheduled_at), Some(token));
            self.lease = Some(lease);
        }
    }

    /// Gives up a run whose lease has run low before it could be submitted.
    fn give_back(&mut self, machine: &mut Machine, token: u64) {
        let why = "the answer to a claim came too late for the run to start under its lease";
        machine.report(FailureKind::StoreFailed, why.to_owned(), "the tick is given back");
        machine.recall();
        self.lease = None;
        self.finish(token, RunOutcome::Released);
    }

    fn lose_own_run(&mut self, machine: &mut Machine, why: &str) {
        let Some(lease @ Lease { loss: None, .. }) = &mut self.lease else { return };
        let why = format!("{} was on this replica, and {why}", run_for(lease.run.scheduled_at));
        let loss = machine.failure(Cause::new(FailureKind::RunLost, why));
        lease.loss = Some(loss.clone().noting(|notes| notes.was_reported = true));
        self.last_lost = Some(lease.run.token);
        machine.effects.reports.push(loss.followed_by("the run is cancelled, and the job goes on"));
        machine.cancel_run();
    }

    fn finish(&mut self, token: u64, outcome: RunOutcome) {
        self.unrecorded = Some(Finish { job: self.job.clone(), token, outcome });
        self.look_at = Tick(0);
    }

    /// The renewal or the outcome that the store must be told by `now`.
    fn write_for_own_run(&self, now: Tick) -> Option<Write> {
        let renewal = self.lease.as_ref().and_then(|held| {
            let (lease, token) = (held.renewal(now)?, held.run.token);
            Some(Write::Renew(Renewal { job: self.job.clone(), token, lease }))
        });
        renewal.or_else(|| self.unrecorded.clone().map(Write::Finish))
    }
}

/// How a run that ended with `failure` goes on record.
fn outcome(failure: Option<&Failure>, ending: RunEnding) -> RunOutcome {
    use FailureKind::{Abandoned, Cancelled, RunLost};
    match (failure.map(Failure::kind), failure) {
        (Some(Abandoned | Cancelled | RunLost), _) if !ending.has_started => RunOutcome::Released,
        (Some(RunLost), _) => RunOutcome::Lost,
        (Some(Abandoned | Cancelled), _) => RunOutcome::Cancelled,
        _ if ending.is_interrupted => RunOutcome::Cancelled,
        (_, Some(it)) => RunOutcome::Failed(it.gist().chars().take(LONGEST_MESSAGE).collect()),
        (_, None) => RunOutcome::Succeeded,
    }
}

/// Names a run in a report.
fn run_for(slot: SystemTime) -> String {
    let since_1970 = slot.duration_since(UNIX_EPOCH).unwrap_or_default();
    format!("the run for Unix time {}.{:03}", since_1970.as_secs(), since_1970.subsec_millis())
}

/// The job on all replicas.
impl StoreTicks {
    /// Tells the machine what any replica has done since the record was `before`.
    fn note_progress(&self, machine: &mut Machine, before: Option<&Record>, record: &Record) {
        let ago = |time| record.now.duration_since(time).unwrap_or_default();
        machine.status.missed_ticks = record.cursor.missed;
        if machine.schedule.is_always() {
            // The store hears of no heartbeat, so only the replica that runs it can miss one.
            let elsewhere = record.leased_run().filter(|run| run.claimant != self.claimant);
            return machine.note_run_elsewhere(elsewhere.map(|run| ago(run.started_at)));
        }
        match record.last_success {
            None if before.is_none() => machine.never_succeeded_in(ago(record.created_at)),
            Some(at) if before.is_none_or(|before| before.last_success != Some(at)) => {
                machine.succeeded(ago(at))
            }
            _ => {}
        }
        // Even if the job has stopped: its own claim may have counted them, unseen by any other.
        let Some(before) = before else { return };
        let missed = record.cursor.missed.saturating_sub(before.cursor.missed);
        if missed > 0 {
            machine.note_punctuality(true, || self.why_idle());
            // A series has just been reported, or was before. But one night's tick is news too.
            if !machine.status.behind && self.overrun_reported(before.last_run.as_ref()) == 0 {
                let why = format!(
                    "it has missed {}, which came during a run or while no replica could claim one",
                    Count(missed, "tick")
                );
                let next =
                    if machine.is_live() { "the job goes on" } else { "the job is stopping" };
                machine.report(FailureKind::JobBehind, why, next);
            }
        } else if let Some(run) = &record.last_run
            && machine.is_live()
            && record.cursor.runs > before.cursor.runs
        {
            let start = Tick::of_wall(run.started_at).minus(machine.schedule.jitter);
            let next = machine.schedule.after(Tick::of_wall(run.scheduled_at));
            let is_behind = machine.schedule.has_grid() && next.is_ok_and(|next| next <= start);
            machine.note_punctuality(is_behind, || self.why_idle());
        }
    }

    /// Returns the claim to make now, or sees to it that the job looks again in time.
    fn next_claim(&mut self, machine: &mut Machine, record: &Record) -> Option<Write> {
        if !machine.is_live() {
            return None;
        }
        let (now, time) = (machine.now, machine.time());
        let next = due::next_slot(&machine.schedule, record, *self.joined.get_or_insert(time));
        // Here a back-off goes by `quiet_until` alone, since other replicas may take the slots.
        machine.gap = None;
        // A slot that is planned already keeps the jitter that was drawn for it.
        if next != machine.next.map(|(slot, _)| slot) {
            machine.plan(next);
        }
        self.note_if_held_up(machine, record);
        if machine.run.is_some() {
            return None;
        }
        let terms = self.terms(machine);
        let mut look_within = |span| self.look_at = self.look_at.min(now.plus(span));
        if record.paused_at.is_some() {
            // So that the first tick after the pause is on time.
            let tick = machine.schedule.has_grid().then(|| machine.schedule.after(time).ok());
            look_within(tick.flatten().map_or(terms.length / 6, |tick| tick.since(time)));
        }
        let starts_at = machine.next.map_or(Tick::NEVER, |(slot, jitter)| slot.plus(jitter));
        if starts_at > time {
            look_within(starts_at.since(time));
        }
        if let Some(run) = record.leased_run() {
            look_within(time.since(Tick::of_wall(run.started_at)).max(WATCH_OTHERS_EVERY));
            look_within(Tick::of_wall(run.until).since(time));
            if machine.schedule.is_always() {
                // The job is off from when that run ends until a standby sees that.
                look_within(self.replica.lease / 6);
            }
            return None;
        }
        if machine.quiet_until > now {
            look_within(machine.quiet_until.since(now));
        }
        // Before the claim that ends it, so that a replica which dies in between hides nothing.
        record.expired_run().inspect(|run| self.report_lost(machine, run, record));

        let (claimant, lease) = (self.claimant, terms.length);
        let Step { cursor, run } = choose_step(machine, record, self.replica.lease)?;
        let start =
            run.map(|(scheduled_at, reruns)| Start { claimant, scheduled_at, reruns, lease });
        let (job, replica) = (self.job.clone(), self.replica.name().to_owned());
        Some(Write::Claim(Claim { job, version: record.version, cursor, replica, start }))
    }

    /// Ticks are counted as missed only by the next claim, which a run that hangs puts off for ever.
    /// So each replica reports those that pass meanwhile: the first, and then each tenfold.
    fn note_if_held_up(&mut self, machine: &mut Machine, record: &Record) {
        self.is_held_up = false;
        let (run, patience) = match (record.leased_run(), &self.lease) {
            (Some(run), _) => (run, Duration::ZERO),
            // It has outlived its lease, so another replica may be about to claim the tick.
            (None, Some(own)) => (&own.run, self.replica.lease),
            (None, None) => return,
        };
        let (Ok((slot, _)), None) = (machine.next, record.paused_at) else { return };
        let missed = due::overtaken(&machine.schedule, record, run, slot, patience);
        let reported = self.overrun_reported(Some(run));
        // Runs that are merely too slow, time after time, are reported as a series.
        if missed >= (10 * reported).max(if machine.status.behind { 10 } else { 1 }) {
            let age = record.now.duration_since(run.started_at).unwrap_or_default();
            let (what, replica) = (run_for(run.scheduled_at), &run.replica);
            let ticks = Count(missed, "tick");
            let why =
                format!("{what} has lasted {age:.1?} on replica {replica:?}, and overrun {ticks}");
            let next = "no replica starts another until that run ends or loses its lease";
            machine.report(FailureKind::JobBehind, why, next);
            self.last_overrun = Some((run.token, missed));
        }
        self.is_held_up = missed > 0;
    }

    /// How many ticks `run` has been reported to overrun.
    fn overrun_reported(&self, run: Option<&Run>) -> u64 {
        let is_its = |&(token, _): &(u64, u64)| run.is_some_and(|run| run.token == token);
        self.last_overrun.filter(is_its).map_or(0, |(_, ticks)| ticks)
    }

    fn report_lost(&mut self, machine: &mut Machine, run: &Run, record: &Record) {
        if self.last_lost.replace(run.token) != Some(run.token) {
            let (what, replica) = (run_for(run.scheduled_at), &run.replica);
            let why = format!("{what} was on replica {replica:?}, which let its lease expire");
            let next = match due::rerun(&machine.schedule, record) {
                _ if machine.schedule.is_always() => "the job goes on; another replica takes over",
                Some(_) => "that tick will be run again",
                None => "the job goes on; that tick will not be run again",
            };
            machine.report(FailureKind::RunLost, why, next);
        }
    }
}

/// What to claim while no lease is in force. Stops the job if nothing is left of its schedule.
fn choose_step(machine: &mut Machine, record: &Record, lease: Duration) -> Option<Step> {
    let Machine { schedule, next, run_requested, .. } = &*machine;
    let is_active = machine.is(JobState::Active) && record.paused_at.is_none();
    let is_willing = is_active && machine.quiet_until <= machine.now;
    let rerun = due::rerun(schedule, record);
    let has_rerun = rerun.is_some();
    let plain = |run| Step { cursor: record.cursor, run };

    let step = (rerun.filter(|_| is_willing || *run_requested))
        .or_else(|| due::take(schedule, record, next.ok().filter(|_| is_willing)?, lease))
        .or_else(|| due::missed_before_pause(schedule, record, next.ok()?.0, lease))
        .or_else(|| run_requested.then(|| plain(Some((record.now, 0)))))
        .or_else(|| due::announce(schedule, record, next.ok()?.0))
        .or_else(|| record.expired_run().map(|_| plain(None)));
    if step.is_none() && !has_rerun {
        machine.stop_if_schedule_has_ended();
    }
    step
}

/// The exchanges.
impl StoreTicks {
    fn needs_store(&self, machine: &Machine) -> bool {
        machine.is_live() || self.lease.is_some() || self.unrecorded.is_some()
    }

    fn next_look(&self, machine: &Machine) -> Tick {
        let is_wanted = self.exchange.is_none() && self.needs_store(machine);
        if is_wanted { self.look_at } else { Tick::NEVER }
    }

    fn ask(&mut self, machine: &mut Machine, write: Option<Write>) {
        let holds_pool = write.is_some() || self.lease.is_some();
        let (job, asked_at, reply) = (self.job.clone(), machine.now, OnceLock::new());
        let exchange = Arc::new(Exchange { job, write, asked_at, holds_pool, reply });
        self.exchange = Some(Arc::clone(&exchange));
        let client = Arc::clone(&self.replica.client);
        // This cannot fail, as the thread outlives the client.
        let send = move |job| _ = client.send((Arc::clone(&exchange), job));
        machine.effects.request = Some(Arc::new(send));
    }

    /// The first failure of an outage is reported, and then each tenfold.
    fn retry_later(&mut self, machine: &mut Machine, cause: Option<Cause>) {
        let outage = self.outage.get_or_insert(Outage { since: machine.now, ..Outage::default() });
        outage.exchanges += 1;
        let backoff = Backoff { first: FIRST_RETRY, cap: self.replica.lease / 6 };
        self.look_at = machine.now.plus(backoff.after(outage.exchanges));

        let Some(failure) = cause.map(|cause| machine.failure(cause)) else { return };
        outage.failures += 1;
        outage.latest = Some(failure.clone());
        let next = if !machine.is_live() && self.unrecorded.take().is_some() {
            "the job has stopped, so its last run may go on record as lost".to_owned()
        } else if outage.failures == 10_u64.pow(outage.failures.ilog10()) {
            let failures = Count(outage.failures, "failure");
            format!("after {failures} it tries again; no run starts here until the store works")
        } else {
            return;
        };
        machine.effects.reports.push(failure.followed_by(next));
    }
}
