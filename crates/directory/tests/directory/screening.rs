use whosit_directory::{Rules, SystemIds};

use crate::fixture::{Served, resolve, text};

#[test]
fn root_is_never_served_whatever_is_allowed() {
    let rules = Rules {
        allow_system_ids: SystemIds::Only(vec![0, u32::MAX]),
        min_id: 0,
        ..Rules::default()
    };
    let served = Served::under(
        &rules,
        "u a 5001; u toor 0; u b 5002 gid=0; u c 4294967295; u Root 5003; g wheel 0 a; g root 7001 a",
    );
    assert_eq!(served.snapshot().users().count() + served.snapshot().groups().count(), 1);
    assert_eq!(served.id("a"), "a 5001 9000");
    assert_eq!(served.findings.len(), 6);
}

#[test]
fn system_ids_need_allowing_or_come_with_a_warning() {
    let text = "u a 5001; u svc 998; u nfs 65534; u b 5002 gid=100; g sudo 27 a";
    let under =
        |allow_system_ids| Served::under(&Rules { allow_system_ids, ..Rules::default() }, text);
    let some = under(SystemIds::Only(vec![100]));
    assert_eq!(
        ["a", "svc", "nfs", "b"].map(|it| some.id(it)),
        ["a 5001 9000", "-", "-", "b 5002 100"]
    );
    some.assert_reports(&["cn=svc,dc=x", "uid 998", "allow_system_ids"]);
    let all = under(SystemIds::All(true));
    assert_eq!(all.id("a"), "a 5001 9000 27");
    all.assert_reports(&["b (gid 100), nfs (uid 65534), sudo (gid 27), svc (uid 998)"]);
}

#[test]
fn a_colon_is_dropped_from_a_gecos_and_costs_the_entry_elsewhere() {
    let served = Served::new("u a 5001 gecos=Room:4\x1b; u b 5002 home=/x:0; u c 5003 shell=/s\0");
    assert_eq!(text(served.user("a").unwrap().gecos), "Room 4 ");
    assert_eq!(["b", "c"].map(|name| served.id(name)), ["-"; 2]);
}

#[test]
fn a_second_entry_with_a_name_takes_nothing_from_the_first() {
    let both = [("x.org", &Rules::default(), "u kim 5001 dn=z; u kim 5002 dn=a")];
    let served = Served::of(resolve(&both, Some(&Served::new("u kim 5001 dn=z"))));
    assert_eq!(served.id("kim"), "kim 5001 9000");
    served.assert_reports(&["cn=a,dc=x: left out user `kim`: cn=z,dc=x has the same name"]);
    assert_eq!(Served::of(resolve(&both, None)).id("kim"), "-");
}

#[test]
fn an_entry_that_comes_twice_is_no_clash() {
    let served = Served::new("u kim 5001; u kim 5001");
    assert_eq!((served.id("kim"), served.findings), ("kim 5001 9000".into(), vec![]));
}

#[test]
fn the_report_says_when_an_entry_was_good_before() {
    let bad = [("x.org", &Rules::default(), "u kim 5001 home=a:b; u new 5002 home=a:b")];
    let served = Served::of(resolve(&bad, Some(&Served::new("u kim 5001"))));
    served.assert_reports(&["`kim`, which was served before: the home"]);
    served.assert_reports(&["`new`: the home"]);
}

#[test]
fn users_who_share_a_uid_are_served_with_a_warning() {
    let served = Served::new("u two 5001; u one 5001");
    assert_eq!(served.id("two"), "two 5001 9000");
    assert_eq!(text(served.snapshot().user_by_uid(5001).unwrap().unwrap().name), "one");
    served.assert_reports(&["uid 5001", "(one, two)"]);
}

#[test]
fn shells_follow_the_lists() {
    let list = |shell: &str| vec![shell.to_owned()];
    let rules = Rules {
        default_shell: Some("/default".into()),
        vetoed_shells: list("/vetoed"),
        valid_shells: Some(list("/valid")),
        fallback_for: list("/absent"),
        ..Rules::default()
    };
    let shell = |own| {
        text(Served::under(&rules, &format!("u a 5001 shell={own}")).user("a").unwrap().shell)
    };
    assert_eq!(
        ["", "/vetoed", "/valid", "/absent", "/other"].map(shell),
        ["/default", "/bin/sh", "/valid", "/bin/sh", "/sbin/nologin"]
    );
}
