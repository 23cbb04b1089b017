//! Properties of the readers of snapshots, shadow files, patches, DNs and SIDs.

use aws_lc_rs::digest::{SHA256, digest};
use whosit_snapshot::format::{self, HEADER_LEN, SECTION_ENTRY_LEN, section};
use whosit_snapshot::{Group, Shadows, Snapshot};

use crate::layout::Layout;
use crate::{
    Alias, Automount, Directory, DomainSid, Entries, GroupEntry, Netgroup, Origin, Resolver, Rules,
    Shadow, Sid, User, UserEntry, diff, dn, patch, verify,
};

whosit_fuzzing::targets! {
    snapshot: [&*OLD, &*NEW],
    shadow_file: [directory("bob").to_shadow_file(None).unwrap().unwrap()],
    delta: [patch::make(&OLD, &NEW).unwrap()],
    delta_steps: [plain_patch()],
    dn_and_sid: [
        &b"CN=Lee\\, Ann+uid=\"a, b\",ou=R\\c3\\a9seau, dc=example"[..],
        b"S-1-5-21-1-2-3-500",
        b"\x01\x04\0\0\0\0\0\x05\x15\0\0\0\x01\0\0\0\x02\0\0\0\x03\0\0\0",
    ],
}

type File = std::sync::LazyLock<Vec<u8>>;
static OLD: File = File::new(|| directory("bob").to_snapshot().unwrap());
static NEW: File = File::new(|| directory("carol").to_snapshot().unwrap());

const LIMIT: usize = 1 << 20;

fn snapshot(input: &[u8]) -> bool {
    _ = Snapshot::new(input);
    let file = repaired(input);
    let Ok(snapshot) = verify(&file) else { return false };
    look_up_everything(&snapshot, file.len());

    // What a follower does with a file whose digest is right.
    _ = Directory::from_snapshot(&snapshot).map(|it| it.to_snapshot());
    _ = diff::between(&OLD, &file);
    for (from, to) in [(&*OLD, &file), (&file, &*OLD)] {
        if let Ok(Ok(rebuilt)) = patch::make(from, to).map(|it| patch::apply(from, &it, LIMIT)) {
            assert!(rebuilt == *to, "a patch gives another file");
        }
    }
    true
}

fn look_up_everything(snapshot: &Snapshot<'_>, len: usize) {
    let check_user = |user: &whosit_snapshot::User<'_>| {
        assert!(!format::is_forbidden_id(user.uid) && !format::is_forbidden_id(user.gid));
        assert_ne!(user.name, b"root");
        assert!(user.gids().flatten().all(|gid| !format::is_forbidden_id(gid)));
        // The module copies the text at once, and points into the copy.
        let text = user.text().as_ptr_range();
        let fields = [user.name, user.gecos, user.home, user.shell];
        assert!(
            fields.iter().all(|it| text.start <= it.as_ptr() && it.as_ptr_range().end < text.end)
        );
        let notes = user.notes;
        assert!(notes.aliases().count() + notes.ssh_keys().count() + notes.hosts().count() < len);
        _ = (snapshot.access(user), snapshot.dn(user.name, notes), notes.expires());
    };
    let check_group = |group: &Group<'_>| {
        assert!(!format::is_forbidden_id(group.gid) && group.name != b"root");
        assert!(group.members().count() < len);
    };
    for user in snapshot.users().flatten() {
        check_user(&user);
        if let Ok(Some(found)) = snapshot.user_by_uid(user.uid) {
            assert_eq!(found.uid, user.uid);
        }
        snapshot.user_by_name(user.name).iter().flatten().for_each(check_user);
    }
    for group in snapshot.groups().flatten() {
        check_group(&group);
        if let Ok(Some(found)) = snapshot.group_by_gid(group.gid) {
            assert_eq!(found.gid, group.gid);
        }
    }
    for key in ["root", "Alice", "al", "alice@x.org", "X\\bob", "a@mail.org", "hpc", "ÉCOLE", ""] {
        snapshot.user_by_name(key.as_bytes()).iter().flatten().for_each(check_user);
        snapshot.group_by_name(key.as_bytes()).iter().flatten().for_each(check_group);
    }
    assert!(!matches!(snapshot.user_by_uid(0), Ok(Some(_))));
    for group in snapshot.netgroups().flatten() {
        assert!(group.members().count() < len);
        if let Ok(Some(found)) = snapshot.netgroup_by_name(group.name) {
            assert_eq!(found.name, group.name);
        }
    }
    assert!(snapshot.automounts().count() < len);
}

fn shadow_file(input: &[u8]) -> bool {
    let (file, snapshot) = (repaired(input), Snapshot::new(&OLD).unwrap());
    let Ok(shadows) = Shadows::new(&file) else { return false };
    for user in snapshot.users().flatten() {
        if let Ok(Some(shadow)) = shadows.of(&snapshot, &user) {
            assert!(shadow.hash.first().is_some_and(|&it| it != 0), "that would let anybody in");
            assert!(!user.notes.is_disabled() || shadow.hash == b"!");
        }
    }
    Directory::with_passwords(&snapshot, &shadows).is_ok_and(|it| it.to_shadow_file(None).is_ok())
}

/// Hardly any mutation fits the digest, so a patch counts as taken once its steps are read.
fn delta(input: &[u8]) -> bool {
    let rebuilt = patch::apply(&OLD, input, LIMIT);
    assert!(rebuilt.iter().all(|file| file.len() <= LIMIT && verify(file).is_ok()));
    rebuilt != Err(patch::PatchError::Unreadable)
}

