//! Keeps a core busy, for tasks that must take some time.

use std::hint::black_box;

/// A fixed amount of arithmetic. Spinning on the clock would count time off the core as work.
#[inline(never)]
pub fn work(steps: u64) {
    let mut x = black_box(1_u64);
    for _ in 0..steps {
        x = (x ^ (x >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    black_box(x);
}
