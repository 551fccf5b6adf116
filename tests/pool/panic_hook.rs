//! A panic's location is right or absent, and the application's own hook is left alone.

use std::panic::{self, catch_unwind, resume_unwind};

use steadypool::{Failure, Pool};

use crate::support::*;

const BOOM_LINE: u32 = line!() + 2;
fn boom() {
    panic!("boom");
}

fn failure_of(pool: &Pool, task: impl FnOnce() + Send + 'static) -> Failure {
    pool.submit(task).join().unwrap_err().failure().clone()
}

fn panic_line(pool: &Pool, task: impl FnOnce() + Send + 'static) -> Option<u32> {
    failure_of(pool, task).panic_location().map(|location| location.line())
}

fn set_counting_hook() -> Log<()> {
    let calls = Log::new();
    let count = calls.task(());
    panic::set_hook(Box::new(move |info| {
        count();
        eprintln!("{info}");
    }));
    calls
}

#[test]
fn with_no_settings_a_panic_is_reported_with_location_and_backtrace_and_the_pool_goes_on() {
    let stderr = in_child(|| {
        let pool = Pool::new(1);
        pool.execute(boom);
        assert_eq!(pool.compute(|| 42).join().unwrap(), 42);
        assert_eq!(pool.stats().threads, 1);
    });
    let location = format!("panicked at: {}:{BOOM_LINE}", file!());
    assert_contains(stderr, &["in pool \"pool\" panicked: boom", &location, "panic_hook::boom"]);
}

#[test]
fn an_earlier_hook_still_sees_each_panic_once_however_many_pools_there_are() {
    in_child(|| {
        let calls = set_counting_hook();
        let pools = [Pool::new(1), Pool::new(1)];
        assert_eq!(panic_line(&pools[1], boom), Some(BOOM_LINE));
        assert_eq!(calls.len(), 1);
        drop(pools);
        catch_unwind(boom).unwrap_err();
        assert_eq!(calls.len(), 2);
    });
}

#[test]
fn a_hook_set_later_costs_only_the_location_and_is_not_displaced() {
    in_child(|| {
        let earlier = Pool::new(1);
        let calls = set_counting_hook();
        assert_contains(failure_of(&earlier, boom), &["panicked: boom", "hook was replaced"]);
        assert_eq!(panic_line(&Pool::new(1), boom), None);
        assert_eq!(calls.len(), 2);
    });
}

#[test]
fn with_the_hook_off_the_applications_own_can_record_panics() {
    in_child(|| {
        let pool = Pool::builder().panic_hook(false).build().unwrap();
        assert_eq!(panic_line(&pool, boom), None);
        panic::set_hook(Box::new(steadypool::record_panic));
        assert_eq!(panic_line(&pool, boom), Some(BOOM_LINE));
    });
}

#[test]
fn recording_a_panic_twice_is_harmless() {
    in_child(|| {
        panic::set_hook(Box::new(steadypool::record_panic));
        assert_eq!(panic_line(&Pool::new(1), boom), Some(BOOM_LINE));
    });
}

#[test]
fn the_first_pool_may_be_built_during_a_panic() {
    struct BuildsPool;
    impl Drop for BuildsPool {
        fn drop(&mut self) {
            assert_eq!(Pool::new(1).compute(|| 42).join().unwrap(), 42);
        }
    }
    in_child(|| {
        let unwind = || {
            let _builder = BuildsPool;
            boom();
        };
        catch_unwind(unwind).unwrap_err();
        assert_eq!(panic_line(&Pool::new(1), boom), Some(BOOM_LINE));
    });
}

#[test]
fn a_resumed_payload_has_a_message_but_no_location() {
    let failure = failure_of(&Rig::new(1), || resume_unwind(Box::new("resumed")));
    assert_eq!((failure.message(), failure.panic_location()), ("resumed", None));
}

#[test]
fn a_panic_that_is_caught_and_resumed_keeps_its_location() {
    let task = || resume_unwind(catch_unwind(boom).unwrap_err());
    assert_eq!(panic_line(&Rig::new(1), task), Some(BOOM_LINE));
}

#[test]
fn a_caught_panic_does_not_lend_its_location_to_another_payload() {
    let task = || {
        catch_unwind(boom).unwrap_err();
        resume_unwind(Box::new("other"));
    };
    assert_eq!(panic_line(&Rig::new(1), task), None);
}

#[test]
fn a_panic_whose_payload_is_not_text_has_a_location() {
    assert_eq!(panic_line(&Rig::new(1), || panic::panic_any(7_u8)), Some(line!()));
}

#[test]
fn a_caught_panic_does_not_lend_its_location_to_the_next_task() {
    let rig = Rig::new(1);
    rig.execute(|| drop(catch_unwind(boom)));
    assert_eq!(panic_line(&rig, || resume_unwind(Box::new("boom"))), None);
}

#[test]
fn many_caught_panics_do_not_hide_the_one_that_escapes() {
    let task = || {
        (0..20).for_each(|_| drop(catch_unwind(|| panic!("caught"))));
        boom();
    };
    assert_eq!(panic_line(&Rig::new(1), task), Some(BOOM_LINE));
}

/// Panics with its message when dropped, and catches that.
struct CatchesItsOwn(&'static str);

impl Drop for CatchesItsOwn {
    fn drop(&mut self) {
        catch_unwind(|| panic::panic_any(self.0)).unwrap_err();
    }
}

fn unwind_through(message: &'static str) -> impl FnOnce() {
    move || {
        let _guard = CatchesItsOwn(message);
        boom();
    }
}

#[test]
fn a_destructor_that_catches_its_own_panic_does_not_take_the_blame() {
    let rig = Rig::new(1);
    assert_eq!(panic_line(&rig, unwind_through("other")), Some(BOOM_LINE));
    assert!(matches!(panic_line(&rig, unwind_through("boom")), None | Some(BOOM_LINE)));
}
