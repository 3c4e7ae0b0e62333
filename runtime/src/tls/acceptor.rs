//! The server's side of the handshake.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use futures_io::{AsyncRead, AsyncWrite};
use rustls::ServerConfig;

use super::pem::Pem;
use super::{TlsStream, crypto_provider, protocol_list};

/// Turns accepted connections into TLS streams. Clones are cheap, and can go to other threads.
///
/// The [module](super) has an example.
#[derive(Clone)]
pub struct TlsAcceptor {
    config: Arc<ServerConfig>,
}

impl TlsAcceptor {
    /// Creates an acceptor from a certificate chain and its private key, both in PEM.
    ///
    /// The server's own certificate comes first, and the key is PKCS #8, PKCS #1 or SEC1. The acceptor supports
    /// TLS 1.2 and 1.3, and asks clients for no certificate.
    ///
    /// # Errors
    ///
    /// `InvalidData` if either is missing or malformed, or if the key is not the certificate's.
    pub fn from_pem(chain: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> io::Result<Self> {
        Self::load(&Pem::new("the certificate chain", chain.as_ref()), &Pem::new("the key", key.as_ref()))
    }

    /// Creates an acceptor from the PEM files of a certificate chain and its key, which may be one file.
    ///
    /// It blocks to read them: call it at start-up. See [`from_pem`](Self::from_pem) for the formats.
    ///
    /// # Errors
    ///
    /// Each names the file and the cause.
    ///
    /// ```
    /// let error = phaseloop::tls::TlsAcceptor::from_pem_files("no-cert.pem", "no-key.pem").unwrap_err();
    /// assert!(error.to_string().starts_with("cannot read no-cert.pem: "));
    /// ```
    pub fn from_pem_files(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> io::Result<Self> {
        Self::load(&Pem::read(chain.as_ref())?, &Pem::read(key.as_ref())?)
    }

    /// Creates an acceptor from a rustls configuration.
    ///
    /// Use it for client certificates, or a certificate for each name. Build it with [`crypto_provider`].
    pub fn from_config(config: impl Into<Arc<ServerConfig>>) -> Self {
        Self { config: config.into() }
    }

    fn load(chain: &Pem<'_>, key: &Pem<'_>) -> io::Result<Self> {
        let config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth()
            .with_single_cert(chain.certificates()?, key.private_key()?);
        config.map(Self::from_config).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => {
                key.invalid(format_args!("it does not belong to the first certificate in {}", chain.name))
            }
            rustls::Error::InvalidCertificate(_) => chain.invalid(error),
            _ => key.invalid(error),
        })
    }

    /// Sets the protocols that ALPN may choose, the best first. There are none by default.
    #[must_use]
    pub fn with_alpn(mut self, protocols: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Arc::make_mut(&mut self.config).alpn_protocols = protocol_list(protocols);
        self
    }

    /// Returns the rustls configuration of this acceptor.
    pub fn config(&self) -> &Arc<ServerConfig> {
        &self.config
    }

    /// Performs the server's side of the TLS handshake on `stream`.
    ///
    /// A silent client makes it wait for ever, so put a [`timeout`](crate::time::timeout) around it.
    /// Cancelling it drops the stream.
    ///
    /// # Errors
    ///
    /// The stream's, or `InvalidData` with a [`rustls::Error`] inside.
    pub fn accept<S>(&self, stream: S) -> impl Future<Output = io::Result<TlsStream<S>>> + use<S>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        // Boxed, or the kilobyte of session state would be part of every caller's future.
        let handshake = Box::pin(futures_rustls::TlsAcceptor::from(self.config.clone()).accept(stream));
        async move { handshake.await.map(TlsStream::new) }
    }
}

impl fmt::Debug for TlsAcceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsAcceptor").finish_non_exhaustive()
    }
}
