use whosit_directory::{Case, Rules};

use crate::fixture::{Served, resolve};

#[test]
fn each_rule_for_case_finds_and_prints_as_sssd_does() {
    for (case, answer) in [
        (Case::Exact, "-"),
        (Case::Lower, "élo.builder 5001 9000"),
        (Case::Preserve, "Élo.Builder 5001 9000"),
    ] {
        let served = Served::under(&Rules { case, ..Rules::default() }, "u Élo.Builder 5001");
        assert_eq!(served.id("élo.BUILDER"), answer);
        assert_ne!(served.id("Élo.Builder@X.ORG"), "-");
    }
}

#[test]
fn names_that_differ_in_case_are_two_people_unless_case_is_ignored() {
    let text = "u bob 5001; u Bob 5002 dn=other";
    assert_eq!(
        ["bob", "Bob"].map(|it| Served::new(text).id(it)),
        ["bob 5001 9000", "Bob 5002 9000"]
    );
    let served = Served::under(&Rules { case: Case::Preserve, ..Rules::default() }, text);
    assert_eq!(served.id("bob"), "-");
    served.assert_reports(&["has the same name"]);
}

#[test]
fn aliases_find_the_user_and_hide_nobody() {
    let served = Served::new(
        "u alice 5001 mail=A@mail.org aka=ali; u bob 5002 mail=team@mail.org;
         u aaa 5003 mail=alice@x.org mail=team@mail.org aka=bob aka=root mail=alice",
    );
    for key in ["a@MAIL.org", "ali", "ali@x.org", "alice@x.org", "alice"] {
        assert_eq!(served.id(key), "alice 5001 9000", "{key}");
    }
    assert_eq!(served.id("bob"), "bob 5002 9000");
    assert_eq!(
        ["team@mail.org", "root", "ALI", r"x.org\alice"].map(|key| served.id(key)),
        ["-"; 4]
    );
}

#[test]
fn qualified_names_are_required_whatever_is_printed() {
    for (format, printed) in [("%1$s@%2$s", "al@x.org"), ("%1$s", "al"), ("%3$s+%1$s", "X+al")] {
        let rules = Rules {
            qualified_names: true,
            name_format: format.to_owned().try_into().unwrap(),
            flat_name: Some("X".into()),
            ..Rules::default()
        };
        let served = Served::under(&rules, "u al 5001; g lab 7001 al");
        assert_eq!(served.id("al"), "-");
        for key in ["al@x.org", r"x\al", printed].into_iter().filter(|&key| key != "al") {
            assert_eq!(served.id(key), format!("{printed} 5001 9000 7001"));
        }
        assert!(served.group("lab@x.org").ends_with(&format!(" 7001 {printed}")));
    }
}

#[test]
fn a_replaced_space_is_found_both_ways() {
    let rules = Rules { replace_space: Some('_'), ..Rules::default() };
    let served = Served::under(&rules, "u carol~smith 5001; g lab~staff 7001 carol~smith");
    assert_eq!(
        ["carol smith", "carol_smith"].map(|it| served.id(it)),
        ["carol_smith 5001 9000 7001"; 2]
    );
    assert_eq!(served.group("lab staff"), "lab_staff 7001 carol_smith");
}

#[test]
fn a_name_in_two_sources_leads_back_to_the_same_person_from_each_uid() {
    let rules = &Rules::default();
    let sources = [
        ("a.org", rules, "u kim 5001"),
        ("b.org", rules, "u kim 6001; u lee 6002; g lab 7001 kim"),
        ("", rules, "u kim 8001"),
    ];
    let served = Served::of(resolve(&sources, None));
    assert_eq!(["kim", "kim@a.org"].map(|key| served.id(key)), ["kim 5001 9000"; 2]);
    assert_eq!(served.id("kim@b.org"), "kim@b.org 6001 9000 7001");
    assert_eq!(served.group("lab"), "lab 7001 kim@b.org");
    assert_eq!(["lee", "lee@a.org"].map(|key| served.id(key)), ["lee 6002 9000", "-"]);
    served.assert_reports(&["left out user `kim`", "an earlier source"]);
}

#[test]
fn a_later_source_cannot_take_a_qualified_name() {
    let rules = &Rules::default();
    let served =
        Served::of(resolve(&[("a", rules, "u kim 5001"), ("b", rules, "u kim@a 6001")], None));
    assert_eq!(served.id("kim@a"), "kim 5001 9000");
    served.assert_reports(&["`kim@a` of b is served as `kim@a@b`"]);
}

#[test]
fn second_names_that_are_hidden_shared_or_taken_find_nobody_else() {
    let rules =
        Rules { qualified_names: true, hide_users: vec!["slurm".into()], ..Rules::default() };
    let served =
        Served::under(&rules, "u aaron 5001 aka=rob aka=bob aka=slurm aka=ron; u bob 5002 aka=rob");
    let answers = ["rob", "slurm", "bob", "ron"].map(|name| served.id(&format!("{name}@x.org")));
    assert_eq!(answers, ["-", "-", "bob@x.org 5002 9000", "aaron@x.org 5001 9000"]);
}
