//! Asks for StartTLS (RFC 4511, section 4.14).
//!
//! The library can ask too, but its errors do not say whether the server had agreed, and on that
//! depends whether plain text is still allowed.

use ldap3::asn1::parse_tag;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::failure::{Failure, code};

/// Message 1: an extended request that holds only its OID.
const REQUEST: &[u8] = b"\x30\x1d\x02\x01\x01\x77\x18\x80\x161.3.6.1.4.1.1466.20037";
const SEQUENCE: u8 = 0x30;
const EXTENDED_RESPONSE: u64 = 24;
const MAX_REPLY_LEN: usize = 2048;

/// What servers answer when they have no certificate.
const NOT_OFFERED: [u32; 3] = [code::PROTOCOL_ERROR, code::UNAVAILABLE, code::UNWILLING];

/// Returns whether the server agreed, and now waits for the handshake.
pub(super) async fn ask(stream: &mut TcpStream) -> Result<bool, Failure> {
    stream.write_all(REQUEST).await.map_err(|_| Failure::not_ldap())?;
    // Byte by byte, as what follows the reply belongs to TLS.
    let mut reply = Vec::new();
    while parse_tag(&reply).is_err_and(|error| error.is_incomplete()) {
        reply.push(stream.read_u8().await.map_err(|_| Failure::not_ldap())?);
        if reply[0] != SEQUENCE || reply.len() > MAX_REPLY_LEN {
            return Err(Failure::malformed());
        }
    }
    match result_code(&reply).ok_or_else(Failure::malformed)? {
        code::SUCCESS => Ok(true),
        code if NOT_OFFERED.contains(&code) => Ok(false),
        code => Err(Failure::new(format!(
            "the server refused StartTLS (LDAP result {code}); see its log"
        ))),
    }
}

fn result_code(reply: &[u8]) -> Option<u32> {
    let response = parse_tag(reply).ok()?.1.expect_constructed()?.into_iter().nth(1)?;
    let fields = response.match_id(EXTENDED_RESPONSE)?.expect_constructed()?;
    let [code] = fields.into_iter().next()?.expect_primitive()?.try_into().ok()?;
    Some(code.into())
}
