//! Shared jobs, on a store in memory that follows the pool's clock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use steadypool::store::*;
use steadypool::{FailureKind::*, ManualClock, MissedTicks, Replica, Schedule};

use crate::schedules::{rig_at, second, seconds_of};
use crate::support::*;

/// Holds the record of one job.
#[derive(Clone)]
struct Store(ManualClock, Arc<Mutex<Record>>);

impl Store {
    fn new(rig: &Rig) -> Self {
        let now = rig.clock.wall();
        let cursor = Cursor { through: now, next_due: None, runs: 0, missed: 0 };
        let record = Record {
            now,
            created_at: now,
            version: 0,
            cursor,
            last_run: None,
            last_success: None,
            paused_at: None,
        };
        Self(rig.clock.clone(), Arc::new(Mutex::new(record)))
    }

    fn last_run(&self) -> Option<Run> {
        self.1.lock().unwrap().last_run.clone()
    }

    fn change_run(&self, token: u64, change: impl FnOnce(&mut Run)) {
        let last_run = &mut self.1.lock().unwrap().last_run;
        last_run.as_mut().filter(|run| run.token == token && run.outcome.is_none()).map(change);
    }
}

impl JobStore for Store {
    fn read(&mut self, _: &[&str]) -> Result<Vec<Record>, StoreError> {
        Ok(vec![Record { now: self.0.wall(), ..self.1.lock().unwrap().clone() }])
    }

    fn claim(&mut self, claims: &[Claim]) -> Result<(), StoreError> {
        let (claim, now, mut record) = (&claims[0], self.0.wall(), self.1.lock().unwrap());
        (record.version, record.cursor) = (record.version + 1, claim.cursor);
        if let Some(Start { claimant, scheduled_at, reruns, lease, .. }) = claim.start {
            record.last_run = Some(Run {
                replica: claim.replica.clone(),
                claimant,
                token: record.version,
                scheduled_at,
                reruns,
                started_at: now,
                until: now + lease,
                outcome: None,
            });
        }
        Ok(())
    }

    fn renew(&mut self, renewals: &[Renewal]) -> Result<(), StoreError> {
        self.change_run(renewals[0].token, |run| run.until = self.0.wall() + renewals[0].lease);
        Ok(())
    }

    fn finish(&mut self, finishes: &[Finish]) -> Result<(), StoreError> {
        let (now, Finish { token, outcome, .. }) = (self.0.wall(), &finishes[0]);
        self.change_run(*token, |run| (run.until, run.outcome) = (now, Some(outcome.clone())));
        self.1.lock().unwrap().version += 1;
        Ok(())
    }
}

#[test]
fn a_run_whose_lease_expires_during_the_next_time_function_is_given_back() {
    let rig = rig_at(UNIX_EPOCH);
    let (store, gate) = (Store::new(&rig), Gate::new());
    let (replica, pass, seen) = (Replica::new(store.clone()).unwrap(), gate.task(), store.clone());
    let schedule = Schedule::from_fn(move |after| {
        if seen.last_run().is_some() {
            pass();
        }
        Some(second((seconds_of(after) / 3600 + 1) * 3600))
    });
    let (clock, leases) = (rig.clock.clone(), Log::new());
    let log = leases.clone();
    let run = move || log.push(store.last_run().unwrap().until > clock.wall());
    rig.schedule("bill", schedule.shared(&replica), run).unwrap();
    rig.settle();
    std::thread::scope(|scope| {
        scope.spawn(|| rig.clock.advance(HOUR));
        gate.await_arrivals(1);
        rig.clock.advance(60 * SECOND);
        gate.open();
    });
    rig.settle();
    assert_eq!((leases.all(), rig.sink.kinds()), (vec![true], vec![StoreFailed]));
    assert_contains(rig.sink.only(), &["the tick is given back"]);
}

#[test]
fn a_run_cannot_choose_its_next_delay() {
    let rig = rig_at(UNIX_EPOCH);
    let replica = Replica::new(Store::new(&rig)).unwrap();
    let run = || steadypool::current_run().unwrap().run_again_in(SECOND);
    rig.schedule("bill", Schedule::every(HOUR).shared(&replica), run).unwrap();
    rig.settle();
    rig.step(HOUR);
    assert_contains(rig.sink.only(), &["cannot run again in 1s: it is shared"]);
}

impl Store {
    fn set_paused(&self, is_paused: bool) {
        let (now, mut record) = (self.0.wall(), self.1.lock().unwrap());
        (record.version, record.paused_at) = (record.version + 1, is_paused.then_some(now));
        record.cursor.through = if is_paused { record.cursor.through } else { now };
    }
}

