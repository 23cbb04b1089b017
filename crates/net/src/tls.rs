//! A client's TLS settings, and their loading.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, ClientConnection};
use serde::{Deserialize, Serialize};

use crate::verifier::{Trust, Verifier};
use crate::{FileError, Socket, read_small, tidy_pem};

pub type TlsStream = rustls::StreamOwned<ClientConnection, Socket>;

/// The `[source.tls]` and `[store.tls]` tables of whosit.toml.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tls {
    pub verify: bool,
    /// With neither a file nor a folder, the system's CAs are trusted.
    pub ca_file: Option<PathBuf>,
    pub ca_dir: Option<PathBuf>,
    pub cert_file: Option<PathBuf>,
    /// By default the key is looked for in `cert_file`.
    pub key_file: Option<PathBuf>,
}

impl Default for Tls {
    fn default() -> Self {
        Self { verify: true, ca_file: None, ca_dir: None, cert_file: None, key_file: None }
    }
}

/// [`Tls`] with its files read.
pub struct TlsClient {
    provider: Arc<CryptoProvider>,
    trust: Option<Arc<Trust>>,
    identity: Option<Arc<CertifiedKey>>,
}

/// Differs once one of the files of a [`Tls`] has been changed or swapped.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Stamp([Option<(u64, i64, i64)>; 4]);

impl Tls {
    pub fn stamp(&self) -> Stamp {
        Stamp([&self.ca_file, &self.ca_dir, &self.cert_file, &self.key_file].map(|path| {
            let file = std::fs::metadata(path.as_ref()?).ok()?;
            Some((file.ino(), file.ctime(), file.ctime_nsec()))
        }))
    }

    pub fn load(&self) -> Result<TlsClient, FileError> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let trust = self.verify.then(|| self.authorities()).transpose()?;
        let identity = self
            .cert_file
            .as_ref()
            .map(|cert| identity("client", cert, self.key_file.as_deref(), &provider));
        Ok(TlsClient {
            trust: trust.map(|certificates| Arc::new(Trust::new(certificates))),
            identity: identity.transpose()?.map(Arc::new),
            provider,
        })
    }

    /// The CAs of `ca_file` and `ca_dir` as DER, or `None` if the system's are trusted.
    pub fn named_authorities(&self) -> Result<Option<BTreeSet<Vec<u8>>>, FileError> {
        let found = self.names_authorities().then(|| self.authorities()).transpose()?;
        Ok(found.map(|all| all.iter().map(|it| it.to_vec()).collect()))
    }

    fn names_authorities(&self) -> bool {
        self.ca_file.is_some() || self.ca_dir.is_some()
    }

    fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, FileError> {
        if !self.names_authorities() {
            return Ok(rustls_native_certs::load_native_certs().certs);
        }
        let mut found = Vec::new();
        if let Some(file) = &self.ca_file {
            found = certificates(file, "CA file")?;
        }
        if let Some(folder) = &self.ca_dir {
            let files = std::fs::read_dir(folder).map_err(|error| {
                FileError::new(folder, format!("cannot read the CA folder: {error}"))
            })?;
            // Such folders also hold keys, revocation lists and links that lead nowhere.
            let files = files.flatten().map(|file| file.path()).filter(|path| path.is_file());
            found.extend(files.flat_map(|path| certificates(&path, "CA file")).flatten());
            if found.is_empty() {
                return Err(FileError::new(folder, "the CA folder holds no certificate"));
            }
        }
        Ok(found)
    }
}

/// `side` is "client" or "server". By default the key is looked for in `cert`.
pub(crate) fn identity(
    side: &str,
    cert: &Path,
    key: Option<&Path>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, FileError> {
    let chain = certificates(cert, &format!("{side} certificate"))?;
    let path = key.unwrap_or(cert);
    let bytes = tidy_pem(&read_small(path, &format!("{side} key"))?);
    let key = PrivateKeyDer::from_pem_slice(&bytes).map_err(|_| {
        FileError::new(path, "no private key found; it must be PEM, with no passphrase")
    })?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .map_err(|error| FileError::new(path, format!("the {side} key cannot be used: {error}")))?;
    let identity = CertifiedKey::new(chain, key);
    // Other errors only say that the certificate is of a kind that cannot be compared.
    if let Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) =
        identity.keys_match()
    {
        return Err(FileError::new(path, format!("not the key of {}", cert.display())));
    }
    Ok(identity)
}

impl TlsClient {
    /// With no certificate of its own. The CAs are DER.
    pub fn trusting(authorities: impl Iterator<Item = Vec<u8>>) -> Self {
        let trust = Trust::new(authorities.map(CertificateDer::from).collect());
        Self { trust: Some(Arc::new(trust)), ..Self::trusting_anyone() }
    }

    pub fn trusting_the_system() -> Self {
        Self::trusting(rustls_native_certs::load_native_certs().certs.iter().map(|it| it.to_vec()))
    }

