//! Keeps a copy in step with the first LDAP server that gives all of it.
//!
//! A [`feed`] only says which entries have been touched. Each is then fetched as a full read would
//! fetch it, so the server stays the judge of filters and access. Every connection starts with a
//! full read, so nothing that one server said is ever held against another.

mod copy;
mod feed;
mod follower;
mod mirror;
mod rest;
mod rulings;
pub(super) mod syncrepl;
mod tables;
mod timestamp;
mod usn;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use whosit_net::Password;

use super::{Bind, Ldap, TlsMemory, connect};
use crate::mapper::Mapper;
use crate::watch::{Board, Pace, Stats};
use copy::Copy;
use follower::Follower;

const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);

/// A connection that has lasted this long is not one of a series that keep failing.
const STEADY: Duration = Duration::from_secs(5);

/// How often a wait looks for a reason to end early.
const GLANCE: Duration = Duration::from_millis(250);

impl Ldap {
    pub(crate) fn follow(
        &self,
        mapper: &Mapper<'_>,
        history: &mut TlsMemory<'_>,
        pace: Pace,
        board: &Board,
    ) {
        let files = self.credential_files();
        let mut copy = Copy::default();
        let mut back_off = FIRST_BACK_OFF;
        while !board.is_dropped() {
            let credentials = Stats::of(&files);
            let is_swapped = || Stats::of(&files) != credentials;
            let opened = self.first_that_works(|server, warnings| {
                let session = connect::open(self, server, history, warnings)?;
                Follower::start(session, mapper, &mut copy, pace, board)
            });
            let error = match opened {
                Err(error) => error,
                Ok(chosen) => {
                    let (server, mut follower) = (chosen.server, chosen.result);
                    tracing::info!(%server, method = follower.method(), "in step with the directory");
                    let started = Instant::now();
                    let could_do_better = || !chosen.is_first_choice || is_swapped();
                    let Err(failure) = follower.run(&mut copy, chosen.warnings, could_do_better)
                    else {
                        follower.close();
                        back_off = FIRST_BACK_OFF;
                        continue;
                    };
                    // Servers end connections for reasons of their own, so the next attempt decides.
                    if started.elapsed() >= STEADY {
                        tracing::warn!(%server, cause = failure.problem, "connecting again");
                        back_off = FIRST_BACK_OFF;
                        continue;
                    }
                    crate::Error::at(server, failure.problem)
                }
            };
            board.fail(&error);
            // Publishers that lost one server together must not come back to it together.
            let until = Instant::now() + back_off.mul_f64(0.5 + fastrand::f64() / 2.0);
            while let Some(left) = until.checked_duration_since(Instant::now())
                && board.sleep(left.min(GLANCE))
                && !is_swapped()
            {}
            back_off = (back_off * 2).min(LONGEST_BACK_OFF);
        }
    }

    fn credential_files(&self) -> Vec<PathBuf> {
        let secret = match &self.bind {
            Bind::Simple { password: Password::File(path), .. } => Some(path.clone()),
            Bind::Kerberos(kerberos) => {
                kerberos.keytab_file.clone().or(Some("/etc/krb5.keytab".into()))
            }
            _ => None,
        };
        let tls = &self.tls;
        let all = [&secret, &tls.ca_file, &tls.ca_dir, &tls.cert_file, &tls.key_file];
        all.into_iter().flatten().cloned().collect()
    }
}
