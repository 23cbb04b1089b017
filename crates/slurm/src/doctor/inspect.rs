//! Gathers the facts from slurmrestd and the state folder.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use whosit_login::{Refusal, decide_anywhere};
use whosit_snapshot::{Snapshot, User};

use super::facts::{
    Answer, Association, Cluster, Facts, Job, NOBODY, Owner, Partition, Patient, Person, Standing,
    Subject,
};
use super::past::{Past, Question, gids, text};
use super::trial::Trial;
use super::{Doctor, Error, part};
use crate::rest::{Api, now};

pub(super) fn inspect(doctor: &Doctor<'_>, name: Option<&str>) -> Result<Facts, Error> {
    // The jobs first, so that none is judged by a snapshot older than itself.
    let reply = doctor.client.get(Api::Slurm, "jobs/", &[])?;
    let cluster: Cluster = part(&reply, "/meta/slurm")?;
    let mut jobs: Vec<Job> = part(&reply, "/jobs")?;
    drop(reply);
    // Under PrivateData, anybody else gets a short list and no error. Only the SlurmUser and root
    // may submit for another uid.
    let trial = Trial { name: doctor.slurm_user, uid: Some(0), ..Trial::default() };
    if matches!(trial.run(doctor)?, Answer::Nobody | Answer::OtherUid) {
        return Err(Error::NotSlurmUser(doctor.slurm_user.into()));
    }
    jobs.retain(|job| job.is_queued() || job.is_running());
    jobs.sort_by_key(|job| job.job_id);

    let current = doctor.state.current()?;
    current.verify()?;
    let inspector = Inspector { doctor, snapshot: current.snapshot()? };
    let user = name.map(|name| whosit_directory::find_user(&inspector.snapshot, name));
    let person = user.transpose()?.flatten().map(|user| inspector.person(&user)).transpose()?;
    let name = person.as_ref().map(|person| person.name.as_str()).or(name);

    let uids = jobs.iter().map(|job| job.user_id).collect();
    let oldest_job = jobs.iter().map(|job| job.submit_time.number).min().unwrap_or(i64::MAX);
    let since = if name.is_some() { 0 } else { oldest_job };
    let past = Past::read(doctor.state, &current, &Question { uids: &uids, name, since })?;

    let mut facts = Facts {
        generation: current.manifest.generation,
        known_since: past.known_since,
        ..Facts::default()
    };
    if let Some(name) = name {
        let hers = past
            .holders
            .iter()
            .filter(|(uid, holder)| *holder == name || name.parse() == Ok(**uid));
        let earlier: BTreeSet<_> = hers.map(|(&uid, _)| uid).collect();
        let uid = person.as_ref().map(|person| person.uid);
        jobs.retain(|job| {
            [Some(NOBODY), uid].contains(&Some(job.user_id)) || earlier.contains(&job.user_id)
        });
        facts.subject = Some(match &person {
            Some(person) => Subject::Known(inspector.patient(person, earlier, &cluster)?.into()),
            None => Subject::Unknown(name.into()),
        });
    }
    for uid in jobs.iter().map(|job| job.user_id).collect::<BTreeSet<_>>() {
        facts.owners.extend(inspector.owner(uid, &past)?.map(|owner| (uid, owner)));
    }
    for job in &jobs {
        let group = inspector.snapshot.group_by_gid(job.group_id)?;
        facts.group_names.extend(group.map(|group| (group.gid, text(group.name))));
    }
    Ok(Facts { cluster, jobs, ..facts })
}

struct Inspector<'a> {
    doctor: &'a Doctor<'a>,
    snapshot: Snapshot<'a>,
}

impl<'a> Inspector<'a> {
    fn person(&self, user: &User<'a>) -> Result<Person, Error> {
        let standing = match decide_anywhere(&self.snapshot, user, now()) {
            Ok(()) => Standing::Good,
            Err(refusal @ Refusal::Undecided) => Standing::Undecided(refusal.to_string()),
            Err(refusal) => Standing::Refused(refusal.to_string()),
        };
        Ok(Person {
            name: text(user.name),
            uid: user.uid,
            gid: user.gid,
            gids: gids(user)?,
            standing,
        })
    }

