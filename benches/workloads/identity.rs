//! A new P-256 certificate for `localhost`, for TLS on either runtime. Both use rustls on ring.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

pub(crate) struct Identity(rcgen::CertifiedKey<rcgen::KeyPair>);

impl Identity {
    pub(crate) fn new() -> Self {
        Self(rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap())
    }

    pub(crate) fn phaseloop_acceptor(&self) -> phaseloop::tls::TlsAcceptor {
        phaseloop::tls::TlsAcceptor::from_pem(self.0.cert.pem(), self.0.signing_key.serialize_pem()).unwrap()
    }

    pub(crate) fn phaseloop_connector(&self) -> phaseloop::tls::TlsConnector {
        phaseloop::tls::TlsConnector::without_system_roots().with_roots_pem(self.0.cert.pem()).unwrap()
    }

    pub(crate) fn tokio_acceptor(&self) -> tokio_rustls::TlsAcceptor {
        let builder = ServerConfig::builder_with_provider(phaseloop::tls::crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let key = PrivatePkcs8KeyDer::from(self.0.signing_key.serialize_der());
        let mut config = builder.with_single_cert(vec![self.0.cert.der().clone()], key.into()).unwrap();
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Arc::new(config).into()
    }

    pub(crate) fn tokio_connector(&self) -> tokio_rustls::TlsConnector {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.cert.der().clone()).unwrap();
        let builder = ClientConfig::builder_with_provider(phaseloop::tls::crypto_provider());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_root_certificates(roots).with_no_client_auth()).into()
    }
}
