//! Active Directory sends at most 1,500 values of an attribute at a time, as `member;range=0-1499`.
//! The client asks for `member;range=1500-*`, and so on, until a part's range ends in `*`.

use whosit_directory::limits::MAX_USERS;

use crate::entry::Entry;

/// An attribute, and the number of its first value that has not come yet, if any.
pub(super) struct Rest {
    attribute: String,
    from: Option<usize>,
}

pub(super) fn has_range(entry: &Entry<'_>) -> bool {
    entry.attributes.iter().any(|(name, _)| split(name).is_some())
}

/// Gives each ranged attribute its plain name. `None` if a range is not a first part.
pub(super) fn take_ranges(entry: &mut Entry<'_>) -> Option<Vec<Rest>> {
    let mut rests = Vec::new();
    for (name, values) in &mut entry.attributes {
        if let Some((attribute, range)) = split(name) {
            let attribute = attribute.to_owned();
            rests.push(Rest { from: next(range, 0, values.len())?, attribute: attribute.clone() });
            *name = attribute.into();
        }
    }
    Some(rests)
}

impl Rest {
    pub(super) fn request(&self) -> Option<String> {
        Some(format!("{};range={}-*", self.attribute, self.from?))
    }

    /// Moves the values of `part` to `entry`. `None` if they are not the ones asked for, as when
    /// the group has shrunk in between.
    pub(super) fn add<'a>(self, part: Entry<'a>, entry: &mut Entry<'a>) -> Option<Self> {
        part.attributes.into_iter().find_map(|(name, values)| {
            let (_, range) =
                split(&name).filter(|(name, _)| name.eq_ignore_ascii_case(&self.attribute))?;
            let from = next(range, self.from?, values.len())?;
            entry.attributes.push((self.attribute.clone().into(), values));
            Some(Self { attribute: self.attribute.clone(), from })
        })
    }
}

fn split(name: &str) -> Option<(&str, &str)> {
    let (attribute, option) = name.split_once(';')?;
    let (key, range) = option.split_once('=')?;
    key.eq_ignore_ascii_case("range").then_some((attribute, range))
}

/// Where the part after this one starts. The outer `None` is for a range that does not start at
/// `expected`, or does not cover exactly `count` values.
fn next(range: &str, expected: usize, count: usize) -> Option<Option<usize>> {
    let (first, last) = range.split_once('-')?;
    if first.parse() != Ok(expected) {
        return None;
    }
    if last == "*" {
        return Some(None);
    }
    let next = expected + count;
    (count > 0 && next <= MAX_USERS && last.parse() == Ok(next - 1)).then_some(Some(next))
}
