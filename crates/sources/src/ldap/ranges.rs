//! Active Directory sends at most 1,500 values of an attribute at a time, as `member;range=0-1499`.
//! The client asks for the rest, until a part's range ends in `*`.
//!
//! A removal between two requests moves the later values down, and one of them would be missed. So
//! each part is asked to start with the last value of the one before: `member;range=1499-*`.

use whosit_directory::limits::MAX_USERS;

use crate::entry::Entry;

/// An attribute, and if more is to come, the number and content of its last value so far.
pub(super) struct Rest {
    attribute: String,
    last: Option<(usize, Vec<u8>)>,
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
            rests.push(Rest { last: last(range, 0, values)?, attribute: attribute.clone() });
            *name = attribute.into();
        }
    }
    Some(rests)
}

impl Rest {
    pub(super) fn request(&self) -> Option<String> {
        Some(format!("{};range={}-*", self.attribute, self.last.as_ref()?.0))
    }

    /// Moves the values of `part` to `entry`. `None` if they are not the ones asked for, as when
    /// the group has shrunk in between.
    pub(super) fn add<'a>(self, part: Entry<'a>, entry: &mut Entry<'a>) -> Option<Self> {
        let (number, value) = self.last?;
        part.attributes.into_iter().find_map(|(name, mut values)| {
            let (_, range) =
                split(&name).filter(|(name, _)| name.eq_ignore_ascii_case(&self.attribute))?;
            let last = last(range, number, &values)?;
            // A part with nothing new, and more to come, would be asked for again and again.
            if **values.first()? != *value || (values.len() == 1 && last.is_some()) {
                return None;
            }
            values.remove(0);
            entry.attributes.push((self.attribute.clone().into(), values));
            Some(Self { attribute: self.attribute.clone(), last })
        })
    }
}

fn split(name: &str) -> Option<(&str, &str)> {
    let (attribute, option) = name.split_once(';')?;
    let (key, range) = option.split_once('=')?;
    key.eq_ignore_ascii_case("range").then_some((attribute, range))
}

/// The last value of a part and its number, unless the part is the final one. The outer `None` is
/// for a range that does not start at `expected`, or does not cover exactly `values`.
fn last(
    range: &str,
    expected: usize,
    values: &[impl AsRef<[u8]>],
) -> Option<Option<(usize, Vec<u8>)>> {
    let (first, last) = range.split_once('-')?;
    if first.parse() != Ok(expected) {
        return None;
    }
    if last == "*" {
        return Some(None);
    }
    let value = values.last()?.as_ref().to_vec();
    let number = expected + values.len() - 1;
    (number < MAX_USERS && last.parse() == Ok(number)).then_some(Some((number, value)))
}