    fn owner(&self, uid: u32, past: &Past) -> Result<Option<Owner>, Error> {
        if let Some(user) = self.snapshot.user_by_uid(uid)? {
            let person = self.person(&user)?;
            let mut lost: BTreeMap<_, _> = past.losses.get(&uid).cloned().unwrap_or_default();
            lost.retain(|gid, _| !person.gids.contains(gid));
            return Ok(Some(Owner::Present { person, lost }));
        }
        let Some(name) = past.holders.get(&uid) else { return Ok(None) };
        // She may have moved from the directory to the controller's /etc/passwd.
        let answer = Trial { name, uid: Some(uid), ..Trial::default() }.run(self.doctor)?;
        Ok(Some(Owner::Gone {
            name: name.clone(),
            new_uid: self.snapshot.user_by_name(name.as_bytes())?.map(|user| user.uid),
            is_forgotten: matches!(answer, Answer::Nobody | Answer::OtherUid),
        }))
    }

    fn patient(
        &self,
        person: &Person,
        earlier_uids: BTreeSet<u32>,
        cluster: &Cluster,
    ) -> Result<Patient, Error> {
        let name = person.name.as_str();
        let trial = Trial { name, uid: Some(person.uid), gid: Some(person.gid), partition: None };
        let answer = trial.run(self.doctor)?;
        Ok(Patient {
            is_resolved: answer == Answer::OtherUid && self.is_resolved(person, &earlier_uids)?,
            associations: self.associations(name, cluster).map_err(|error| error.to_string()),
            controller_accounts: (answer == Answer::NoAssociation)
                .then(|| self.controller_accounts(name).ok())
                .flatten(),
            partitions: self.partitions(trial)?,
            person: person.clone(),
            earlier_uids,
            answer,
        })
    }

    /// An unknown name has neither her gid nor a uid that she once had.
    fn is_resolved(&self, person: &Person, earlier_uids: &BTreeSet<u32>) -> Result<bool, Error> {
        let by_uid = earlier_uids.iter().map(|&uid| (Some(uid), None));
        for (uid, gid) in by_uid.chain([(None, Some(person.gid))]) {
            let answer =
                Trial { name: &person.name, uid, gid, partition: None }.run(self.doctor)?;
            if !matches!(answer, Answer::Nobody | Answer::OtherUid | Answer::OtherGid) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn associations(&self, name: &str, cluster: &Cluster) -> Result<Vec<Association>, Error> {
        let reply = self.doctor.client.get(Api::Slurmdb, "associations/", &[("user", name)])?;
        let mut associations: Vec<Association> = part(&reply, "/associations")?;
        associations
            .retain(|it| it.cluster == cluster.cluster && it.user.eq_ignore_ascii_case(name));
        Ok(associations)
    }

    fn controller_accounts(&self, name: &str) -> Result<BTreeSet<String>, Error> {
        #[derive(Deserialize)]
        struct Share {
            name: String,
            parent: String,
            r#type: Vec<String>,
        }
        let reply = self.doctor.client.get(Api::Slurm, "shares", &[("users", name)])?;
        let shares: Vec<Share> = part(&reply, "/shares/shares")?;
        let is_hers = |it: &Share| it.r#type == ["USER"] && it.name.eq_ignore_ascii_case(name);
        Ok(shares.into_iter().filter(is_hers).map(|share| share.parent).collect())
    }

    fn partitions(&self, trial: Trial<'_>) -> Result<Vec<Partition>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            name: String,
            groups: Groups,
        }
        #[derive(Deserialize)]
        struct Groups {
            allowed: String,
        }
        let reply = self.doctor.client.get(Api::Slurm, "partitions/", &[])?;
        let mut partitions = Vec::new();
        for Listed { name, groups: Groups { allowed } } in part::<Vec<_>>(&reply, "/partitions")? {
            let mut groups = Vec::new();
            for group in allowed.split(',').filter(|it| !["", "ALL"].contains(it)) {
                let gid = self.snapshot.group_by_name(group.as_bytes())?.map(|group| group.gid);
                groups.push((group.to_owned(), gid));
            }
            let refuses = !groups.is_empty()
                && Trial { partition: Some(&name), ..trial }.run(self.doctor)?
                    == Answer::NotInGroup;
            partitions.push(Partition { name, groups, refuses });
        }
        Ok(partitions)
    }
}
