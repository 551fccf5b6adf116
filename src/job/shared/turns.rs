//! A shared job's part of the state machine: when to ask the store, and what to do on its answer.

use std::hash::{BuildHasher, RandomState};
use std::mem::{self, Discriminant};
use std::time::Duration;

use super::courier::{Reply, Request, Write};
use super::due::{self, Step};
use super::lease::{self, Lease};
use super::store::{Claim, Finish, Record, Renewal, Run, RunOutcome, Start};
use super::{Replica, check_name};
use crate::failure::{Cause, Failure, FailureKind};
use crate::job::handle::Lingering;
use crate::job::supervisor::Turn;
use crate::job::{JobState, SharedStatus};
use crate::task::Backoff;
use crate::time::Tick;
use crate::util::error::Error;
use crate::util::text::Count;

const FIRST_RETRY: Duration = Duration::from_millis(50);
/// Another replica's run is looked at again when it is twice as old, but no sooner than this.
const WATCH_OTHERS_EVERY: Duration = Duration::from_secs(1);

pub(in crate::job) struct Sharing {
    pub(in crate::job) replica: Replica,
    job: String,
    claimant: u64,
    /// The latest record, and when it came.
    seen: Option<(Record, Tick)>,
    /// Since when, on the store's clock, this replica has had its schedule.
    joined: Option<Tick>,
    exchange: Option<Exchange>,
    look_at: Tick,
    /// Of the run that is in flight here.
    lease: Option<Lease>,
    /// The end of a run, until the store has it.
    unrecorded: Option<Finish>,
    /// Keeps the job and its pool alive while that is all that a stopped job waits for.
    lingering: Option<Lingering>,
    /// The tokens of the latest runs that were taken up here, and that were reported lost.
    taken: Option<u64>,
    mourned: Option<u64>,
    trouble: Option<Trouble>,
}

/// A request that awaits its reply.
struct Exchange {
    asked_at: Tick,
    /// The kind of its write, and the version that the record had before.
    wrote: Option<(Discriminant<Write>, u64)>,
}

/// A series of exchanges that have come to nothing.
struct Trouble {
    since: Tick,
    setbacks: u64,
    failures: u64,
    latest: Option<Failure>,
}

impl Sharing {
    pub(in crate::job) fn new(replica: &Replica, job: &str) -> Result<Self, Error> {
        check_name("a shared job's name", job)?;
        Ok(Self {
            replica: replica.clone(),
            job: job.to_owned(),
            // Unlike `fastrand`, this is seeded by the system, so it differs between like processes.
            claimant: RandomState::new().hash_one(job),
            seen: None,
            joined: None,
            exchange: None,
            look_at: Tick::NEVER,
            lease: None,
            unrecorded: None,
            lingering: None,
            taken: None,
            mourned: None,
            trouble: None,
        })
    }

    /// About what the store's clock says at `now`.
    pub(in crate::job) fn store_time(&self, now: Tick) -> Option<Tick> {
        self.seen.as_ref().map(|(record, at)| Tick::of_wall(record.now).plus(now.since(*at)))
    }

    pub(in crate::job) fn look_now(&mut self) {
        self.look_at = Tick(0);
    }

    /// The job has a new schedule.
    pub(in crate::job) fn rejoin(&mut self) {
        self.joined = None;
        self.look_now();
    }

    pub(in crate::job) fn status(&self) -> SharedStatus {
        SharedStatus {
            replica: self.replica.name().to_owned(),
            last_run: self.seen.as_ref().and_then(|(record, _)| record.last_run.clone()),
            store_failure: self.trouble.as_ref().and_then(|trouble| trouble.latest.clone()),
        }
    }

    /// What the other replicas are doing about the job, for a report.
    pub(in crate::job) fn doing(&self) -> String {
        match self.status() {
            SharedStatus { store_failure: Some(failure), .. } => format!("it {}", failure.gist()),
            SharedStatus { last_run: Some(Run { replica, outcome, .. }), .. } => match outcome {
                Some(outcome) => format!("its last run was on replica {replica:?}: {outcome}"),
                None => format!("a run is under way on replica {replica:?}"),
            },
            SharedStatus { last_run: None, .. } => "no run is known".to_owned(),
        }
    }

    /// Returns the run's failure. A run that was cancelled for want of its lease has not succeeded,
    /// whatever it returned.
    pub(in crate::job) fn run_ended(
        &mut self,
        failure: Option<Failure>,
        has_started: bool,
    ) -> Option<Failure> {
        let Some(Lease { token, loss, .. }) = self.lease.take() else { return failure };
        let failure = match failure {
            Some(failure) if failure.kind() != FailureKind::Cancelled => Some(failure),
            obeyed => loss.or(obeyed),
        };
        self.finish(token, lease::outcome(failure.as_ref(), has_started));
        failure
    }

