//! Which ticks run, and where.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use steadypool::MissedTicks::{CatchUp, RunOnce, Skip};
use steadypool::{FailureKind, JobState, ManualClock, Replica, ReplicaBuilder, Schedule};

use crate::support::{Gate, HOUR, Node, Server, hourly, store, tick, wait_until};

#[test]
fn racing_replicas_run_each_tick_once_in_order_and_never_together() {
    let (server, period) = (Server::new(), Duration::from_millis(20));
    let nodes = ["twin", "twin", "other"].map(|name| Node::build(store(&server.url()), name, None));
    let is_running = Arc::new(AtomicBool::new(false));
    let jobs = nodes.each_ref().map(|node| {
        let is_running = Arc::clone(&is_running);
        node.start(Schedule::every(period).on_missed_ticks(CatchUp).times(40), move || {
            assert!(!is_running.swap(true, Ordering::SeqCst));
            std::thread::sleep(period / 4);
            is_running.store(false, Ordering::SeqCst);
        })
    });
    wait_until("all have finished", || {
        jobs.iter().all(|it| it.status().state == JobState::Finished)
    });

    let mut runs =
        Vec::from_iter(nodes.iter().flat_map(|it| it.tokens().into_iter().zip(it.ticks())));
    runs.sort();
    let (ticks, first) = (Vec::from_iter(runs.iter().map(|run| run.1)), runs[0].1);
    assert_eq!(ticks, Vec::from_iter((0..40).map(|number| first + number * period)));
    assert_eq!(first.duration_since(UNIX_EPOCH).unwrap().as_nanos() % period.as_nanos(), 0);
    assert_eq!(jobs.map(|job| job.status().failures), [0; 3]);
}

#[test]
fn a_slower_replica_does_not_repeat_a_short_run() {
    let server = Server::new();
    let (quick, slow) = (Node::new(&server, "quick"), Node::new(&server, "slow"));
    quick.share(hourly());
    slow.share(hourly());
    server.pass_hours(1);
    quick.look();
    slow.look();
    assert_eq!((quick.ticks(), slow.ticks()), (vec![tick(0)], vec![]));
}

#[test]
fn a_replicas_own_clock_decides_nothing() {
    let (server, gate, now) = (Server::new(), Gate::default(), SystemTime::now());
    let skewed =
        |name, wall| Node::build(store(&server.url()), name, Some(ManualClock::starting_at(wall)));
    let (behind, ahead) = (skewed("behind", now - 50 * HOUR), skewed("ahead", now + 50 * HOUR));
    ahead.share(hourly());
    ahead.look();
    assert!(ahead.ticks().is_empty());

    server.pass_hours(1);
    behind.begin(hourly(), gate.task());
    ahead.look();
    gate.open();
    behind.pool.wait_idle();
    assert_eq!((behind.ticks(), ahead.ticks(), ahead.kinds()), (vec![tick(0)], vec![], vec![]));
    assert_eq!(server.history(), ["behind succeeded"]);
}

#[test]
fn ticks_that_pass_while_all_are_down_follow_the_policy() {
    let server = Server::new();
    for (policy, hours, ran, missed) in [
        (RunOnce, 3, vec![0], 2),
        (CatchUp, 3, vec![-2, -1, 0], 0),
        (Skip, 3, vec![], 3),
        (Skip, 1, vec![], 1),
    ] {
        server.neglect(hourly(), hours);
        let node = Node::new(&server, "a");
        let status = node.share(hourly().on_missed_ticks(policy)).status();
        let expected = (Vec::from_iter(ran.into_iter().map(tick)), missed);
        assert_eq!((node.ticks(), status.missed_ticks), expected, "{policy:?}");
        server.run("DELETE FROM steadypool_jobs");
    }
}

#[test]
fn a_tick_that_is_merely_late_is_not_skipped() {
    let (server, late) = (
        Server::new(),
        UNIX_EPOCH + Duration::from_secs(UNIX_EPOCH.elapsed().unwrap().as_secs() - 5),
    );
    let schedule =
        Schedule::from_fn(move |after| [late, tick(1)].into_iter().find(|&it| it > after));
    server.neglect(schedule.clone(), 1);
    let node = Node::new(&server, "a");
    node.share(schedule.on_missed_ticks(Skip));
    assert_eq!(node.ticks(), [late]);
}

