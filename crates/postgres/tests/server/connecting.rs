//! Ways to the server: TLS, a socket, a list of hosts and a pooler.

use std::process::Child;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use steadypool::{JobState, MissedTicks};

use crate::support::{
    LEASE, Node, PASSWORD, Server, assert_contains, hourly, in_full, program, store, tick,
    wait_until,
};

/// It names db.test, as the self-signed certificate of PostgreSQL's manual would.
fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::new(["db.test".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

fn with_tls(certificate: &str, key: &KeyPair) -> Server {
    let mut server = Server::stopped();
    server.write("data/server.crt", certificate);
    server.write("data/server.key", &key.serialize_pem());
    server.configure("ssl = on\nfsync = off");
    server.start();
    server
}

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
        (format!("host=db.test {theirs}"), Err("verify-full, the default")),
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

struct Pooler(Child);

impl Drop for Pooler {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
fn it_works_through_a_pooler_that_keeps_no_session() {
    let server = Server::new();
    let (address, port, front) = (server.address, server.port, server.port + 1);
    server.write("users", &format!("\"app\" \"{PASSWORD}\"\n"));
    let settings = format!(
        "[databases]\npostgres = host={address} port={port}\n[pgbouncer]\n\
         listen_addr = {address}\nlisten_port = {front}\nunix_socket_dir =\n\
         auth_type = scram-sha-256\nauth_file = users\n\
         pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n\
         server_reset_query = DISCARD ALL\nserver_reset_query_always = 1\n"
    );
    let mut pgbouncer = server.command(program("pgbouncer"));
    pgbouncer.arg(server.write("pgbouncer.ini", &settings));
    let _pooler = Pooler(pgbouncer.spawn().expect("PgBouncer is installed"));
    wait_until("the pooler is up", || server.log().contains("process up"));

    let url = server.url().replace(&format!(":{port}/"), &format!(":{front}/"));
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
