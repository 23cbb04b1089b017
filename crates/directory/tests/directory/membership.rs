use whosit_directory::{PrivateGroups, Rules};

use crate::fixture::Served;

const CHAIN: &str = "u deep 5001; g n0 7000 @deep; g n1 7001 @n0; g n2 7002 @n1; g n3 7003 @n2";

#[test]
fn nesting_counts_the_levels_above_the_direct_groups() {
    let served = |nesting| Served::under(&Rules { nesting, ..Rules::default() }, CHAIN);
    assert_eq!(served(0).id("deep"), "deep 5001 9000 7000");
    assert_eq!(served(2).id("deep"), "deep 5001 9000 7000 7001 7002");
    assert_eq!(["n2", "n3"].map(|name| served(2).group(name)), ["n2 7002 deep", "n3 7003"]);
}

#[test]
fn a_cycle_gives_the_union() {
    let served = Served::new("u a 5001; u b 5002; g one 7001 @a @two; g two 7002 @b @one @two");
    assert_eq!(["one", "two"].map(|name| served.group(name)), ["one 7001 a b", "two 7002 a b"]);
}

#[test]
fn groups_that_are_not_served_pass_their_members_on() {
    let rules = Rules { hide_groups: vec!["secret".into()], ..Rules::default() };
    let text = "u a 5001; g plain - @a; g secret 7001 @plain; g sudo 27 @secret; g top 7002 @sudo";
    assert_eq!(Served::under(&rules, text).id("a"), "a 5001 9000 7002");
}

#[test]
fn member_names_match_exactly_and_strangers_gain_nothing() {
    let served = Served::new("u alice 5001 aka=ali; g lab 7001 ALICE ali slurm root a:b");
    assert_eq!(served.id("alice"), "alice 5001 9000");
    assert_eq!(served.group("lab"), "lab 7001 ALICE ali slurm");
    assert_eq!(served.id("slurm"), "-");
}

#[test]
fn groups_are_granted_without_member_lists_or_a_name() {
    let rules = Rules { list_members: false, max_id: 9000, ..Rules::default() };
    let served = Served::under(&rules, "u a 5001; g lab 7001 a; g high 9001 a");
    assert_eq!(served.id("a"), "a 5001 9000 7001 9001");
    assert_eq!(["lab", "high"].map(|name| served.group(name)), ["lab 7001", "-"]);
}

#[test]
fn a_private_group_adds_to_the_primary_one_and_an_override_replaces_it() {
    let text = "u a 5001; u b 5002 gid=5002; u c 5003 gid=5003; g real 5003";
    let under = |private_groups| Served::under(&Rules { private_groups, ..Rules::default() }, text);
    let (all, hybrid) = (under(PrivateGroups::All), under(PrivateGroups::Hybrid));
    assert_eq!([all.id("a"), all.group("a")], ["a 5001 5001 9000", "a 5001"]);
    assert_eq!(["a", "b", "c"].map(|name| hybrid.group(name)), ["-", "b 5002", "-"]);
    let overridden = Served::under(&Rules { override_gid: Some(8000), ..Rules::default() }, text);
    assert_eq!(overridden.id("a"), "a 5001 8000");
}
