//! Shared jobs, on a store in memory that follows the pool's clock.

use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use steadypool::store::*;
use steadypool::{FailureKind::*, ManualClock, Replica, Schedule};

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
