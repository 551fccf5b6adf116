//! The user's code round threads and tasks, and the context that follows a task.

use std::cell::Cell;
use std::time::Duration;

use steadypool::{Builder, FailureKind::*, Retry};

use crate::support::*;

thread_local!(static TENANT: Cell<u32> = const { Cell::new(0) });

struct RestoreTenant(u32);

impl Drop for RestoreTenant {
    fn drop(&mut self) {
        TENANT.set(self.0);
    }
}

fn with_tenants() -> Rig {
    let enter = |&tenant: &u32| RestoreTenant(TENANT.replace(tenant));
    Rig::with(|pool| pool.threads(1).carry_context(|| TENANT.get(), enter))
}

#[test]
fn hooks_run_in_order_on_the_tasks_thread_and_see_its_failure_without_reading_it() {
    let events = Log::new();
    let note = || {
        let events = events.clone();
        move |what: &str| events.push(format!("{}: {what}", thread_name()))
    };
    let (start, before, after, stop, task) = (note(), note(), note(), note(), note());
    let rig = Rig::with(|pool| {
        pool.threads(1)
            .thread_name(|number| format!("w{number}"))
            .on_thread_start(move || start("start"))
            .before_task(move |task| before(task.name().unwrap()))
            .after_task(move |_, failure| after(failure.unwrap().message()))
            .on_thread_stop(move || stop("stop"))
            .on_terminated(events.task("terminated".to_owned()))
    });
    rig.task("mail").submit(move || {
        task("body");
        fail()
    });
    rig.shutdown();
    assert!(rig.await_termination(PATIENCE));
    let expected = ["w1: start", "w1: mail", "w1: body", "w1: no route", "w1: stop", "terminated"];
    assert_eq!(events.all(), expected);
    assert_eq!(rig.sink.kinds(), [Errored]);
}

#[test]
fn task_hooks_run_for_each_attempt_and_never_for_a_task_that_does_not_start() {
    let attempts = Log::new();
    let log = attempts.clone();
    let rig = Rig::with(|pool| {
        pool.threads(1).after_task(move |_, failure| log.push(failure.map(|it| it.attempt())))
    });
    assert!(rig.after(HOUR, || ()).cancel());
    let retry = Retry::attempts(3).backoff(Duration::ZERO, Duration::ZERO);
    assert_eq!(kind_of(rig.task("").retry(retry).submit(fail)), Errored);
    assert_eq!(attempts.all(), [Some(1), Some(2), Some(3)]);
}

#[test]
fn a_task_counts_as_running_while_its_hooks_do() {
    let gate = Gate::new();
    let pass = gate.task();
    let rig = Rig::with(|pool| pool.threads(1).after_task(move |_, _| pass()));
    let task = rig.submit(|| ());
    gate.await_arrivals(1);
    assert_eq!((rig.stats().running, task.is_finished()), (1, false));
    gate.open();
}

#[test]
fn a_hook_that_panics_is_reported_and_costs_no_task_no_error_and_no_worker() {
    type Install = fn(Builder) -> Builder;
    let hooks: [(&str, usize, Install); 8] = [
        ("on_thread_start", 1, |pool| pool.on_thread_start(|| panic!("boom"))),
        ("on_thread_stop", 1, |pool| pool.on_thread_stop(|| panic!("boom"))),
        ("on_terminated", 1, |pool| pool.on_terminated(|| panic!("boom"))),
        ("before_task", 2, |pool| pool.before_task(|_| panic!("boom"))),
        ("after_task", 2, |pool| pool.after_task(|_, _| panic!("boom"))),
        ("context hook", 2, |pool| pool.carry_context(|| -> u8 { panic!("boom") }, |_| ())),
        ("context hook", 2, |pool| pool.carry_context(|| (), |()| -> u8 { panic!("boom") })),
        ("context hook", 2, |pool| pool.carry_context(|| (), |()| Bomb)),
    ];
    for (name, reports, install) in hooks {
        let later = Log::new();
        let rig = Rig::with(|pool| install(pool.threads(1)).on_terminated(later.task(())));
        assert_eq!(rig.submit(fail).join().unwrap_err().into_error(), Some("no route"));
        assert_eq!(rig.compute(thread_name).join().unwrap(), "pool-1");
        rig.shutdown();
        assert!(rig.await_termination(PATIENCE));
        assert_eq!((rig.sink.kinds(), later.len()), (vec![Panicked; reports], 1), "{name}");
        assert_contains(&rig.sink.all()[0], &[name]);
    }
}

