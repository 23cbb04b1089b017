//! Sizes beyond which whosit refuses a directory. `docs/limits.md` lists them.

pub use whosit_snapshot::format::MAX_NAME_LEN;

use crate::maps::MapName;

pub const MAX_USERS: usize = 5_000_000;
pub const MAX_GROUPS: usize = 5_000_000;
pub const MAX_MEMBERSHIPS: usize = 100_000_000;
pub const MAX_SOURCES: usize = 256;

/// Entries of each of shadow, sshkey, netgroup and automount.
pub const MAX_MAP_ENTRIES: usize = 5_000_000;

/// One user's SSH keys: how many, the bytes of one, and the bytes of all.
pub const MAX_KEYS: usize = 1000;
pub const MAX_KEY_LEN: usize = 16 << 10;
pub const MAX_KEYS_LEN: usize = 512 << 10;

pub const MAX_HASH_LEN: usize = 512;

/// Domains, and further blocks of their RIDs, that one sync gives slices to.
pub const MAX_BLOCKS: usize = 2000;

/// Bytes in a gecos, a home, a shell, a DN or a source id.
pub const MAX_TEXT_LEN: usize = 4096;

/// The values of one user's host rule: how many, and the bytes of one.
pub const MAX_HOSTS: usize = 1000;
pub const MAX_HOST_LEN: usize = 256;

/// Other names of one entry.
pub const MAX_ALIASES: usize = 256;

/// Names of one LDAP netgroup. Each is served with a copy of all the members.
pub const MAX_NETGROUP_NAMES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("more than {MAX_USERS} users, which is whosit's limit; narrow the search base")]
    Users,
    #[error("more than {MAX_GROUPS} groups, which is whosit's limit; narrow the search base")]
    Groups,
    #[error(
        "more than {MAX_MEMBERSHIPS} memberships, nested ones included, which is whosit's limit; \
         narrow the groups' search base or lower `nesting`"
    )]
    Memberships,
    #[error("more than {MAX_MAP_ENTRIES} {0} entries, which is whosit's limit; narrow the source")]
    Map(MapName),
    #[error("more than {MAX_SOURCES} sources, which is whosit's limit; merge some of them")]
    Sources,
    #[error(
        "the SIDs need more than {MAX_BLOCKS} slices, which is whosit's limit; raise `range_size` \
         (sssd.conf: ldap_idmap_range_size)"
    )]
    Blocks,
    #[error("the snapshot would exceed 4 GiB, which is whosit's limit; narrow the search base")]
    Snapshot,
    #[error(
        "thousands of entries share one id, or one name but for case, which is more than the \
         index can hold; give them their own"
    )]
    Collisions,
}
