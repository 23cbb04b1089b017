//! The numbers and hashes that the reader and whosit's writer share. Not a public interface.

pub use crate::case::{fold, same_folded};

pub const MAGIC: [u8; 8] = *b"whosit\0\n";
pub const VERSION: u32 = 1;
pub const HEADER_LEN: usize = 64;
pub const SECTION_ENTRY_LEN: usize = 16;
pub const MAX_SECTIONS: usize = 256;
pub const SLOT_LEN: usize = 8;

/// No key lies further than this from its home slot, so no file can make a lookup scan.
pub const MAX_PROBES: usize = 4096;

/// The longest name or alias, in bytes.
pub const MAX_NAME_LEN: usize = 255;

/// A reader that does not know a section with this flag must refuse logins.
pub const SECTION_CRITICAL: u32 = 1;

pub mod section {
    pub const DOMAINS: u32 = 1;
    pub const DN_PATTERNS: u32 = 2;
    pub const USERS: u32 = 3;
    pub const USER_NAMES: u32 = 4;
    pub const USER_IDS: u32 = 5;
    pub const GROUPS: u32 = 6;
    pub const GROUP_NAMES: u32 = 7;
    pub const GROUP_IDS: u32 = 8;
}

pub mod domain_flag {
    pub const IGNORE_CASE: u8 = 1;
    pub const QUALIFIED_ONLY: u8 = 2;
    pub const UNLISTED: u8 = 4;
    pub const BACKSLASH: u8 = 8;
}

pub mod note {
    pub const SHORT_NAME: u8 = 1;
    pub const ADDRESS: u8 = 2;
    pub const SOURCE_ID: u8 = 3;
    pub const DN: u8 = 4;
    pub const DISABLED: u8 = 5;
    pub const EXPIRES: u8 = 6;
}

/// Whether an id may never come from a directory: root's, and the one that means "no change" to
/// `setresuid` and `chown`.
#[inline]
pub fn is_forbidden_id(id: u32) -> bool {
    id == 0 || id == u32::MAX
}

/// The index hash of a name. It ignores case, so one probe serves every domain's case rule.
#[inline]
pub fn hash_name(name: &[u8]) -> u32 {
    let hash = if name.is_ascii() {
        fnv1a(name.iter().map(|byte| u32::from(byte.to_ascii_lowercase())))
    } else {
        fnv1a(fold(name))
    };
    mix(hash)
}

/// The index hash of a uid or gid.
#[inline]
pub fn hash_id(id: u32) -> u32 {
    mix(u64::from(id))
}

/// The check word, over the header up to the word itself and the table of sections.
pub fn hash_header(head: &[u8], table: &[u8]) -> u64 {
    fnv1a(head.iter().chain(table).map(|&byte| u32::from(byte)))
}

/// The slot at which the search for `hash` starts.
#[inline]
pub fn home_slot(hash: u32, slots: usize) -> usize {
    (u64::from(hash).wrapping_mul(slots as u64) >> 32) as usize
}

#[inline]
fn fnv1a(units: impl Iterator<Item = u32>) -> u64 {
    units.fold(0xcbf2_9ce4_8422_2325, |hash, unit| {
        (hash ^ u64::from(unit)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// Spreads keys that differ in their last bits, as consecutive ids and numbered names do.
#[inline]
fn mix(value: u64) -> u32 {
    let value = (value ^ (value >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (value >> 32) as u32
}
