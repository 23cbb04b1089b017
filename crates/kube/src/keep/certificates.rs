//! A CA and its servers' certificates. Each function gives the keys to write: none while all is well.

use std::error::Error;
use std::time::Duration;

use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::RootCertStore;
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::CertifiedKey;
use x509_cert::der::Decode;

use super::cluster::Data;

const CA_LIFE: SignedDuration = days(3650);
const SERVER_LIFE: SignedDuration = days(365);

/// How long before its end each is renewed. A CA so outlasts all that it signs.
const CA_MARGIN: SignedDuration = days(730);
const SERVER_MARGIN: SignedDuration = days(120);

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A renewal keeps the key and the name, so a pod that has yet to see it trusts the same servers.
pub(super) fn ca(found: &Data, now: Timestamp) -> Result<Data, String> {
    let renew = || -> Outcome<Data> {
        let key = found.get("ca.key").map_or_else(KeyPair::generate, KeyPair::from_pem)?;
        let certificate = ca_params(now)?.self_signed(&key)?.pem();
        Ok([("ca.crt", certificate.as_str()), ("ca.key", &key.serialize_pem())].into())
    };
    if check_ca(found, now).is_ok() {
        return Ok(Data::default());
    }
    renew().map_err(|error| format!("{error}; delete it, and a new CA is made"))
}

pub(super) fn server(found: &Data, ca: &Data, host: &str, now: Timestamp) -> Result<Data, String> {
    let is_good = |time| check_server(found, host, time).is_ok();
    if found.get("ca.crt") == ca.get("ca.crt") && is_good(now) && is_good(now + SERVER_MARGIN) {
        return Ok(Data::default());
    }
    issue(ca, host, now).map_err(|error| format!("cannot make a certificate: {error}"))
}

fn issue(ca: &Data, host: &str, now: Timestamp) -> Outcome<Data> {
    let issuer = Issuer::new(ca_params(now)?, KeyPair::from_pem(field(ca, "ca.key")?)?);
    let mut params = params("whosit server", now, SERVER_LIFE)?;
    params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok(Data::from([
        ("tls.crt", params.signed_by(&key, &issuer)?.pem().as_str()),
        ("tls.key", &key.serialize_pem()),
        ("ca.crt", field(ca, "ca.crt")?),
    ]))
}

fn ca_params(now: Timestamp) -> Outcome<CertificateParams> {
    let mut params = params("whosit CA", now, CA_LIFE)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(params)
}

fn params(name: &str, now: Timestamp, life: SignedDuration) -> Outcome<CertificateParams> {
    let midnight = |time| {
        let date = Offset::UTC.to_datetime(time);
        rcgen::date_time_ymd(date.year().into(), date.month() as u8, date.day() as u8)
    };
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(super::random::<16>()?.to_vec().into());
    // From yesterday, for machines whose clocks are behind.
    (params.not_before, params.not_after) = (midnight(now - days(1)), midnight(now + life));
    Ok(params)
}

fn check_ca(ca: &Data, now: Timestamp) -> Outcome<()> {
    check_server(&issue(ca, "trial", now)?, "trial", now)?;
    // rustls does not look at a CA's dates, and the API server does.
    let parsed = x509_cert::Certificate::from_der(&certificate(ca, "ca.crt")?)
        .map_err(|it| it.to_string())?;
    let end = parsed.tbs_certificate.validity.not_after.to_unix_duration();
    if end > since_epoch(now + CA_MARGIN)? { Ok(()) } else { Err("it ends soon".into()) }
}

/// Whether a client would accept the server at that time.
pub(super) fn check_server(server: &Data, host: &str, time: Timestamp) -> Outcome<()> {
    let (provider, mut roots) = (default_provider(), RootCertStore::empty());
    roots.add(certificate(server, "ca.crt")?)?;
    let own = certificate(server, "tls.crt")?;
    let key = PrivateKeyDer::from_pem_slice(field(server, "tls.key")?.as_bytes())?;
    CertifiedKey::from_der(vec![own.clone()], key, &provider)?;
    let (own, time) = (ParsedCertificate::try_from(&own)?, since_epoch(time)?);
    let (time, algorithms) =
        (UnixTime::since_unix_epoch(time), provider.signature_verification_algorithms.all);
    verify_server_cert_signed_by_trust_anchor(&own, &roots, &[], time, algorithms)?;
    Ok(verify_server_name(&own, &ServerName::try_from(host)?)?)
}

fn certificate(data: &Data, key: &str) -> Outcome<CertificateDer<'static>> {
    Ok(CertificateDer::from_pem_slice(field(data, key)?.as_bytes())?)
}

fn field<'a>(data: &'a Data, key: &str) -> Outcome<&'a str> {
    Ok(data.get(key).ok_or_else(|| format!("there is no `{key}`"))?)
}

fn since_epoch(time: Timestamp) -> Outcome<Duration> {
    Ok(time.as_duration().try_into()?)
}

pub(super) const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}
