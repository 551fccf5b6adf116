//! Closures of every size and alignment arrive whole, and are dropped once.

use std::hint::black_box;

use crate::support::*;

/// Sends a capture through each way of running and of not running.
fn check<T: Copy + Send + PartialEq + 'static>(value: T, is_intact: fn(&T) -> bool) {
    let (rig, drops) = (Rig::new(1), Drops::new());
    let task = || {
        let token = drops.token();
        move || {
            let _owned = &token;
            assert!(black_box(&raw const value).is_aligned() && is_intact(&value));
        }
    };
    rig.execute(task());
    rig.task("named").execute(task());
    rig.submit(task());
    rig.after(SECOND, task());
    rig.step(SECOND);
    assert!(rig.compute(move || value).join().unwrap() == value);
    assert!(rig.task("named").compute(move || value).join().unwrap() == value);

    let gate = rig.occupy(1);
    rig.submit(task()).cancel();
    rig.execute(task());
    rig.shutdown_now();
    rig.execute(task());
    rig.try_execute(task()).unwrap_err().into_inner()();
    gate.open();
    assert_eq!((rig.settle().succeeded, drops.count()), (7, 8));
}

fn check_size<const N: usize>() {
    fn pattern<const N: usize>() -> [u8; N] {
        std::array::from_fn(|index| (index % 251) as u8)
    }
    check(pattern::<N>(), |bytes| *bytes == pattern());
}

#[test]
fn small_and_large_captures_arrive_whole() {
    check_size::<0>();
    check_size::<1>();
    check_size::<16>();
    check_size::<24>();
    check_size::<25>();
    check_size::<32>();
    check_size::<16_384>();
}

#[test]
fn over_aligned_captures_stay_aligned() {
    macro_rules! check_alignment {
        ($($align:literal),+) => {$({
            #[derive(Clone, Copy, PartialEq)]
            #[repr(align($align))]
            struct Aligned(u64);
            check(Aligned(42), |aligned| aligned.0 == 42);
        })+};
    }
    check_alignment!(16, 32, 128, 4096);
}
