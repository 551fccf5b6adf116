//! Runs `steadypool shared` on a real PostgreSQL, one throw-away server for each test.

#![cfg(target_os = "linux")]

#[allow(dead_code, reason = "it is shared with the store's tests")]
#[path = "../../../postgres/tests/server/support/server.rs"]
mod server;
#[allow(dead_code, reason = "it is shared with the other commands' tests")]
#[path = "../command/support.rs"]
mod support;

use std::process::Command;

use steadypool::store::JobStore;
use steadypool_postgres::PostgresStore;

use crate::server::{PASSWORD, Server};
use crate::support::{HOSTILE, Ran};

fn command(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_steadypool"));
    command.env_clear().arg("shared").args(args);
    command
}

impl Server {
    /// One with the tables of release 0.1.0, and the jobs that it has left there.
    fn of_format_1() -> Self {
        let server = Self::new();
        server.run(include_str!("../../../postgres/tests/server/format-1.sql"));
        server
    }

    /// One with new tables, in which replicas have just had these jobs.
    fn with_jobs(keys: &[&str]) -> Self {
        let server = Self::new();
        PostgresStore::new(&server.url()).unwrap().read(keys).unwrap();
        server
    }

    fn run(&self, sql: &str) {
        self.client().batch_execute(sql).unwrap();
    }

    fn shared(&self, args: &[&str]) -> Ran {
        Ran::of(command(args).env("DATABASE_URL", self.url()))
    }

    /// The namespace and name of each job that is listed.
    fn listed(&self, options: &[&str]) -> Vec<String> {
        let list = self.shared(&[&["list"], options].concat()).exits(0).stdout;
        let name = |line: &str| Vec::from_iter(line.split_whitespace().take(2)).join(" ");
        list.lines().skip(1).map(name).collect()
    }
}

