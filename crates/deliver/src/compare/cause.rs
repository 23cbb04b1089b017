//! Why the two sides most likely differ, and what to do about it.

use serde::Serialize;

/// The gravest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    ShiftedIds,
    OtherId,
    LocalAccount,
    SharedUid,
    LeftOut,
    OnlyOnHost,
    UserNotOnHost,
    GroupNotOnHost,
    MoreGroupsOnHost,
    FewerGroupsOnHost,
    Spelling,
    OtherText,
}

impl Cause {
    pub fn title(self) -> &'static str {
        match self {
            Self::ShiftedIds => "Ids are shifted by whole ranges",
            Self::OtherId => "Ids differ",
            Self::LocalAccount => "A local account has the same name or id",
            Self::SharedUid => "Two users share a uid",
            Self::LeftOut => "The sync left out what the host serves",
            Self::OnlyOnHost => "Only the host has the entry",
            Self::UserNotOnHost => "The host does not find the user",
            Self::GroupNotOnHost => "The host does not find the group",
            Self::MoreGroupsOnHost => "The host grants more groups",
            Self::FewerGroupsOnHost => "The host grants fewer groups",
            Self::Spelling => "Names are spelled differently",
            Self::OtherText => "Home, shell or gecos differ",
        }
    }

    /// The likely cause, and the cure.
    pub fn advice(self) -> &'static [&'static str] {
        match self {
            Self::ShiftedIds => &[
                "SSSD keeps its slice table in its cache, where it overrides sssd.conf.",
                "Files are owned by the host's ids: keep that cache, and run `whosit sync --learn-ids`.",
            ],
            Self::OtherId => &[
                "The id has changed since one side read it, or sss_override or a view replaces it.",
                "Look for a held change in `whosit status`, and see `sss_override user-find`.",
            ],
            Self::LocalAccount => &[
                "The machine's own accounts answer first, with SSSD and with whosit alike.",
                "Remove or rename the local one, or compare with `--service sss`.",
            ],
            Self::SharedUid => &[
                "SSSD names whichever was looked up last, and whosit always the same one.",
                "Give each user a uid of their own.",
            ],
            Self::LeftOut => &["Correct the entry as its reason says, and run `whosit sync`."],
            Self::OnlyOnHost => &[
                "It is newer than the snapshot, outside whosit's sources, or lingers in SSSD's cache.",
                "Run `whosit sync` with the host's sssd.conf, and `sss_cache -E`.",
            ],
            Self::UserNotOnHost => &[
                "SSSD timed out or filters the user, or the user has gone since the last sync.",
                "Run `whosit sync` with the host's sssd.conf, and compare this user again.",
            ],
            Self::GroupNotOnHost => &[
                "SSSD cannot find a small group that holds an AD contact, and times out on large ones.",
                "Set `ldap_ignore_unreadable_references = true`, or raise SSSD's time-outs.",
            ],
            Self::MoreGroupsOnHost => &[
                "Once SSSD has cached nested groups it grants them beyond its nesting limit, even after",
                "`sss_cache -E`. To keep that access, raise `ldap_group_nesting_level` (`nesting`).",
                "If the membership has just changed, run `whosit sync` and `sss_cache -E`.",
            ],
            Self::FewerGroupsOnHost => &[
                "The membership has changed since one side read it, or whosit's nesting limit is higher.",
                "Run `whosit sync` with the host's sssd.conf, and `sss_cache -E`.",
            ],
            Self::Spelling => &[
                "The rules for case, spaces or qualified names are not the same, or the entry was renamed.",
                "Check `case_sensitive`, `override_space` and `full_name_format`.",
            ],
            Self::OtherText => &[
                "The entry has changed since one side read it, or the overrides are not the same.",
                "Run `whosit sync` with the host's sssd.conf, and `sss_cache -E`.",
            ],
        }
    }
}
