//! The `[source.scim]` table of whosit.toml: what to ask a server, and which attribute holds what.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::path::ScimPath;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScimSettings {
    /// Below the source's URL.
    pub users_endpoint: String,
    pub groups_endpoint: String,
    /// A query, such as `filter=active eq true&count=50`, with or without its percent-encoding.
    /// One that has `cursor` asks for paging by cursors.
    pub users_parameters: String,
    pub groups_parameters: String,
    /// Of one listing.
    pub max_pages: NonZeroU32,

    pub user_name: ScimPath,
    /// Is taken off the end of a user's name, such as `@example.org`.
    pub strip_suffix: String,
    pub uid: Option<ScimPath>,
    /// For a user with nothing at `uid`: the first of these that holds a number.
    pub uid_fallbacks: Vec<ScimPath>,
    pub gid: Option<ScimPath>,
    /// A user with nothing at `gid` gets the number of her uid.
    pub gid_from_uid: bool,
    /// Without it: `name.formatted`, else the given and the family name, else `displayName`.
    pub gecos: Option<ScimPath>,
    pub home: Option<ScimPath>,
    pub shell: Option<ScimPath>,
    pub ssh_key: Option<ScimPath>,

    pub group_name: ScimPath,
    pub group_gid: Option<ScimPath>,
    pub group_gid_fallbacks: Vec<ScimPath>,
    /// Where a group has its members' user names. Without it, `members` are found by their ids.
    pub member_names: Option<ScimPath>,

    pub shadow: ScimShadow,
}

/// SCIM has no password ageing, so the shadow map gives these to everyone. All are in days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScimShadow {
    pub last_change: Option<i64>,
    pub min: Option<i64>,
    pub max: Option<i64>,
    pub warn: Option<i64>,
    pub inactive: Option<i64>,
    pub expire: Option<i64>,
    pub flag: Option<i64>,
}

impl Default for ScimSettings {
    fn default() -> Self {
        Self {
            users_endpoint: "Users".into(),
            groups_endpoint: "Groups".into(),
            users_parameters: String::new(),
            groups_parameters: String::new(),
            max_pages: const { NonZeroU32::new(10_000).unwrap() },
            user_name: ScimPath::known("userName"),
            strip_suffix: String::new(),
            uid: None,
            uid_fallbacks: Vec::new(),
            gid: None,
            gid_from_uid: false,
            gecos: None,
            home: None,
            shell: None,
            ssh_key: None,
            group_name: ScimPath::known("displayName"),
            group_gid: None,
            group_gid_fallbacks: Vec::new(),
            member_names: None,
            shadow: ScimShadow::default(),
        }
    }
}

impl ScimSettings {
    /// The defaults of nsscache's SCIM source, which finds ids where it is told of none.
    pub fn of_nsscache() -> Self {
        let employee = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User/employeeNumber";
        Self {
            uid_fallbacks: ["id", "externalId", employee].map(ScimPath::known).into(),
            gid_from_uid: true,
            group_gid_fallbacks: ["id", "externalId"].map(ScimPath::known).into(),
            ..Self::default()
        }
    }
}
