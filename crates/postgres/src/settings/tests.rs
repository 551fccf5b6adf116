//! Nothing here connects, or sees the environment of the process.

use super::*;
use crate::tls::Roots;

fn read(text: &str, variables: &[(&str, &str)]) -> Result<Settings, Fault> {
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Settings::read(text, &Environment { variables, home: None })
}

#[test]
fn one_server_can_be_written_in_many_ways() {
    for text in [
        "postgres://app:s%40%20t@db:6432/shop?sslmode=require",
        "  postgresql://app:s%40%20t@db:6432/shop?connect_timeout=3&sslmode=require&\r\n",
        "\u{feff}\"postgres://db:6432/shop?sslmode=require&user=app&password=s@%20t\"\n",
        "postgres://me:other@away:1/other?host=db&port=6432&user=app&password=s@ t&dbname=shop&ssl=true",
        "postgres://app:s%40%20t@db:6432/shop?ssl-mode=REQUIRE&statement-cache-capacity=0",
        "postgres://app:s%40%20t@db:6432/shop?schema=public&sslaccept=accept_invalid_certs",
        "jdbc:postgresql://db:6432/shop?user=app&password=s@+t&sslmode=require&ssl=true",
        "jdbc:postgresql://db:6432/shop?user=app&password=s@+t\
         &sslfactory=org.postgresql.ssl.NonValidatingFactory&ssl",
        "host=db port=6432 sslmode=require user=app password='s@ t' dbname=shop\n",
        "sslmode = 'require'\nhost = db\nport=6432\tuser=app password=s@\\ t dbname='shop'",
    ] {
        let Settings { config, server, hosts, .. } = read(text, &[]).unwrap();
        let login = (config.get_user(), config.get_password(), config.get_dbname());
        assert_eq!(login, (Some("app"), Some(&b"s@ t"[..]), Some("shop")), "{text}");
        assert_eq!((&*server, hosts[0].tls.mode), ("db:6432", Mode::Require), "{text}");
    }
}

#[test]
fn a_password_in_a_url_may_have_what_cannot_be_taken_for_anything_else() {
    for password in ["a/b+c=", "/ab", "a?b", "a:b#c", "100%"] {
        let settings = read(&format!("postgres://app:{password}@db/shop"), &[]).unwrap();
        assert_eq!(settings.config.get_password(), Some(password.as_bytes()));
        assert_eq!(settings.server, "db:5432");
    }
}

#[test]
fn what_is_left_out_comes_from_a_variable_or_a_default() {
    let local = format!("{}:5432", hosts::default_host());
    let variables = [("PGHOST", "far"), ("PGPORT", "7")];
    for (text, without, with) in [
        ("postgres:///shop", &*local, "far:7"),
        ("postgres://app@/shop", &local, "far:7"),
        ("host='' port=''", &local, &local),
        ("postgres://db", "db:5432", "db:7"),
        ("postgres://db/a@b", "db:5432", "db:7"),
        ("postgres://a,[::1]:9", "a:5432,[::1]:9", "a:5432,[::1]:9"),
        ("host=a,b", "a:5432,b:5432", "a:7,b:7"),
        ("hostaddr=192.0.2.1", "192.0.2.1:5432", "far:7"),
    ] {
        assert_eq!(read(text, &[]).unwrap().server, without, "{text}");
        assert_eq!(read(text, &variables).unwrap().server, with, "{text}");
    }
    let settings = read("user=app", &[]).unwrap();
    assert_eq!(settings.config.get_dbname(), Some("app"));
    assert_eq!(settings.hosts[0].name_in_password_file(), "localhost");
}

