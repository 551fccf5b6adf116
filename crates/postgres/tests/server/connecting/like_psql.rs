//! Each string is given to `psql` and to a store, in processes with an environment and a home of
//! their own. The server's log tells who arrived, and how.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{self, Command};
use std::{env, thread};

use rcgen::{CertificateParams, DnType, KeyPair};
use steadypool_postgres::PostgresStore;
use tempfile::TempDir;

use crate::support::tls::authority;
use crate::support::{PASSWORD, PATIENCE, Server, assert_contains, in_full, program, wait_until};

const STRING_FOR_CHILD: &str = "STEADYPOOL_TEST_CONNECT";

type Variables<'a> = &'a [(&'a str, &'a str)];

struct Lab {
    server: Server,
    home: TempDir,
}

impl Lab {
    /// A child runs its test from the top and ends here, so call this first.
    fn new() -> Self {
        if let Ok(text) = env::var(STRING_FOR_CHILD) {
            connect_and_exit(&text);
        }
        let server = Server::stopped();
        server.configure("fsync = off\nlog_connections = on\nlog_line_prefix = '%h '");
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join(".postgresql")).unwrap();
        Self { server, home }
    }

    /// Its certificate is its own root.
    fn with_tls(rules: &str) -> Self {
        let (lab, own) = (Self::new(), authority("own"));
        lab.server.write("data/server.crt", &own.pem());
        lab.server.write("data/server.key", &own.key().serialize_pem());
        lab.server.write("data/pg_hba.conf", rules);
        lab.write("server.pem", &own.pem());
        lab.server.configure("ssl = on");
        lab
    }

    fn write(&self, name: &str, text: &str) -> String {
        let path = self.home.path().join(name);
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        path.display().to_string()
    }

    /// Expects both to arrive alike with those words in the log, or both to fail and the store to
    /// give that cause.
    #[track_caller]
    fn check(&self, text: &str, variables: Variables, expected: Result<&str, &str>) {
        let mut psql = Command::new(program("psql"));
        psql.args(["--no-psqlrc", "--no-password", "--command=SELECT", text]);
        let (theirs, ours) = (self.arrival(psql, variables), self.store(text, variables));
        assert_eq!(ours.as_ref().ok(), theirs.as_ref().ok(), "{text}: {ours:?}, but {theirs:?}");
        match (ours, expected) {
            (Ok(found), Ok(part)) | (Err(found), Err(part)) => assert_contains(found, &[part]),
            (found, _) => panic!("{text}: {found:?}, but expected {expected:?}"),
        }
    }

    fn store(&self, text: &str, variables: Variables) -> Result<String, String> {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
        self.arrival(child, &[variables, &[(STRING_FOR_CHILD, text)]].concat())
    }

    /// Returns a line such as "tcp user=app database=postgres application_name=lab tls".
    fn arrival(&self, mut client: Command, variables: Variables) -> Result<String, String> {
        let before = self.server.log().len();
        client.env_clear().env("HOME", self.home.path()).current_dir(self.home.path());
        // With these, no string falls back on a server that is not the test's.
        client.env("PGHOST", self.home.path()).env("PGPORT", self.server.port.to_string());
        let output = client.env("PGAPPNAME", "lab").envs(variables.to_vec()).output().unwrap();
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        let log = self.server.log();
        let mut lines = log[before..].lines().rev();
        let arrival = lines.find_map(|line| line.split_once(" LOG:  connection authorized: "));
        let (from, who) = arrival.expect("it has reached this server");
        let (who, how) = who.split_once(" SSL enabled").map_or((who, "plain"), |it| (it.0, "tls"));
        Ok(format!("{} {who} {how}", if from == "[local]" { "socket" } else { "tcp" }))
    }
}

fn connect_and_exit(text: &str) -> ! {
    let result = PostgresStore::new(text).and_then(|store| store.timeout(PATIENCE).connect());
    wait_until("the store has left no thread", || {
        let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
        let mut names = threads.flat_map(|it| fs::read_to_string(it.path().join("comm")));
        !names.any(|name| name.starts_with("steadypool"))
    });
    let code = result.map_err(|error| eprintln!("{}", in_full(error))).is_err();
    process::exit(code.into())
}

