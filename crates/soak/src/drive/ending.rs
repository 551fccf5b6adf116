//! The ways to end a pool.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use fastrand::Rng;
use futures_executor::block_on;
use steadypool::{Lifecycle, Pool};

use crate::plan::Ending;
use crate::process::{INJECTED, watchdog::breach};
use crate::work::{Body, World};

/// Empty once the pool has been ended.
pub type PoolSlot = RwLock<Option<Pool>>;

/// Ends the pool while other drivers still use it.
pub(super) fn end_early(world: &Arc<World>, slot: &PoolSlot) {
    let plan = &world.plan;
    if plan.disowns_early {
        world.ledger.rejected_while_owned.get_or_init(|| world.spawner.stats().rejected);
        end(world, slot);
    } else if let Some(pool) = &*slot.read().unwrap() {
        match plan.ending {
            Ending::ShutdownNow | Ending::Close(_) => {
                world.ledger.note_shutdown(&pool.shutdown_now())
            }
            _ => pool.shutdown(),
        }
    }
}

/// Does nothing if the pool has been ended already.
pub fn end(world: &Arc<World>, slot: &PoolSlot) {
    // These need no ownership, so the other drivers go on resizing and dumping meanwhile.
    match (&*slot.read().unwrap(), world.plan.ending) {
        (Some(pool), Ending::Shutdown) => {
            pool.shutdown();
            await_termination(pool);
        }
        (Some(pool), Ending::ShutdownNow) => {
            world.ledger.note_shutdown(&pool.shutdown_now());
            await_termination(pool);
            // What has been cut short since the first.
            world.ledger.note_shutdown(&pool.shutdown_now());
        }
        _ => {}
    }
    let Some(pool) = slot.write().unwrap().take() else { return };
    world.ledger.is_abandoning.store(true, Relaxed);
    match world.plan.ending {
        Ending::Shutdown | Ending::ShutdownNow | Ending::Drop => drop(pool),
        Ending::Close(grace) => world.ledger.note_shutdown(&pool.close(grace)),
        Ending::CloseAsync(grace) => world.ledger.note_shutdown(&block_on(pool.close_async(grace))),
        Ending::DropInTask => {
            let body = Body::new(world, &mut Rng::with_seed(0));
            world.spawner.task(body.name()).execute(move || {
                drop(pool);
                body.run_plain();
            });
        }
        Ending::DropInPanic => {
            let _injected = panic::catch_unwind(AssertUnwindSafe(move || {
                let _dropped_by_the_panic = pool;
                panic::resume_unwind(Box::new(INJECTED))
            }));
        }
    }
}

fn await_termination(pool: &Pool) {
    if !pool.await_termination(Duration::MAX) || pool.lifecycle() != Lifecycle::Terminated {
        breach("`await_termination` returned early");
    }
}
