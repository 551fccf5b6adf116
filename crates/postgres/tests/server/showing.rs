//! What people get to see.

use steadypool::store::RunOutcome;

use crate::support::{Gate, Node, PASSWORD, Server, assert_contains, hourly, in_full, store, tick};

#[test]
fn status_and_dumps_say_who_ran_it_last_and_how_that_went() {
    let (server, gate) = (Server::new(), Gate::default());
    server.neglect(hourly(), 1);
    let (a, b, wait) = (Node::new(&server, "a"), Node::new(&server, "b"), gate.task());
    a.begin(hourly(), move || {
        wait();
        Err::<(), _>("no\0route")
    });
    let job = b.share(hourly());
    assert_contains(b.pool.dump(), &["shared as \"b\": running on \"a\""]);

    gate.open();
    a.pool.wait_idle();
    b.look();
    let (run, message) = (Node::last_run(&job), "returned an error: no\\u{0}route");
    assert_eq!((run.replica.as_str(), run.scheduled_at, run.token), ("a", tick(0), a.tokens()[0]));
    assert_eq!(run.outcome, Some(RunOutcome::Failed(message.to_owned())));
    assert_contains(b.pool.dump(), &["last run on \"a\"", &format!("failed ({message})")]);
    assert_contains(b.pool.dump().to_json(), &[r#""outcome":"failed","replica":"a""#]);
}

#[test]
fn names_are_data_and_text_from_the_database_cannot_act_on_a_terminal() {
    let (server, name) = (Server::new(), "x'); DROP TABLE steadypool_jobs; -- \"{,}\\ é");
    let node = Node::new(&server, name);
    let job = node.pool.schedule(name, hourly().shared(&node.replica), || ()).unwrap();
    job.run_now();
    node.pool.wait_idle();
    assert_eq!(
        server.column::<String>("SELECT job || replica FROM steadypool_runs"),
        [name.repeat(2)]
    );

    for outcome in ["failed", "running"] {
        let text = r"E'\033[2J\nforged'";
        let set =
            format!("outcome = '{outcome}', replica = {text}, message = {text}, claimant = 0");
        server.run(&format!("UPDATE steadypool_jobs SET {set}"));
        node.look();
        let dump = node.pool.dump();
        let shown = format!("{dump} {} {:?}", dump.to_json(), node.reports());
        assert!(
            shown.contains("forged") && !shown.contains(['\x1b']) && !shown.contains("\nforged")
        );
    }
}

#[test]
fn what_the_server_says_in_an_error_is_escaped() {
    let server = Server::new();
    let error = store(&format!("{}?dbname=%1B%5B2J%0A", server.url())).connect().unwrap_err();
    assert_contains(in_full(error), &[r#"database "\u{1b}[2J\n" does not exist"#]);
}

#[test]
fn no_password_is_shown() {
    let server = Server::new();
    let store = store(&server.url().replace(PASSWORD, &format!("{PASSWORD}-mistyped")));
    let described = format!("{store:?}");
    let node = Node::on(store, "a");
    let (job, dump) = (node.share(hourly()), node.pool.dump());
    let shown =
        format!("{described} {job:?} {dump} {dump:?} {} {:?}", dump.to_json(), node.reports());
    assert_contains(&shown, &["password authentication failed"]);
    assert!(!shown.contains(PASSWORD), "{shown}");
}

#[test]
fn a_job_that_cannot_use_its_store_makes_its_pool_unhealthy() {
    let server = Server::new();
    let cut_off = Node::on(store(&server.url().replace(PASSWORD, "mistyped")), "a");
    let connected = Node::new(&server, "b");
    let _jobs = (cut_off.share(hourly()), connected.share(hourly()));
    assert_contains(cut_off.pool.health(), &["unhealthy", "password authentication failed"]);
    assert!(connected.pool.health().is_healthy());
}
