//! Properties of the readers of sources. Whatever they take goes on into a snapshot.

use std::io::Cursor;

use whosit_directory::{
    Case, Directory, Entries, IdMapping, MapName, MapSet, Resolver, Rules, verify,
};

use crate::feed::fuzzing::{FEEDS, feed};
use crate::flat::{self, Part};
use crate::ldap::fuzzing::{NAMES, ldap_replies, ldap_url, replies};
use crate::lines::Lines;
use crate::scim::fuzzing::{PAGES, scim};
use crate::{Error, Layout, Mapper, NsscacheRules, Schema};

whosit_fuzzing::targets! {
    ldif: LDIF,
    flat_files: [FLAT_FILES],
    feed: FEEDS,
    scim: PAGES,
    ldap_replies: replies(),
    ldap_url: NAMES,
}

/// The first byte picks the schema.
fn ldif(input: &[u8]) -> bool {
    let Some((choice, text)) = input.split_first() else { return false };
    let schemas = [Schema::Auto, Schema::Ad, Schema::Ipa, Schema::Rfc2307bis];
    let mut layout = Layout { schema: schemas[usize::from(choice % 4)], ..Layout::default() };
    layout.maps.read = MapSet::ALL;
    layout.nsscache = (choice & 4 != 0).then(NsscacheRules::default);
    let mut rules = Rules::default();
    if layout.schema == Schema::Ad && layout.nsscache.is_none() {
        (rules.id_mapping, rules.case) = (Some(IdMapping::default()), Case::Lower);
    }
    let mapper = Mapper::new(&layout, &rules);
    let read = lines(text).and_then(|lines| crate::ldif::read_lines(lines, &mapper, &|_| {}));
    serve(read, &rules)
}

/// Form feeds part the maps.
fn flat_files(input: &[u8]) -> bool {
    let mut entries = Entries::in_files(PLACE.into(), PLACE.into());
    let mut maps = MAPS.into_iter().zip(input.split(|&byte| byte == b'\x0c'));
    let read = maps.try_for_each(|(map, text)| {
        let part = Part { map, name: flat::file_name(map) };
        flat::read(part, lines(text)?, &mut entries, &|_| {})?.demand_sense()
    });
    serve(read.map(|()| entries), &Rules::default())
}

fn lines(text: &[u8]) -> Result<Lines<'static>, Error> {
    Lines::new(PLACE.into(), Cursor::new(text.to_vec()))
}

/// An error names its place. Otherwise the snapshot holds plain text, and no id of the machine's.
pub(crate) fn serve(read: Result<Entries, Error>, rules: &Rules) -> bool {
    let named = |error: &Error| assert!(error.to_string().starts_with(PLACE), "{error}");
    let Ok(entries) = read.inspect_err(named) else { return false };
    let mut resolver = Resolver::new(None);
    resolver.add("x.org", rules, entries).unwrap();
    let resolved = resolver.finish();
    let file = resolved.directory.to_snapshot().unwrap();
    let snapshot = verify(&file).unwrap();

    let assert_free = |text: &[u8], of: &[u8]| {
        let is_plain = !text.iter().any(|byte| b"\n\r\0".contains(byte) || of.contains(byte));
        assert!(is_plain, "`{}` would break its line", text.escape_ascii());
    };
    for user in snapshot.users().map(Result::unwrap) {
        assert!(user.uid >= 1000 && user.gids().all(|gid| gid.unwrap() >= 1000));
        assert_eq!(snapshot.user_by_name(user.name).unwrap().unwrap().uid, user.uid);
        assert_free(user.name, b":,/");
        [user.gecos, user.home, user.shell].iter().for_each(|it| assert_free(it, b":"));
        user.notes.ssh_keys().for_each(|key| assert_free(key, b""));
    }
    for group in snapshot.groups().map(Result::unwrap) {
        assert_eq!(snapshot.group_by_name(group.name).unwrap().unwrap().gid, group.gid);
        assert_free(group.name, b":");
        group.members().for_each(|name| assert_free(name.unwrap(), b":,"));
    }
    snapshot.netgroups().for_each(|group| assert_free(group.unwrap().name, b" \t"));
    for mount in snapshot.automounts().map(Result::unwrap) {
        assert_free(mount.map, b"/");
        [mount.key, mount.options, mount.location].iter().for_each(|it| assert_free(it, b""));
    }
    let again = Directory::from_snapshot(&snapshot).unwrap().to_snapshot().unwrap();
    assert!(again == file, "a follower would rebuild another file");
    snapshot.users().count() + snapshot.groups().count() > 0
}

