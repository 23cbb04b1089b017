//! Properties of the reader of a store's head.

use std::sync::LazyLock;

use whosit_net::SigningKey;

use super::head::{Folder, Head};

static KEY: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::generate().unwrap().0);

pub(crate) fn store_head(input: &[u8]) -> bool {
    assert!(Head::open(input, Some(&[KEY.public()])).is_err(), "this key has not signed it");
    let Ok(head) = Head::open(input, None) else { return false };
    let sealed = head.seal(None);
    assert_eq!(Head::open(&sealed, None).unwrap().seal(None), sealed);
    for folder in [Folder::Snapshots, Folder::Deltas, Folder::Shadows, Folder::Ledgers] {
        for name in head.names_in(folder) {
            let rest = name.strip_prefix(folder.name()).and_then(|it| it.strip_prefix('/'));
            let is_plain = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
            assert!(rest.unwrap().bytes().all(is_plain), "{name} could leave its folder");
            assert!(folder.parse(&name).is_none_or(|(epoch, _)| epoch == head.epoch));
        }
    }
    true
}

pub(crate) fn heads() -> [String; 1] {
    let link = r#"{"number":7,"sha256":"0123456789abcdef01","bytes":9}"#;
    let (time, key) = ("2026-01-02T03:04:05Z", "A".repeat(43));
    [format!(
        r#"{{"format":1,"store_id":"s","epoch":1,"revision":9,"generation":7,"digest":"ab","bytes":9,"users":2,"groups":1,"memberships":2,"created":"{time}","source_read":"{time}","holds":0,"full":{link},"step":{link},"shadow":{{"link":{link},"tag":"cd"}},"ledger":{link}}}
[{{"key":"ed25519:{key}=","signature":"AAAA"}}]
"#
    )]
}
