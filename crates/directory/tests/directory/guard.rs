use whosit_directory::guard::{Cause, HeldAccess, Hold, Recent, Retired, Review, Settings, Terms};
use whosit_directory::{Directory, Rules};

use crate::fixture::{Served, directory, resolve};

/// A state folder's worth of memory. Removing more than two, and more than a tenth, is mass.
pub(crate) struct Site {
    pub(crate) served: Served,
    pub(crate) holds: Vec<Hold>,
    pub(crate) settings: Settings,
    retired: Retired,
    recent: Recent,
    now: u64,
}

impl Site {
    pub(crate) fn new(text: &str) -> Self {
        let settings = Settings { mass_count: 2, ..Settings::default() };
        let (retired, recent) = Default::default();
        Self { served: Served::new(text), holds: vec![], settings, retired, recent, now: 1 << 30 }
    }

    pub(crate) fn sync(&mut self, text: &str) -> Vec<Cause> {
        self.approve(text, &[])
    }

    pub(crate) fn approve(&mut self, text: &str, approved: &[String]) -> Vec<Cause> {
        self.review(directory(text), approved)
    }

    pub(crate) fn review(&mut self, mut proposed: Directory, approved: &[String]) -> Vec<Cause> {
        let (settings, retired, outstanding) = (self.settings, &self.retired, &self.holds[..]);
        let (recent, now) = (&self.recent, self.now);
        let terms = Terms { settings, retired, recent, now, outstanding, approved };
        let review = Review::new(&self.served.snapshot(), &proposed, terms).unwrap();
        review.tally(&mut self.recent);
        self.holds = review.apply(&mut proposed, &mut self.retired).unwrap();
        self.served = Served::of((proposed, vec![]));
        self.holds.iter().map(|hold| hold.cause).collect()
    }

    pub(crate) fn hold_ids(&self) -> Vec<String> {
        self.holds.iter().map(|hold| hold.id.clone()).collect()
    }
}

const FIVE: &str = "u a 5001; u b 5002; u c 5003; u d 5004; u e 5005; g lab 7001 a b c d e";

#[test]
fn a_few_removals_go_through() {
    let mut site = Site::new(FIVE);
    assert_eq!(site.sync("u a 5001; u b 5002; u c 5003; g lab 7001 a"), []);
    assert_eq!([site.served.id("e"), site.served.group("lab")], ["-", "lab 7001 a"]);
}

#[test]
fn removals_that_come_one_by_one_add_up_until_approved_or_old() {
    let users = |first: u32| (first..9).map(|n| format!("u u{n} 500{n};")).collect::<String>();
    let mut site = Site::new(&users(0));
    assert_eq!([1, 2].map(|first| site.sync(&users(first))), [[], []]);
    assert_eq!([3, 4].map(|first| site.sync(&users(first))), [[Cause::UsersRemoved]; 2]);
    assert_eq!(site.holds[0].summary, "2 of 7 users would be removed, after 2 that just were");
    site.now += 3600;
    assert_eq!(site.sync(&users(4)), [Cause::UsersRemoved]);

    assert_eq!(site.approve(&users(4), &site.hold_ids()), []);
    assert_eq!(site.sync(&users(6)), []);
    site.now += 3600;
    assert_eq!(site.sync(&users(8)), []);
}

#[test]
fn memberships_that_go_one_by_one_add_up_too() {
    let mut site = Site::new(FIVE);
    let causes = [2, 4, 6].map(|cut| site.sync(&FIVE[..FIVE.len() - cut]));
    assert_eq!(causes, [vec![], vec![], vec![Cause::MembershipsRemoved]]);
}

#[test]
fn a_mass_removal_waits_while_arrivals_and_lock_outs_go_through() {
    let mut site = Site::new(FIVE);
    let next = "u a 5001 disabled; u b 5002; u new 5009; g lab 7001 a new";
    assert_eq!(site.sync(next), [Cause::UsersRemoved]);
    assert_eq!(site.served.id("e"), "e 5005 9000 7001");
    assert_eq!(site.served.group("lab"), "lab 7001 a c d e new");
    assert_eq!(site.served.id("b"), "b 5002 9000");
    assert!(site.served.user("a").unwrap().notes.is_disabled());
    assert_eq!(site.holds[0].meanwhile[0], "user c (uid 5003) is still served, in lab");

    assert_eq!(site.approve(next, &site.hold_ids()), []);
    assert_eq!(site.served.file, Served::new(next).file);
}

#[test]
fn an_approval_does_not_cover_a_larger_removal() {
    let mut site = Site::new(FIVE);
    site.sync("u a 5001; u b 5002; g lab 7001 a b");
    assert_eq!(site.approve("u a 5001; g lab 7001 a", &site.hold_ids()), [Cause::UsersRemoved]);
}

#[test]
fn new_arrivals_do_not_dilute_a_hold_away() {
    let mut site = Site::new(FIVE);
    let crowd: String = (0..100).map(|n| format!("u n{n} {};", 6000 + n)).collect();
    let next = format!("{crowd} u a 5001; u b 5002; g lab 7001 a b");
    for _ in 0..2 {
        assert_eq!(site.sync(&next), [Cause::UsersRemoved]);
    }
}

#[test]
fn an_empty_result_is_held_however_small_the_directory() {
    let mut site = Site::new("u a 5001; g lab 7001 a");
    let before = site.served.clone();
    assert_eq!(site.sync(""), [Cause::UsersRemoved, Cause::GroupsRemoved]);
    assert_eq!(site.served, before);
}

