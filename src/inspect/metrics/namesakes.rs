//! Pools of one name have the same series, so each sets the gauges for them all. Otherwise a healthy
//! pool would overwrite the trouble of another.

use std::collections::BTreeMap;

use metrics::Label;

use super::series::{Figures, Series, Value};
use crate::pool::Core;
use crate::util::{Mutex, PerProcess, PoolId};

/// The pools that have not ended, by their label.
static POOLS: PerProcess<Mutex<BTreeMap<Label, BTreeMap<PoolId, Share>>>> = PerProcess::new();

struct Share {
    /// Its address. A thread can have a recorder of its own, and with it other series.
    recorder: usize,
    gauges: Vec<(Series, Value)>,
}

/// Calls `set` with the gauges of all the pools that have this `name`. That is under no lock, so it
/// may overwrite what another pool has set meanwhile, and is then called again. It is told whether
/// more may have changed than the pool's `own` figures.
pub(super) fn share(core: &Core, name: &Label, own: &Figures, set: impl Fn(&Figures, bool)) {
    let recorder = metrics::with_recorder(|it| std::ptr::from_ref(it).addr());
    let has_ended = core.lifecycle.is_terminated();
    let mut pools = POOLS.lock();
    let namesakes = pools.entry(name.clone()).or_default();
    if has_ended {
        namesakes.remove(&core.id);
    } else {
        namesakes.insert(core.id, Share { recorder, gauges: own.gauges().collect() });
    }
    if namesakes.is_empty() {
        pools.remove(name);
    }
    drop(pools);

    let mut written = None;
    loop {
        let mut gauges = combined(name, recorder);
        // A pool that has ended has the last word only where no other has a say.
        gauges.extend(Vec::from_iter(own.gauges().filter(|(series, _)| !gauges.has(series))));
        if written.as_ref() == Some(&gauges) {
            return;
        }
        set(&gauges, has_ended || written.is_some());
        written = Some(gauges);
    }
}

fn combined(name: &Label, recorder: usize) -> Figures {
    let (pools, mut all) = (POOLS.lock(), Figures::default());
    let shares = pools.get(name).into_iter().flat_map(BTreeMap::values);
    all.extend(
        shares.filter(|it| it.recorder == recorder).flat_map(|it| it.gauges.iter().cloned()),
    );
    all
}
