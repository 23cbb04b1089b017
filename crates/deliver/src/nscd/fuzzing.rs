//! Properties of the reader of nscd's requests.

use super::wire::{Absence, MAX_REQUEST_LEN, Reply, Request, Unanswerable};

pub(crate) fn nscd_request(input: &[u8]) -> bool {
    let parsed = Request::parse(input);
    let waits = |len| matches!(Request::parse(&input[..len]), Err(Unanswerable::Incomplete));
    assert!(input.len() < MAX_REQUEST_LEN || !waits(MAX_REQUEST_LEN), "a buffer would overflow");
    let Ok(request) = parsed else { return false };
    // However the bytes arrive, it is the same request.
    let first = (0..=input.len()).find(|&len| !waits(len)).unwrap();
    assert_eq!(format!("{:?}", Request::parse(&input[..first])), format!("{parsed:?}"));
    for absence in [Absence::NotFound, Absence::Failed, Absence::Declined] {
        let mut reply = Reply::default();
        reply.absent(request, absence);
        assert!((1..64).contains(&reply.0.len()));
    }
    true
}

pub(crate) fn requests() -> [Vec<u8>; 4] {
    [(0, "alice\0"), (3, "2001\0"), (15, "bob\0"), (20, "nodes\0\x01n1\0\0\x01\0")].map(
        |(kind, key)| {
            [[2, kind, key.len() as u32].map(u32::to_ne_bytes).as_flattened(), key.as_bytes()]
                .concat()
        },
    )
}