#[test]
fn ticks_that_pass_during_another_replicas_run_follow_the_policy() {
    let server = Server::new();
    for (policy, ran, missed) in
        [(RunOnce, vec![0], 1), (CatchUp, vec![-1, 0], 0), (Skip, vec![], 2)]
    {
        let (busy, idle, gate) =
            (Node::new(&server, "busy"), Node::new(&server, "idle"), Gate::default());
        server.neglect(hourly(), 1);
        busy.begin(hourly(), gate.task());
        server.pass_hours(2);
        let job = idle.share(hourly().on_missed_ticks(policy));
        assert!(idle.ticks().is_empty());

        busy.pool.shutdown();
        gate.open();
        drop(busy);
        idle.look();
        let expected = (Vec::from_iter(ran.into_iter().map(tick)), missed);
        assert_eq!((idle.ticks(), job.status().missed_ticks), expected, "{policy:?}");
        server.run("DELETE FROM steadypool_jobs");
    }
}

#[test]
fn a_job_that_keeps_missing_ticks_is_reported() {
    let server = Server::new();
    let node = Node::new(&server, "a");
    node.share(hourly());
    for _ in 0..3 {
        server.pass_hours(2);
        node.look();
    }
    assert_eq!(node.kinds(), [FailureKind::JobBehind; 3]);
}

#[test]
fn a_deploy_that_changes_the_schedule_misses_nothing_in_hindsight() {
    let server = Server::new();
    server.neglect(Schedule::from_fn(|_| Some(tick(12))), 0);
    server.run("UPDATE steadypool_jobs SET runs = 1, through = through - interval '12 hours'");

    let node = Node::new(&server, "new");
    let job = node.share(hourly().on_missed_ticks(CatchUp));
    assert_eq!((node.ticks(), job.status().missed_ticks), (vec![], 0));
    node.leave();

    // From then on it is the new schedule that is missed.
    server.pass_hours(2);
    let node = Node::new(&server, "newer");
    node.share(hourly().on_missed_ticks(CatchUp));
    assert_eq!(node.ticks(), [tick(-1), tick(0)]);
}

#[test]
fn a_job_that_a_deploy_removes_leaves_a_row_that_does_nothing() {
    let server = Server::new();
    server.neglect(hourly(), 3);
    let node = Node::new(&server, "a");
    node.pool.schedule("other", hourly().shared(&node.replica), node.noting(|| ())).unwrap();
    node.look();
    assert_eq!((node.ticks(), node.kinds(), server.history()), (vec![], vec![], vec![]));
}

#[test]
fn a_fixed_delay_counts_from_the_last_run_on_any_replica() {
    let (server, schedule) = (Server::new(), Schedule::fixed_delay(2 * HOUR));
    server.neglect(schedule.clone(), 5);
    let (a, b) = (Node::new(&server, "a"), Node::new(&server, "b"));
    a.share(schedule.clone());
    b.share(schedule);
    for expected in [&["a succeeded"][..], &["a succeeded", "b succeeded"]] {
        server.pass_hours(1);
        b.look();
        assert_eq!(server.history(), expected);
    }
}

#[test]
fn a_single_run_is_not_repeated_after_a_restart() {
    let server = Server::new();
    for (schedule, hours) in [(Schedule::once_after(HOUR), 1), (Schedule::once_at(tick(-5)), 0)] {
        server.neglect(schedule.clone(), hours);
        for _ in 0..2 {
            let job = Node::new(&server, "a").share(schedule.clone());
            assert_eq!((job.status().state, server.history().len()), (JobState::Finished, 1));
        }
        server.run("DELETE FROM steadypool_jobs");
    }
}

#[test]
fn an_initial_delay_applies_to_the_jobs_first_run_ever() {
    let server = Server::new();
    for name in ["first", "restarted"] {
        Node::new(&server, name)
            .share(Schedule::every(1_000_000 * HOUR).initial_delay(Duration::ZERO));
    }
    assert_eq!(server.history(), ["first succeeded"]);
}

#[test]
fn cron_with_jitter_gives_each_run_its_exact_tick() {
    let server = Server::new();
    let node = Node::build(store(&server.url()), "a", None);
    let schedule = Schedule::cron("* * * * * *", "UTC").unwrap().jitter(Duration::from_millis(300));
    let job = node.start(schedule.times(2), || ());
    wait_until("it has finished", || job.status().state == JobState::Finished);
    let fractions =
        node.ticks().into_iter().map(|it| it.duration_since(UNIX_EPOCH).unwrap().subsec_nanos());
    assert_eq!(Vec::from_iter(fractions), [0, 0]);
}

