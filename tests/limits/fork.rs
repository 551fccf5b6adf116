//! A pool does not survive `fork`, and says so. A child can build its own.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use steadypool::FailureKind::{Abandoned, Rejected};
use steadypool::{Group, Pool, RejectReason, Schedule, Stats};

use crate::support::*;

/// Runs `body` in a forked child, which then exits in the ordinary way.
fn forked(body: impl FnOnce()) {
    // SAFETY: the child goes on only in `body`, and never returns to the test harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(PATIENCE.as_secs() as u32) };
        let has_passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).is_ok();
        std::process::exit(i32::from(!has_passed));
    }
    let mut status = -1;
    // SAFETY: it writes to `status` alone.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
}

#[test]
fn an_inherited_pool_rejects_tasks_and_never_hangs() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        let busy = rig.occupy(1);
        rig.schedule("hourly", Schedule::every(HOUR), || ()).unwrap();
        let mut inherited = Some((rig.submit(|| ()), Group::from_iter([rig.submit(|| ())]), rig));
        forked(|| {
            let (unfinished, group, rig) = inherited.take().unwrap();
            rig.task("late").execute(|| ());
            assert_eq!(kind_of(rig.after(SECOND, || ())), Rejected);
            assert_eq!(rig.try_execute(|| ()).unwrap_err().reason(), RejectReason::NoThread);
            assert_eq!(rig.scope(|scope| scope.execute(|| ())).unwrap_err().iter().count(), 1);
            assert_contains(rig.schedule("", Schedule::every(HOUR), || ()).unwrap_err(), &["fork"]);
            assert!(rig.job("hourly").is_none());
            assert_contains(rig.health(), &["unhealthy", "fork"]);
            assert_eq!(kind_of(unfinished), Abandoned);
            assert_eq!(group.try_join_all().unwrap_err().kind(), Abandoned);
            rig.wait_idle();
            drop(rig);
        });
        busy.open();
        inherited.unwrap().0.join().unwrap();
    });
    assert_contains(&stderr, &["task \"late\" in pool \"pool\" was rejected", "before a `fork`"]);
    assert_occurs(&stderr, "late", 1);
}

#[test]
fn a_pool_that_a_child_builds_is_like_any_other() {
    let stderr = in_child(|| {
        let directory =
            std::env::temp_dir().join(format!("steadypool-fork-{}", std::process::id()));
        // SAFETY: no other thread of this process reads the environment.
        unsafe { std::env::set_var("STEADYPOOL_CONTROL_DIR", &directory) };
        let build = |name| Pool::builder().name(name).control_socket(cfg!(feature = "control"));
        let parents = build("parent's").build().unwrap();
        let timer = parents.after(Duration::MAX, || ());
        forked(|| {
            let pool = build("child's").build().unwrap();
            assert_eq!(pool.compute(|| 1).join().unwrap(), 1);
            let socket = directory.join(format!("{}.sock", std::process::id()));
            assert_eq!(socket.exists(), cfg!(feature = "control"));
            assert_eq!(steadypool::Dump::all().len(), 1);
            pool.after(Duration::MAX, || ());
            std::mem::forget(pool);
        });
        timer.cancel();
        let _absent_without_the_feature = std::fs::remove_dir_all(directory);
    });
    assert_contains(&stderr, &["1 task unfinished in pool \"child's\""]);
    assert_occurs(&stderr, "parent's", 0);
}

#[test]
fn an_inherited_pool_can_be_inspected_whatever_locks_the_parent_held() {
    in_child(|| {
        let (rig, is_over) = (Rig::new(1), AtomicBool::new(false));
        let busy = rig.occupy(1);
        let inspect = || (rig.stats(), rig.health(), rig.dump(), rig.limits());
        let check = || {
            let (stats, health, dump, limits) = inspect();
            assert_eq!((stats, dump.workers.len(), limits.max_threads), (Stats::default(), 0, 1));
            assert_contains(health, &["unhealthy", "fork"]);
            assert_contains(dump, &["fork"]);
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_over.load(SeqCst) {
                    _ = (rig.stats(), rig.health());
                }
            });
            (0..30).for_each(|_| forked(check));
            is_over.store(true, SeqCst);
        });
        busy.open();
    });
}

#[test]
fn a_rejection_by_an_inherited_pool_is_read_or_reported_and_not_both() {
    let stderr = in_child(|| {
        let rig = Rig::new(1);
        forked(|| {
            assert_eq!(kind_of(rig.task("was read").submit(|| ())), Rejected);
            drop(rig.task("let go").submit(|| ()));
            std::mem::forget(rig.task("leaked").submit(|| ()));
        });
    });
    for (name, reports) in [("was read", 0), ("let go", 1), ("leaked", 1)] {
        assert_occurs(&stderr, name, reports);
    }
}