#[test]
fn a_pause_in_the_store_passes_over_ticks_in_silence_and_the_next_is_on_time() {
    let rig = rig_at(UNIX_EPOCH);
    let (store, runs) = (Store::new(&rig), Log::new());
    let (replica, log) = (Replica::new(store.clone()).unwrap(), runs.clone());
    let run = move || log.push(seconds_of(steadypool::current_run().unwrap().scheduled_at()));
    let job = rig.schedule("bill", Schedule::every(SECOND).shared(&replica), run).unwrap();
    let pass = |seconds| (0..seconds).for_each(|_| rig.step(SECOND));
    rig.settle();
    pass(2);
    store.set_paused(true);
    pass(40);
    assert_eq!(job.status().next_run, None);
    assert_contains(rig.dump(), &["paused on all replicas for 40.0s"]);
    store.set_paused(false);
    pass(2);
    assert_eq!((runs.all(), job.status().missed_ticks), (vec![1, 2, 43, 44], 0));
    assert_eq!(rig.sink.kinds(), []);
}

#[test]
fn a_bad_namespace_or_longest_lease_is_refused() {
    let rig = Rig::new(1);
    let in_namespace = |name: &str| Replica::builder().namespace(name).build(Store::new(&rig));
    assert_contains(in_namespace("").unwrap_err(), &["the namespace"]);
    assert_contains(in_namespace(&format!("a{NAMESPACE_SEPARATOR}b")).unwrap_err(), &["control"]);
    let replica = in_namespace("billing").unwrap();
    for (schedule, longest) in [(Schedule::always(), HOUR), (Schedule::every(HOUR), MILLISECOND)] {
        let refused = rig.schedule("bill", schedule.shared(&replica).longest_lease(longest), || ());
        assert_contains(refused.unwrap_err(), &["longest_lease"]);
    }
}

impl Store {
    /// Puts on record that the replica "other" has claimed the tick at `start`.
    fn run_elsewhere(&self, start: u64, until: u64, outcome: Option<RunOutcome>) {
        let (start, mut record) = (second(start), self.1.lock().unwrap());
        (record.version, record.cursor.through) = (record.version + 1, start);
        record.last_run = Some(Run {
            replica: "other".to_owned(),
            claimant: 0,
            token: record.version,
            scheduled_at: start,
            reruns: 0,
            started_at: start,
            until: second(until),
            outcome,
        });
    }
}

#[test]
fn a_tick_is_not_overrun_while_any_replicas_jitter_may_still_save_it() {
    let rig = rig_at(UNIX_EPOCH);
    let store = Store::new(&rig);
    store.run_elsewhere(0, 100_000, None);
    let schedule = Schedule::every(HOUR).jitter(HOUR / 2).on_missed_ticks(MissedTicks::Skip);
    rig.schedule("bill", schedule.shared(&Replica::new(store).unwrap()), || ()).unwrap();
    rig.settle();
    rig.step(HOUR * 3 / 2 - SECOND);
    assert_eq!(rig.sink.kinds(), []);
    rig.step(SECOND);
    assert_contains(rig.sink.only(), &["on replica \"other\", and overrun 1 tick"]);
}

#[test]
fn a_run_that_hangs_past_its_lease_overruns_only_the_ticks_that_the_others_leave() {
    let rig = Rig::with(|builder| builder.threads(1).stall_after(Duration::MAX));
    rig.clock.set_wall(UNIX_EPOCH);
    let (store, gate) = (Store::new(&rig), Gate::new());
    let replica = Replica::builder().name("hung").build(store.clone()).unwrap();
    let schedule = Schedule::every(HOUR).on_missed_ticks(MissedTicks::Skip).longest_lease(SECOND);
    let job = rig.schedule("bill", schedule.shared(&replica), gate.task()).unwrap();
    rig.settle();
    rig.clock.advance(HOUR);
    gate.await_arrivals(1);

    store.run_elsewhere(2 * 3600, 2 * 3600 + 1, Some(RunOutcome::Succeeded));
    rig.clock.advance(2 * HOUR);
    let last_run = || job.status().shared.unwrap().last_run.unwrap();
    wait_until("it has looked", || last_run().replica == "other");
    assert!(!job.status().behind);

    rig.clock.advance(60 * SECOND);
    rig.sink.await_len(2);
    assert_eq!(rig.sink.kinds(), [RunLost, JobBehind]);
    assert_contains(&rig.sink.all()[1], &["on replica \"hung\", and overrun 1 tick"]);
    gate.open();
}
