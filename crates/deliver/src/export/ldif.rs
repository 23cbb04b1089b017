//! RFC 2307 entries that a server with the stock nis.schema accepts.
//!
//! That schema allows only ASCII in gecos, homeDirectory, loginShell and memberUid.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use icu_normalizer::ComposingNormalizerBorrowed;
use whosit_directory::dn;

use super::{Export, warning};
use crate::text;

/// The entry under which everything is exported.
#[derive(Clone, Debug)]
pub struct Base {
    dn: String,
    class: &'static str,
    attribute: &'static str,
    value: String,
}

const BASE_CLASSES: [(&str, &str); 6] = [
    ("dc", "domain"),
    ("o", "organization"),
    ("ou", "organizationalUnit"),
    ("cn", "organizationalRole"),
    ("c", "country"),
    ("l", "locality"),
];

impl FromStr for Base {
    type Err = &'static str;

    fn from_str(dn: &str) -> Result<Self, Self::Err> {
        const NO_DN: &str = "it is not a DN such as dc=example,dc=org";
        let (first, rest) = dn.split_once('=').filter(|_| dn::is_valid(dn)).ok_or(NO_DN)?;
        let (attribute, class) = (BASE_CLASSES.into_iter())
            .find(|(attribute, _)| attribute.eq_ignore_ascii_case(first.trim()))
            .ok_or("it must begin with dc=, o=, ou=, cn=, c= or l=")?;
        Ok(Self { dn: dn.trim().into(), class, attribute, value: first_value(rest).ok_or(NO_DN)? })
    }
}

impl Export<'_> {
    pub fn ldif(&self, base: &Base, out: &mut impl Write) -> io::Result<Vec<String>> {
        write_all(out, &[("dn", &base.dn), (CLASS, base.class), (base.attribute, &base.value)])?;
        let [mut people, mut groups] = ["People", "Groups"].map(|name| Folder::new(name, base));
        for Folder { dn, name, .. } in [&people, &groups] {
            write_all(out, &[("\ndn", dn), (CLASS, "organizationalUnit"), ("ou", name)])?;
        }

        let (mut dns, mut without_path) = (Vec::new(), Vec::new());
        for user in &self.users {
            let [name, gecos, home, shell] =
                [user.name, user.gecos, user.home, user.shell].map(text);
            dns.push(people.begin(out, "uid", &name)?);
            write_all(out, &[(CLASS, "account"), (CLASS, "posixAccount")])?;
            // Clients fall back on cn where there is no gecos.
            write(out, "cn", if gecos.trim().is_empty() { &name } else { &gecos })?;
            writeln!(out, "uidNumber: {}\ngidNumber: {}", user.uid, user.gid)?;
            write(out, "homeDirectory", if home.is_ascii() { &home } else { "" })?;
            for (attribute, value) in [("gecos", &gecos), ("loginShell", &shell)] {
                if value.is_ascii() && !value.is_empty() {
                    write(out, attribute, value)?;
                }
            }
            without_path.extend((!home.is_ascii() || !shell.is_ascii()).then_some(name));
        }

        let mut by_dn = BTreeSet::new();
        for (name, gid) in &self.groups {
            groups.begin(out, "cn", name)?;
            let (plain, accented): (Vec<usize>, Vec<_>) =
                self.members(*gid).iter().partition(|&&place| self.users[place].name.is_ascii());
            write(out, CLASS, "posixGroup")?;
            if !accented.is_empty() {
                write(out, CLASS, "extensibleObject")?;
            }
            writeln!(out, "gidNumber: {gid}")?;
            plain.iter().try_for_each(|&it| write(out, "memberUid", &text(self.users[it].name)))?;
            accented.iter().try_for_each(|&place| write(out, "member", &dns[place]))?;
            by_dn.extend(accented.iter().map(|&place| text(self.users[place].name)));
        }

        let warnings = [
            warning(
                "a home or shell must be ASCII in RFC 2307, and is left empty for",
                without_path,
            ),
            warning(
                "memberUid must be ASCII, so these users are in `member`, which an RFC 2307 client \
                 does not read",
                by_dn,
            ),
        ];
        Ok(self.group_warnings.iter().cloned().chain(warnings.into_iter().flatten()).collect())
    }
}

const CLASS: &str = "objectClass";

struct Folder {
    name: &'static str,
    dn: String,
    /// How often each name has been used, as a server compares names.
    uses: HashMap<String, usize>,
}

impl Folder {
    fn new(name: &'static str, base: &Base) -> Self {
        Self { name, dn: format!("ou={name},{}", base.dn), uses: HashMap::new() }
    }

    /// Starts an entry, and returns its DN. `Bob` and `bob` are one name to a server, so the second
    /// gets a number beside it.
    fn begin(&mut self, out: &mut impl Write, attribute: &str, name: &str) -> io::Result<String> {
        let folded = ComposingNormalizerBorrowed::new_nfkc().normalize(name).to_lowercase();
        let uses = self.uses.entry(folded.split_whitespace().collect::<Vec<_>>().join(" "));
        let number = Some(*uses.and_modify(|uses| *uses += 1).or_insert(1)).filter(|&it| it > 1);
        let second = number.map(|number| format!("+description={number}")).unwrap_or_default();
        let dn = format!("{attribute}={}{second},{}", escaped(name), self.dn);
        write_all(out, &[("\ndn", &dn), (attribute, name)])?;
        number.map_or(Ok(()), |number| writeln!(out, "description: {number}"))?;
        Ok(dn)
    }
}

/// RFC 4514. A served name has no control character, no `#` first and no space at either end.
fn escaped(name: &str) -> String {
    let escape = |c: char| r#""+,;<=>\"#.contains(c).then_some('\\').into_iter().chain([c]);
    name.chars().flat_map(escape).collect()
}

/// The value that `rest` of a DN starts with, without its escapes.
fn first_value(rest: &str) -> Option<String> {
    let (mut bytes, mut value) = (rest.bytes(), Vec::new());
    let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
    while let Some(byte) = bytes.next().filter(|&byte| byte != b',') {
        value.push(match byte {
            b'+' => return None,
            b'\\' => match bytes.next().map(|next| (next, digit(next)))? {
                (_, Some(high)) => high << 4 | digit(bytes.next()?)?,
                (next, None) => next,
            },
            plain => plain,
        });
    }
    Some(String::from_utf8(value).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

fn write_all(out: &mut impl Write, lines: &[(&str, &str)]) -> io::Result<()> {
    lines.iter().try_for_each(|(attribute, value)| write(out, attribute, value))
}

/// RFC 2849 wants base64 for all but plain ASCII.
fn write(out: &mut impl Write, attribute: &str, value: &str) -> io::Result<()> {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !value.starts_with([' ', ':', '<'])
        && !value.ends_with(' ');
    if is_plain {
        writeln!(out, "{attribute}: {value}")
    } else {
        writeln!(out, "{attribute}:: {}", BASE64_STANDARD.encode(value))
    }
}
