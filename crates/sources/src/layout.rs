//! Where a directory keeps its users and groups, and under which attributes.

use serde::{Deserialize, Serialize};
use whosit_directory::Map;

use crate::access::AccessLayout;
use crate::base::Base;
use crate::map_layouts::MapLayouts;
use crate::mapper::NsscacheRules;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    pub schema: Schema,
    /// For users and groups that have no bases of their own. If empty, the server is asked.
    pub bases: Vec<Base>,
    pub users: UserLayout,
    pub groups: GroupLayout,
    pub maps: MapLayouts,
    pub access: AccessLayout,
    pub trusts: Trusts,
    /// The FreeIPA host whose ID view would apply. By default, this machine.
    pub ipa_host: Option<String>,
    pub nsscache: Option<NsscacheRules>,
}

/// Whether to look for other domains that an Active Directory or FreeIPA domain trusts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trusts {
    #[default]
    Check,
    Ignore,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schema {
    /// The next two at once.
    #[default]
    Auto,
    /// Members are names, in `memberUid`.
    Rfc2307,
    /// Members are DNs, in `member`, and may be groups.
    Rfc2307bis,
    /// Active Directory.
    Ad,
    /// FreeIPA.
    Ipa,
}

/// The `[source.users]` table of whosit.toml. What is unset follows from the schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UserLayout {
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub base: Vec<Base>,
    pub class: Option<Attribute>,
    pub name: Option<Attribute>,
    pub uid: Option<Attribute>,
    pub gid: Option<Attribute>,
    pub gecos: Option<Attribute>,
    pub full_name: Option<Attribute>,
    pub home: Option<Attribute>,
    pub shell: Option<Attribute>,
    pub email: Option<Attribute>,
    pub principal: Option<Attribute>,
    pub unique_id: Option<Attribute>,
    pub expires: Option<Attribute>,
    pub sid: Option<Attribute>,
    pub primary_group: Option<Attribute>,
    pub account_control: Option<Attribute>,
    pub ssh_key: Option<Attribute>,
}

/// The `[source.groups]` table of whosit.toml.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupLayout {
    #[serde(with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub base: Vec<Base>,
    pub class: Option<Attribute>,
    pub other_class: Option<Attribute>,
    pub name: Option<Attribute>,
    pub gid: Option<Attribute>,
    pub member: Option<Attribute>,
    pub unique_id: Option<Attribute>,
    pub sid: Option<Attribute>,
    pub group_type: Option<Attribute>,
}

impl Layout {
    pub fn user_bases(&self) -> &[Base] {
        if self.users.base.is_empty() { &self.bases } else { &self.users.base }
    }

    pub fn group_bases(&self) -> &[Base] {
        if self.groups.base.is_empty() { &self.bases } else { &self.groups.base }
    }

    /// Whether every search for `map` has a filter of the site's.
    pub(crate) fn has_filters(&self, map: Map) -> bool {
        let bases = if map == Map::User { self.user_bases() } else { self.group_bases() };
        !bases.is_empty() && bases.iter().all(Base::has_filter)
    }
}

/// The name of an attribute or an object class. It is safe to put in a filter as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Attribute(String);

impl Attribute {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn of_any_content(name: String) -> Result<Self, String> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._;".contains(&byte);
        if name.is_empty() || !name.bytes().all(allowed) {
            return Err(format!(
                "`{name}` is not the name of an attribute or a class; use letters, digits and `-`"
            ));
        }
        Ok(Self(name))
    }
}

impl TryFrom<String> for Attribute {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        // Whatever is read ends up in a file that every user can read.
        const SECRETS: [&str; 5] =
            ["userPassword", "2.5.4.35", "unicodePwd", "sambaNTPassword", "authPassword"];
        let without_options = name.split(';').next().unwrap_or_default();
        if SECRETS.iter().any(|secret| secret.eq_ignore_ascii_case(without_options)) {
            return Err(format!("`{name}` holds passwords, which never go into a snapshot"));
        }
        Self::of_any_content(name)
    }
}

impl From<Attribute> for String {
    fn from(attribute: Attribute) -> Self {
        attribute.0
    }
}

/// For a key of whosit.toml that takes a string or a list of them.
pub mod one_or_many {
    use std::marker::PhantomData;

    use serde::de::value::SeqAccessDeserializer;
    use serde::de::{self, IntoDeserializer};
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<T: Serialize, S: Serializer>(items: &[T], to: S) -> Result<S::Ok, S::Error> {
        match items {
            [one] => one.serialize(to),
            many => many.serialize(to),
        }
    }

    pub fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<T>, D::Error> {
        from.deserialize_any(Visitor(PhantomData))
    }

    /// An untagged enum would do, but it would lose the item's own error message.
    struct Visitor<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a string or a list of strings")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            T::deserialize(text.into_deserializer()).map(|one| vec![one])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_password_is_an_attribute() {
        for name in ["USERPASSWORD", "userPassword;binary", "2.5.4.35"] {
            assert!(Attribute::try_from(name.to_owned()).is_err(), "{name}");
        }
        assert!(Attribute::try_from("cn;lang-de".to_owned()).is_ok());
    }
}
