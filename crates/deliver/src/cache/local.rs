//! The machine's own accounts, to which the directory may give no password and no key.

use std::collections::HashSet;
use std::path::Path;

use whosit_snapshot::User;

use crate::{Error, read_if_there, text};

#[derive(Default)]
pub struct LocalAccounts {
    names: HashSet<String>,
    uids: HashSet<u32>,
    both: HashSet<(String, u32)>,
}

impl LocalAccounts {
    pub fn read() -> Result<Self, Error> {
        let mut local = Self::default();
        for line in text(&read_if_there(Path::new("/etc/passwd"))?).lines() {
            let mut fields = line.trim_start().split(':');
            if let (Some(name), Some(Ok(uid))) = (fields.next(), fields.nth(1).map(str::parse))
                && !name.starts_with('#')
            {
                local.names.insert(name.into());
                local.uids.insert(uid);
                local.both.insert((name.into(), uid));
            }
        }
        Ok(local)
    }

    /// Whether a different account has the user's name or uid.
    pub(super) fn clash_with(&self, user: &User<'_>) -> bool {
        let name = text(user.name);
        (self.names.contains(&*name) || self.uids.contains(&user.uid))
            && !self.both.contains(&(name.into_owned(), user.uid))
    }
}
