//! A source of names, and its rules for matching them.

use crate::bytes::Bytes;
use crate::case::same_folded;
use crate::format::domain_flag;

/// One source of users and groups, with its rules for matching names.
#[derive(Clone, Copy, Debug)]
pub struct Domain<'a> {
    flags: u8,
    names: Bytes<'a>,
    /// Only a login reads it.
    rest: Bytes<'a>,
}

/// What holds for the logins of all of a domain's users.
struct Terms<'a> {
    rule: &'a [u8],
    closed: &'a [u8],
    password_check: &'a [u8],
}

impl<'a> Domain<'a> {
    #[inline]
    pub(crate) fn read(section: &mut Bytes<'a>) -> Option<Self> {
        let mut entry = Bytes(section.field()?);
        Some(Self { flags: entry.u8()?, names: Bytes(entry.field()?), rest: entry })
    }

    /// What may follow the `@` of a qualified name. The domain's own name comes first.
    pub fn names(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut names = self.names;
        core::iter::from_fn(move || names.field())
    }

    /// Whether `ALICE` finds `alice`.
    #[inline]
    fn ignores_case(&self) -> bool {
        self.flags & domain_flag::IGNORE_CASE != 0
    }

    /// Whether a name is found only together with the domain's.
    #[inline]
    pub(crate) fn is_qualified_only(&self) -> bool {
        self.flags & domain_flag::QUALIFIED_ONLY != 0
    }

    /// Whether `getpwent` and `getgrent` pass over this domain.
    #[inline]
    pub fn is_unlisted(&self) -> bool {
        self.flags & domain_flag::UNLISTED != 0
    }

    /// Whether `DOMAIN\name` is understood as well as `name@domain`.
    fn takes_backslash(&self) -> bool {
        self.flags & domain_flag::BACKSLASH != 0
    }

    /// The rule that decided who may log in, as text for an administrator, if one was applied.
    pub fn access_rule(&self) -> Option<&'a [u8]> {
        Some(self.terms()?.rule)
    }

    /// Why nobody may log in.
    pub fn closed(&self) -> Option<&'a [u8]> {
        Some(self.terms()?.closed).filter(|reason| !reason.is_empty())
    }

    /// Where whosit checks these users' passwords. It is empty if nowhere.
    pub fn password_check(&self) -> &'a [u8] {
        self.terms().map_or(&[], |terms| terms.password_check)
    }

    /// The rules as stored.
    pub fn flags(&self) -> u8 {
        self.flags
    }

    fn terms(&self) -> Option<Terms<'a>> {
        let mut rest = self.rest;
        Some(Terms { rule: rest.field()?, closed: rest.field()?, password_check: rest.field()? })
    }

    #[inline]
    pub(crate) fn same_name(&self, stored: &[u8], key: &[u8]) -> bool {
        if self.ignores_case() { same_folded(stored, key) } else { stored == key }
    }

    /// The name in `key`, if `key` is qualified with this domain.
    pub(crate) fn unqualify<'k>(&self, key: &'k [u8]) -> Option<&'k [u8]> {
        let is_ours = |qualifier: &[u8]| self.names().any(|name| same_folded(name, qualifier));
        let around = |at: usize| Some((key.get(..at)?, key.get(at + 1..)?));
        if self.takes_backslash()
            && let Some((domain, name)) = key.iter().position(|&b| b == b'\\').and_then(around)
            && is_ours(domain)
        {
            return Some(name);
        }
        let (name, domain) = around(key.iter().rposition(|&byte| byte == b'@')?)?;
        is_ours(domain).then_some(name)
    }
}
