//! Ways to the server: TLS, a socket, a list of hosts and a pooler.

mod like_psql;

use std::net::TcpListener;
use std::process::Child;
use std::time::Duration;

use rcgen::{CertificateParams, KeyPair};
use steadypool::store::JobStore;
use steadypool::{JobState, MissedTicks};

use crate::support::tls::{authority, with_tls};
use crate::support::{
    LEASE, Node, PASSWORD, PATIENCE, Server, assert_contains, hourly, in_full, program, store,
    tick, wait_until,
};

/// Returns whether the connection is encrypted. No name is looked up.
fn connect(server: &Server, settings: &str) -> Result<bool, String> {
    let (address, port, id) = (server.address, server.port, fastrand::u64(..));
    let login = format!("user=app password={PASSWORD} dbname=postgres application_name={id}");
    let mut store = store(&format!("hostaddr={address} port={port} {login} {settings}\n"));
    store.connect().map_err(in_full)?;
    let sessions = "pg_stat_ssl JOIN pg_stat_activity USING (pid)";
    Ok(server.column(&format!("SELECT ssl FROM {sessions} WHERE application_name = '{id}'"))[0])
}

#[test]
fn each_sslmode_checks_what_it_says() {
    let (ours, theirs, key) =
        (authority("ours"), authority("theirs"), KeyPair::generate().unwrap());
    let params = CertificateParams::new(["db.test".to_owned()]).unwrap();
    let server = with_tls(&params.signed_by(&key, &ours).unwrap().pem(), &key);
    let ours = format!("sslrootcert='{}'", server.write("our ca.pem", &ours.pem()).display());
    let theirs = format!("sslrootcert={}", server.write("theirs.pem", &theirs.pem()).display());

    for (settings, expected) in [
        (String::new(), Ok(true)),
        ("sslmode=disable".to_owned(), Ok(false)),
        ("sslmode=prefer".to_owned(), Ok(true)),
        ("sslmode=require channel_binding=require".to_owned(), Ok(true)),
        (format!("sslmode=require {theirs}"), Err("UnknownIssuer")),
        (format!("sslmode=verify-ca host=other.test {ours}"), Ok(true)),
        (format!("sslmode=verify-ca host=db.test {theirs}"), Err("UnknownIssuer")),
        (format!("sslmode=verify-full host=db.test {ours}"), Ok(true)),
        (format!("sslmode=verify-full host=other.test {ours}"), Err("not valid for name")),
        (format!("host=db.test {theirs}"), Err("the default; set sslrootcert")),
    ] {
        match (connect(&server, &settings), expected) {
            (Err(error), Err(cause)) => assert_contains(error, &[cause]),
            (found, expected) => assert_eq!(found, expected.map_err(str::to_owned), "{settings}"),
        }
    }
}

#[test]
fn a_self_signed_certificate_can_be_its_own_root() {
    let own = authority("own");
    let server = with_tls(&own.pem(), own.key());
    let root = server.write("root.pem", &own.pem());
    assert_eq!(connect(&server, &format!("host=db.test sslrootcert={}", root.display())), Ok(true));
}

#[test]
fn a_server_without_tls_is_used_only_where_that_is_allowed() {
    let server = Server::new();
    assert_eq!(connect(&server, ""), Ok(false));
    assert_contains(connect(&server, "sslmode=require").unwrap_err(), &["does not support TLS"]);
    let own = server.write("root.pem", &authority("own").pem());
    let refusal = connect(&server, &format!("host=db.test sslrootcert={}", own.display()));
    assert_contains(refusal.unwrap_err(), &["set sslmode=disable", "does not support TLS"]);

    let (folder, port) = (server.folder().display(), server.port);
    let socket = format!("postgresql://app:{PASSWORD}@/postgres?host={folder}&port={port}");
    store(&format!("{socket}&sslmode=require")).connect().unwrap();
}

#[test]
fn a_read_only_server_is_passed_over_for_the_next() {
    let (standby, primary) = (Server::new(), Server::new());
    standby.run("ALTER ROLE app SET default_transaction_read_only = on");
    let both = format!("@{}:{},", standby.address, standby.port);
    Node::on(store(&primary.url().replace('@', &both)), "a").share(hourly());
    assert_eq!(primary.column::<String>("SELECT name FROM steadypool_jobs"), ["sync"]);
}

#[test]
fn a_silent_host_is_left_for_the_next_within_the_time_out() {
    let server = Server::new();
    let silent = TcpListener::bind((server.address, 0)).unwrap();
    let url = server.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    store(&url).timeout(Duration::from_secs(10)).connect().unwrap();
}

