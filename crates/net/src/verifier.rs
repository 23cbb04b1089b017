//! Checks a server's certificate as rustls does, and accepts two more kinds that OpenLDAP's client
//! accepts and that many directories therefore have.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519::CN, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::{Certificate, TbsCertificate};

#[derive(Debug)]
pub(crate) struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub(crate) fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { roots, certificates }
    }
}

#[derive(Debug)]
pub(crate) struct Verifier {
    /// `None` accepts any certificate.
    pub(crate) trust: Option<Arc<Trust>>,
    pub(crate) algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(leaf)?;
        let fields = Certificate::from_der(leaf).map_err(|_| CertificateError::BadEncoding);
        let fields = fields.map(|certificate| certificate.tbs_certificate);

        // The first kind: a self-signed certificate that is itself the CA file. rustls refuses it
        // for being marked as a CA, which `openssl req -x509` does by default.
        if trust.certificates.iter().any(|trusted| trusted == leaf) {
            check_dates(&fields.clone()?, now)?;
        } else if fields.as_ref().is_ok_and(|fields| fields.issuer == fields.subject) {
            return Err(CertificateError::UnknownIssuer.into());
        } else {
            let (roots, algorithms) = (&trust.roots, self.algorithms.all);
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                algorithms,
            )?;
        }
        match verify_server_name(&parsed, host) {
            Err(_) if fields.is_ok_and(|fields| is_common_name(&fields, host)) => {}
            result => result?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls12_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            Some(_) => verify_tls13_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The second kind: a certificate with no alternative names at all, whose CN is the host.
fn is_common_name(fields: &TbsCertificate, host: &ServerName<'_>) -> bool {
    let mut extensions = fields.extensions.iter().flatten();
    let mut names = fields.subject.0.iter().flat_map(|rdn| rdn.0.iter());
    let host = host.to_str();
    !extensions.any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME)
        && names
            .any(|name| name.oid == CN && name.value.value().eq_ignore_ascii_case(host.as_bytes()))
}

fn check_dates(fields: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = fields.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        let not_after = UnixTime::since_unix_epoch(validity.not_after.to_unix_duration());
        Err(CertificateError::ExpiredContext { time: now, not_after })
    } else {
        Ok(())
    }
}
