//! Patterns for homes and for qualified names, in SSSD's notation.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

/// A home directory such as `/home/%d/%u`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HomeTemplate(String);

/// What the letters of a [`HomeTemplate`] stand for.
pub(crate) struct HomeFields<'a> {
    pub(crate) name: &'a str,
    pub(crate) uid: u32,
    pub(crate) domain: &'a str,
    pub(crate) flat_name: &'a str,
    pub(crate) principal: Option<&'a str>,
    pub(crate) home: &'a str,
}

impl HomeTemplate {
    pub(crate) fn expand(&self, fields: &HomeFields<'_>) -> Result<String, String> {
        let mut home = String::new();
        let mut rest = self.0.chars();
        while let Some(character) = rest.next() {
            if character != '%' {
                home.push(character);
                continue;
            }
            match rest.next() {
                Some('u') => home.push_str(fields.name),
                Some('U') => _ = write!(home, "{}", fields.uid),
                Some('d') => home.push_str(fields.domain),
                Some('F') => home.push_str(fields.flat_name),
                Some('f') => _ = write!(home, "{}@{}", fields.name, fields.domain),
                Some('l') => home.extend(fields.name.chars().next()),
                Some('o') => home.push_str(fields.home),
                Some('h') => home.push_str(&fields.home.to_lowercase()),
                Some('P') => match fields.principal {
                    Some(principal) if !principal.contains('/') => home.push_str(principal),
                    _ => return Err("the home needs %P; give the entry a plain UPN".into()),
                },
                _ => home.push('%'),
            }
        }
        Ok(home)
    }
}

impl TryFrom<String> for HomeTemplate {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut rest = text.chars();
        while rest.any(|character| character == '%') {
            match rest.next() {
                Some('u' | 'U' | 'd' | 'F' | 'f' | 'l' | 'o' | 'h' | 'P' | '%') => {}
                other => {
                    return Err(format!(
                        "`%{}` means nothing in a home; use %u, %U, %d, %F, %f, %l, %o, %h, %P or %%",
                        String::from_iter(other)
                    ));
                }
            }
        }
        crate::text::check_path("home", &text)?;
        Ok(Self(text))
    }
}

impl From<HomeTemplate> for String {
    fn from(template: HomeTemplate) -> Self {
        template.0
    }
}

/// How a qualified name is printed: `%1$s` is the name, `%2$s` the domain, `%3$s` its flat name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NameFormat(String);

impl NameFormat {
    /// The user's own text goes in last, so that it is never read as part of the format.
    pub(crate) fn expand(&self, name: &str, domain: &str, flat_name: &str) -> String {
        let around = self.0.split("%1$s");
        let around = around.map(|text| text.replace("%2$s", domain).replace("%3$s", flat_name));
        around.collect::<Vec<_>>().join(name)
    }
}

impl Default for NameFormat {
    fn default() -> Self {
        Self("%1$s@%2$s".into())
    }
}

impl TryFrom<String> for NameFormat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let format = Self(text);
        if !format.0.contains("%1$s") || format.expand("", "", "").contains('%') {
            return Err(
                "a name format needs %1$s (the name), and may have only %2$s (the domain) \
                        and %3$s (its flat name) besides"
                    .into(),
            );
        }
        Ok(format)
    }
}

impl From<NameFormat> for String {
    fn from(format: NameFormat) -> Self {
        format.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_expands_and_a_name_is_not_expanded_again() {
        let template = HomeTemplate::try_from("/%u/%U/%d/%F/%f/%l/%P%o%h/%%u".to_owned()).unwrap();
        let fields = HomeFields {
            name: "é%d",
            uid: 7,
            domain: "x.org",
            flat_name: "X",
            principal: Some("e@X"),
            home: "/H",
        };
        assert_eq!(template.expand(&fields).unwrap(), "/é%d/7/x.org/X/é%d@x.org/é/e@X/H/h/%u");
        assert_eq!(NameFormat::default().expand("%2$s", "x.org", "X"), "%2$s@x.org");
    }

    #[test]
    fn unknown_letters_are_refused() {
        assert!(HomeTemplate::try_from("/home/%x".to_owned()).unwrap_err().contains("`%x`"));
        assert!(HomeTemplate::try_from("/home/%".to_owned()).is_err());
        assert!(NameFormat::try_from("%2$s".to_owned()).is_err());
        assert!(NameFormat::try_from("%1$s%n".to_owned()).is_err());
    }
}
