//! Making the tables, their version, and their size.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use steadypool::FailureKind::StoreFailed;
use steadypool::MissedTicks::CatchUp;
use steadypool::Schedule;
use steadypool_postgres::DDL;

use crate::support::{Node, Server, assert_contains, hourly, store, tick};

/// Makes a role that may create and alter nothing.
pub fn humble_url(server: &Server) -> String {
    server
        .run("CREATE ROLE humble LOGIN PASSWORD 'pie'; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    format!("postgres://humble:pie@{}:{}/postgres", server.address, server.port)
}

/// The columns and constraints of the tables.
pub fn layout(server: &Server) -> Vec<String> {
    server.column(
        "SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable,
            column_default)
        FROM information_schema.columns WHERE table_schema = 'public'
        UNION ALL
        SELECT conname || ' ' || pg_get_constraintdef(oid)
        FROM pg_constraint WHERE connamespace = 'public'::regnamespace ORDER BY 1",
    )
}

fn schemas_with_tables(server: &Server) -> Vec<String> {
    server.column(
        "SELECT DISTINCT schemaname::text FROM pg_tables WHERE tablename ^@ 'steadypool' ORDER BY 1",
    )
}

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
    let url = humble_url(&server);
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

#[test]
fn a_refusal_to_create_the_tables_names_grants_that_work() {
    let server = Server::new();
    let mut humble = store(&humble_url(&server));
    let refusal = humble.connect().unwrap_err().to_string();
    let quoted = Vec::from_iter(refusal.split('`').skip(1).step_by(2));
    let [to_create, "steadypool shared ddl", to_use] = quoted[..] else { panic!("{refusal}") };

    server.run(to_create);
    humble.connect().unwrap();

    server.run("DROP OWNED BY humble");
    server.run(DDL);
    server.run(to_use);
    server.neglect(hourly(), 1);
    Node::on(humble, "a").share(hourly());
    assert_eq!(server.history(), ["a succeeded"]);
}

#[test]
fn the_published_ddl_makes_the_same_tables_each_with_a_primary_key() {
    let server = Server::new();
    store(&server.url()).connect().unwrap();
    let made = layout(&server);
    assert_eq!(made.iter().filter(|line| line.contains("PRIMARY KEY")).count(), 3);

    server.run("DROP TABLE steadypool_format, steadypool_runs, steadypool_jobs");
    for _ in 0..2 {
        server.run(DDL);
        assert_eq!(layout(&server), made);
        assert_eq!(server.column::<i32>("SELECT version FROM steadypool_format"), [1]);
    }
}

#[test]
fn a_new_schema_for_the_role_does_not_hide_its_tables() {
    let server = Server::new();
    let once = || Schedule::once_after(Duration::ZERO);
    Node::new(&server, "a").share(once());
    server.run("CREATE SCHEMA AUTHORIZATION app");
    Node::new(&server, "b").share(once());
    assert_eq!(server.history(), ["a succeeded"]);

    server.run("DROP TABLE steadypool_runs");
    store(&server.url()).connect().unwrap();
    assert_eq!(schemas_with_tables(&server), ["public"]);
}

#[test]
fn the_schema_of_a_role_keeps_it_apart_if_it_is_named_or_the_next_is_not_for_it() {
    let server = Server::new();
    store(&server.url()).connect().unwrap();
    for path in ["app,public", "nowhere, APP, public", r#""app", "$user", public"#] {
        server.run(&format!("CREATE SCHEMA app; ALTER ROLE app SET search_path = {path}"));
        store(&server.url()).connect().unwrap();
        assert_eq!(schemas_with_tables(&server), ["app", "public"], "{path}");
        server.run("DROP SCHEMA app CASCADE");
    }

    let url = humble_url(&server);
    server.run("CREATE SCHEMA AUTHORIZATION humble");
    store(&url).connect().unwrap();
    assert_eq!(schemas_with_tables(&server), ["humble", "public"]);
}

#[test]
fn a_search_path_that_leads_nowhere_is_named() {
    let server = Server::new();
    server.run("ALTER ROLE app SET search_path = nowhere");
    let error = store(&server.url()).connect().unwrap_err();
    assert_contains(error, &["no schema on the search_path", "GRANT USAGE"]);
}
