//! The store beside an application that uses rustls too. Run it once with `--features rustls/ring`
//! and once with `--features rustls/aws_lc_rs`, as such an application would have it.

#[expect(dead_code, reason = "the tests of faults use the rest")]
#[path = "server/support/server.rs"]
mod server;
#[path = "server/support/tls.rs"]
mod tls;

use rustls::crypto::CryptoProvider;
use rustls::{CipherSuite, ClientConfig};
use server::{PATIENCE, Server};
use steadypool_postgres::PostgresStore;

/// Returns the cipher that a store's connection has.
fn cipher(server: &Server, name: &str) -> String {
    let url = format!("{}?sslmode=require&application_name={name}", server.url());
    let mut store = PostgresStore::new(&url).unwrap().timeout(PATIENCE);
    store.connect().unwrap();
    let sql = "SELECT cipher FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = $1";
    server.client().query_one(sql, &[&name]).unwrap().get(0)
}

/// A process has one default, so this test runs itself again for the application's other choice.
#[test]
#[expect(deprecated, reason = "applications still call `builder`")]
fn the_application_keeps_its_provider_and_the_store_follows_it() {
    const CHACHA: &str = "TLS_CHACHA20_POLY1305_SHA256";
    let own = tls::authority("own");
    let server = tls::with_tls(&own.pem(), own.key());
    assert_ne!(cipher(&server, "before"), CHACHA);
    assert!(CryptoProvider::get_default().is_none(), "the store has installed a provider");

    if std::env::var_os("STEADYPOOL_TEST_INSTALL").is_some() {
        let mut provider = rustls_graviola::default_provider();
        provider
            .cipher_suites
            .retain(|it| it.suite() == CipherSuite::TLS13_CHACHA20_POLY1305_SHA256);
        provider.install_default().unwrap();
        return assert_eq!(cipher(&server, "after"), CHACHA);
    }
    // This panics unless exactly one of the two features is on.
    drop(ClientConfig::builder());
    assert_ne!(cipher(&server, "after"), CHACHA);

    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    assert!(again.env("STEADYPOOL_TEST_INSTALL", "1").status().unwrap().success());
}