#[test]
fn the_query_overrides_the_rest_of_a_url() {
    let mut lab = Lab::new();
    lab.server.start();
    let Server { address, port, .. } = lab.server;
    let (folder, wrong) = (lab.server.folder().display(), TcpListener::bind((address, 0)).unwrap());
    let (login, away) = (format!("postgres://app:{PASSWORD}@"), wrong.local_addr().unwrap());
    let escaped = folder.to_string().replace('/', "%2F");
    for (text, way) in [
        (format!("{login}{away}/postgres?host={folder}&port={port}"), "socket user=app"),
        (format!("{login}{away}/postgres?port={port}"), "tcp user=app"),
        (format!("{login}:{port}/postgres?host={folder}"), "socket user=app"),
        (format!("{login}{escaped}:{port}/postgres"), "socket user=app"),
        (format!("{login}{address}/other?dbname=template1"), "database=template1"),
        (format!("{login}{address}/postgres?application_name=a@b+c"), "name=a@b+c"),
        (
            format!(
                "port=1 host={address} port={port} user=app password={PASSWORD} dbname=postgres"
            ),
            "tcp",
        ),
    ] {
        lab.check(&text, &[], Ok(way));
    }
    wrong.set_nonblocking(true).unwrap();
    wrong.accept().expect_err("nobody went to the wrong server");
}

#[test]
fn a_silent_host_is_left_after_connect_timeout() {
    let mut lab = Lab::new();
    lab.server.start();
    let silent = TcpListener::bind((lab.server.address, 0)).unwrap();
    let url = lab.server.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    lab.check(&url, &[("PGCONNECT_TIMEOUT", "4")], Ok("tcp"));
}

#[test]
fn variables_and_a_service_fill_in_what_the_string_leaves_out() {
    let mut lab = Lab::new();
    lab.server.start();
    let (url, address) = (lab.server.url(), lab.server.address.to_string());
    let all = [
        ("PGHOST", &*address),
        ("PGUSER", "app"),
        ("PGPASSWORD", PASSWORD),
        ("PGDATABASE", "template1"),
    ];
    lab.check("", &all, Ok("tcp user=app database=template1 application_name=lab plain"));
    lab.check("postgres:///postgres", &all, Ok("database=postgres"));
    lab.check("dbname=''", &all, Err("database \"app\" does not exist"));
    lab.check(&url, &[("PGPASSWORD", "wrong")], Ok("tcp"));
    lab.check(&url, &[("PGSSLMODE", "require")], Err("does not support TLS"));
    lab.check(&url, &[("PGREQUIRESSL", "1")], Err("does not support TLS"));
    lab.check(&format!("{url}?sslmode=disable"), &[("PGSSLMODE", "require")], Ok("plain"));
    lab.check(&url, &[("PGOPTIONS", "-c no_such=1")], Err("\"no_such\""));
    lab.check(&url, &[("PGCHANNELBINDING", "require")], Err("channel binding"));

    lab.write(".pg_service.conf", "[a]\nuser=a\n\n[shop]\n# Ours.\ndbname=postgres\n[b]\nuser=b\n");
    lab.check("service=shop", &all, Ok("user=app database=postgres"));
    let with_service = [&all[..], &[("PGSERVICE", "shop")]].concat();
    lab.check("user=app", &with_service, Ok("database=postgres"));
    lab.check("dbname=template1", &with_service, Ok("database=template1"));
    lab.check("service=none", &all, Err("the service \"none\""));
}

#[test]
fn the_password_file_is_read_if_it_is_private() {
    let mut lab = Lab::new();
    lab.server.start();
    lab.server.run(r"ALTER ROLE app PASSWORD 'a:b\c'");
    let Server { address, port, .. } = lab.server;
    let url = format!("postgres://app@{address}:{port}/postgres");
    lab.check(&url, &[], Err("password missing"));

    let others = "# *:*:*:*:no\n*:1:*:*:no\n*:*:other:*:no\n\\*:*:*:*:no\n*:*:*:app\n";
    let text = format!("{others}{address}:{port}:*:app:a\\:b\\\\c\r\n*:*:*:*:no\n");
    let file = lab.write(".pgpass", &text);
    lab.check(&url, &[], Ok("user=app"));
    lab.check(&url, &[("PGPASSWORD", "wrong")], Err("authentication failed"));
    fs::set_permissions(file, Permissions::from_mode(0o644)).unwrap();
    lab.check(&url, &[], Err("chmod 600"));
    lab.check(&url, &[("PGPASSFILE", &lab.write("elsewhere", &text))], Ok("user=app"));
}

