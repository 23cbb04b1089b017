//! Properties of the readers of a store's objects.

use whosit_directory::{Directory, patch};

use crate::fleet::fuzzing::{heads, store_head};
use crate::step::{Step, claimed_digest};

whosit_fuzzing::targets! {
    store_head: heads(),
    store_step: [step()],
}

fn store_step(input: &[u8]) -> bool {
    let Some(step) = Step::parse(input.to_vec()) else { return false };
    let base = Directory::default().to_snapshot().unwrap();
    _ = step.backward(&base);
    let Ok(file) = step.forward(&base) else { return false };
    assert!(whosit_directory::verify(&file).is_ok() && file.len() as u64 <= step.header.to.bytes);
    assert_eq!(claimed_digest(&file), Some(step.header.to.digest));
    true
}

fn step() -> Vec<u8> {
    let file = Directory::default().to_snapshot().unwrap();
    let (digest, patch) = (claimed_digest(&file), patch::make(&file, &file).unwrap());
    let end =
        |at: u64| serde_json::json!({"generation": at, "digest": digest, "bytes": file.len()});
    let tally = serde_json::json!({"added": 0, "removed": 0, "changed": 0});
    let header = serde_json::json!({
        "log": {
            "generation": 2, "created": "2026-01-02T03:04:05Z", "action": "sync", "detail": "",
            "users": tally, "groups": tally, "holds": 0,
        },
        "from": end(1), "to": end(2), "forward_len": 0,
    });
    Step::new(serde_json::from_value(header).unwrap(), [patch.clone(), patch]).bytes
}
