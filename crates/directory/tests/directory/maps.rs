use whosit_directory::{
    Automount, Directory, Entries, Finding, MapName, MapSet, Netgroup, Resolver, Rules, Shadow,
    User, UserEntry, diff, limits, patch,
};
use whosit_snapshot::{NetgroupMember, Shadows, Snapshot};

use crate::fixture::{Served, entries, text};

/// After the users and groups and a `|` come lines, parted by `;`: `k USER KEY`, `s USER HASH`,
/// `n NETGROUP MEMBERS` and `a MAP KEY VALUE`.
fn with_maps(all: &str) -> Entries {
    let (accounts, maps) = all.split_once('|').unwrap_or((all, ""));
    let mut entries = entries(accounts);
    for (number, line) in (1..).zip(maps.split(';').map(str::trim).filter(|it| !it.is_empty())) {
        let (name, rest) = line[2..].split_once(' ').unwrap_or((&line[2..], ""));
        let place = ("maps", number);
        let added = match &line[..1] {
            "k" => entries.add_key(place, name, &key(rest)),
            "s" => entries.add_shadow(place, name, shadow(rest)),
            "n" => {
                let mut group = Netgroup::new(name);
                group.add_members(rest).unwrap();
                entries.add_netgroup(place, group)
            }
            _ => {
                let (key, value) = rest.split_once(' ').unwrap_or((rest, ""));
                entries.add_automount(place, Automount::new(name, key, value))
            }
        };
        added.unwrap();
    }
    entries
}

/// A key has two words at least. [`Served::keys`] takes this type off again.
fn key(text: &str) -> String {
    if text.contains(' ') { text.into() } else { format!("t {text}") }
}

fn shadow(hash: &str) -> Shadow {
    let (last_change, min, max) = (Some(0), Some(-1), Some(99_999));
    Shadow { hash: hash.into(), last_change, min, max, ..Shadow::default() }
}

fn resolve(sources: impl IntoIterator<Item = Entries>) -> (Directory, Vec<Finding>) {
    let mut resolver = Resolver::new(None);
    for (domain, entries) in ["x.org", "y.org"].into_iter().zip(sources) {
        resolver.add(domain, &Rules::default(), entries).unwrap();
    }
    let resolved = resolver.finish();
    (resolved.directory, resolved.findings)
}

pub(crate) fn directory(all: &str) -> Directory {
    resolve([with_maps(all)]).0
}

fn served(all: &str) -> Served {
    Served::of(resolve([with_maps(all)]))
}

/// The hash that a login of `name` goes by.
pub(crate) fn hash(directory: &Directory, name: &str) -> Option<String> {
    let (file, shadows) = (directory.to_snapshot().unwrap(), directory.to_shadow_file(None));
    let (snapshot, shadows) = (Snapshot::new(&file).unwrap(), shadows.unwrap()?);
    let user = snapshot.user_by_name(name.as_bytes()).unwrap()?;
    Shadows::new(&shadows).unwrap().of(&snapshot, &user).unwrap().map(|it| text(it.hash))
}

impl Served {
    pub(crate) fn keys(&self, user: &str) -> Vec<String> {
        let keys = self.user(user).unwrap().notes.ssh_keys();
        keys.map(|key| text(key.strip_prefix(b"t ").unwrap_or(key))).collect()
    }

    pub(crate) fn netgroup(&self, name: &str) -> Option<String> {
        let members = self.snapshot().netgroup_by_name(name.as_bytes()).unwrap()?.members();
        let members = members.map(|member| match member.unwrap() {
            NetgroupMember::Triple(fields) => format!("({})", fields.map(text).join(",")),
            NetgroupMember::Nested(name) => text(name),
        });
        Some(members.collect::<Vec<_>>().join(" "))
    }

    pub(crate) fn automounts(&self) -> Vec<String> {
        let all = self.snapshot().automounts().map(Result::unwrap);
        all.map(|it| [it.map, it.key, it.options, it.location].map(text).join("|")).collect()
    }
}

const SAMPLE: &str = r#"u a 5001; u b 5002 | k a from="10.0.0.1"  ssh-ed25519 AAAA Zoë; k a K2;
    s a $6$secret; n ring (h,-,) loop; n loop ring (,a,); n none;
    a auto.home * -rw -soft nfs:/home/&; a auto.home a nfs:/a; a auto.master /home auto.home -t=5;
    a auto.master /- auto.one; a auto.master /- auto.two"#;