fn delta_steps(input: &[u8]) -> bool {
    packed(input).is_some_and(|patch| delta(&patch))
}

/// `plain` is a patch before it is compressed: a count, the steps, and the new bytes.
fn packed(plain: &[u8]) -> Option<Vec<u8>> {
    let (&count, rest) = plain.split_first()?;
    let (steps, fresh) = rest.split_at_checked(usize::from(count) * 12)?;
    let [steps, fresh] = [steps, fresh].map(|it| zstd::bulk::compress(it, 1).unwrap());
    let head = [count.into(), steps.len() as u32].map(u32::to_le_bytes);
    Some([head.as_flattened(), &steps, &fresh].concat())
}

/// Has a step of each kind.
fn plain_patch() -> Vec<u8> {
    let index = Layout::new(&NEW).unwrap().section(section::USER_NAMES);
    let steps = [
        [0, 0, 8],
        [1, 0, 64],
        [2, 0, index.start - 8],
        [3, section::USER_NAMES as usize, index.len()],
        [2, 0, NEW.len() - index.end],
    ];
    let words = steps.as_flattened().iter().flat_map(|&word| (word as u32).to_le_bytes());
    [&[steps.len() as u8], &words.collect::<Vec<_>>()[..], &NEW[8..index.start], &NEW[index.end..]]
        .concat()
}

fn dn_and_sid(input: &[u8]) -> bool {
    if let Some(Some(sid)) = Sid::parse(input) {
        assert_eq!(Sid::parse(sid.to_string().as_bytes()), Some(Some(sid)));
    }
    if let Some(sid) = DomainSid::parse(input) {
        return DomainSid::try_from(sid.to_string()).unwrap() == sid;
    }
    let Ok(text) = str::from_utf8(input) else { return false };
    let key = dn::normalize(text);
    assert_eq!(dn::normalize(&text.to_ascii_uppercase()), key);
    _ = dn::is_named(text, "cn", &dn::first_value(text));
    if dn::is_valid(text) {
        assert_eq!(dn::depth_below(&dn::normalize(&format!("cn=x,{text}")), &key), Some(1));
    }
    true
}

/// With the length, the digest and the header's check that fit the rest, so that the reader goes on.
fn repaired(input: &[u8]) -> Vec<u8> {
    let mut file = input.to_vec();
    let Some((header, body)) = file.split_first_chunk_mut::<HEADER_LEN>() else { return file };
    let sections = u32::from_le_bytes(header.as_chunks().0[3]) as usize;
    header[16..24].copy_from_slice(&(input.len() as u64).to_le_bytes());
    header[24..56].copy_from_slice(digest(&SHA256, body).as_ref());
    let table = body.get(..sections * SECTION_ENTRY_LEN).unwrap_or_default();
    let check = format::hash_header(&header[..56], table);
    header[56..].copy_from_slice(&check.to_le_bytes());
    file
}

/// Has every kind of section, and most kinds of note.
fn directory(second: &str) -> Directory {
    let mut entries = Entries::default();
    for (name, uid) in [("alice", 1001), (second, 1002)] {
        let user = User {
            name: name.into(),
            uid,
            gid: 2000,
            home: format!("/home/{name}").into(),
            origin: Origin { dn: format!("uid={name},dc=x").into(), id: name.as_bytes().into() },
            disabled: name == "bob",
            expires: Some(2_000_000_000),
            ..User::default()
        };
        let mut entry = UserEntry { user, ..UserEntry::default() };
        if name == "alice" {
            entry.user.aliases =
                vec![Alias::Short("al".into()), Alias::Address("a@mail.org".into())];
        }
        entry.add_key("ssh-ed25519 AAAA");
        entry.add_host("login1");
        entry.set_shadow(Shadow { hash: "$6$a$b".into(), max: Some(90), ..Shadow::default() });
        entries.add_user(entry).unwrap();
    }
    for (name, gid) in [("hpc", 2001), ("école", 2002)] {
        let member_names = entries.member_names(["alice", second].into_iter());
        let group =
            GroupEntry { name: name.into(), gid: Some(gid), member_names, ..Default::default() };
        entries.add_group(group).unwrap();
    }
    let mut netgroup = Netgroup::new("nodes");
    netgroup.add_members("(n1,alice,) others").unwrap();
    entries.add_netgroup(("netgroup", 1), netgroup).unwrap();
    let mount = Automount::new(Automount::MASTER, "/home", "auto.home -rw");
    entries.add_automount(("auto.master", 1), mount).unwrap();
    let mut resolver = Resolver::new(None);
    let rules = Rules { flat_name: Some("X".into()), case: crate::Case::Lower, ..Rules::default() };
    resolver.add("x.org", &rules, entries).unwrap();
    resolver.finish().directory
}

#[test]
fn no_patch_is_made_of_sections_that_overlap_or_repeat() {
    let whole_file = [0, OLD.len() as u32].map(u32::to_le_bytes);
    let first_kind = &OLD[HEADER_LEN..][..4];
    for (at, bytes) in [(8, whole_file.as_flattened()), (SECTION_ENTRY_LEN, first_kind)] {
        let mut file = OLD.clone();
        file[HEADER_LEN + at..][..bytes.len()].copy_from_slice(bytes);
        assert_eq!(patch::make(&OLD, &repaired(&file)), Err(whosit_snapshot::Error::Damaged));
    }
}

#[test]
fn the_sample_of_plain_steps_rebuilds_the_file() {
    assert!(patch::apply(&OLD, &packed(&plain_patch()).unwrap(), LIMIT).unwrap() == *NEW);
}
