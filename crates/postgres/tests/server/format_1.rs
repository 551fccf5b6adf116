//! Tables that release 0.1.0 has made and filled.

use std::time::Duration;

use steadypool::Schedule;
use steadypool::store::{JobStore, RunOutcome};
use steadypool_postgres::DDL;

use crate::support::{Node, Server, assert_contains, hourly, store, tick};
use crate::tables::{humble_url, layout};

fn restored() -> Server {
    let server = Server::new();
    server.run(include_str!("format-1.sql"));
    server
}

/// Every value that the release has written.
fn contents(server: &Server) -> Vec<String> {
    server.column(
        "SELECT (to_jsonb(job) - '{paused_at, seen_at, retired_at}'::text[])::text
        FROM steadypool_jobs AS job
        UNION ALL SELECT run::text FROM steadypool_runs AS run
        UNION ALL SELECT format::text FROM steadypool_format AS format ORDER BY 1",
    )
}

/// Connects a replica that may alter nothing, and has it run a tick of the job "sync".
fn humble_node(server: &Server) -> (String, Node) {
    let url = humble_url(server);
    server.run(
        "GRANT SELECT ON steadypool_format TO humble;
        GRANT SELECT, INSERT, UPDATE, DELETE ON steadypool_jobs, steadypool_runs TO humble",
    );
    let node = Node::on(store(&url), "a");
    node.share(hourly());
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0)], vec![]));
    (url, node)
}

#[test]
fn it_opens_whole_and_is_only_added_to() {
    let server = restored();
    let (before, mut store) = (contents(&server), store(&server.url()));
    let names = server.column::<String>("SELECT name FROM steadypool_jobs");
    store.read(&Vec::from_iter(names.iter().map(String::as_str))).unwrap();
    assert_eq!(contents(&server), before);

    let jobs = store.jobs().unwrap();
    let runs = jobs.iter().flat_map(|job| store.runs(None, &job.name).unwrap());
    let ended = runs.filter(|run| run.outcome.is_some()).count();
    assert_eq!((jobs.len(), ended), (names.len(), server.history().len()));
    let failing = store.job(None, "failing").unwrap().record;
    assert_eq!((failing.cursor.runs, failing.cursor.missed, failing.paused_at), (4, 1, None));
    let message = r#"returned an error: can't reach "mail":\n\tno route ✉"#;
    assert_eq!(failing.last_run.unwrap().outcome, Some(RunOutcome::Failed(message.to_owned())));

    let upgraded = layout(&server);
    server.run("DROP TABLE steadypool_format, steadypool_runs, steadypool_jobs");
    server.run(DDL);
    assert_eq!(upgraded, layout(&server));
}

#[test]
fn what_had_finished_does_not_run_again_and_what_was_owed_does() {
    let server = restored();
    // However long ago, or far ahead, this machine's clock puts the dump.
    server.run("UPDATE steadypool_jobs SET ends_at = least(ends_at, now())");
    let node = Node::new(&server, "new");
    let once = || Schedule::once_after(Duration::from_secs(1));
    let runs = |name: &str, schedule: Schedule| {
        let before = node.ticks().len();
        let schedule = schedule.shared(&node.replica);
        node.pool.schedule(name.to_owned(), schedule, node.noting(|| ())).unwrap();
        node.pool.wait_idle();
        node.ticks().len() - before
    };
    for name in ["once-after", "failed-once", "lost", "cancelled", " padded ", "夜間 größe 🌙"]
    {
        assert_eq!(runs(name, once()), 0, "{name}");
    }
    assert_eq!(runs("three-times", Schedule::every(Duration::from_secs(1)).times(3)), 0);
    assert_eq!(runs("lost-then-rerun", once().rerun_if_interrupted(1)), 0);
    for name in ["cancelled-rerun", "leased-rerun"] {
        assert_eq!(runs(name, once().rerun_if_interrupted(1)), 1, "{name}");
    }
}

#[test]
fn a_role_that_may_not_alter_runs_jobs_and_is_told_the_ddl_for_a_pause() {
    let server = restored();
    let before = layout(&server);
    let (url, node) = humble_node(&server);
    let mut operator = store(&url);
    assert_eq!(operator.runs(None, "sync").unwrap().len(), 1);
    operator.forget(None, "lost").unwrap();
    assert_eq!((operator.missing_ddl().unwrap().len(), layout(&server)), (2, before));

    assert_contains(operator.retire(&[]).unwrap_err(), &["ALTER TABLE steadypool_jobs ADD"]);
    let refusal = operator.pause(None, "sync").unwrap_err().to_string();
    assert_contains(&refusal, &["the role humble may not"]);
    server.run(refusal.split_once("run: ").unwrap().1);
    assert!(operator.pause(None, "sync").unwrap());

    // The replica has neither restarted nor reconnected.
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks().len(), node.kinds()), (1, vec![]));
}

#[test]
fn a_backup_holds_up_the_additions_but_no_replica() {
    let server = restored();
    let mut backup = server.client();
    let lock = "BEGIN; LOCK steadypool_format, steadypool_jobs IN ACCESS SHARE MODE";
    backup.batch_execute(lock).unwrap();
    let node = Node::new(&server, "a");
    node.share(hourly());
    server.pass_hours(1);
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![tick(0)], vec![]));
    let mut operator = store(&server.url());
    assert_contains(operator.pause(None, "sync").unwrap_err(), &["lock timeout", "ALTER TABLE"]);

    backup.batch_execute("COMMIT").unwrap();
    assert!(operator.pause(None, "sync").unwrap());
    operator.connect().unwrap();
    assert_eq!(operator.missing_ddl().unwrap(), [""; 0]);
}
