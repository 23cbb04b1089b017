//! The file beside a snapshot that holds its users' password hashes, and that only root can read.

use crate::bytes::Bytes;
use crate::format::section;
use crate::header::{Header, Section};
use crate::index::Index;
use crate::maps::Table;
use crate::{Access, Error, Snapshot, User};

const SECONDS_IN_A_DAY: u64 = 86_400;
const NO_PASSWORD: &[u8] = b"*";

/// The shadow map of one generation.
#[derive(Clone, Copy, Default)]
pub struct Shadows<'a>(Table<'a>);

/// The fields of shadow(5) after the name. An empty one is `None`, which is not the same as 0.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shadow<'a> {
    /// What crypt(3) takes. It is never empty.
    pub hash: &'a [u8],
    /// The last change, the least and the greatest age, the days of warning and of grace, the day
    /// of expiry, and the reserved flag: in the order of the line.
    pub numbers: [Option<i64>; 7],
}

impl<'a> Shadows<'a> {
    /// Checks the file as [`Snapshot::new`] does.
    pub fn new(file: &'a [u8]) -> Result<Self, Error> {
        let mut table = Table::default();
        for section in Header::read(file)?.sections() {
            let Section { kind, bytes, .. } = section?;
            match kind {
                section::SHADOWS => table.records = bytes,
                section::SHADOW_NAMES => table.names = Index::new(bytes),
                _ => {}
            }
        }
        Ok(Self(table))
    }

    /// The entry that a login goes by, for a user of `snapshot`. Someone who is disabled or locked
    /// has no password and has expired, and an account's own expiry counts if it is the earlier.
    /// A refusal by the access rule does the same to an entry that has a password.
    pub fn of(
        &self,
        snapshot: &Snapshot<'_>,
        user: &User<'_>,
    ) -> Result<Option<Shadow<'a>>, Error> {
        let Some(mut shadow) = self.stored(user)? else { return Ok(None) };
        let (notes, [.., expire, _]) = (user.notes, &mut shadow.numbers);
        // Some programs take day 0 for no expiry.
        if let Some(day) = notes.expires().map(|at| (at / SECONDS_IN_A_DAY).max(1) as i64) {
            *expire = Some(expire.filter(|&own| own > 0).map_or(day, |own| own.min(day)));
        }
        // With dates alone, another module does the logins. It may judge a rule that whosit cannot.
        let is_refused =
            shadow.hash != NO_PASSWORD && matches!(snapshot.access(user), Access::Refused { .. });
        if notes.is_disabled()
            || notes.is_locked()
            || is_refused
            || snapshot.has_unknown_critical_section()
        {
            (shadow.hash, *expire) = (b"!", Some(1));
        }
        Ok(Some(shadow))
    }

    /// The entry as the source gave it. It must be this very person's, so that a file of another
    /// generation lends nobody a namesake's password.
    pub fn stored(&self, user: &User<'_>) -> Result<Option<Shadow<'a>>, Error> {
        if !user.notes.has_shadow() {
            return Ok(None);
        }
        let wanted = (user.name, user.uid, user.notes.source_id().unwrap_or_default());
        let found = self.0.find(user.name, read, |(owner, _)| *owner == wanted)?;
        Ok(Some(
            found.map_or(Shadow { hash: NO_PASSWORD, numbers: [None; 7] }, |(_, shadow)| shadow),
        ))
    }
}

/// A name, a uid and a source id.
type Owner<'a> = (&'a [u8], u32, &'a [u8]);

fn read(mut record: Bytes<'_>) -> Option<(Owner<'_>, Shadow<'_>)> {
    let owner = (record.field()?, record.u32()?, record.field()?);
    // An empty hash would let anybody in, so not even damage may give one.
    let hash = record.field().filter(|hash| hash.first().is_some_and(|&byte| byte != 0))?;
    let mut numbers = [None; 7];
    for number in &mut numbers {
        *number = record.varint()?.checked_sub(1).map(i64::from);
    }
    Some((owner, Shadow { hash, numbers }))
}

impl core::fmt::Debug for Shadows<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Shadows").finish_non_exhaustive()
    }
}

impl core::fmt::Debug for Shadow<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Shadow").field("numbers", &self.numbers).finish_non_exhaustive()
    }
}
