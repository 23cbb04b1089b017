//! What a running SSSD answers.

use whosit_deliver::host::{Host, Key, Services};
use whosit_directory::Map;

/// SSSD's uid or gid for `name`. An SSSD that is not running may also give `None`.
pub(crate) fn sssd_id(map: Map, name: &str) -> anyhow::Result<Option<u32>> {
    let services = Services::named("sss")?;
    let (host, keys) = (Host::new(&services), [Key::Name(name)]);
    Ok(match map {
        Map::User => host.users(&keys)?.pop().flatten().map(|user| user.uid),
        Map::Group => host.groups(&keys)?.pop().flatten().map(|group| group.gid),
    })
}
