//! Entries as named fields, as nsscache keeps them in S3 and Consul, and S3's JSON array of them.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use whosit_directory::{Entries, GroupEntry, MapName, Shadow, User, UserEntry};

use crate::Error;
use crate::entry::id;
use crate::flat::{self, Added, Tally};

#[derive(Default, Deserialize)]
pub(super) struct Record {
    #[serde(rename = "Key")]
    pub(super) name: String,
    #[serde(rename = "Value")]
    pub(super) fields: Map<String, Value>,
}

pub(super) fn read(
    map: MapName,
    file: &str,
    text: &str,
    entries: &mut Entries,
) -> Result<Tally, Error> {
    let mut tally = Tally::new(map, file);
    for_each_item(file, text, |record: Option<Record>, line| {
        let malformed = || r#"it is not {"Key": NAME, "Value": {FIELDS}}; correct it"#.to_owned();
        let added = record.as_ref().ok_or_else(malformed);
        let added = added.and_then(|record| record.add(map, (file, line), entries));
        tally.note(added, (line, record.as_ref().map(|it| it.name.as_bytes())), entries)
    })?;
    Ok(tally)
}

/// Gives `take` each item of a JSON array, or `None` for one of another shape, with its line.
pub(super) fn for_each_item<T: DeserializeOwned>(
    file: &str,
    text: &str,
    mut take: impl FnMut(Option<T>, u32) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut counted, mut line, mut stopped) = (0, 1u32, None);
    let items = Items(|item: &str| {
        let start = item.as_ptr().addr() - text.as_ptr().addr();
        line = line.saturating_add(text[counted..start].matches('\n').count() as u32);
        counted = start;
        stopped = take(serde_json::from_str(item).ok(), line).err();
        stopped.is_none()
    });
    let mut json = serde_json::Deserializer::from_str(text);
    json.deserialize_seq(items).and_then(|()| json.end()).map_err(|error| {
        let cause = if error.is_data() { "it is no array".into() } else { error.to_string() };
        let problem = format!("the JSON is cut short or malformed ({cause}); check the file");
        stopped.unwrap_or_else(|| Error::at(format!("{file}:{}", error.line()), problem))
    })
}

/// Shows the text of each item to a function, for as long as that wants more.
struct Items<F>(F);

impl<'de, F: FnMut(&'de str) -> bool> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<&RawValue>()? {
            if !self.0(item.get()) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

impl Record {
    pub(super) fn add(&self, map: MapName, place: (&str, u32), entries: &mut Entries) -> Added {
        let (name, line) = (&self.name[..], place.1);
        Ok(match map {
            MapName::Passwd => {
                entries.add_user(UserEntry { user: self.user()?, line, ..UserEntry::default() })
            }
            MapName::Group => {
                let (gid, members) =
                    (Some(self.id("gid")?), self.text("members")?.unwrap_or_default());
                let member_names = entries.member_names(members.lines());
                let name = name.into();
                entries.add_group(GroupEntry {
                    name,
                    gid,
                    line,
                    member_names,
                    ..GroupEntry::default()
                })
            }
            MapName::Shadow => entries.add_shadow(place, name, self.shadow()?),
            MapName::Sshkey => {
                let keys = flat::keys(&self.text("sshPublicKey")?.unwrap_or_default())?;
                keys.iter().try_for_each(|key| entries.add_key(place, name, key))
            }
            MapName::Netgroup | MapName::Automount => {
                return Err("that map has no form in JSON; write its usual lines".into());
            }
        })
    }

    fn user(&self) -> Result<User, String> {
        let name = &self.name;
        Ok(User {
            name: name.into(),
            uid: self.id("uid")?,
            gid: self.id("gid")?,
            gecos: self.text("comment")?.unwrap_or_default().into(),
            home: self.text("home")?.unwrap_or_else(|| format!("/home/{name}").into()).into(),
            shell: self.text("shell")?.unwrap_or("/bin/bash".into()).into(),
            ..User::default()
        })
    }

    fn shadow(&self) -> Result<Shadow, String> {
        let days = |field| flat::days(field, self.text(field)?.unwrap_or_default().as_bytes());
        Ok(Shadow {
            hash: self.text("passwd")?.as_deref().map(Into::into).unwrap_or_default(),
            last_change: days("lstchg")?,
            min: days("min")?,
            max: days("max")?,
            warn: days("warn")?,
            inactive: days("inact")?,
            expire: days("expire")?,
            flag: None,
        })
    }

    fn id(&self, field: &str) -> Result<u32, String> {
        id(
            field,
            self.text(field)?.ok_or_else(|| format!("it has no {field}; add one"))?.as_bytes(),
        )
    }

    /// A number counts as its digits, and a list of strings as their lines.
    fn text(&self, field: &str) -> Result<Option<Cow<'_, str>>, String> {
        let text = match self.fields.get(field) {
            None | Some(Value::Null) => return Ok(None),
            Some(Value::String(text)) => Some(text.trim().into()),
            Some(Value::Number(number)) => Some(number.to_string().into()),
            Some(Value::Array(items)) => {
                let lines: Option<Vec<_>> = items.iter().map(Value::as_str).collect();
                lines.map(|lines| lines.join("\n").into())
            }
            Some(_) => None,
        };
        text.map(Some)
            .ok_or_else(|| format!("its {field} is neither text nor a number; correct it"))
    }
}
