//! A server's certificate and key, which can be swapped while it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::sign::SingleCertAndKey;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use crate::FileError;
use crate::tls::{certificates, identity};

pub struct Certificate {
    cert_file: PathBuf,
    key_file: Option<PathBuf>,
    current: watch::Sender<Loaded>,
}

struct Loaded {
    chain: Vec<rustls::pki_types::CertificateDer<'static>>,
    config: Arc<ServerConfig>,
}

impl Certificate {
    /// By default the key is looked for in `cert_file`.
    pub fn read(cert_file: &Path, key_file: Option<&Path>) -> Result<Self, FileError> {
        let current = watch::Sender::new(load(cert_file, key_file)?);
        Ok(Self { cert_file: cert_file.into(), key_file: key_file.map(Into::into), current })
    }

    /// Whether there was a new one. After an error, as between the swaps of the two files, the last
    /// good pair stays in use.
    pub fn reread(&self) -> Result<bool, FileError> {
        let is_new = certificates(&self.cert_file, "certificate")? != self.current.borrow().chain;
        if is_new {
            self.current.send_replace(load(&self.cert_file, self.key_file.as_deref())?);
        }
        Ok(is_new)
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.current.borrow().config.clone().into()
    }
}

fn load(cert_file: &Path, key_file: Option<&Path>) -> Result<Loaded, FileError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let identity = identity("server", cert_file, key_file, &provider)?;
    let chain = identity.cert.clone();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| FileError::new(cert_file, error.to_string()))?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    Ok(Loaded { chain, config: Arc::new(config) })
}
