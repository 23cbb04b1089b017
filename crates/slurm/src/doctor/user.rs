//! Judges why a user's jobs are refused.

use whosit_deliver::doctor::Level::{Note, Problem, Unchecked};
use whosit_deliver::doctor::{Finding, quoted};
use whosit_directory::some_of;

use super::facts::{Answer, Association, Facts, Job, Partition, Patient, Standing, Subject};

pub(super) fn judge(facts: &Facts) -> Vec<Finding> {
    let patient = match &facts.subject {
        None => return Vec::new(),
        Some(Subject::Unknown(name)) => return vec![unknown(name)],
        Some(Subject::Known(patient)) => patient,
    };
    let mut findings = vec![standing(patient), identity(patient, &facts.cluster.release)];
    findings.extend(accounts(patient, &facts.cluster.cluster));
    findings.extend(patient.partitions.iter().filter_map(|it| partition(it, patient, &facts.jobs)));
    findings
}

fn unknown(name: &str) -> Finding {
    let cure = format!(
        "add her to the directory and sync; `whosit explain {}` says whether she was left out, \
         and `whosit status` whether a sync failed. A local account is not examined",
        quoted(name)
    );
    Problem.of("not_in_snapshot", format!("{name} is not in the snapshot"), cure)
}

fn standing(Patient { person, .. }: &Patient) -> Finding {
    let (name, uid) = (&person.name, person.uid);
    match &person.standing {
        Standing::Good => Finding::ok("user", format!("{name} has uid {uid}, and may log in")),
        Standing::Refused(why) | Standing::Undecided(why) => Problem.of(
            "locked_out",
            format!("the gateway refuses {name}: {why}"),
            format!(
                "if that is wrong, change her entry in the directory, or run `whosit unlock {}`",
                quoted(name)
            ),
        ),
    }
}

fn identity(patient: &Patient, release: &str) -> Finding {
    let (name, uid, gid) = (&patient.person.name, patient.person.uid, patient.person.gid);
    let other = |what: String| {
        let cure = format!(
            "on the controller, `id {}` shows hers: remove a local account of that name, or let \
             its snapshot catch up. Then run `scontrol reconfigure`",
            quoted(name)
        );
        Problem.of("ids_differ", format!("slurmctld does not give {name} the {what}"), cure)
    };
    let unresolved = |effect: &str| {
        let cure = "give the controller this snapshot; there, `whosit doctor slurmctld` says what \
                    is in the way. If she has an association by then, run `scontrol reconfigure`";
        Problem.of("unresolved", format!("slurmctld cannot resolve {name}{effect}"), cure)
    };
    match &patient.answer {
        Answer::Nobody => unresolved(": a token with only her name gets error 6010"),
        Answer::OtherUid if patient.is_resolved || refuses_nobody(release) => {
            other(format!("snapshot's uid, {uid}"))
        }
        Answer::OtherUid => unresolved(
            ", or gives her both another uid and another gid: her jobs get error 2045, or are \
             held as nobody's",
        ),
        Answer::OtherGid => other(format!("snapshot's gid, {gid}")),
        Answer::Other(why) => Unchecked.of(
            "trial",
            format!("a job of {name} with no options gets no verdict on her association: {why}"),
            "have her run `sbatch --test-only` with her usual options",
        ),
        Answer::NoAssociation | Answer::NotInGroup | Answer::Accepted => {
            Finding::ok("resolved", format!("slurmctld resolves {name} to uid {uid} and gid {gid}"))
        }
    }
}

/// Whether this release answers an unknown name with 6010.
fn refuses_nobody(release: &str) -> bool {
    let numbers = release.split(['.', '-']).map_while(|part| part.parse().ok());
    match numbers.collect::<Vec<u32>>()[..] {
        [25, 5, micro, ..] => micro >= 8,
        [25, 11, micro, ..] => micro >= 5,
        [major, ..] => major >= 26,
        [] => false,
    }
}

fn accounts(patient: &Patient, cluster: &str) -> Option<Finding> {
    let name = &patient.person.name;
    let is_refused = match patient.answer {
        Answer::Accepted | Answer::NotInGroup => {
            return Some(Finding::ok("association", "her jobs pass the check of associations"));
        }
        Answer::NoAssociation => true,
        _ => false,
    };
    match &patient.associations {
        Ok(associations) if associations.is_empty() => {
            let text = format!(
                "{name} has no association on cluster {cluster}: error 2045{}",
                if is_refused { "" } else { ", if associations are enforced" }
            );
            let cure = format!(
                "put her in a group that has an account, and run `whosit slurm accounts --apply`; \
                 or run `sacctmgr -i add user name={} account=ACCOUNT`",
                quoted(name)
            );
            Some(if is_refused { Problem } else { Note }.of("no_association", text, cure))
        }
        Ok(associations) if is_refused => Some(unusable(associations, patient)),
        Err(why) if is_refused => Some(Problem.of(
            "association_unknown",
            format!("her jobs get error 2045, and slurmdbd does not list her associations: {why}"),
            "see that slurmdbd runs, and that slurmrestd loads its slurmdbd plugin",
        )),
        _ => None,
    }
}

