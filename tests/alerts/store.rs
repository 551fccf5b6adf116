//! A store that shows one record, or none, and takes no write.

use std::time::SystemTime;

use steadypool::store::*;
use steadypool::{Replica, Schedule};

use crate::support::*;

struct ReadOnly(Option<Record>);

impl JobStore for ReadOnly {
    fn read(&mut self, _: &[&str]) -> Result<Vec<Record>, StoreError> {
        Ok(vec![self.0.clone().ok_or("connection refused")?])
    }

    fn claim(&mut self, _: &[Claim]) -> Result<(), StoreError> {
        Err("read only".into())
    }

    fn renew(&mut self, _: &[Renewal]) -> Result<(), StoreError> {
        Err("read only".into())
    }

    fn finish(&mut self, _: &[Finish]) -> Result<(), StoreError> {
        Err("read only".into())
    }
}

pub fn record(now: SystemTime, missed: u64, last_run: Option<Run>) -> Record {
    let cursor = Cursor { through: now, next_due: None, runs: 1, missed };
    Record {
        now,
        created_at: now - HOUR,
        version: 1,
        cursor,
        last_run,
        last_success: None,
        paused_at: None,
    }
}

pub fn share_a_job(rig: &Rig, record: Option<Record>) {
    let replica = Replica::new(ReadOnly(record)).unwrap();
    rig.schedule("bill", Schedule::every(HOUR).shared(&replica), || ()).unwrap();
}
