//! Properties of the readers of tokens and key sets.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::jwks::KeySet;
use super::jwt::Jwt;

/// A line each for a header and claims, which are encoded here, a signature, and a key set.
pub(crate) fn token(input: &[u8]) -> bool {
    const NOW: u64 = 1_800_000_000;
    _ = Jwt::parse(&String::from_utf8_lossy(input));
    let parts = Vec::from_iter(input.splitn(4, |&byte| byte == b'\n'));
    let [header, claims, signature, keys] = parts[..] else { return false };
    let token = [header, claims, signature].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it)).join(".");
    let Ok(jwt) = Jwt::parse(&token) else { return false };
    assert!(jwt.check_times(NOW).ok().is_none_or(|expires| expires > NOW));
    _ = (jwt.is_for(&["slurm".into()]), jwt.text("/a/0"));
    // The fuzzer picks the keys too, and could pick one that every signature fits.
    KeySet::parse(keys).is_ok_and(|keys| {
        assert!(keys.verify(&jwt).is_err() || keys.knows(&jwt) && !jwt.algorithm.starts_with("HS"));
        keys.len() > 0
    })
}

pub(crate) const TOKENS: [&str; 2] = [
    r#"{"alg":"RS256","kid":"a","typ":"JWT"}
{"exp":1900000000,"nbf":1.7e9,"aud":["slurm"],"a":["b"]}
signature
{"keys":[{"kty":"RSA","kid":"a","use":"sig","n":"AQAB","e":"AQAB"}]}"#,
    r#"{"alg":"ES256"}
{"exp":1,"aud":"slurm"}
signature
{"keys":[{"kty":"EC","crv":"P-256","x":"AQAB","y":"AQAB","key_ops":["verify"]},
{"kty":"OKP","crv":"Ed25519","alg":"EdDSA","x":"AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="}]}"#,
];
