//! An issuer's public keys. Each checks only the algorithms of its own type.

use jsonwebtoken::DecodingKey;
use serde_json::Value;

use super::jwt::Jwt;
use super::refusal::{Cause, Refusal, quoted};

/// A token without a key id is tried against each.
const MAX_KEYS: usize = 100;

#[derive(Default)]
pub(super) struct KeySet(Vec<PublicKey>);

struct PublicKey {
    id: Option<String>,
    algorithms: Vec<&'static str>,
    key: DecodingKey,
    source: Value,
}

impl KeySet {
    /// Keys for encryption, shared secrets and unknown types are passed over.
    pub(super) fn parse(text: &[u8]) -> Result<Self, String> {
        let set: Value = serde_json::from_slice(text).unwrap_or_default();
        let keys = set["keys"].as_array().ok_or("it is not a JSON Web Key Set")?;
        if keys.len() > MAX_KEYS {
            return Err(format!("it has more than {MAX_KEYS} keys; publish only those in use"));
        }
        Ok(Self(keys.iter().filter_map(PublicKey::parse).collect()))
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the key that the token names is here.
    pub(super) fn knows(&self, jwt: &Jwt<'_>) -> bool {
        self.named(jwt).next().is_some()
    }

    pub(super) fn verify(&self, jwt: &Jwt<'_>) -> Result<(), Refusal> {
        if !self.knows(jwt) {
            let id = quoted(jwt.key_id.as_deref().unwrap_or_default());
            return Err(Cause::UnknownKey.because(format!("the issuer has no signing key {id}")));
        }
        let fits = |key: &&PublicKey| key.algorithms.contains(&jwt.algorithm.as_str());
        let mut fitting = self.named(jwt).filter(fits).peekable();
        let (Some(_), Ok(algorithm)) = (fitting.peek(), jwt.algorithm.parse()) else {
            let algorithm = quoted(&jwt.algorithm);
            return Err(Cause::Algorithm
                .because(format!("the algorithm {algorithm} does not fit the issuer's key")));
        };
        let has_signed = |key: &PublicKey| {
            jsonwebtoken::crypto::verify(jwt.signature, jwt.signed.as_bytes(), &key.key, algorithm)
                .unwrap_or(false)
        };
        if !fitting.any(has_signed) {
            return Err(Cause::Signature.because("the token's signature is not the issuer's"));
        }
        Ok(())
    }

    fn named(&self, jwt: &Jwt<'_>) -> impl Iterator<Item = &PublicKey> {
        self.0.iter().filter(|key| jwt.key_id.is_none() || key.id.is_none() || key.id == jwt.key_id)
    }
}

impl PartialEq for KeySet {
    /// Some issuers shuffle their keys.
    fn eq(&self, other: &Self) -> bool {
        let is_within =
            |a: &Self, b: &Self| a.0.iter().all(|key| b.0.iter().any(|it| it.source == key.source));
        is_within(self, other) && is_within(other, self)
    }
}

impl PublicKey {
    fn parse(jwk: &Value) -> Option<Self> {
        let text = |name: &str| jwk[name].as_str();
        // Some issuers pad their numbers, against the standard.
        let number = |name| Some(text(name)?.trim_end_matches('='));
        let point = || Some(DecodingKey::from_ec_components(number("x")?, number("y")?));
        let may_verify = text("use").is_none_or(|it| it == "sig")
            && jwk["key_ops"].as_array().is_none_or(|ops| ops.iter().any(|it| it == "verify"));
        let (mut algorithms, key) = match (text("kty").filter(|_| may_verify)?, text("crv")) {
            ("RSA", _) => (
                vec!["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
                DecodingKey::from_rsa_components(number("n")?, number("e")?),
            ),
            ("EC", Some("P-256")) => (vec!["ES256"], point()?),
            ("EC", Some("P-384")) => (vec!["ES384"], point()?),
            ("OKP", Some("Ed25519")) => {
                (vec!["EdDSA"], DecodingKey::from_ed_components(number("x")?))
            }
            _ => return None,
        };
        algorithms.retain(|&it| text("alg").is_none_or(|only| only == it));
        Some(Self {
            id: text("kid").map(Into::into),
            algorithms,
            key: key.ok()?,
            source: jwk.clone(),
        })
    }
}
