//! Properties of the reader of keytabs.

use super::keytab::{named, principals, ranked};

pub(crate) fn keytab(file: &[u8]) -> bool {
    let Some(all) = principals(file) else { return false };
    for principal in all.iter().take(4) {
        assert_eq!(named(&all, &principal.to_string(), None).first(), Some(&principal));
    }
    assert_eq!(ranked(&all, "a.x.org", Some("R")).len(), all.len());
    !all.is_empty()
}