    fn finish(&mut self, token: u64, outcome: RunOutcome) {
        self.unrecorded = Some(Finish { job: self.job.clone(), token, outcome });
        self.look_now();
    }

    /// What the store must be told by `now` of a run here.
    fn duty(&self, now: Tick) -> Option<Write> {
        let lease = self.lease.as_ref().filter(|lease| lease.renew_at.is_some_and(|at| at <= now));
        let renewal = lease.map(|&Lease { token, .. }| {
            Write::Renew(Renewal { job: self.job.clone(), token, lease: self.replica.lease() })
        });
        renewal.or_else(|| self.unrecorded.clone().map(Write::Finish))
    }

    fn claim(&self, record: &Record, Step { cursor, run }: Step) -> Write {
        let (claimant, lease) = (self.claimant, self.replica.lease());
        Write::Claim(Claim {
            job: self.job.clone(),
            version: record.version,
            cursor,
            replica: self.replica.name().to_owned(),
            start: run.map(|(scheduled_at, reruns)| Start {
                claimant,
                scheduled_at,
                reruns,
                lease,
            }),
        })
    }

    /// Tells a write that had no effect, and is wanted again, from a new one.
    fn signature(&self, write: &Write) -> Option<(Discriminant<Write>, u64)> {
        self.seen.as_ref().map(|(record, _)| (mem::discriminant(write), record.version))
    }
}

/// The events.
impl Turn<'_> {
    /// Ends every turn. It goes on after the job has stopped, until its last run is on record.
    pub(in crate::job) fn proceed_shared(&mut self) {
        let (now, has_business) = (self.now, self.has_business());
        if self.sharing().lease.as_ref().is_some_and(|lease| now >= lease.cancel_at) {
            self.lose_run("its lease could not be renewed in time");
        }
        self.linger_while_unrecorded();
        let sharing = self.sharing();
        if has_business && sharing.exchange.is_none() && now >= sharing.look_at {
            let duty = sharing.duty(now);
            self.ask(duty);
        }

        let Sharing { exchange, look_at, lease, .. } = self.sharing();
        let look_at = (has_business && exchange.is_none()).then_some(*look_at);
        let cancel_at = lease.as_ref().filter(|it| it.loss.is_none()).map(|it| it.cancel_at);
        let wake_at = look_at.into_iter().chain(cancel_at).min();
        self.core.set_store_timer(wake_at.unwrap_or(Tick::NEVER));
    }

    pub(in crate::job) fn answered(&mut self, reply: Reply) {
        let Some(Exchange { asked_at, wrote }) = self.sharing().exchange.take() else { return };
        let record = match reply {
            Ok(record) => record,
            Err(_) if wrote.is_none() && !self.has_business() => return,
            Err(cause) => return self.set_back(Some(cause)),
        };
        let (now, sharing) = (self.now, self.sharing());
        let before = sharing.seen.replace((record.clone(), now)).map(|(before, _)| before);
        self.tend_own_run(&record, asked_at);
        self.follow_others(before.as_ref(), &record);

        let write = self.sharing().duty(now).or_else(|| self.consider(&record));
        let sharing = self.sharing();
        match write {
            Some(write) if wrote == sharing.signature(&write) => {
                // A race that another replica is about to win looks the same, but not for long.
                let waited = sharing.trouble.as_ref().map(|trouble| now.since(trouble.since));
                let is_stuck = waited.is_some_and(|waited| waited >= sharing.replica.lease() / 3);
                let why = "writes to the job's record have no effect in time; is it locked?";
                self.set_back(is_stuck.then(|| Cause::new(FailureKind::StoreFailed, why)));
            }
            // Reads may work while writes fail.
            Some(write) if wrote.is_none() => self.ask(Some(write)),
            write => {
                self.recover();
                write.into_iter().for_each(|write| self.ask(Some(write)));
            }
        }
    }
}

