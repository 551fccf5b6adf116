//! Making the tables, their version, and their size.

use std::sync::Barrier;
use std::thread;

use steadypool::FailureKind::StoreFailed;
use steadypool::MissedTicks::CatchUp;

use crate::support::{Node, Server, assert_contains, hourly, in_full, store, tick};

#[test]
fn replicas_that_start_together_make_the_tables_once() {
    let (server, together) = (Server::new(), Barrier::new(8));
    for isolation in ["read committed", "serializable"] {
        server.run(&format!("ALTER ROLE app SET default_transaction_isolation = '{isolation}'"));
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    together.wait();
                    store(&server.url()).connect().unwrap();
                });
            }
        });
        assert_eq!(server.column::<i32>("SELECT version FROM steadypool_format"), [1]);
        server.run("DROP TABLE steadypool_format, steadypool_runs, steadypool_jobs");
    }
}

#[test]
fn a_newer_format_is_refused_at_the_start_and_on_an_open_connection() {
    let server = Server::new();
    let node = Node::new(&server, "old");
    node.share(hourly());
    server.pass_hours(1);
    server.run("UPDATE steadypool_format SET version = 2");
    node.look();
    assert_eq!((node.ticks(), node.kinds()), (vec![], vec![StoreFailed]));

    server.run("DROP TABLE steadypool_runs");
    let error = store(&server.url()).connect().unwrap_err();
    for refusal in [node.reports()[0].to_string(), error.to_string()] {
        assert_contains(refusal, &["in format 2", "only format 1", "upgrade"]);
    }
    assert_eq!(server.column::<bool>("SELECT to_regclass('steadypool_runs') IS NULL"), [true]);
}

#[test]
fn history_is_bounded() {
    let server = Server::new();
    server.neglect(hourly(), 10);
    let node = Node::on(store(&server.url()).history(3), "a");
    node.share(hourly().on_missed_ticks(CatchUp));
    assert_eq!(server.column::<i64>("SELECT number FROM steadypool_runs ORDER BY 1"), [8, 9, 10]);
}

#[test]
fn a_role_that_may_create_nothing_can_use_tables_that_exist() {
    let server = Server::new();
    server
        .run("CREATE ROLE humble LOGIN PASSWORD 'pie'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let url = format!("postgres://humble:pie@{}:{}/postgres", server.address, server.port);
    assert_contains(in_full(store(&url).connect().unwrap_err()), &["permission denied"]);

    server.neglect(hourly(), 1);
    server.run("GRANT SELECT ON ALL TABLES IN SCHEMA public TO humble");
    let node = Node::on(store(&url), "a");
    node.share(hourly());
    (0..3).for_each(|_| node.look());
    assert_eq!(node.kinds(), [StoreFailed]);

    server.run("GRANT INSERT, UPDATE, DELETE ON steadypool_jobs, steadypool_runs TO humble");
    node.look();
    assert_eq!(node.ticks(), [tick(0)]);
}

#[test]
fn a_search_path_keeps_two_services_apart() {
    let server = Server::new();
    server.neglect(hourly(), 1);
    server.run("CREATE SCHEMA staging");
    let url = format!("{}?options=-c%20search_path%3Dstaging,public", server.url());
    Node::on(store(&url), "a").share(hourly());
    assert_eq!(server.column::<i64>("SELECT runs FROM staging.steadypool_jobs"), [0]);
    assert_eq!(server.history(), [""; 0]);
}

#[test]
fn an_encoding_that_cannot_hold_every_message_is_refused() {
    let server = Server::new();
    server.run("CREATE DATABASE old ENCODING 'LATIN1' TEMPLATE template0");
    let error = store(&format!("{}?dbname=old", server.url())).connect().unwrap_err();
    assert_contains(error, &["\"LATIN1\"", "needs UTF8"]);
}
