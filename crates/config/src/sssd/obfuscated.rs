//! Undoes `sss_obfuscate`, which stores the key next to the ciphertext.

use aws_lc_rs::cipher::{AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// The value is base64 of: a 16-bit method (0), the ciphertext's 16-bit length, a 32-byte key, a
/// 16-byte IV, AES-256-CBC of the password and a NUL, and the bytes 0 1 2 3.
pub(super) fn reveal(value: &str) -> Option<String> {
    let bytes = STANDARD.decode(value).ok()?;
    let rest = bytes.strip_prefix(&[0, 0])?.strip_suffix(&[0, 1, 2, 3])?;
    let (_length, rest) = rest.split_first_chunk::<2>()?;
    let (key, rest) = rest.split_first_chunk::<32>()?;
    let (iv, ciphertext) = rest.split_first_chunk::<16>()?;

    let key =
        PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(&AES_256, key).ok()?).ok()?;
    let mut text = ciphertext.to_vec();
    let text = key.decrypt(&mut text, DecryptionContext::Iv128(iv.into())).ok()?;
    String::from_utf8(text.strip_suffix(&[0])?.to_vec())
        .ok()
        .filter(|password| !password.is_empty())
}
