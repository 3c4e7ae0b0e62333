//! What a failed handshake means, and what to do about it.

use rustls::CertificateError;

/// Returns the cause of those errors that rustls has no name of its own for.
pub(super) fn webpki_error(error: &CertificateError) -> Option<&webpki::Error> {
    if let CertificateError::Other(other) = error { other.0.downcast_ref() } else { None }
}

/// Adds the cure to the error of a client's handshake, where one is known.
#[cfg(feature = "http")]
pub(crate) fn explain(error: std::io::Error) -> std::io::Error {
    let cure = error.get_ref().and_then(|inner| cure(inner.downcast_ref()?));
    let cure = cure.map(|cure| format!(" ({cure})")).unwrap_or_default();
    std::io::Error::new(error.kind(), format!("the TLS handshake failed: {error}{cure}"))
}

#[cfg(feature = "http")]
fn cure(error: &rustls::Error) -> Option<&'static str> {
    use rustls::AlertDescription::{HandshakeFailure, InsufficientSecurity, ProtocolVersion};
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};

    Some(match error {
        _ if super::verifier::lists_no_name(error) => "it has no subjectAltName: issue it again with one",
        InvalidCertificate(CertificateError::UnknownIssuer) => {
            "have the server send its whole chain, or trust a private authority with `TlsConnector::with_roots_pem`"
        }
        InvalidCertificate(error) => match webpki_error(error)? {
            webpki::Error::CaUsedAsEndEntity => {
                "it is marked as an authority's: trust this very certificate with `TlsConnector::with_roots_pem`, or \
                 issue it again with basicConstraints=CA:FALSE"
            }
            webpki::Error::UnsupportedCertVersion => "it is of version 1: issue it again with a subjectAltName",
            _ => return None,
        },
        InvalidMessage(rustls::InvalidMessage::InvalidContentType) => "that is not TLS: try http://",
        PeerIncompatible(_) | AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion) => {
            "the server must know this host name, and support TLS 1.3, or 1.2 with ECDHE and AES-GCM or ChaCha20"
        }
        _ => return None,
    })
}
