//! What differs in the netgroups and the automount maps of two snapshots.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use whosit_snapshot::Error;
use whosit_snapshot::format::section;

use super::{Automount, Netgroup, stored};
use crate::diff::{Change, Difference, Field, Subject};
use crate::layout::Layout;

pub(crate) fn differences(files: &[Layout<'_>; 2]) -> Result<Vec<Difference>, Error> {
    let differs = |kind| {
        let [old, new] = files.each_ref().map(|it| &it.file[it.section(kind)]);
        old != new
    };
    let mut all = Vec::new();
    if differs(section::NETGROUPS) {
        let [old, new] = files.each_ref().map(|it| stored::netgroups(&it.snapshot));
        all.extend(unequal(&old?, &new?, |a, b| a.name.cmp(&b.name)).map(netgroup));
    }
    if differs(section::AUTOMOUNTS) {
        let [old, new] = files.each_ref().map(|it| stored::automounts(&it.snapshot));
        all.extend(unequal(&old?, &new?, Automount::order).map(automount));
    }
    Ok(all)
}

/// The newer entry unless it was removed, and both sides.
type Pair<'a, T> = (&'a T, [Option<&'a T>; 2]);

/// Both lists are in `order`.
pub(crate) fn unequal<'a, T: PartialEq>(
    old: &'a [T],
    new: &'a [T],
    order: impl Fn(&T, &T) -> Ordering,
) -> impl Iterator<Item = Pair<'a, T>> {
    let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
    let pairs = std::iter::from_fn(move || {
        let order = old.peek().zip(new.peek()).map_or(Ordering::Equal, |(a, b)| order(a, b));
        let sides = [old.next_if(|_| order.is_le()), new.next_if(|_| order.is_ge())];
        Some((sides[1].or(sides[0])?, sides))
    });
    pairs.filter(|(_, [old, new])| old != new)
}

fn netgroup((group, sides): Pair<'_, Netgroup>) -> Difference {
    let [old, new] =
        sides.map(|it| BTreeSet::from_iter(it.into_iter().flat_map(Netgroup::members)));
    Difference {
        gained: new.difference(&old).cloned().collect(),
        lost: old.difference(&new).cloned().collect(),
        ..bare(Subject::Netgroup, group.name.to_string(), sides)
    }
}

fn automount((entry, sides): Pair<'_, Automount>) -> Difference {
    let mut difference = bare(Subject::Automount, entry.title(), sides);
    if let [Some(old), Some(new)] = sides {
        let both =
            [("options", &old.options, &new.options), ("location", &old.location, &new.location)];
        for (field, from, to) in both.into_iter().filter(|(_, from, to)| from != to) {
            difference.fields.push(Field { field, from: from.to_string(), to: to.to_string() });
        }
    }
    difference
}

fn bare<T>(map: Subject, name: String, sides: [Option<&T>; 2]) -> Difference {
    let change = match sides {
        [None, _] => Change::Added,
        [_, None] => Change::Removed,
        _ => Change::Changed,
    };
    Difference::bare(map, change, name)
}