#[test]
fn a_tick_between_two_microseconds_runs_once() {
    let (server, odd) = (Server::new(), tick(0) + Duration::from_nanos(500));
    let schedule =
        Schedule::from_fn(move |after| [odd, tick(1)].into_iter().find(|&it| it > after));
    server.neglect(schedule.clone(), 1);
    let node = Node::new(&server, "a");
    node.share(schedule);
    node.look();
    assert_eq!(node.ticks(), [tick(0) + Duration::from_micros(1)]);
}

#[test]
fn a_thousand_jobs_that_are_due_together_share_one_connection() {
    let server = Server::new();
    let node = Node::new(&server, "a");
    for number in 0..1000 {
        let name = format!("job {number}");
        node.pool.schedule(name, hourly().shared(&node.replica), node.noting(|| ())).unwrap();
    }
    node.pool.wait_idle();
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0); 1000], vec![]));
    assert_eq!(server.history(), ["a succeeded"; 1000]);
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'steadypool'";
    assert_eq!(server.column::<i64>(connections), [1]);
}

#[test]
fn a_deploy_from_a_fixed_delay_to_a_calendar_runs_no_earlier_tick() {
    let (server, daily) = (Server::new(), Schedule::fixed_delay(24 * HOUR));
    server.neglect(daily.initial_delay(Duration::ZERO), 5);
    let node = Node::new(&server, "new");
    let job = node.share(hourly());
    assert_eq!((server.history().len(), node.ticks(), job.status().missed_ticks), (1, vec![], 0));
}

#[test]
fn the_tick_that_a_schedule_of_two_deploys_ago_expected_is_forgotten() {
    let server = Server::new();
    server.neglect(hourly(), 0);
    let second = Node::new(&server, "second");
    second.share(Schedule::from_fn(|_| Some(tick(50))));
    server.pass_hours(5);
    second.look();
    second.leave();
    let third = Node::new(&server, "third");
    let job = third.share(hourly());
    assert_eq!((third.ticks(), job.status().missed_ticks), (vec![], 0));
}

#[test]
fn a_restart_after_the_end_deals_with_the_ticks_that_are_left() {
    let server = Server::new();
    server.neglect(hourly(), 4);
    let node = Node::new(&server, "a");
    let status = node.share(hourly().until(tick(-1))).status();
    assert_eq!((node.ticks(), status.missed_ticks), (vec![tick(-1)], 2));
    assert_eq!(status.state, JobState::Finished);
}

#[test]
fn a_restart_does_not_excuse_a_job_that_has_never_succeeded() {
    let server = Server::new();
    server.neglect(hourly(), 0);
    server.run("UPDATE steadypool_jobs SET created_at = now() - interval '3 hours'");
    for (within, is_overdue) in [(4 * HOUR, false), (2 * HOUR, true)] {
        let node = Node::new(&server, "a");
        assert_eq!(node.share(hourly().expect_success_within(within)).status().overdue, is_overdue);
    }
}

#[test]
fn ticks_that_passed_with_every_replica_down_are_reported() {
    let server = Server::new();
    server.neglect(hourly(), 90);
    let node = Node::new(&server, "a");
    node.share(hourly());
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0)], vec![FailureKind::JobBehind]));
    crate::support::assert_contains(&node.reports()[0], &["has missed 89 ticks"]);
    assert!(node.pool.health().is_healthy());
}

#[test]
fn services_in_different_namespaces_leave_each_others_ticks_alone() {
    let (server, once) = (Server::new(), Schedule::once_at(tick(0)));
    let runs_in = |namespace: Option<&str>| {
        let mut node = Node::new(&server, "a");
        let builder = namespace.into_iter().fold(Replica::builder(), ReplicaBuilder::namespace);
        node.replica = builder.build(crate::support::store(&server.url())).unwrap();
        node.share(once.clone());
        node.ticks().len()
    };
    let namespaces = [None, Some("billing"), Some("mail"), Some("billing"), None];
    assert_eq!(namespaces.map(runs_in), [1, 1, 1, 0, 0]);
}
