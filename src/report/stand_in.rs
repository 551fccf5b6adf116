//! Reporters for tasks whose pool is gone, or is of no use in this process. They use the logger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Reporter;
use crate::registry::Registry;
use crate::time::{Alarm, Clock, Tick, Timekeeper};
use crate::util::{PerProcess, PoolId, Site, unpoisoned};

/// By the inherited pool that each stands in for.
static HEIRS: PerProcess<Mutex<HashMap<PoolId, Arc<Heir>>>> = PerProcess::new();

struct Heir(Arc<Reporter>);

impl Timekeeper for Heir {
    fn keep_time(&self) -> Tick {
        self.0.keep_time(self.0.now())
    }
}

impl Reporter {
    /// It keeps no time, so it reports at once what a handle may yet read.
    #[cold]
    pub(crate) fn stand_in(name: Option<&str>, site: Site) -> Arc<Self> {
        let name = name.unwrap_or("(gone)");
        let registry = Registry::new(Alarm::new(Clock::new(None), name), Duration::MAX);
        Self::new(name.into(), site, registry, None)
    }

    /// Takes the place of this one, which was inherited through `fork`. It keeps time, so it leaves
    /// failures to their handles and folds repeats, as a pool does.
    #[cold]
    pub(crate) fn heir(&self) -> Arc<Self> {
        let new = || {
            let heir = Arc::new(Heir(Self::stand_in(Some(&self.name), self.site)));
            let alarm = &heir.0.registry.alarm;
            alarm.connect(Arc::<Heir>::downgrade(&heir));
            alarm.release();
            heir
        };
        Arc::clone(&unpoisoned(HEIRS.lock()).entry(self.registry.pool).or_insert_with(new).0)
    }
}
