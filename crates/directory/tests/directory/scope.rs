use whosit_directory::guard::Cause;
use whosit_directory::{Directory, Others, Resolver, Rules, Scope};

use crate::fixture::{Served, entries};
use crate::guard::Site;

const CAMPUS: &str =
    "u a 5001 gecos=A; u b 5002; u c 5003 gid=7001; u d 5004; u z 5009 gecos=Z mail=z@x;
    g lab 7002 a b z; g choir 7003 z;";

fn scoped(text: &str, others: Others) -> Directory {
    let mut resolver = Resolver::new(None);
    resolver.add("x.org", &Rules::default(), entries(&format!("{CAMPUS}{text}"))).unwrap();
    let mut resolved = resolver.finish();
    resolved.narrow(&Scope { groups: vec!["hpc".into()], others }).unwrap();
    resolved.directory
}

fn served(directory: Directory) -> Served {
    Served::of((directory, vec![]))
}

#[test]
fn members_keep_all_their_groups_and_the_rest_is_left_out() {
    let served = served(scoped("g hpc 7001 a", Others::Omit));
    assert_eq!(
        ["a", "b", "c"].map(|it| served.id(it)),
        ["a 5001 9000 7001 7002", "-", "c 5003 7001"]
    );
    assert_eq!([served.group("lab"), served.group("choir")], ["lab 7002 a", "-"]);
}

#[test]
fn the_others_can_stay_as_names_that_grant_nothing() {
    let served = served(scoped("g hpc 7001 a", Others::Names));
    assert_eq!([served.id("z"), served.id("z@x")], ["z 5009 9000", "-"]);
    assert_eq!([served.group("lab"), served.group("choir")], ["lab 7002 a", "choir 7003"]);
    let z = served.user("z").unwrap();
    assert!(z.notes.is_name_only() && z.notes.is_disabled() && z.gecos.is_empty());
    let again = Directory::from_snapshot(&served.snapshot()).unwrap();
    assert_eq!(again.to_snapshot().unwrap(), served.file);
}

#[test]
fn an_emptied_scope_group_is_a_mass_removal_either_way() {
    for others in [Others::Omit, Others::Names] {
        let mut site = Site::new("");
        site.served = served(scoped("g hpc 7001 a b d", others));
        assert_eq!(site.review(scoped("g hpc 7001", others), &[]), [Cause::UsersRemoved]);
        assert!(site.served == served(scoped("g hpc 7001 a b d", others)));
        assert_eq!(site.review(scoped("g hpc 7001", others), &site.hold_ids()), []);
        assert!(site.served == served(scoped("g hpc 7001", others)));
    }
}
