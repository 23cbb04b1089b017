//! Ed25519 keys, with which a publisher signs and a follower verifies.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::pki_types::pem::PemObject;
use zeroize::Zeroizing;

use crate::{FileError, Secret, read_small, read_text, tidy_pem};

const PREFIX: &str = "ed25519:";

pub struct SigningKey(Ed25519KeyPair);

impl SigningKey {
    /// A new key, and its file's text: PKCS #8 in PEM, as `openssl genpkey` writes it.
    pub fn generate() -> Option<(Self, Secret)> {
        let pair = Ed25519KeyPair::generate().ok()?;
        let text = Zeroizing::new(BASE64_STANDARD.encode(pair.to_pkcs8v1().ok()?));
        let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", *text);
        Some((Self(pair), Secret::new(pem)))
    }

    pub fn read(path: &Path) -> Result<Self, FileError> {
        let pem = tidy_pem(&read_small(path, "signing key")?);
        let der = PrivatePkcs8KeyDer::from_pem_slice(&pem).ok().map(Zeroizing::new);
        let pair = der.and_then(|der| Ed25519KeyPair::from_pkcs8(der.secret_pkcs8_der()).ok());
        pair.map(Self).ok_or_else(|| {
            let problem = if pem.starts_with(PREFIX.as_bytes()) {
                "this is the public key; name the private one, which has no `.pub`"
            } else {
                "not an Ed25519 private key in PEM; make one with `whosit keygen`"
            };
            FileError::new(path, problem)
        })
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().as_ref().to_vec())
    }

    /// In Base64.
    pub fn sign(&self, message: &[u8]) -> String {
        BASE64_STANDARD.encode(self.0.sign(message))
    }
}

/// Written as `ed25519:` and its 32 bytes in Base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey(Vec<u8>);

impl PublicKey {
    /// One key to a line. Empty lines and comments are passed over.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, FileError> {
        let text = read_text(path, "file of trusted keys")?;
        let mut keys = Vec::new();
        for (line, number) in text.expose().lines().zip(1..) {
            if let Some(word) = line.split_whitespace().next().filter(|it| !it.starts_with('#')) {
                let refused = |problem| FileError::new(path, format!("line {number}: {problem}"));
                keys.push(word.parse().map_err(refused)?);
            }
        }
        if keys.is_empty() {
            return Err(FileError::new(path, "it holds no key; put the publisher's `.pub` in it"));
        }
        Ok(keys)
    }

    /// Whether `text` is meant as a key, as against the name of a file.
    pub fn is_meant(text: &str) -> bool {
        text.starts_with(PREFIX)
    }

    pub fn verifies(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, &self.0);
        BASE64_STANDARD.decode(signature).is_ok_and(|it| key.verify(message, &it).is_ok())
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    /// The error never quotes the text, which may be a private key in the wrong place.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bytes = text.strip_prefix(PREFIX).and_then(|it| BASE64_STANDARD.decode(it).ok());
        bytes.filter(|it| it.len() == 32).map(Self).ok_or(
            "not a public key, which is `ed25519:` and 44 characters; copy the line that `whosit \
             keygen` printed, and wrote to the `.pub` file",
        )
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64_STANDARD.encode(&self.0))
    }
}
