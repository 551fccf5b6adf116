//! What a short-lived pool costs.

use crate::pools::Pool;
use crate::setup::Setup;

/// Each pool runs a task, or one that starts its threads on demand would start none.
pub fn measure<P: Pool>(setup: Setup, pools: usize) -> Vec<f64> {
    setup.time(pools, |flags| {
        for index in 0..pools {
            let pool = P::new(setup.workers);
            assert_eq!(pool.submit(flags.computation(index))(), index as u64, "wrong result");
        }
    })
}
