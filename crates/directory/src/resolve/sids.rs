//! What follows from entries' SIDs: their ids, and who has which primary group.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::screen::{Claim, Screen};
use crate::dn;
use crate::entries::{Entries, GroupKind};
use crate::finding::Map;
use crate::idmap::{Basis, Block, IdMapping, KeptSlices, Settled, settle};
use crate::limits::TooLarge;
use crate::sid::Sid;
use crate::trace::Trace;

/// A search of the whole domain finds the groups inside the base a second time.
pub(super) fn drop_repeats(entries: &mut Entries) {
    if entries.groups.iter().any(|group| group.is_outside) {
        let inside = entries.groups.iter().filter(|group| !group.is_outside);
        let inside: HashSet<_> = inside.map(|group| group.origin.dn.clone()).collect();
        entries.groups.retain(|group| !group.is_outside || !inside.contains(&group.origin.dn));
    }
}

/// Active Directory leaves a user out of the `member` of her primary group.
pub(super) fn join_primary_groups(entries: &mut Entries) {
    let Entries { users, groups, member_dns, .. } = entries;
    let by_sid: HashMap<_, _> =
        groups.iter().enumerate().filter_map(|(place, it)| Some((it.sid?, place))).collect();
    for entry in users {
        if let Some(&group) = entry.sids.as_ref().and_then(|it| by_sid.get(&it.primary_group?)) {
            groups[group].primary_dns.push(member_dns.add(&dn::normalize(&entry.user.origin.dn)));
        }
    }
}

/// Gives every entry its ids, and leaves out those that can have none.
pub(super) fn map_ids(
    entries: &mut Entries,
    settings: &IdMapping,
    (kept, earlier): (&mut KeptSlices, &Trace),
    screen: &mut Screen<'_>,
) -> Result<Settled, TooLarge> {
    let Entries { users, groups, trusted_domains, .. } = entries;
    let of_users = users.iter().filter_map(|user| user.sids.as_deref());
    let of_users = of_users.flat_map(|sids| [Some(sids.own), sids.primary_group]);
    let of_groups = groups.iter().filter(|it| it.kind == GroupKind::Security).map(|it| it.sid);
    let needed: BTreeSet<_> =
        of_users.chain(of_groups).flatten().map(|it| settings.block(it)).collect();
    let rivals = trusted_domains.iter().map(|&domain| Block::first_of(domain));
    let kept = kept.of(screen.naming.domain, settings, &needed);
    let mut settled = settle(settings, kept, &needed, rivals)?;
    settled.slices.retain(|&block, &mut (slice, basis)| {
        if basis != Basis::Computed || kept.contains_key(&block) {
            return true;
        }
        let Some(other) = holders(earlier, settings.ids(slice)).find(|&it| it != block) else {
            kept.insert(block, (slice, basis));
            return true;
        };
        let reason = format!(
            "{block} would get the same ids as {other} of an earlier source; run `whosit sync \
             --learn-ids` beside SSSD, or pin `slices` under [source.rules.id_mapping]"
        );
        settled.failed.insert(block, reason);
        false
    });
    let known: HashSet<_> =
        needed.iter().map(|it| it.domain).chain(trusted_domains.iter().copied()).collect();
    for pinned in settings.slices.keys().filter(|block| !known.contains(&block.domain)) {
        screen
            .warn(format!("`slices` pins {pinned}, but no entry is of that domain; check the SID"));
    }

    let id = |sid: Option<Sid>| {
        let sid = sid.ok_or("it has no SID to make an id from; let the bind DN read it")?;
        let block = settings.block(sid);
        match settled.slices.get(&block) {
            Some(&(slice, _)) => Ok(settings.id(slice, sid)),
            None => Err(settled.failed[&block].as_str()),
        }
    };
    users.retain_mut(|entry| {
        let (user, sids) = (&mut entry.user, entry.sids.as_deref());
        let ids = id(sids.map(|it| it.own))
            .and_then(|uid| Ok((uid, id(sids.and_then(|it| it.primary_group))?)));
        match ids {
            Ok(ids) => (user.uid, user.gid) = ids,
            Err(reason) => {
                screen.leave_out(Map::User, Claim::of_user(user, entry.line), reason.into())
            }
        }
        ids.is_ok()
    });
    for group in groups.iter_mut().filter(|group| group.kind == GroupKind::Security) {
        match id(group.sid) {
            Ok(gid) => group.gid = Some(gid),
            Err(reason) => screen.leave_out(Map::Group, Claim::of_group(group), reason.into()),
        }
    }
    Ok(settled)
}

/// The blocks of the sources so far that have any of these ids.
fn holders(earlier: &Trace, ids: Range<u32>) -> impl Iterator<Item = Block> {
    let tables =
        earlier.sources.iter().filter_map(|it| Some((it.id_mapping.as_ref()?, &it.slices)));
    let blocks = tables.flat_map(|(settings, slices)| {
        slices.iter().map(|(&block, it)| (block, settings.ids(it.0)))
    });
    blocks
        .filter(move |(_, own)| own.start < ids.end && ids.start < own.end)
        .map(|(block, _)| block)
}
