//! Moving a service to another namespace, as `docs/fleet.md` says to.

use std::time::Duration;

use steadypool::{Replica, Schedule};

use crate::support::{LEASE, Node, Server, hourly, store, tick};

/// The page's SQL, which is written for a move from the default namespace to "billing".
fn copy() -> &'static str {
    let page = include_str!("../../../../docs/fleet.md");
    let (_, section) = page.split_once("## Moving to another namespace").unwrap();
    section.split_once("```sql").unwrap().1.split_once("```").unwrap().0
}

/// A replica with a one-off job, and the hourly one "sync".
fn service(server: &Server, namespace: Option<&str>) -> Node {
    let mut node = Node::new(server, "web");
    if let Some(namespace) = namespace {
        let builder = Replica::builder().lease(LEASE).namespace(namespace);
        node.replica = builder.build(store(&server.url())).unwrap();
    }
    let once = Schedule::once_after(Duration::ZERO).shared(&node.replica);
    node.pool.schedule("import", once, node.noting(|| ())).unwrap();
    node.share(hourly());
    node
}

#[test]
fn a_rolling_move_runs_no_one_off_job_again_and_no_tick_twice() {
    let server = Server::new();
    let mut operator = store(&server.url());
    let mut old = service(&server, None);
    assert_eq!(old.ticks().len(), 1, "the one-off job has run");

    for (from, to) in [(None, "billing"), (Some("billing"), "accounts")] {
        let ran_before = old.ticks();
        operator.pause(from, "sync").unwrap();
        let prefix = from.map_or("''".to_owned(), |from| format!("'{from}' || chr(31)"));
        let sql = copy().replace("'billing'", &format!("'{to}'"));
        server.run(&sql.replace("('',", &format!("({prefix},")));

        // A tick comes during the deploy, with old and new replicas side by side.
        server.pass_hours(1);
        let new = service(&server, Some(to));
        old.look();
        assert_eq!((old.ticks(), new.ticks()), (ran_before, vec![tick(0)]));
        assert_eq!((old.kinds(), new.kinds()), (vec![], vec![]));

        old.leave();
        for job in ["import", "sync"] {
            operator.forget(from, job).unwrap();
        }
        assert_eq!(operator.jobs().unwrap().len(), 2);
        assert_eq!(operator.runs(Some(to), "import").unwrap().len(), 1);
        old = new;
    }
}

#[test]
fn the_copy_works_on_old_tables_and_overwrites_nothing() {
    let server = Server::new();
    server.run(include_str!("format-1.sql"));
    let mut operator = store(&server.url());
    server.run(copy());
    let (originals, copies): (Vec<_>, Vec<_>) =
        operator.jobs().unwrap().into_iter().partition(|job| job.namespace.is_none());
    assert_eq!(originals.len(), copies.len());
    for (original, copy) in originals.into_iter().zip(copies) {
        assert_eq!((original.name, original.record), (copy.name, copy.record));
    }
    let again = server.client().batch_execute(copy()).unwrap_err();
    assert_eq!(again.code(), Some(&postgres::error::SqlState::UNIQUE_VIOLATION));
}