/// The run that is claimed here.
impl Turn<'_> {
    fn tend_own_run(&mut self, record: &Record, asked_at: Tick) {
        let sharing = self.sharing();
        let (length, claimant) = (sharing.replica.lease(), sharing.claimant);
        let open = record.last_run.as_ref().filter(|run| run.outcome.is_none());
        let own = open.filter(|run| run.claimant == claimant);
        sharing.unrecorded.take_if(|finish| own.is_none_or(|run| run.token != finish.token));

        let granted = own.map(|run| Lease::of(run, record, asked_at, length));
        match (&mut sharing.lease, granted) {
            (Some(held), Some(granted))
                if held.token == granted.token && record.leased_run().is_some() =>
            {
                // Even a run that is cancelled keeps the others out until it ends.
                *held = Lease { loss: held.loss.take(), ..granted };
            }
            (Some(held), _) => {
                held.renew_at = None;
                self.lose_run("its lease has expired or been taken over");
            }
            (None, Some(granted)) if sharing.taken < Some(granted.token) => self.take_up(granted),
            (None, _) => {}
        }
        let (now, sharing) = (self.now, self.sharing());
        // Replicas look in step with the store's clock, so that the looks of many jobs share a call.
        let into_round = Tick::of_wall(record.now).0 % Tick(0).plus(length).0;
        let next_round = now.plus(length - Duration::from_nanos(into_round));
        sharing.look_at = sharing.lease.as_ref().and_then(|it| it.renew_at).unwrap_or(next_round);
    }

    /// That ends at the next failure, or after a third of a lease of writes with no effect.
    fn linger_while_unrecorded(&mut self) {
        let (core, is_live) = (self.core, self.job.status.state.is_live());
        let sharing = self.sharing();
        if is_live || sharing.unrecorded.is_none() {
            self.effects.lingered = sharing.lingering.take();
        } else if sharing.lingering.is_none() {
            sharing.lingering = Some(core.linger());
            sharing.look_now();
        }
    }

    fn take_up(&mut self, lease: Lease) {
        let (token, slot) = (lease.token, Tick::of_wall(lease.scheduled_at));
        self.sharing().taken = Some(token);
        if !self.job.status.state.is_live() {
            return self.sharing().finish(token, RunOutcome::Released);
        }
        if self.now >= lease.cancel_at {
            let why = "the answer to a claim came too late for the run to start under its lease";
            self.report(FailureKind::StoreFailed, why.to_owned(), "the tick is given back");
            return self.sharing().finish(token, RunOutcome::Released);
        }
        self.job.run_asked_for = false;
        self.launch(slot, Some(token));
        self.sharing().lease = Some(lease);
    }

    fn lose_run(&mut self, why: &str) {
        let core = self.core;
        let Sharing { lease: Some(lease @ Lease { loss: None, .. }), mourned, .. } = self.sharing()
        else {
            return;
        };
        let why = format!("{} was on this replica, and {why}", lease::run_for(lease.scheduled_at));
        let loss = core.failure(Cause::new(FailureKind::RunLost, why));
        (lease.loss, *mourned) = (Some(loss.clone()), Some(lease.token));
        self.effects.reports.push(loss.followed_by("the run is cancelled, and the job goes on"));
        self.effects.cancel = self.job.flight.as_ref().map(|flight| flight.ticket.clone());
    }
}

/// The job as a whole.
impl Turn<'_> {
    /// Takes note of what any replica has done since the record was `before`.
    fn follow_others(&mut self, before: Option<&Record>, record: &Record) {
        self.job.status.missed_ticks = record.cursor.missed;
        if let Some(at) = record.last_success
            && before.is_none_or(|before| before.last_success != record.last_success)
        {
            self.succeeded_somewhere(record.now.duration_since(at).unwrap_or_default());
        }
        if before.is_none() && record.last_success.is_none() {
            self.count_silence(record.now.duration_since(record.created_at).unwrap_or_default());
        }
        let Some(before) = before.filter(|_| self.job.status.state.is_live()) else { return };
        let missed = record.cursor.missed.saturating_sub(before.cursor.missed);
        if missed > 0 {
            // A series is reported as falling behind, but one night's tick is worth a line too.
            if self.job.behind == 0 {
                self.effects.notices.push(format!("has missed {}", Count(missed, "tick")));
            }
            self.note_punctuality(true);
        } else if let Some(run) = &record.last_run
            && record.cursor.runs > before.cursor.runs
        {
            let schedule = &self.job.schedule;
            let start = Tick::of_wall(run.started_at).minus(schedule.jitter);
            let next = schedule.after(Tick::of_wall(run.scheduled_at));
            self.note_punctuality(schedule.has_grid() && next.is_ok_and(|next| next <= start));
        }
    }

    /// Returns the claim to make now, or sees to it that the job looks again in time.
    fn consider(&mut self, record: &Record) -> Option<Write> {
        if !self.job.status.state.is_live() {
            return None;
        }
        let time = Tick::of_wall(record.now);
        let joined = *self.sharing().joined.get_or_insert(time);
        match due::next_slot(&self.job.schedule, record, joined) {
            // It keeps the jitter that was drawn for it.
            Some(Ok(slot)) if self.job.next.is_some_and(|(planned, _)| planned == slot) => {}
            Some(next) => self.plan(next),
            None => (self.job.next, self.job.end) = (None, None),
        }
        if self.job.flight.is_some() {
            return None;
        }
        let starts_at = self.job.next.map_or(Tick::NEVER, |(slot, jitter)| slot.plus(jitter));
        if starts_at > time {
            self.look_within(starts_at.since(time));
        }
        if let Some(run) = record.leased_run() {
            self.look_within(time.since(Tick::of_wall(run.started_at)).max(WATCH_OTHERS_EVERY));
            self.look_within(Tick::of_wall(run.until).since(time));
            return None;
        }
        // Before the claim that ends it, so that a replica which dies in between hides nothing.
        record.expired_run().inspect(|run| self.mourn(run, record));
        let step = self.choose_step(record)?;
        Some(self.sharing().claim(record, step))
    }

    fn choose_step(&mut self, record: &Record) -> Option<Step> {
        let (lease, quiet_for) =
            (self.sharing().replica.lease(), self.job.quiet_until.since(self.now));
        if !quiet_for.is_zero() {
            self.look_within(quiet_for);
        }
        let (job, is_willing) = (&*self.job, self.is(JobState::Active) && quiet_for.is_zero());
        let rerun = due::rerun(&job.schedule, record);
        let is_over = rerun.is_none() && job.end.is_some();
        let plain = |run| Step { cursor: record.cursor, run };

        let step = (rerun.filter(|_| is_willing || job.run_asked_for))
            .or_else(|| due::take(&job.schedule, record, job.next.filter(|_| is_willing)?, lease))
            .or_else(|| job.run_asked_for.then(|| plain(Some((record.now, 0)))))
            .or_else(|| due::announce(&job.schedule, record, job.next?.0))
            .or_else(|| record.expired_run().map(|_| plain(None)));
        if step.is_none() && is_over {
            self.conclude();
        }
        step
    }

    fn mourn(&mut self, run: &Run, record: &Record) {
        if self.sharing().mourned.replace(run.token) != Some(run.token) {
            let (what, replica) = (lease::run_for(run.scheduled_at), &run.replica);
            let why = format!("{what} was on replica {replica:?}, which let its lease expire");
            let next = match due::rerun(&self.job.schedule, record) {
                Some(_) => "that tick will be run again",
                None => "the job goes on; that tick will not be run again",
            };
            self.report(FailureKind::RunLost, why, next);
        }
    }
}

