//! A pool's threads are scheduled like the thread that built it.

use std::{fs, thread};

use steadypool::{Builder, Pool};

use crate::os::pin_to_one_cpu;
use crate::support::{MILLISECOND, in_child};

/// The CPUs, nice value and policy of a thread, by its folder in `/proc`.
fn scheduling_of(thread: &str) -> [String; 3] {
    let read = |file| fs::read_to_string(format!("{thread}/{file}")).unwrap();
    let (status, stat) = (read("status"), read("stat"));
    let cpus = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap();
    let fields = Vec::from_iter(stat.rsplit_once(") ").unwrap().1.split(' '));
    [cpus, fields[16], fields[38]].map(str::to_owned)
}

fn own() -> [String; 3] {
    scheduling_of("/proc/thread-self")
}

/// Takes a lower priority, which needs no privilege.
fn step_back() {
    // SAFETY: the pointer is to a live `sched_param`, for which zeroes are valid.
    unsafe {
        assert_eq!(libc::setpriority(libc::PRIO_PROCESS, 0, 19), 0);
        let param: libc::sched_param = std::mem::zeroed();
        assert_eq!(libc::syscall(libc::SYS_sched_setscheduler, 0, libc::SCHED_BATCH, &param), 0);
    }
}

fn on_a_thread<R: Send>(code: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(code).join().unwrap())
}

fn follows_its_builder(builder: Builder) {
    let (pool, expected) = on_a_thread(|| (step_back(), (builder.build().unwrap(), own())).1);
    on_a_thread(|| {
        pin_to_one_cpu();
        let before = own();
        assert_eq!(pool.compute(own).join().unwrap(), expected);
        assert_eq!(own(), before);
    });
    pool.after(MILLISECOND, || ()).join().unwrap();
    let mut threads = fs::read_dir("/proc/self/task").unwrap().map(|it| it.unwrap().path());
    let clock = threads.find(|it| fs::read(it.join("comm")).is_ok_and(|it| it == b"pool-clock\n"));
    assert_eq!(scheduling_of(clock.unwrap().to_str().unwrap()), expected);
}

#[test]
fn workers_and_the_clock_do_not_take_after_the_first_submitter() {
    in_child(|| follows_its_builder(Pool::builder()));
}

#[test]
fn nor_do_workers_from_a_spawner() {
    in_child(|| follows_its_builder(Pool::builder().thread_spawner(|it, body| it.spawn(body))));
}

#[test]
fn what_a_spawner_sets_is_kept_also_by_a_replacement() {
    in_child(|| {
        let builder = Pool::builder()
            .threads(1)
            .thread_spawner(|builder, body| builder.spawn(|| (pin_to_one_cpu(), body()).1));
        let pool = builder.build().unwrap();
        for _ in 0..2 {
            let cpus = pool.compute(|| thread::available_parallelism().unwrap().get());
            assert_eq!(cpus.join().unwrap(), 1);
            assert!(pool.submit(|| assert_eq!(1, 2)).join().is_err());
        }
    });
}

#[test]
fn the_default_size_does_not_depend_on_who_asked_first() {
    in_child(|| {
        let size = || Pool::default().limits().max_threads;
        assert_eq!(on_a_thread(|| (pin_to_one_cpu(), size()).1), 1);
        assert_eq!(size(), thread::available_parallelism().unwrap().get());
    });
}