#[test]
fn a_flood_of_panics_in_tasks_and_hooks_keeps_every_count_exact() {
    let (started, stopped, terminated) = (Log::new(), Log::new(), Log::new());
    let rig = Rig::with(|pool| {
        pool.threads(3)
            .before_task(|_| panic!("hook"))
            .on_thread_start(started.task(()))
            .on_thread_stop(stopped.task(()))
            .on_terminated(terminated.task(()))
    });
    (0..40).for_each(|_| rig.execute(|| panic!("task")));
    assert_eq!((rig.settle().panicked, rig.sink.len()), (40, 80));
    rig.occupy(3).open();
    assert_eq!(rig.settle().peak_threads, 3);
    rig.shutdown();
    rig.shutdown_now();
    drop(rig);
    assert_eq!((started.len(), stopped.len(), terminated.len()), (43, 43, 1));
}

#[test]
fn a_worker_can_be_kept_after_a_panic() {
    let rig = Rig::with(|pool| pool.threads(1).replace_worker_after_panic(false));
    assert_eq!(kind_of(rig.submit(|| panic!("boom"))), Panicked);
    assert_eq!(rig.compute(thread_name).join().unwrap(), "pool-1");
}

#[test]
fn a_worker_has_the_stack_that_was_asked_for() {
    in_child(|| {
        let rig = Rig::with(|pool| pool.threads(1).stack_size(64 << 20));
        let deep = rig.compute(|| std::hint::black_box(&[std::hint::black_box(1_u8); 8 << 20])[9]);
        assert_eq!(deep.join().unwrap(), 1);
    });
}

#[test]
fn context_follows_each_submitter_through_delays_retries_scopes_and_maps() {
    let (rig, seen) = (with_tenants(), Log::new());
    let note = || {
        let seen = seen.clone();
        move || seen.push(TENANT.get())
    };
    TENANT.set(1);
    rig.execute(note());
    TENANT.set(2);
    rig.after(SECOND, note());
    TENANT.set(3);
    let attempt = note();
    rig.task("").retry(Retry::attempts(2)).execute(move || {
        attempt();
        fail()
    });
    TENANT.set(4);
    rig.scope(|scope| scope.execute(note())).unwrap();
    TENANT.set(5);
    assert_eq!(rig.map([()], |()| TENANT.get()).next().unwrap().unwrap(), 5);
    rig.step(SECOND);
    assert_eq!(seen.all(), [1, 3, 4, 3, 2]);
}

#[test]
fn a_task_gets_its_own_context_back_after_an_inline_child_that_panics() {
    let rig = with_tenants();
    let spawner = rig.spawner();
    TENANT.set(1);
    let parent = rig.compute(move || {
        TENANT.set(2);
        let child = spawner.submit(|| panic!("tenant {}", TENANT.get()));
        TENANT.set(1);
        (child.join().unwrap_err().failure().message().to_owned(), TENANT.get())
    });
    assert_eq!(parent.join().unwrap(), ("tenant 2".to_owned(), 1));
}

#[cfg(feature = "tracing")]
#[test]
fn the_submitters_span_follows_its_task_and_no_other() {
    in_child(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry()).unwrap();
        let rig = Rig::new(1);
        let current = || tracing::Span::current().metadata().map(|span| span.name());
        let tasks = tracing::info_span!("request").in_scope(|| {
            let scoped = rig.scope(|scope| scope.compute(current)).unwrap();
            [rig.compute(current), rig.task("").key(1).compute(current), scoped]
        });
        assert_eq!(tasks.map(|task| task.join().unwrap()), [Some("request"); 3]);
        assert_eq!(rig.compute(current).join().unwrap(), None);
    });
}
