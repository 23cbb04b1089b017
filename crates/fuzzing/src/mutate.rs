//! Small random changes, which leave most of a sample as it was.

use fastrand::Rng;

pub(crate) fn one_of(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = samples[random.usize(..samples.len())].clone();
    for _ in 0..random.usize(1..=3) {
        change(&mut input, &samples[random.usize(..samples.len())], random);
    }
    input
}

fn change(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let at = random.usize(..=input.len());
    let end = input.len().min(at + random.usize(1..=16));
    let token = TOKENS[random.usize(..TOKENS.len())];
    let (place, new) = match random.u8(..10) {
        0 => (at..input.len(), Vec::new()),
        1 => (at..end, Vec::new()),
        2 => (at..at, input[at..end].repeat(random.usize(1..=40))),
        3 => (at..at, token.to_vec()),
        4 => (at..input.len().min(at + token.len()), token.to_vec()),
        5 => (line_at(input, at), Vec::new()),
        6 => {
            let (start, from) = (line_at(input, at).start, random.usize(..=other.len()));
            (start..start, other[line_at(other, from)].to_vec())
        }
        // These keep the length, and so the offsets of a binary format.
        _ => return input.get_mut(at).map_or((), |byte| *byte ^= 1 << random.u8(..8)),
    };
    input.splice(place, new);
}

fn line_at(text: &[u8], at: usize) -> std::ops::Range<usize> {
    let start = text[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    start..text[at..].iter().position(|&byte| byte == b'\n').map_or(text.len(), |len| at + len + 1)
}

#[rustfmt::skip]
const TOKENS: &[&[u8]] = &[
    b"\0", b"\n", b"\r", b"\r\n", b"\t", b" ", b"\\", b"\\\n", b"\"", b"#", b":", b",", b"=", b"%",
    b"[", b"]", b"(", b")", b"{", b"}", b"-1", b"0", b"4294967295", b"9223372036854775807",
    b"99999999999999999999", b"\0\0\0\0", b"\xff\xff\xff\xff", b"\x7f", b"\x80", b"\xc3\xa9",
    b"\xef\xbb\xbf", b"\xf0\x9f\x99\x82", b"\x1b[", b"root",
];