/// She has associations, and still gets 2045.
fn unusable(associations: &[Association], patient: &Patient) -> Finding {
    let name = &patient.person.name;
    let Some(default) = associations.iter().find(|it| it.is_default) else {
        let text = format!("{name} has no default account: a job that names none gets error 2045");
        let account = associations.first().map(|it| quoted(&it.account)).unwrap_or_default();
        let cure = format!(
            "run `sacctmgr -i modify user name={} set defaultaccount={account}`",
            quoted(name)
        );
        return Problem.of("no_default_account", text, cure);
    };
    let account = &default.account;
    let of_default = associations.iter().filter(|it| it.account == *account);
    let partitions: Vec<_> = of_default.map(|it| it.partition.as_str()).collect();
    if !partitions.contains(&"") {
        let text = format!(
            "her default account, {account}, is hers only in {}: elsewhere a job gets error 2045",
            some_of(&partitions)
        );
        let cure = format!(
            "have her name the partition, or run `sacctmgr -i add user name={} account={}`",
            quoted(name),
            quoted(account)
        );
        return Problem.of("association_partition", text, cure);
    }
    let reconfigure = "run `scontrol reconfigure`";
    if patient.controller_accounts.as_ref().is_some_and(|known| !known.contains(account)) {
        let text = format!("slurmdbd has {name} in {account}, and slurmctld has not heard of it");
        let cure = format!("see that slurmdbd can reach slurmctld's port, and {reconfigure}");
        return Problem.of("association_not_arrived", text, cure);
    }
    if patient.earlier_uids.is_empty() {
        let text = format!(
            "her association with {account} reached slurmctld before her name did, and lacks her \
             uid: error 2045, for up to an hour"
        );
        return Problem.of("association_before_name", text, reconfigure);
    }
    let earlier: Vec<_> = patient.earlier_uids.iter().map(u32::to_string).collect();
    let text = format!(
        "her uid was {}, and slurmctld's association with {account} lacks the new one: error 2045",
        some_of(&earlier)
    );
    Problem.of("uid_changed", text, reconfigure)
}

fn partition(partition: &Partition, patient: &Patient, jobs: &[Job]) -> Option<Finding> {
    let (name, person) = (&partition.name, &patient.person);
    let groups: Vec<_> = partition.groups.iter().map(|(name, _)| name.as_str()).collect();
    let groups = groups.join(",");
    let waiting = || {
        let hers = jobs.iter().filter(|job| job.user_id == person.uid && job.is_queued());
        hers.filter(|job| job.partition == *name)
    };
    // Without EnforcePartLimits, a trial does not get as far as AllowGroups.
    let is_refused = partition.refuses
        || waiting().any(|job| job.state_description.replace('_', " ").contains("not in group"));
    let update =
        format!("`scontrol update partitionname={} allowgroups={}`", quoted(name), quoted(&groups));

    if admits(partition, patient) {
        return is_refused.then(|| {
            let text = format!("she is in AllowGroups of {name}, and slurmctld's list is older");
            Problem.of("allow_groups_stale", text, format!("run {update}"))
        });
    }
    let cure = format!("add her to one of these groups, and then run {update}");
    let text = format!("partition {name} is for {groups}, and she is in none of them");
    if !is_refused && partition.groups.iter().any(|(_, gid)| gid.is_none()) {
        let text = format!("partition {name} is for {groups}, and the snapshot lacks some of them");
        let cure = format!("on the controller, see `id {}`", quoted(&person.name));
        return Some(Unchecked.of("allow_groups", text, cure));
    }
    let is_in_her_way = (partition.refuses && patient.answer == Answer::NotInGroup)
        || waiting().next().is_some()
        || !patient.partitions.iter().any(|it| admits(it, patient));
    Some(if is_in_her_way { Problem } else { Note }.of("allow_groups", text, cure))
}

fn admits(Partition { groups, .. }: &Partition, Patient { person, .. }: &Patient) -> bool {
    groups.is_empty()
        || groups.iter().filter_map(|(_, gid)| *gid).any(|it| person.gids.contains(&it))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::super::facts::Person;
    use super::*;

    fn refused_with_2045() -> Patient {
        let lab = Association { account: "lab".into(), is_default: true, ..Default::default() };
        Patient {
            person: Person { name: "o'neil".into(), uid: 5000, ..Person::default() },
            earlier_uids: BTreeSet::new(),
            answer: Answer::NoAssociation,
            is_resolved: false,
            associations: Ok(vec![lab]),
            controller_accounts: None,
            partitions: Vec::new(),
        }
    }

    #[test]
    fn an_association_that_slurmctld_lacks_is_not_blamed_on_her_name() {
        let patient = Patient { controller_accounts: Some(BTreeSet::new()), ..refused_with_2045() };
        assert_eq!(accounts(&patient, "c").unwrap().kind, "association_not_arrived");
    }

    #[test]
    fn a_silent_slurmdbd_is_not_taken_for_no_association() {
        let patient = Patient { associations: Err("down".into()), ..refused_with_2045() };
        assert_eq!(accounts(&patient, "c").unwrap().kind, "association_unknown");
    }

    #[test]
    fn a_name_stays_one_word_of_a_cure() {
        let patient = Patient { associations: Ok(Vec::new()), ..refused_with_2045() };
        assert!(accounts(&patient, "c").unwrap().cure.unwrap().contains(r"name='o'\''neil' "));
    }

    #[test]
    fn another_uid_is_certain_only_where_an_unknown_name_gets_another_error() {
        let patient = Patient { answer: Answer::OtherUid, ..refused_with_2045() };
        for (release, kind) in [
            ("24.11.5", "unresolved"),
            ("25.05.7", "unresolved"),
            ("25.05.8", "ids_differ"),
            ("25.11.4", "unresolved"),
            ("26.11.0-0rc1", "ids_differ"),
        ] {
            assert_eq!(identity(&patient, release).kind, kind, "{release}");
        }
    }
}