#[test]
fn old_tables_are_listed_with_their_history_and_the_ddl_that_they_lack() {
    let server = Server::of_format_1();
    let list = server.shared(&["list"]).exits(0).prints(&["(default)", "failing", "web-2: failed"]);
    assert!(list.prints(&[r#"" padded ""#]).stderr.contains("ADD COLUMN"));
    (server.shared(&["history", "lost-then-rerun"]).exits(0))
        .prints(&["1 ", "2027-01-08T05:35:48Z", "web-1", "lost"])
        .prints(&["2 ", "2027-01-08T05:35:48Z", "web-2", "succeeded"]);
    server.shared(&["history", "failed-once"]).prints(&["failed (returned an error: disk full)"]);

    server.run(&Ran::of(&mut command(&["ddl"])).exits(0).stdout);
    assert_eq!(server.shared(&["list"]).exits(0).stderr, "");
}

#[test]
fn a_job_is_paused_and_resumed_in_its_namespace() {
    let server = Server::with_jobs(&["sync", "billing\u{1f}sync", "billing\u{1f}tax"]);
    let billing = |action| server.shared(&[action, "sync", "--namespace", "billing"]).exits(0);
    billing("pause").prints(&["is paused on all replicas", "0.1.0"]);
    billing("pause").prints(&["paused already"]);
    server.shared(&["list"]).prints(&["billing", "sync", "paused"]);
    server.shared(&["resume", "sync"]).exits(0).prints(&["not paused"]);
    billing("resume").prints(&["is resumed"]);

    server.shared(&["pause", "tax"]).fails_with(r#"but has one in the namespace "billing""#);
    assert_eq!(server.listed(&["--namespace", "billing"]), ["billing sync", "billing tax"]);
    assert_eq!(server.listed(&["--namespace", ""]), ["(default) sync"]);
}

#[test]
fn resume_names_a_tick_that_was_owed_before_the_pause() {
    let server = Server::with_jobs(&["sync"]);
    server.run("UPDATE steadypool_jobs SET through = '2020-01-01Z', next_due = '2020-01-02Z'");
    let pause_and_resume = || {
        server.shared(&["pause", "sync"]).exits(0);
        server.shared(&["resume", "sync"]).exits(0)
    };
    pause_and_resume().prints(&["before the pause", "2020-01-02T00:00:00Z"]);
    assert_eq!(pause_and_resume().stdout, "job \"sync\" is resumed\n");
}

#[test]
fn forget_asks_first_and_spares_a_job_that_is_running_or_was_just_seen() {
    let server = Server::of_format_1();
    server.run("UPDATE steadypool_jobs SET ends_at = now() + '1 hour' WHERE name = 'leased'");
    server.shared(&["forget", "leased", "--yes", "--force"]).fails_with("a run is under way");
    server.shared(&["history", "leased"]).prints(&["web-3", "running"]);

    server.run("UPDATE steadypool_jobs SET ends_at = now() WHERE name = 'leased'");
    server.shared(&["forget", "leased", "--yes"]).fails_with("add --force");
    server.shared(&["forget", "leased", "--force"]).fails_with("add --yes").prints(&["expired"]);
    server.shared(&["forget", "leased", "--force", "--yes"]).exits(0).prints(&["is forgotten"]);
    server.shared(&["history", "leased"]).fails_with(r#"no shared job "leased""#);
}

#[test]
fn retire_takes_the_jobs_that_are_listed_as_unseen() {
    let server = Server::with_jobs(&["kept", "old", "billing\u{1f}old"]);
    server.run("UPDATE steadypool_jobs SET created_at = now() - '40 days'::interval");
    PostgresStore::new(&server.url()).unwrap().read(&["kept"]).unwrap();
    for month in ["30d", " 30 Days ", "4w"] {
        assert_eq!(server.listed(&["--unseen-for", month]), ["(default) old", "billing old"]);
    }
    assert_eq!(server.listed(&["--unseen-for", "50d"]), [""; 0]);
    for bad in ["5m", "30", "soon", "30d ago"] {
        server.shared(&["retire", "--unseen-for", bad]).fails_with("10 minutes or more");
    }

    server.shared(&["retire", "--unseen-for", "30d"]).fails_with("nothing was retired");
    let retire = ["retire", "--unseen-for", "30d", "--namespace", "billing", "--yes"];
    server.shared(&retire).exits(0).prints(&["retired 1 of 1"]);
    assert_eq!(server.listed(&[]), ["(default) kept", "(default) old"]);
}

#[test]
fn stored_text_cannot_act_on_the_terminal() {
    let server = Server::of_format_1();
    let key = format!("{HOSTILE}\u{1f}{HOSTILE}");
    let insert =
        "INSERT INTO steadypool_jobs (name, token, replica, claimant, scheduled_at, reruns,
        started_at, ends_at, outcome) VALUES ($1, 1, $2, 1, now(), 0, now(), now(), 'running')";
    server.client().execute(insert, &[&key, &HOSTILE]).unwrap();
    let insert = "INSERT INTO steadypool_runs VALUES ($1, 0, 1, $2, now(), now(), now(), $2, $2)";
    server.client().execute(insert, &[&key, &HOSTILE]).unwrap();

    server.shared(&["list"]).exits(0).prints(&["forged"]).is_only_text();
    for action in ["history", "pause", "resume", "forget"] {
        server.shared(&[action, HOSTILE]).fails_with("forged").is_only_text();
        server
            .shared(&[action, HOSTILE, "--namespace", HOSTILE])
            .prints(&["forged"])
            .is_only_text();
    }
}

#[test]
fn the_database_comes_from_the_option_before_the_environment() {
    let server = Server::with_jobs(&["sync"]);
    Ran::of(&mut command(&["list"])).fails_with("--database, DATABASE_URL");
    let (host, port) = (server.address.to_string(), server.port.to_string());
    let place = [("PGHOST", &*host), ("PGPORT", &port), ("PGDATABASE", "postgres")];
    let login = [("PGUSER", "app"), ("PGPASSWORD", PASSWORD)];
    Ran::of(command(&["list"]).envs(place).envs(login)).exits(0).prints(&["sync"]);

    let elsewhere = server.url().replace("/postgres", "/template1");
    let ran = server.shared(&["list", "--database", &elsewhere]);
    assert!(!ran.fails_with("no steadypool tables").stderr.contains(PASSWORD));
}
