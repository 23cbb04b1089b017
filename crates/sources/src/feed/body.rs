//! Unpacks what a server has sent, by its content.

use std::borrow::Cow;
use std::io::{self, Read};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;

use crate::lines::decode_text;

/// Of one file, packed or not.
pub(super) const MAX_LEN: u64 = 2 << 30;

/// Real maps shrink to between a fifth and a fiftieth. Past the first bytes, what grows more than
/// this is refused, long before it fills the memory.
const MAX_RATIO: u64 = 200;
const ANY_RATIO_LEN: u64 = 32 << 20;

#[derive(Clone, Copy)]
pub(super) enum Packing {
    Gzip,
    Bzip2,
}

impl Packing {
    pub(super) fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..]
            | [b'B', b'Z', b'h', b'1'..=b'9', 0x17, ..] => Some(Self::Bzip2),
            _ => None,
        }
    }
}

/// A packed file may be packed again for its journey.
pub(super) fn unpack(sent: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let mut bytes = Cow::from(sent);
    for _ in 0..2 {
        let used = |rest: &[u8]| (bytes.len() - rest.len()).min(sent.len());
        let unpacked = match Packing::of(&bytes) {
            None => break,
            Some(Packing::Gzip) => {
                drain("gzip", MultiGzDecoder::new(&*bytes), |it| used(it.get_ref()))
            }
            Some(Packing::Bzip2) => {
                drain("bzip2", MultiBzDecoder::new(&*bytes), |it| used(it.get_ref()))
            }
        };
        bytes = unpacked?.into();
    }
    Ok(bytes)
}

/// `used` tells how many of the bytes that were sent `decoder` has taken.
fn drain<R: Read>(
    kind: &str,
    mut decoder: R,
    used: impl Fn(&R) -> usize,
) -> Result<Vec<u8>, String> {
    let damaged = |error: io::Error| {
        format!("the {kind} data is cut short or damaged ({error}); check the file on the server")
    };
    // A piece is kept only once it is known to fit, or the last would double the room taken.
    let (mut bytes, mut piece) = (Vec::new(), Vec::new());
    while decoder.by_ref().take(1 << 20).read_to_end(&mut piece).map_err(damaged)? > 0 {
        let len = (bytes.len() + piece.len()) as u64;
        if len > ANY_RATIO_LEN + MAX_RATIO * used(&decoder) as u64 {
            return Err(format!(
                "it unpacks to more than {MAX_RATIO} times its size, which is whosit's limit; if \
                 it is the right file, send it unpacked"
            ));
        }
        if len > MAX_LEN {
            return Err("it unpacks to more than 2 GiB, which is whosit's limit; serve less".into());
        }
        bytes.append(&mut piece);
    }
    Ok(bytes)
}

/// The text, however it was saved, if it starts as a JSON array does and no map's line can.
pub(super) fn json_array(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let mark = encoding_rs::Encoding::for_bom(bytes);
    let first = bytes[mark.map_or(0, |(_, len)| len)..].iter().find(|byte| **byte > b' ');
    (first == Some(&b'[')).then(|| match mark {
        Some((encoding, _)) => encoding.decode_with_bom_removal(bytes).0,
        None => decode_text(bytes),
    })
}