    pub fn trusting_anyone() -> Self {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        Self { provider, trust: None, identity: None }
    }

    /// Shakes hands over `socket`, and accepts only a certificate for `host`, a DNS name or an
    /// address.
    pub fn connect(&self, host: &str, mut socket: Socket) -> io::Result<TlsStream> {
        let host = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut connection =
            ClientConnection::new(Arc::new(self.config()?), host).map_err(io::Error::other)?;
        while connection.is_handshaking() {
            connection.complete_io(&mut socket)?;
        }
        Ok(TlsStream::new(connection, socket))
    }

    /// As [`connect`](Self::connect), for code that runs under tokio.
    pub async fn connect_async(
        &self,
        host: &str,
        socket: tokio::net::TcpStream,
    ) -> io::Result<tokio_rustls::client::TlsStream<tokio::net::TcpStream>> {
        let host = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        tokio_rustls::TlsConnector::from(Arc::new(self.config()?)).connect(host, socket).await
    }

    pub(crate) fn config(&self) -> io::Result<ClientConfig> {
        let verifier = Verifier {
            trust: self.trust.clone(),
            algorithms: self.provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match &self.identity {
            Some(identity) => builder
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity.clone()))),
            None => builder.with_no_client_auth(),
        })
    }
}

/// The `tls-server-end-point` of RFC 5929: a digest of the server's certificate, by the hash that
/// it is signed with, and at least SHA-256.
pub fn channel_binding(stream: &TlsStream) -> Option<Vec<u8>> {
    use aws_lc_rs::digest::{SHA256, SHA384, SHA512, digest};
    use x509_cert::der::Decode;
    use x509_cert::der::oid::db::rfc5912 as oid;

    let leaf = stream.conn.peer_certificates()?.first()?;
    let signature = x509_cert::Certificate::from_der(leaf).ok()?.signature_algorithm;
    // RSA-PSS names its hash in its parameters.
    let parameters = signature.parameters.as_ref().map_or(&[][..], |any| any.value());
    let has = |hash: &[u8]| parameters.windows(hash.len()).any(|it| it == hash);
    let hash = match signature.oid {
        oid::SHA_384_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_384 => &SHA384,
        oid::SHA_512_WITH_RSA_ENCRYPTION | oid::ECDSA_WITH_SHA_512 => &SHA512,
        oid::ID_RSASSA_PSS if has(oid::ID_SHA_384.as_bytes()) => &SHA384,
        oid::ID_RSASSA_PSS if has(oid::ID_SHA_512.as_bytes()) => &SHA512,
        _ => &SHA256,
    };
    Some([b"tls-server-end-point:", digest(hash, leaf).as_ref()].concat())
}

/// The cause and the cure, if `error` is a failure of TLS.
pub fn explain_tls_failure(error: &io::Error) -> Option<String> {
    use rustls::AlertDescription as Alert;
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};

    let error = error.get_ref()?.downcast_ref::<rustls::Error>()?;
    let cure = match error {
        InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature) => {
            return Some(
                "TLS failed: no trusted CA signed the server's certificate; name the CA in \
                 `ca_file` (sssd.conf: ldap_tls_cacert)"
                    .into(),
            );
        }
        InvalidCertificate(CertificateError::ExpiredContext { not_after, .. }) => {
            let end = x509_cert::der::DateTime::from_unix_duration(Duration::from_secs(
                not_after.as_secs(),
            ));
            return Some(format!(
                "TLS failed: the server's certificate expired at {}; reissue it, or check this \
                 machine's clock",
                end.ok()?
            ));
        }
        InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => "call the server by a name that its certificate has",
        InvalidCertificate(_) => "check this machine's clock, or reissue the server's certificate",
        AlertReceived(Alert::CertificateRequired | Alert::BadCertificate | Alert::UnknownCA) => {
            "the server wants a client certificate that it trusts; set `cert_file` and `key_file` \
             (sssd.conf: ldap_tls_cert and ldap_tls_key)"
        }
        InvalidMessage(_) => "the port does not seem to speak TLS; check the scheme and the port",
        _ => "whosit needs TLS 1.2 or later, with ECDHE and an AEAD cipher",
    };
    Some(format!("TLS failed ({error}): {cure}"))
}

/// Reads PEM, or one certificate in DER, which is how Windows exports them.
pub(crate) fn certificates(
    path: &Path,
    what: &str,
) -> Result<Vec<CertificateDer<'static>>, FileError> {
    use x509_cert::der::Decode;

    let bytes = read_small(path, what)?;
    if x509_cert::Certificate::from_der(&bytes).is_ok() {
        return Ok(vec![bytes.to_vec().into()]);
    }
    match CertificateDer::pem_slice_iter(&tidy_pem(&bytes)).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(FileError::new(path, format!("the {what} is neither PEM nor DER certificates"))),
    }
}
