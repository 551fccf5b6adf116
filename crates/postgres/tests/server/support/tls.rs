//! Certificates, and a server that has one.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::server::Server;

/// It names db.test, as the self-signed certificate of PostgreSQL's manual would.
pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::new(["db.test".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

pub fn with_tls(certificate: &str, key: &KeyPair) -> Server {
    let mut server = Server::stopped();
    server.write("data/server.crt", certificate);
    server.write("data/server.key", &key.serialize_pem());
    server.configure("ssl = on\nfsync = off");
    server.start();
    server
}
