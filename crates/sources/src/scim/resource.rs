//! What one User or Group comes to, by the paths of the settings.

use compact_str::CompactString;
use serde_json::Value;
use whosit_directory::{Lacks, Map, Origin, PrivateGroups, Rules, User, UserEntry};

use super::page::text;
use super::path::{ScimPath, attribute};
use super::settings::ScimSettings;
use crate::entry;
use crate::mapper::stored_id;

pub(super) struct Person {
    pub(super) name: Option<CompactString>,
    pub(super) keys: Vec<String>,
    /// It has no DN yet.
    pub(super) account: Result<UserEntry, String>,
}

pub(super) struct Team {
    pub(super) name: Option<CompactString>,
    pub(super) id: Box<[u8]>,
    pub(super) gid: Result<Option<u32>, String>,
    /// Each one's id, and its kind if the server says.
    pub(super) members: Vec<(String, Option<Map>)>,
    pub(super) member_names: Vec<CompactString>,
}

impl ScimSettings {
    pub(super) fn person(&self, id: &str, user: &Value, rules: &Rules) -> Person {
        let name = first_text(Some(&self.user_name), user).map(|name| self.short(&name));
        let keys = texts(self.ssh_key.as_ref(), user);
        // One attribute often holds a whole authorized_keys.
        let keys = keys.iter().flat_map(|it| it.lines()).map(str::trim).filter(|it| !it.is_empty());
        let account = name.clone().ok_or_else(|| missing(&self.user_name)).and_then(|name| {
            let (uid, gid, lacks) = self.ids(user, rules)?;
            let field =
                |path: &Option<_>| first_text(path.as_ref(), user).unwrap_or_default().into();
            let user = User {
                name,
                uid,
                gid,
                gecos: if self.gecos.is_some() { field(&self.gecos) } else { full_name(user) },
                home: field(&self.home),
                shell: field(&self.shell),
                origin: Origin { dn: "".into(), id: stored_id(id.as_bytes()) },
                disabled: attribute(user, "active").is_some_and(|it| !is_true(it)),
                ..User::default()
            };
            Ok(UserEntry { user, lacks, ..UserEntry::default() })
        });
        Person { name, keys: keys.map(Into::into).collect(), account }
    }

    pub(super) fn team(&self, id: &str, mut group: Value) -> Team {
        let mut members = Vec::new();
        let mut attributes = group.as_object_mut().into_iter().flatten();
        let list = attributes.find(|(key, _)| key.eq_ignore_ascii_case("members"));
        if let Some((_, Value::Array(list))) = list {
            let member = |it: &Value| Some((text(attribute(it, "value").unwrap_or(it))?, kind(it)));
            members.extend(list.iter().filter_map(member));
            // A group's name must not be taken for a user's.
            list.retain(|it| kind(it) != Some(Map::Group));
        }
        if self.member_names.is_some() {
            members.retain(|(_, kind)| *kind == Some(Map::Group));
        }
        let member_names = texts(self.member_names.as_ref(), &group);
        Team {
            name: first_text(Some(&self.group_name), &group).map(Into::into),
            id: stored_id(id.as_bytes()),
            gid: number(self.group_gid.as_ref(), &self.group_gid_fallbacks, &group),
            members,
            member_names: member_names.iter().map(|name| self.short(name)).collect(),
        }
    }

    fn ids(&self, user: &Value, rules: &Rules) -> Result<(u32, u32, Lacks), String> {
        let uid = number(self.uid.as_ref(), &self.uid_fallbacks, user)?;
        let gid = number(self.gid.as_ref(), &[], user)?;
        let needs_no_gid = self.gid_from_uid || rules.private_groups == PrivateGroups::All;
        match (uid, gid, &self.gid) {
            _ if rules.allocate_ids.is_some() => Ok(Lacks::of(uid, gid)),
            (None, ..) => Err(self.uid.as_ref().map_or_else(
                || "it has no number to serve as its uid; name the attribute that has one".into(),
                missing,
            )),
            (_, None, Some(path)) if !needs_no_gid => Err(missing(path)),
            _ => Ok(Lacks::of(uid, gid)),
        }
    }

    fn short(&self, name: &str) -> CompactString {
        let suffix = &self.strip_suffix;
        let parts = name.len().checked_sub(suffix.len()).and_then(|at| name.split_at_checked(at));
        parts.filter(|(_, end)| end.eq_ignore_ascii_case(suffix)).map_or(name, |it| it.0).into()
    }
}

pub(super) fn missing(path: &ScimPath) -> String {
    format!("it has no `{path}`; set that, or let the token read it")
}

fn texts(path: Option<&ScimPath>, resource: &Value) -> Vec<String> {
    let values = path.into_iter().flat_map(|path| path.values(resource));
    values.filter_map(text).map(|text| text.trim().into()).collect()
}

fn first_text(path: Option<&ScimPath>, resource: &Value) -> Option<String> {
    texts(path, resource).into_iter().next()
}

/// Anything at `path` must be one number. A fallback that is not one is passed over.
fn number(
    path: Option<&ScimPath>,
    fallbacks: &[ScimPath],
    resource: &Value,
) -> Result<Option<u32>, String> {
    let found = path.map(|path| (path, path.values(resource))).filter(|(_, it)| !it.is_empty());
    let Some((path, values)) = found else {
        return Ok(fallbacks.iter().find_map(|it| first_text(Some(it), resource)?.parse().ok()));
    };
    if values.iter().any(|it| *it != values[0]) {
        return Err(format!("it has several values of `{path}`; keep one"));
    }
    let value = text(values[0]).unwrap_or_else(|| values[0].to_string());
    entry::id(&format!("`{path}`"), value.as_bytes()).map(Some)
}

fn full_name(user: &Value) -> CompactString {
    let of = |object: Option<&Value>, name| {
        attribute(object?, name).and_then(text).filter(|it| !it.trim().is_empty())
    };
    let name = attribute(user, "name");
    let parts = || {
        let parts = ["givenName", "familyName"].into_iter().filter_map(|part| of(name, part));
        parts.reduce(|given, family| format!("{given} {family}"))
    };
    let full = of(name, "formatted").or_else(parts).or_else(|| of(Some(user), "displayName"));
    full.unwrap_or_default().into()
}

/// Some servers write a boolean as text.
fn is_true(value: &Value) -> bool {
    *value == true
        || *value == 1
        || value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("true"))
}

fn kind(member: &Value) -> Option<Map> {
    let said = |name| attribute(member, name).and_then(Value::as_str);
    let word = said("type").or_else(|| said("$ref")?.rsplit('/').nth(1))?;
    match word.to_ascii_lowercase().trim_end_matches('s') {
        "user" => Some(Map::User),
        "group" => Some(Map::Group),
        _ => None,
    }
}