#[test]
fn prefer_and_allow_fall_back_on_the_other_way() {
    let rules = "hostnossl postgres all all trust\nhostssl template1 all all trust\n";
    let mut lab = Lab::with_tls(rules);
    lab.server.start();
    lab.write("stranger.pem", &authority("stranger").pem());
    for (settings, expected) in [
        ("dbname=postgres", Ok("plain")),
        ("dbname=postgres sslmode=prefer", Ok("plain")),
        ("dbname=postgres sslmode=allow", Ok("plain")),
        ("dbname=postgres sslmode=require", Err("no pg_hba.conf entry")),
        ("dbname=postgres sslmode=prefer sslrootcert=stranger.pem", Ok("plain")),
        ("dbname=template1 sslmode=prefer", Ok("tls")),
        ("dbname=template1 sslmode=allow", Ok("tls")),
        ("dbname=template1 sslmode=disable", Err("no pg_hba.conf entry")),
        ("dbname=template1 sslmode=require ssl_max_protocol_version=TLSv1.2", Ok("tls")),
        ("dbname=template1 sslmode=verify-ca sslrootcert=server.pem", Ok("tls")),
    ] {
        lab.check(&format!("host={} user=app {settings}", lab.server.address), &[], expected);
    }
    let text = format!("host={} user=app dbname=template1 sslmode=require", lab.server.address);
    lab.write(".postgresql/root.crt", &authority("stranger").pem());
    lab.check(&text, &[], Err("invalid peer certificate"));
    lab.check(&text, &[("PGSSLROOTCERT", "server.pem")], Ok("tls"));
}

#[test]
fn a_client_certificate_logs_in() {
    let mut lab = Lab::with_tls("hostssl all all all cert\n");
    let (issuer, key) = (authority("clients"), KeyPair::generate().unwrap());
    lab.server.write("data/clients.crt", &issuer.pem());
    lab.server.configure("ssl_ca_file = 'clients.crt'");
    lab.server.start();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "app");
    let certificate = params.signed_by(&key, &issuer).unwrap().pem();
    lab.write("app.crt", &certificate);
    lab.write("app.key", &key.serialize_pem());
    lab.write("other.key", &issuer.key().serialize_pem());

    let text = format!("host={} user=app dbname=postgres sslmode=require", lab.server.address);
    lab.check(&text, &[], Err("requires a valid client certificate"));
    lab.check(&format!("{text} sslcert=app.crt sslkey=app.key"), &[], Ok("tls"));
    lab.check(&format!("{text} sslcert=app.crt sslkey=other.key"), &[], Err("not the key"));
    lab.check(&text, &[("PGSSLCERT", "app.crt"), ("PGSSLKEY", "app.key")], Ok("tls"));
    lab.write(".postgresql/postgresql.crt", &certificate);
    lab.write(".postgresql/postgresql.key", &key.serialize_pem());
    lab.check(&text, &[], Ok("tls"));
}

/// Only a debug build of Graviola can be told that the processor lacks a feature.
#[cfg(debug_assertions)]
#[test]
fn without_a_provider_the_error_says_what_to_add() {
    let mut lab = Lab::with_tls("host all all all trust\n");
    lab.server.start();
    let (url, old_processor) = (lab.server.url(), [("GRAVIOLA_CPU_DISABLE_aes", "1")]);
    assert_contains(lab.store(&url, &old_processor).unwrap(), &["plain"]);
    let refusal = lab.store(&format!("{url}?sslmode=require"), &old_processor).unwrap_err();
    assert_contains(refusal, &["install_default()"]);
}