/// The exchanges.
impl Turn<'_> {
    fn ask(&mut self, write: Option<Write>) {
        let (asked_at, sharing) = (self.now, self.sharing());
        let wrote = write.as_ref().and_then(|write| sharing.signature(write));
        sharing.exchange = Some(Exchange { asked_at, wrote });
        let must_be_awaited = write.is_some() || sharing.lease.is_some();
        let request = Request { job: sharing.job.clone(), write, must_be_awaited };
        self.effects.request = Some(Box::new((sharing.replica.clone(), request)));
    }

    fn look_within(&mut self, span: Duration) {
        let (at, sharing) = (self.now.plus(span), self.sharing());
        sharing.look_at = sharing.look_at.min(at);
    }

    /// Tries again later. The first failure of a series is reported, and then each tenfold.
    fn set_back(&mut self, cause: Option<Cause>) {
        let (now, is_live) = (self.now, self.job.status.state.is_live());
        let failure = cause.map(|cause| self.core.failure(cause));
        let sharing = self.sharing();
        let fresh = Trouble { since: now, setbacks: 0, failures: 0, latest: None };
        let trouble = sharing.trouble.get_or_insert(fresh);
        trouble.setbacks += 1;
        let backoff = Backoff { first: FIRST_RETRY, cap: sharing.replica.lease() / 6 };
        sharing.look_at = now.plus(backoff.after(trouble.setbacks));

        let Some(failure) = failure else { return };
        trouble.failures += 1;
        trouble.latest = Some(failure.clone());
        let next = if !is_live && sharing.unrecorded.take().is_some() {
            "the job has stopped, so its last run may go on record as lost".to_owned()
        } else if trouble.failures == 10_u64.pow(trouble.failures.ilog10()) {
            let failures = Count(trouble.failures, "failure");
            format!("after {failures} it tries again; no run starts here until the store works")
        } else {
            return;
        };
        self.effects.reports.push(failure.followed_by(next));
    }

    fn recover(&mut self) {
        if let Some(Trouble { failures: failures @ 1.., .. }) = self.sharing().trouble.take() {
            let failures = Count(failures, "failure");
            self.effects.notices.push(format!("can use its store again after {failures}"));
        }
    }

    fn has_business(&mut self) -> bool {
        let Sharing { lease, unrecorded, .. } = self.sharing();
        lease.is_some() || unrecorded.is_some() || self.job.status.state.is_live()
    }

    fn sharing(&mut self) -> &mut Sharing {
        self.job.sharing.as_mut().expect("only a shared job takes these turns")
    }
}