pub(crate) const PLACE: &str = "input";

pub(crate) const MAPS: [MapName; 6] = {
    use MapName::*;
    [Passwd, Group, Shadow, Sshkey, Netgroup, Automount]
};

const FLAT_FILES: &str = "alice:x:1001:2000:Alice,,,:/home/alice:/bin/bash\r\n# bob\n\
    bob:x:1002:2000::/home/bob:\n\x0chpc:x:2001:alice, bob\n\x0calice:$6$a$b:19000:0:90:7::-1:\n\x0c\
    alice:ssh-ed25519 AAAA a\nbob:['ssh-rsa AAAA', \"from=\\\"h\\\" ssh-rsa \\x41\"]\n\x0c\
    nodes (n1,alice,) \\\n others # all\nothers (-,,x.org)\n\x0c/home file:/etc/auto.home --ghost\n";

const LDIF: [&str; 3] = [
    "0# LDAPv3\nversion: 1\n\ndn: uid=alice,dc=x\nobjectClass: posixAccount\n\
     objectClass: shadowAccount\nuid: alice\nuidNumber: 1001\ngidNumber: 2000\ngecos:: w6lsYQ==\n\
     homeDirectory: /home/\n alice\nloginShell: /bin/sh\nmail: a@x.org\nshadowExpire: 20000\n\
     userPassword: {CRYPT}$6$a$b\nsshPublicKey: ssh-ed25519 AAAA\nnsAccountLock: false\n\
     pwdAccountLockedTime: 000001010000Z\nentryUUID: 3f0c8a52-7c1e-4b6a-9d2f-5e8b1a4c7d90\n\n\
     dn: cn=hpc,dc=x\nobjectClass: posixGroup\ncn: hpc\ngidNumber: 2001\nmemberUid: alice\n\
     member: UID=alice, dc=x\nmember: cn=hpc,dc=x\n\n\
     dn: cn=nodes,dc=x\nobjectClass: nisNetgroup\ncn: nodes\nnisNetgroupTriple: (n1,alice,)\n\
     memberNisNetgroup: nodes\n\n\
     dn: automountMapName=auto.master,dc=x\nobjectClass: automountMap\n\
     automountMapName: auto.master\n\n\
     dn: automountKey=/home,automountMapName=auto.master,dc=x\nobjectClass: automount\n\
     automountKey: /home\nautomountInformation: ldap:automountMapName=auto.home,dc=x -rw\n\n\
     # search result\nsearch: 2\nresult: 0 Success\n",
    "1dn: CN=Bob,DC=x\nobjectClass: user\nsAMAccountName: Bob\nobjectSid: S-1-5-21-1-2-3-1104\n\
     primaryGroupID: 513\nuserAccountControl: 512\naccountExpires: 134000000000000000\n\
     userPrincipalName: bob@x.org\nobjectGUID:: AAECAwQFBgcICQoLDA0ODw==\nlockoutTime: 0\n\n\
     dn: CN=Domain Users,DC=x\nobjectClass: group\nsAMAccountName: Domain Users\n\
     objectSid:: AQUAAAAAAAUVAAAAAQAAAAIAAAADAAAAAQIAAA==\ngroupType: -2147483646\n\
     member: CN=Bob,DC=x\n",
    "2dn: uid=carol,cn=users,cn=accounts,dc=x\nobjectClass: posixAccount\nuid: carol\n\
     uidNumber: 1003\ngidNumber: 1003\nkrbPrincipalExpiration: 20300102030405Z\n\
     krbPrincipalName: carol@X\nipaUniqueID: 1\nipaSshPubKey: ssh-rsa AAAA\n\
     sambaSID: S-1-5-21-1-2-3-1104\n",
];