#[test]
fn deleting_the_group_that_everybody_is_in_is_a_mass_removal() {
    let mut site = Site::new(&format!("{FIVE}; g other 7002"));
    let next = FIVE.replace("lab 7001 a b c d e", "other 7002");
    assert_eq!(site.sync(&next), [Cause::MembershipsRemoved]);
    assert_eq!(
        [site.served.id("a"), site.served.group("lab")],
        ["a 5001 9000 7001", "lab 7001 a b c d e"]
    );
}

#[test]
fn suspension_keeps_the_names_and_takes_the_access() {
    let mut site = Site::new(FIVE);
    site.settings.held_access = HeldAccess::Suspend;
    assert_eq!(site.sync("u a 5001; g lab 7001 a"), [Cause::UsersRemoved]);
    assert_eq!([site.served.id("e"), site.served.group("lab")], ["e 5005 9000", "lab 7001 a"]);
    assert!(site.served.user("e").unwrap().notes.is_disabled());
}

#[test]
fn changed_ids_stay_as_they_were_and_the_rest_of_the_entry_moves_on() {
    let mut site = Site::new("u a 5001; u b 5002; g lab 7001 a");
    let causes = site.sync("u a 6001 disabled; u b 5002 gid=9001; g lab 7009 a b");
    assert_eq!(causes, [Cause::IdChanged; 3]);
    assert_eq!(["a", "b"].map(|it| site.served.id(it)), ["a 5001 9000 7001", "b 5002 9000 7001"]);
    assert_eq!(site.served.group("lab"), "lab 7001 a b");
    assert!(site.served.user("a").unwrap().notes.is_disabled());
}

#[test]
fn a_rename_and_a_reloaded_directory_are_the_same_people() {
    let mut site = Site::new("u ann 5001 id=1; u bob 5002 id=2");
    assert_eq!(site.sync("u anne 5001 id=1; u bob 5002 id=2"), []);
    assert_eq!(site.sync("u anne 5001 id=8; u bob 5002 id=9"), []);
}

#[test]
fn an_id_is_remembered_after_its_holder_has_gone() {
    let mut site = Site::new("u ann 5001; u bob 5002; g lab 7001");
    assert_eq!(site.sync("u bob 5002; g lab 7001"), []);
    assert_eq!(site.sync("u bob 5002; u eve 5001; g lab 7001 eve"), [Cause::IdReused]);
    assert_eq!(site.holds[0].summary, "user eve: uid 5001 would change hands: it was ann's");
    assert_eq!([site.served.id("eve"), site.served.group("lab")], ["-", "lab 7001"]);
    assert_eq!(site.sync("u bob 5002; u ann 5001; g lab 7001"), []);
}

#[test]
fn a_new_group_with_a_used_gid_grants_nothing() {
    let mut site = Site::new("u a 5001; u eve 5002; g lab 7001 a");
    assert_eq!(site.sync("u a 5001; u eve 5002; g lab 7001 a; g fake 7001 eve"), [Cause::IdReused]);
    assert_eq!(["a", "eve"].map(|it| site.served.id(it)), ["a 5001 9000 7001", "eve 5002 9000"]);
}

#[test]
fn half_of_a_swap_cannot_be_approved() {
    let (mut site, swapped) = (Site::new("u a 5001; u b 5002"), "u a 5002; u b 5001");
    site.sync(swapped);
    let ids = site.hold_ids();
    assert_eq!(site.approve(swapped, &ids[..1]).len(), 2);
    assert_eq!(site.approve(swapped, &ids), []);
    assert_eq!(site.served.id("a"), "a 5002 9000");
}

#[test]
fn another_entry_with_a_served_name_does_not_get_the_old_id() {
    let (mut site, next) =
        (Site::new("u al 5001 id=a gecos=old; g lab 7001 al"), "u al 6001 id=z; g lab 7001");
    let before = site.served.clone();
    assert_eq!(site.sync(next), [Cause::IdChanged]);
    assert_eq!(site.served, before);
    assert_eq!(site.approve(next, &site.hold_ids()), []);
    assert_eq!(site.served.id("al"), "al 6001 9000");
}

#[test]
fn one_arrival_does_not_end_the_hold_on_an_empty_result() {
    let mut site = Site::new("u a 5001; g lab 7001");
    assert_eq!(site.sync("u a 5001"), [Cause::GroupsRemoved]);
    assert_eq!(site.sync("u a 5001; g new 7002"), [Cause::GroupsRemoved]);
}

#[test]
fn a_small_source_cannot_vanish_beside_a_large_one() {
    let (rules, large) =
        (&Rules::default(), (0..50).map(|n| format!("u n{n} {};", 6000 + n)).collect::<String>());
    let with = |small| resolve(&[("a.org", rules, &large), ("b.org", rules, small)], None);
    let terms = Terms {
        recent: &Recent::default(),
        now: 0,
        settings: Settings::default(),
        retired: &Retired::default(),
        outstanding: &[],
        approved: &[],
    };
    let served = Served::of(with("u kim 5001"));
    let review = Review::new(&served.snapshot(), &with("").0, terms).unwrap();
    assert_eq!(review.holds()[0].summary, "a source gave no users at all; 1 would be removed");
}

#[test]
fn a_gid_that_waits_is_not_given_as_a_primary_group() {
    let mut site = Site::new("u a 5001; g old 7001; g other 7002");
    site.sync("u a 5001; g other 7002");
    assert_eq!(
        site.sync("u a 5001; u eve 5002 gid=7001; g new 7001; g other 7002"),
        [Cause::IdReused]
    );
    assert_eq!(site.served.id("eve"), "-");
}
