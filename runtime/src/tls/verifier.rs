//! Checking a server's certificate: by its chain, or because it is itself one of those that are trusted.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::crypto_provider;
use super::error::webpki_error;

#[derive(Debug)]
pub(super) struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl Verifier {
    /// Returns `None` if none of `trusted` can be used.
    pub(super) fn new(trusted: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto_provider()).build().ok()?;
        Some(Self { chains, trusted })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(certificate, intermediates, name, ocsp_response, now) {
            Err(Error::InvalidCertificate(error))
                if is_found_after_dates(&error) && self.trusted.contains(certificate) =>
            {
                match verify_server_name(&ParsedCertificate::try_from(certificate)?, name) {
                    Err(error) if lists_no_name(&error) && has_common_name(certificate, name) => {}
                    result => result?,
                }
                Ok(ServerCertVerified::assertion())
            }
            result => result,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// webpki checks a certificate's dates before any of these, and a test holds it to that. `openssl req -x509` marks
/// a certificate as an authority's, which webpki refuses for a server.
fn is_found_after_dates(error: &CertificateError) -> bool {
    matches!(error, CertificateError::UnknownIssuer | CertificateError::NotValidForNameContext { .. })
        || matches!(webpki_error(error), Some(webpki::Error::CaUsedAsEndEntity))
}

pub(super) fn lists_no_name(error: &Error) -> bool {
    matches!(error, Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })
        if presented.is_empty())
}

/// Looks for the attribute's exact encoding in the subject, which is enough for a certificate that the user trusts.
fn has_common_name(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> bool {
    const COMMON_NAME_OID: [u8; 5] = [6, 3, 85, 4, 3];
    const UTF8_STRING: u8 = 12;
    const PRINTABLE_STRING: u8 = 19;
    let name = name.to_str();
    let (Ok(anchor), Ok(length @ ..128)) = (webpki::anchor_from_trusted_cert(certificate), u8::try_from(name.len()))
    else {
        return false;
    };
    anchor.subject.windows(COMMON_NAME_OID.len() + 2 + name.len()).any(|attribute| {
        matches!(attribute.strip_prefix(&COMMON_NAME_OID), Some([UTF8_STRING | PRINTABLE_STRING, count, text @ ..])
            if *count == length && text.eq_ignore_ascii_case(name.as_bytes()))
    })
}