#[test]
fn a_store_can_be_used_and_dropped_inside_a_runtime() {
    let server = Server::new();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(async { store(&server.url()).timeout(Duration::MAX).connect().unwrap() });
}

#[test]
fn the_urls_of_other_drivers_are_understood() {
    let server = Server::new();
    let (url, place) = (server.url(), format!("{}:{}", server.address, server.port));
    let jdbc = format!("jdbc:postgresql://{place}/postgres?user=app&password={PASSWORD}");
    for (url, schema) in [
        (format!("{url}?schema=My%20Shop&connection_limit=5&pool_timeout=2"), "My Shop"),
        (format!("{url}?ssl-mode=disable&options[search_path]=sqlx"), "sqlx"),
        (format!("{url}?supa=base-pooler.x&options=-c%20search_path%3Dsupa"), "supa"),
        (
            format!("{jdbc}&currentSchema=java,public&ApplicationName=a+b&prepareThreshold=0"),
            "java",
        ),
    ] {
        server.run(&format!("CREATE SCHEMA \"{schema}\""));
        Node::on(store(&url), "a").share(hourly());
        let jobs = format!("SELECT name FROM \"{schema}\".steadypool_jobs");
        assert_eq!(server.column::<String>(&jobs), ["sync"]);
    }
}

/// PgBouncer in transaction mode, and its URL.
struct Pooler(Child, String);

impl Pooler {
    fn before(server: &Server) -> Self {
        let (address, port, front) = (server.address, server.port, server.port + 1);
        server.write("users", &format!("\"app\" \"{PASSWORD}\"\n"));
        let own = authority("pooler");
        server.write("pooler.crt", &own.pem());
        server.write("pooler.key", &own.key().serialize_pem());
        let settings = format!(
            "[databases]\npostgres = host={address} port={port}\n[pgbouncer]\n\
             listen_addr = {address}\nlisten_port = {front}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\nclient_tls_sslmode = allow\n\
             client_tls_cert_file = pooler.crt\nclient_tls_key_file = pooler.key\n\
             pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n\
             server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
        );
        let mut pgbouncer = server.command(program("pgbouncer"));
        pgbouncer.arg(server.write("pgbouncer.ini", &settings));
        let url = server.url().replace(&format!(":{port}/"), &format!(":{front}/"));
        let pooler = Self(pgbouncer.spawn().expect("PgBouncer is installed"), url);
        wait_until("the pooler is up", || server.log().contains("process up"));
        pooler
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn a_locked_table_piles_up_no_backends() {
    let own = authority("own");
    let server = with_tls(&own.pem(), own.key());
    let (pooler, mut admin) = (Pooler::before(&server), server.client());
    let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted";
    let socket = format!("{}?host={}", server.url(), server.folder().display());
    let through_pooler = ["disable", "require"].map(|mode| format!("{}?sslmode={mode}", pooler.1));
    for url in [server.url(), socket].iter().chain(&through_pooler) {
        let mut store = store(url);
        for _ in 0..3 {
            store = store.timeout(PATIENCE);
            store.connect().unwrap();
            admin.batch_execute("BEGIN; LOCK TABLE steadypool_jobs").unwrap();
            store = store.timeout(Duration::from_millis(200));
            assert_contains(store.read(&["sync"]).unwrap_err(), &["did not answer within 200ms"]);
            wait_until("the statement is cancelled", || server.column::<i64>(waiting) == [0]);
            admin.batch_execute("ROLLBACK").unwrap();
        }
    }
    assert_contains(server.log(), &["canceling statement due to user request"]);
    assert!(!server.log().contains("unexpected eof"), "{}", server.log());
}

#[test]
fn it_works_through_a_pooler_that_keeps_no_session() {
    let server = Server::new();
    let pooler = Pooler::before(&server);
    let url = format!("{}?pgbouncer=true&schema=public", pooler.1);
    let nodes = ["a", "b", "c"].map(|name| Node::on(store(&url), name));
    let schedule = hourly().on_missed_ticks(MissedTicks::CatchUp).times(20);
    let jobs = nodes.each_ref().map(|node| node.start(schedule.clone(), || ()));
    nodes.iter().for_each(|node| node.pool.wait_idle());
    server.pass_hours(20);
    wait_until("all have finished", || {
        nodes.iter().for_each(|node| node.clock.advance(LEASE / 6));
        nodes.iter().for_each(|node| node.pool.wait_idle());
        jobs.iter().all(|job| job.status().state == JobState::Finished)
    });

    let mut ticks = Vec::from_iter(nodes.iter().flat_map(Node::ticks));
    ticks.sort();
    assert_eq!(ticks, Vec::from_iter((-19..=0).map(tick)));
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}