#[test]
fn a_server_across_the_network_is_verified_by_default() {
    let own = || Some(Roots::File("ca.pem".into()));
    for (text, mode, roots) in [
        ("postgres://u:p@db/app", Mode::VerifyFull, Some(Roots::System)),
        ("host=localhost hostaddr=192.0.2.1", Mode::VerifyFull, Some(Roots::System)),
        ("host=db sslmode=''", Mode::VerifyFull, Some(Roots::System)),
        ("jdbc:postgresql://localhost/app?ssl=true", Mode::VerifyFull, Some(Roots::System)),
        ("postgres://db?sslmode=require&sslaccept=strict&sslcert=ca.pem", Mode::VerifyFull, own()),
        ("host=localhost sslrootcert=ca.pem", Mode::VerifyFull, own()),
        ("postgres://localhost", Mode::Prefer, None),
        ("postgres://[::1]", Mode::Prefer, None),
        #[cfg(unix)]
        ("postgres://db/shop?host=/run/postgresql&sslmode=require", Mode::Disable, None),
    ] {
        let tls = read(text, &[]).unwrap().hosts.remove(0).tls;
        assert_eq!((tls.mode, tls.roots), (mode, roots), "{text}");
    }
    let hosts = read("postgres://localhost,db", &[]).unwrap().hosts;
    assert_eq!([hosts[0].tls.mode, hosts[1].tls.mode], [Mode::Prefer, Mode::VerifyFull]);
}

#[test]
fn an_error_names_the_cause_and_no_part_of_the_password() {
    for (text, cause) in [
        ("", "is empty"),
        ("mysql://app:secret@db/shop?a=b", "neither a postgres:// URL"),
        ("postgres://app:top@secret@db/shop", "write @ as %40"),
        ("postgres://db?password=top@secret", "write @ as %40"),
        ("postgres://app:12/secret@db/shop", "/ as %2F"),
        ("postgres://[::1]/a@b", "write @ as %40"),
        ("postgres://db1:5432,db2/a@b", "write @ as %40"),
        ("postgres://app:secret/shop", "bad host or port"),
        ("postgres://app:%ffsecret@db", "% as %25"),
        ("postgres://db?password=top&secret", "write & as %26"),
        ("postgres://app:secret@db?pool_size=5", "\"pool_size\", which is not supported"),
        ("postgres://app:a@b?secret=c@db", "number 1"),
        ("host=db password=top secret", "'quotes' around spaces"),
        ("host=db password=top secret=1", "number 3"),
        ("host=db password='secret", "not closed"),
        ("password=secret host=db port=many", "bad value for port"),
        ("host=db user= password=secret", "inside another value"),
        ("host=db;Password=secret", "inside another value"),
        ("postgres://db/shop&password=secret", "inside another value"),
        ("host=a,b port=1,2,3", "one for each host"),
        ("host=a,b hostaddr=192.0.2.1", "one hostaddr for each host"),
        ("host=db sslmode=secret", "verify-full"),
        ("host=db sslmode=verify-ca", "sslrootcert"),
        ("host=db sslmode=require sslrootcert=system", "needs sslmode=verify-full"),
        ("host=db sslmode=allow sslnegotiation=direct", "needs sslmode=require"),
        ("host=db sslrootcert=/no/such.pem", "/no/such.pem"),
        ("host=db sslrootcert='-----BEGIN secret'", "path of a file"),
        ("host=db sslcert=ca.pem", "has no sslkey"),
        ("host=db sslcrl=revoked.pem", "sslcrl, which is not supported"),
        ("host=db gssencmode=require", "bad value for gssencmode"),
        ("service=shop", "\"shop\" is not in"),
    ] {
        let error = read(text, &[]).and_then(|it| it.hosts[0].tls.check_files()).expect_err(text);
        assert!(error.to_string().contains(cause), "{text}: {error}");
        assert!(!format!("{error} {error:?}").contains("secret"), "{text}: {error:?}");
    }
}

#[test]
fn an_error_names_the_variable_to_blame() {
    for (name, value) in [("PGPORT", "tcp://db:5432"), ("PGSSLMODE", "on"), ("PGSSLCRL", "a.crl")] {
        let error = read("host=db", &[(name, value)]).err().unwrap().to_string();
        assert!(error.starts_with(&format!("the variable {name} ")), "{error}");
    }
}
