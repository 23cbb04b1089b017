use proptest::prelude::*;
use whosit_directory::diff::{self, Change};
use whosit_directory::patch::{self, PatchError};

use crate::fixture::Served;
use crate::format::{seeded, with_unknown_section};
use crate::guard_properties::any_directory;

const LIMIT: usize = 1 << 30;

fn file(text: &str) -> Vec<u8> {
    Served::new(text).file
}

/// Users from `first` on, all in one group.
fn crowd(first: u32) -> Vec<u8> {
    let users = (first..30_000).map(|n| format!("u user{n} {} mail=m{n}@x.org;", 10_000 + n));
    let members: String = (first..30_000).map(|n| format!(" user{n}")).collect();
    file(&users.chain([format!("g all 7000{members}")]).collect::<String>())
}

#[test]
fn one_user_who_joins_or_leaves_a_huge_group_costs_a_few_hundred_bytes() {
    let (more, fewer) = (crowd(0), crowd(1));
    for (old, new) in [(&more, &fewer), (&fewer, &more)] {
        let patch = patch::make(old, new).unwrap();
        assert!(patch.len() < 600, "{}", patch.len());
        assert!(patch::apply(old, &patch, new.len()).unwrap() == *new);
    }
}

#[test]
fn a_patch_for_another_snapshot_is_refused() {
    let patch = patch::make(&file("u a 5001; u b 5002"), &file("u a 5001; u c 5003")).unwrap();
    for other in ["u a 5009; u b 5002", "", "u a 5001 gecos=A; u b 5002; u z 5004"] {
        assert_eq!(patch::apply(&file(other), &patch, LIMIT), Err(PatchError::WrongBase));
    }
}

#[test]
fn a_section_that_only_a_newer_publisher_knows_is_carried_along() {
    let newer =
        [with_unknown_section("u a 5001", 0), with_unknown_section("u a 5001 dn=a,ou=x", 0)];
    for (old, new) in [(&file("u a 5001"), &newer[0]), (&newer[0], &newer[1])] {
        assert_eq!(patch::apply(old, &patch::make(old, new).unwrap(), LIMIT).as_ref(), Ok(new));
    }
}

#[test]
fn a_result_beyond_the_limit_is_refused() {
    let (old, new) = (file("u a 5001"), file("u a 5001; u b 5002"));
    let patch = patch::make(&old, &new).unwrap();
    assert_eq!(patch::apply(&old, &patch, new.len() - 1), Err(PatchError::Unreadable));
}

#[test]
fn a_diff_follows_a_rename_and_names_the_groups() {
    let old = file("u ann 5001 id=1; u bob 5002; u cy 5003; g lab 7001 ann bob; g ops 7002 cy");
    let new = file("u anna 5001 id=1; u cy 5003; u di 5004; g lab 7001 cy di; g ops 7002 cy");
    let found = diff::between(&old, &new).unwrap();
    let lines: Vec<_> = found
        .iter()
        .map(|it| {
            let fields: Vec<_> = it.fields.iter().map(|it| it.field).collect();
            (&*it.name, it.change, fields.join(","), it.gained.join(","), it.lost.join(","))
        })
        .collect();
    let line = |name, change, rest: [&str; 3]| {
        (name, change, rest[0].to_owned(), rest[1].to_owned(), rest[2].to_owned())
    };
    assert_eq!(
        lines,
        [
            line("anna", Change::Changed, ["name,dn", "", "lab"]),
            line("bob", Change::Removed, ["", "", "lab"]),
            line("cy", Change::Changed, ["", "lab", ""]),
            line("di", Change::Added, ["", "lab", ""]),
            line("lab", Change::Changed, ["", "cy,di", "ann,bob"]),
        ]
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_patch_gives_the_same_bytes(old in any_directory(), new in any_directory()) {
        let (old, new) = (file(&old), file(&new));
        let patch = patch::make(&old, &new).unwrap();
        prop_assert_eq!(diff::between(&old, &new).unwrap().is_empty(), old == new);
        prop_assert_eq!(patch::apply(&old, &patch, new.len()), Ok(new));
    }

    #[test]
    fn a_damaged_patch_gives_no_other_snapshot(
        old in any_directory(), new in any_directory(), at: prop::sample::Index, byte: u8, cut: bool,
    ) {
        let (old, new) = (file(&old), file(&new));
        let mut patch = patch::make(&old, &new).unwrap();
        let at = at.index(patch.len());
        if cut { patch.truncate(at) } else { patch[at] = byte }
        prop_assert!(patch::apply(&old, &patch, new.len()).ok().is_none_or(|it| it == new));
    }
}
