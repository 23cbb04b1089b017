//! The names and uids of the machine's own users, to whom the directory may give no password, key or
//! token.

use std::collections::HashMap;

use whosit_login::local::Account;
use whosit_snapshot::User;

/// It reads a line as a login does, so a malformed one still claims its name.
#[derive(Default)]
pub struct Reserved {
    uids: HashMap<Vec<u8>, Option<u32>>,
    names: HashMap<u32, Vec<u8>>,
}

impl Reserved {
    /// As for libc, the first entry counts.
    pub fn parse(passwd: &[u8]) -> Self {
        let mut accounts = Self::default();
        for Account { name, uid } in passwd.rsplit(|&byte| byte == b'\n').filter_map(Account::parse)
        {
            accounts.uids.insert(name.into(), uid);
            accounts.names.extend(uid.map(|uid| (uid, name.into())));
        }
        accounts
    }

    /// Whether a different account has her name or uid. An entry with both is she herself, as in a
    /// rendered passwd file.
    pub fn clash_with(&self, user: &User<'_>) -> bool {
        self.is_anothers(user.name, user)
            || self.names.get(&user.uid).is_some_and(|name| name != user.name)
    }

    /// Whether an account with a uid other than hers has `name`.
    pub fn is_anothers(&self, name: &[u8], user: &User<'_>) -> bool {
        self.uids.get(name).is_some_and(|&uid| uid != Some(user.uid))
    }
}
