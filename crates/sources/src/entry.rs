//! One LDAP entry, from a server or from LDIF.

use std::borrow::Cow;

use compact_str::CompactString;
use jiff::Timestamp;
use jiff::fmt::strtime;

#[derive(Debug, Default)]
pub(crate) struct Entry<'a> {
    pub(crate) dn: String,
    /// The line in an LDIF file, or 0.
    pub(crate) line: u32,
    /// An attribute may come more than once.
    pub(crate) attributes: Vec<Attribute<'a>>,
}

/// A name and its values.
type Attribute<'a> = (Cow<'a, str>, Vec<Cow<'a, [u8]>>);

impl Entry<'_> {
    pub(crate) fn into_owned(self) -> Entry<'static> {
        let own = |(name, values): Attribute<'_>| {
            (
                name.into_owned().into(),
                values.into_iter().map(|it| it.into_owned().into()).collect(),
            )
        };
        Entry {
            dn: self.dn,
            line: self.line,
            attributes: self.attributes.into_iter().map(own).collect(),
        }
    }

    pub(crate) fn values<'a>(&'a self, attribute: &'a str) -> impl Iterator<Item = &'a [u8]> {
        let matching =
            self.attributes.iter().filter(|(name, _)| name.eq_ignore_ascii_case(attribute));
        matching.flat_map(|(_, values)| values).map(|value| &**value)
    }

    /// The values that are UTF-8.
    pub(crate) fn texts<'a>(&'a self, attribute: &'a str) -> impl Iterator<Item = &'a str> {
        self.values(attribute).filter_map(|value| std::str::from_utf8(value).ok())
    }

    pub(crate) fn has(&self, attribute: &str, wanted: &str) -> bool {
        self.values(attribute).any(|value| value.eq_ignore_ascii_case(wanted.as_bytes()))
    }

    /// The first value, or nothing.
    pub(crate) fn text(&self, attribute: &str) -> Result<CompactString, String> {
        utf8(attribute, self.values(attribute).next().unwrap_or_default()).map(Into::into)
    }

    pub(crate) fn integer(&self, attribute: &str) -> Option<i64> {
        self.texts(attribute).next()?.trim().parse().ok()
    }

    pub(crate) fn id(&self, attribute: &str) -> Result<Option<u32>, String> {
        let mut values = self.values(attribute);
        let Some(value) = values.next() else { return Ok(None) };
        if values.any(|other| other != value) {
            return Err(format!("it has several values of {attribute}; keep one"));
        }
        id(attribute, value).map(Some)
    }
}

pub(crate) fn utf8<'a>(what: &str, value: &'a [u8]) -> Result<&'a str, String> {
    std::str::from_utf8(value).map_err(|_| format!("its {what} is not UTF-8; store it as UTF-8"))
}

pub(crate) fn id(what: &str, value: &[u8]) -> Result<u32, String> {
    let text = String::from_utf8_lossy(value.trim_ascii());
    text.parse().map_err(|_| {
        format!("its {what} `{text:.40}` is not a number from 1 to 4294967294; correct it")
    })
}

/// A GeneralizedTime (RFC 4517), which may end after the hour or the minute. A fraction is dropped.
/// The last day of 9999, which sites write for "never", gives [`Timestamp::MAX`].
pub(crate) fn time(value: &[u8]) -> Option<Timestamp> {
    let text = str::from_utf8(value).ok()?;
    let (clock, zone) = text.split_at(text.find(['Z', '+', '-'])?);
    let clock = clock.split(['.', ',']).next().filter(|it| [10, 12, 14].contains(&it.len()))?;
    let zone = if zone == "Z" { "+00" } else { zone };
    let time = strtime::parse("%Y%m%d%H%M%S%z", format!("{clock:0<14}{zone:0<5}")).ok()?;
    Some(time.offset()?.to_timestamp(time.to_datetime().ok()?).unwrap_or(Timestamp::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_read_in_each_form_that_servers_write() {
        let noon = "2030-01-02T12:00:00Z".parse().ok();
        let forms = ["20300102120000Z", "20300102120000.0Z", "203001021200Z", "2030010213+01"];
        for text in forms.into_iter().chain(["20300102063000,25-0530"]) {
            assert_eq!(time(text.as_bytes()), noon, "{text}");
        }
        assert_eq!(time(b"99991231235959Z"), Some(Timestamp::MAX));
        for text in ["", "Z", "20300102Z", "20300102120000", "20301302120000Z", "20300230120000Z"] {
            assert_eq!(time(text.as_bytes()), None, "{text}");
        }
    }
}