#[test]
fn every_map_comes_back() {
    let served = served(SAMPLE);
    assert_eq!(served.findings, [""; 0]);
    assert_eq!(served.keys("a"), [r#"from="10.0.0.1"  ssh-ed25519 AAAA Zoë"#, "K2"]);
    let groups = ["ring", "loop", "none", "RING"].map(|name| served.netgroup(name));
    let expected = [Some("(h,-,) loop"), Some("(,a,) ring"), Some(""), None];
    assert_eq!(groups.each_ref().map(Option::as_deref), expected);
    let expected = [
        "auto.home|a||nfs:/a",
        "auto.home|*|-rw -soft|nfs:/home/&",
        "auto.master|/-||auto.one",
        "auto.master|/-||auto.two",
        "auto.master|/home|-t=5|auto.home",
    ];
    assert_eq!(served.automounts(), expected);
    let loaded = Directory::from_snapshot(&served.snapshot()).unwrap();
    assert_eq!(loaded.to_snapshot().unwrap(), served.file);
}

#[test]
fn the_order_of_lines_changes_nothing() {
    let (accounts, maps) = SAMPLE.split_once('|').unwrap();
    let reversed = maps.rsplit(';').collect::<Vec<_>>().join(";");
    assert_eq!(served(&format!("{accounts}|{reversed}")), served(SAMPLE));
}

#[test]
fn a_hash_is_in_the_shadow_file_alone_and_a_zero_stays_a_zero() {
    let (directory, served) = (directory(SAMPLE), served(SAMPLE));
    assert_eq!(served, self::served(&SAMPLE.replace("secret", "another")));
    assert!(!format!("{directory:?}").contains("secret"));
    let file = directory.to_shadow_file(None).unwrap().unwrap();
    let of = |served: &Served, name| {
        Shadows::new(&file).unwrap().of(&served.snapshot(), &served.user(name).unwrap()).unwrap()
    };
    let entry = of(&served, "a").unwrap();
    assert_eq!(entry.hash, b"$6$secret");
    assert_eq!(entry.numbers, [Some(0), None, Some(99_999), None, None, None, None]);
    assert_eq!(of(&served, "b"), None);
    assert_eq!(of(&self::served("u a 6001 | s a other"), "a").unwrap().hash, b"*");
    assert_eq!(hash(&self::directory("u a 5001 disabled | s a $6$x"), "a").unwrap(), "!");
}

#[test]
fn no_value_adds_a_line_or_a_field() {
    let long = "x".repeat(limits::MAX_KEY_LEN + 1);
    let all = format!(
        "u a 5001; u b 5002; u c 5003 | k a good; k a one\ntwo; k a nul\0; k a cr\rx; k a {long};
         s a $6$secret:0; s b $6$secret\nroot; s c; n n (a\nb,,) (ok,,) (x(,,); n +n; a ../up k v;
         a m k v\nk2 v; a m k v\\; a m +include; a m bare; a m fine v"
    );
    let served = served(&all);
    assert_eq!(served.keys("a"), ["good"]);
    assert_eq!(["a", "b", "c"].map(|it| hash(&directory(&all), it).unwrap()), ["*"; 3]);
    assert_eq!(served.netgroup("n").unwrap(), "(ok,,)");
    assert_eq!(served.automounts(), ["m|fine||v"]);
    assert_eq!(served.findings.len(), 15, "{:#?}", served.findings);
    served.assert_reports(&["maps:2", "sshkey entry `a`", r"'\n'"]);
    assert!(!served.findings.concat().contains("secret"));
}

#[test]
fn a_user_with_too_many_keys_still_resolves() {
    let key = |number| format!("k a {number}{};", "x".repeat(limits::MAX_KEY_LEN - 5));
    let served = served(&format!("u a 5001 | {}", (100..200).map(key).collect::<String>()));
    assert_eq!(served.keys("a").len(), limits::MAX_KEYS_LEN / limits::MAX_KEY_LEN);
    served.assert_reports(&["remove some"]);
}

#[test]
fn keys_and_passwords_reach_only_the_served_users_of_their_own_source() {
    let first = "u a 5001 aka=ali; u b 5002 | k ali alias; k root r; n n (1,,); s b one; s b two";
    let second = "u a 6001 | k a theirs; k b stray; s a theirs; n n (2,,); n n (1,,)";
    let (directory, findings) = resolve([first, second].map(with_maps));
    let hashes = ["a", "a@y.org", "b"].map(|name| hash(&directory, name));
    assert_eq!(hashes.each_ref().map(Option::as_deref), [None, Some("theirs"), Some("one")]);
    let served = Served::of((directory, findings));
    assert_eq!(["a", "b", "a@y.org"].map(|it| served.keys(it).concat()), ["", "", "theirs"]);
    assert_eq!(served.netgroup("n").unwrap(), "(1,,)");
    served.assert_reports(&["sshkey entries name no user", "maps:1, maps:2"]);
    served.assert_reports(&["maps:4", "netgroup entry `n`", "same name"]);
    served.assert_reports(&["maps:5", "shadow entry `b`", "same name"]);
}

/// As from a directory, in which `a` is there twice.
fn attached() -> Entries {
    let mut entries = Entries::default();
    for (name, uid, key) in [("a", 5001, "first\n"), ("a", 5002, "second"), ("b", 5003, "b")] {
        let user = User { name: name.into(), uid, gid: 9000, ..User::default() };
        let mut entry = UserEntry { user, line: uid, ..UserEntry::default() };
        entry.add_key(&self::key(key));
        entry.set_shadow(shadow(key.trim()));
        entries.add_user(entry).unwrap();
    }
    entries
}

#[test]
fn the_loser_of_a_name_gives_the_winner_nothing() {
    assert_eq!(Served::of(resolve([attached()])).keys("a"), ["first"]);
}

#[test]
fn each_map_can_come_from_a_read_of_its_own() {
    let mut all = with_maps("u a 7001; u b 7002; g old 8000 a | k b old; s b kept; n old");
    all.absorb(attached(), MapName::Sshkey.into());
    let maps = MapSet::from(MapName::Group).with(MapName::Netgroup);
    all.absorb(with_maps("u z 7009; g new 8001 b | n new; a m k v"), maps);
    let (directory, findings) = resolve([all]);
    assert_eq!(hash(&directory, "b").unwrap(), "kept");
    let served = Served::of((directory, findings));
    assert_eq!(["a", "b"].map(|it| served.keys(it).concat()), ["", "b"]);
    assert_eq!(["a", "b", "z"].map(|it| served.id(it)), ["a 7001 9000", "b 7002 9000 8001", "-"]);
    assert_eq!(["old", "new"].map(|it| served.netgroup(it).is_some()), [false, true]);
    assert_eq!(served.automounts(), [""; 0]);
    served.assert_reports(&["sshkey entry `a`", "another entry has the same name"]);
}

#[test]
fn patches_and_differences_cover_maps_that_come_change_and_go() {
    let changed = SAMPLE.replace("K2", "K3").replace("(,a,)", "(,b,)").replace("nfs:/a", "nfs:/b");
    let files = ["u a 5001; u b 5002", SAMPLE, &changed].map(|all| served(all).file);
    for (old, new) in files.iter().flat_map(|old| files.iter().map(move |new| (old, new))) {
        assert_eq!(&patch::apply(old, &patch::make(old, new).unwrap(), new.len()).unwrap(), new);
    }
    let [user, netgroup, automount] = &diff::between(&files[1], &files[2]).unwrap()[..] else {
        panic!("three entries changed");
    };
    assert_eq!([&user.keys_lost[..], &user.keys_gained], [["`t K2`"], ["`t K3`"]]);
    assert_eq!([&netgroup.lost[..], &netgroup.gained], [["(,a,)"], ["(,b,)"]]);
    assert_eq!([&automount.name, &automount.fields[0].to], ["auto.home a", "nfs:/b"]);
}

#[test]
fn no_damage_makes_a_reader_panic_or_gives_an_empty_hash() {
    let (served, shadows) = (served(SAMPLE), directory(SAMPLE).to_shadow_file(None));
    let damaged = |file: Vec<u8>| {
        let places = (0..file.len()).flat_map(|at| [0, 1, 0x7f, 0xff].map(|byte| (at, byte)));
        places.map(move |(at, byte)| [&file[..at], &[byte], &file[at + 1..]].concat())
    };
    let mut errors = [0, 0];
    for file in damaged(served.file.clone()) {
        let Ok(snapshot) = Snapshot::new(&file) else { continue };
        let groups = snapshot.netgroups().chain(snapshot.netgroup_by_name(b"ring").transpose());
        errors[0] += groups.flatten().flat_map(|it| it.members()).filter(Result::is_err).count();
        errors[0] += snapshot.automounts().filter(Result::is_err).count();
    }
    for file in damaged(shadows.unwrap().unwrap()) {
        let Ok(shadows) = Shadows::new(&file) else { continue };
        match shadows.of(&served.snapshot(), &served.user("a").unwrap()) {
            Ok(entry) => assert!(entry.unwrap().hash[0] != 0),
            Err(_) => errors[1] += 1,
        }
    }
    assert!(errors.iter().all(|&count| count > 0));
}
