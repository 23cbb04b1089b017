//! The two steps of each request: whether the token is good, and whether its user may come in.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use tracing::{info, warn};
use whosit_config::slurm::{Issuer, Slurm, SlurmTokens};
use whosit_deliver::accounts::Reserved;
use whosit_net::locked;
use whosit_snapshot::{Snapshot, User};

use super::cache::{Cache, Digest};
use super::claims::{Claimed, Kind};
use super::fetch::Fetcher;
use super::jwt::{self, Jwt};
use super::key::Key;
use super::refusal::{Cause, Refusal, quoted};
use super::reserved;
use super::users::{self, Finder};

/// No call but `start` blocks: threads of its own read the files and fetch the keys.
pub(crate) struct Gate {
    slurm: Slurm,
    /// What stands for the issuer of Slurm's own tokens.
    own_name: Arc<str>,
    issuers: Vec<Arc<Trusted>>,
    files: Arc<Files>,
    finder: Finder,
    seen: Mutex<Cache<Verified>>,
}

/// A token whose signature, issuer, audience and times have held.
#[derive(Clone)]
pub(crate) struct Verified(Arc<Checked>);

/// Leave to go on to slurmrestd.
#[derive(Clone)]
pub(crate) struct Pass {
    /// The only credential that slurmrestd may get.
    pub token: Arc<str>,
    /// Whom Slurm will take the caller for.
    pub name: String,
    /// Root, SlurmUser and `local_users` have none, as they are not the directory's.
    pub account: Option<Account>,
    pub issuer: Arc<str>,
    /// The token's own word for its holder.
    pub subject: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Account {
    pub uid: u32,
    pub gid: u32,
    /// These two may be empty.
    pub home: String,
    pub shell: String,
}

struct Trusted {
    name: Arc<str>,
    config: Issuer,
    fetcher: Arc<Fetcher>,
}

struct Files {
    key: Key,
    local: Mutex<Arc<Reserved>>,
}

struct Checked {
    origin: Origin,
    /// Of the keys that checked it.
    epoch: u64,
    expires: u64,
    claimed: Claimed,
    minted: Mutex<Option<Minted>>,
}

enum Origin {
    Issuer(Arc<Trusted>),
    Slurm,
    /// Slurm's token for an account outside the directory, which goes on as it is.
    Local(Arc<str>),
}

struct Minted {
    /// The snapshot's digest, the epoch of Slurm's key, and the user.
    of: (Digest, u64, Vec<u8>),
    renew: u64,
    token: Arc<str>,
}

impl Gate {
    pub(crate) fn start(slurm: &Slurm) -> Result<Self, String> {
        Self::start_after(&[], slurm)
    }

    /// The gate for a new config. It keeps the keys that it would fetch in the same way, since their
    /// issuer may be down just now.
    pub(crate) fn successor(&self, slurm: &Slurm) -> Result<Self, String> {
        Self::start_after(&self.issuers, slurm)
    }

    fn start_after(earlier: &[Arc<Trusted>], slurm: &Slurm) -> Result<Self, String> {
        let passwd = reserved::read_passwd()?;
        let local = Mutex::new(Arc::new(Reserved::parse(&passwd)));
        let files = Arc::new(Files { key: Key::read(&slurm.jwt_key_file)?, local });
        let watched = Arc::downgrade(&files);
        let thread = std::thread::Builder::new().name("slurm key".into());
        thread.spawn(move || watch(&watched, passwd)).map_err(|error| error.to_string())?;
        let trust = |config: &Issuer| {
            let fetcher = match earlier.iter().find(|it| has_same_keys(&it.config, config)) {
                Some(same) => {
                    same.fetcher.fetch_soon();
                    same.fetcher.clone()
                }
                None => Fetcher::start(config)?.into(),
            };
            Ok(Arc::new(Trusted { name: config.name().into(), config: config.clone(), fetcher }))
        };
        Ok(Self {
            issuers: slurm.issuer.iter().map(trust).collect::<Result<_, String>>()?,
            slurm: slurm.clone(),
            own_name: "slurm".into(),
            files,
            finder: Finder::default(),
            seen: Mutex::new(Cache::new()),
        })
    }

    /// It waits, for some seconds at most, only if the token names a key that is not yet known.
    pub(crate) async fn verify(&self, token: &str, now: u64) -> Result<Verified, Refusal> {
        if token.len() > jwt::MAX_LEN {
            return Err(Cause::Malformed.because("the token is over 64 KiB long"));
        }
        let mut id = Digest::default();
        id.copy_from_slice(digest(&SHA256, token.as_bytes()).as_ref());
        let seen = locked(&self.seen).get(&id);
        if let Some(seen) = seen.filter(|it| now < it.0.expires && self.is_current(&it.0)) {
            return Ok(seen);
        }
        let jwt = Jwt::parse(token)?;
        let named = jwt.text("iss");
        let checked = match self.issuers.iter().find(|it| named == Some(&it.config.issuer)) {
            Some(issuer) => check_outside(issuer, &jwt, now)
                .await
                .map_err(|refusal| Refusal { issuer: Some(issuer.name.clone()), ..refusal })?,
            None if jwt.algorithm == "HS256" => self
                .check_own(token, &jwt, now)
                .map_err(|refusal| Refusal { issuer: Some(self.own_name.clone()), ..refusal })?,
            None => {
                let named = quoted(named.unwrap_or_default());
                return Err(Cause::Issuer.because(format!("the issuer {named} is not trusted")));
            }
        };
        let verified = Verified(Arc::new(checked));
        locked(&self.seen).insert(id, verified.clone());
        Ok(verified)
    }

    /// `user_name` is the caller's X-SLURM-USER-NAME. No verdict of this step is ever cached.
    pub(crate) fn admit(
        &self,
        Verified(checked): &Verified,
        user_name: Option<&[u8]>,
        snapshot: &Snapshot<'_>,
        now: u64,
    ) -> Result<Pass, Refusal> {
        let asked = user_name.filter(|name| !name.is_empty()).map(String::from_utf8_lossy);
        let asked = asked.as_deref().filter(|&name| name != checked.claimed.name);
        self.decide(checked, asked, snapshot, now).map_err(|refusal| Refusal {
            issuer: Some(self.issuer_of(checked)),
            subject: Some(checked.claimed.subject.clone()),
            ..refusal
        })
    }

    fn is_current(&self, checked: &Checked) -> bool {
        match &checked.origin {
            Origin::Issuer(issuer) => checked.epoch == issuer.fetcher.epoch(),
            Origin::Slurm | Origin::Local(_) => checked.epoch == self.files.key.signer().epoch,
        }
    }

    fn check_own(&self, token: &str, jwt: &Jwt<'_>, now: u64) -> Result<Checked, Refusal> {
        let (signer, accepted) = (self.files.key.signer(), self.slurm.tokens.slurm_tokens);
        if accepted == SlurmTokens::None {
            return Err(Cause::Issuer.because("this gateway takes none of Slurm's own tokens"));
        }
        if !signer.has_signed(jwt) {
            return Err(Cause::Signature.because("the token's signature is not by Slurm's key"));
        }
        let (expires, claimed) = (jwt.check_times(now)?, Claimed::by_slurm(jwt)?);
        let is_local = match self.is_administrator(&claimed.name) {
            true => accepted == SlurmTokens::All,
            false => self.slurm.tokens.local_users.contains(&claimed.name),
        };
        let origin = if is_local { Origin::Local(token.into()) } else { Origin::Slurm };
        Ok(Checked { origin, epoch: signer.epoch, expires, claimed, minted: Mutex::default() })
    }

    fn decide(
        &self,
        checked: &Checked,
        asked: Option<&str>,
        snapshot: &Snapshot<'_>,
        now: u64,
    ) -> Result<Pass, Refusal> {
        let Claimed { name, kind, subject } = &checked.claimed;
        let pass = |token, name: &str, account| Pass {
            token,
            name: name.into(),
            account,
            issuer: self.issuer_of(checked),
            subject: subject.clone(),
        };
        let other_user = |asked| {
            Cause::OtherUser.because(format!(
                "X-SLURM-USER-NAME names {}, and the token is another user's; leave it out",
                quoted(asked)
            ))
        };
        if now >= checked.expires {
            return Err(Cause::Expired.because("the token has just expired; renew it"));
        }
        let user = match (&checked.origin, asked) {
            (Origin::Local(token), None) => return Ok(pass(token.clone(), name, None)),
            (Origin::Local(_), Some(asked)) if !self.is_administrator(name) => {
                return Err(other_user(asked));
            }
            (Origin::Local(_), Some(asked)) => {
                let local_users = &self.slurm.tokens.local_users;
                if self.is_administrator(asked) || local_users.iter().any(|it| it == asked) {
                    let token =
                        self.files.key.signer().for_name(asked, now, self.end(checked, now));
                    return Ok(pass(token.into(), asked, None));
                }
                self.user(snapshot, asked, Kind::Posix, None, now)?
            }
            (Origin::Slurm, _) => self.user(snapshot, name, *kind, None, now)?,
            (Origin::Issuer(issuer), _) => {
                self.user(snapshot, name, *kind, Some(&issuer.config), now)?
            }
        };
        if let Some(asked) = asked
            && !snapshot
                .user_by_name(asked.as_bytes())?
                .is_some_and(|it| users::is_same(&it, &user))
        {
            return Err(other_user(asked));
        }
        let [name, home, shell] = [user.name, user.home, user.shell].map(String::from_utf8_lossy);
        let account =
            Account { uid: user.uid, gid: user.gid, home: home.into(), shell: shell.into() };
        Ok(pass(self.mint(checked, snapshot, &user, now)?, &name, Some(account)))
    }

    fn user<'a>(
        &self,
        snapshot: &Snapshot<'a>,
        name: &str,
        kind: Kind,
        issuer: Option<&Issuer>,
        now: u64,
    ) -> Result<User<'a>, Refusal> {
        reserved::check_name(&self.slurm, name)?;
        let domain = issuer.and_then(|it| it.source.as_deref());
        let user = self.finder.find(snapshot, name, kind, domain)?;
        let local = locked(&self.files.local).clone();
        reserved::check_user(&self.slurm, &local, snapshot, name, &user)?;
        issuer.map_or(Ok(()), |issuer| users::allow(issuer, snapshot, &user))?;
        users::judge(snapshot, &user, now).map(|()| user)
    }

    /// A token is used again for half its lifetime, while all that went into it stays the same.
    fn mint(
        &self,
        checked: &Checked,
        snapshot: &Snapshot<'_>,
        user: &User<'_>,
        now: u64,
    ) -> Result<Arc<str>, Refusal> {
        let (signer, tokens) = (self.files.key.signer(), &self.slurm.tokens);
        let of = (*snapshot.digest(), signer.epoch, user.name.to_vec());
        let mut minted = locked(&checked.minted);
        if let Some(minted) = minted.as_ref().filter(|it| it.of == of && now < it.renew) {
            return Ok(minted.token.clone());
        }
        let expires = self.end(checked, now);
        let token: Arc<str> = match tokens.identity {
            true => signer.for_user(snapshot, user, now, expires)?.into(),
            false => signer.for_name(&String::from_utf8_lossy(user.name), now, expires).into(),
        };
        *minted = Some(Minted { of, renew: now + tokens.lifetime / 2, token: token.clone() });
        Ok(token)
    }

    fn end(&self, checked: &Checked, now: u64) -> u64 {
        checked.expires.min(now + self.slurm.tokens.lifetime)
    }

    fn is_administrator(&self, name: &str) -> bool {
        name == "root" || name == self.slurm.slurm_user
    }

    fn issuer_of(&self, checked: &Checked) -> Arc<str> {
        match &checked.origin {
            Origin::Issuer(issuer) => issuer.name.clone(),
            Origin::Slurm | Origin::Local(_) => self.own_name.clone(),
        }
    }
}

/// Whether they agree in all that a [`Fetcher`] reads.
fn has_same_keys(a: &Issuer, b: &Issuer) -> bool {
    (&a.issuer, a.name(), &a.jwks_url, &a.jwks_file)
        == (&b.issuer, b.name(), &b.jwks_url, &b.jwks_file)
        && (&a.ca_file, &a.token_file) == (&b.ca_file, &b.token_file)
        && (a.allow_cleartext, a.poll_interval) == (b.allow_cleartext, b.poll_interval)
}

async fn check_outside(issuer: &Arc<Trusted>, jwt: &Jwt<'_>, now: u64) -> Result<Checked, Refusal> {
    if !issuer.config.algorithms.contains(&jwt.algorithm) {
        let algorithm = quoted(&jwt.algorithm);
        return Err(Cause::Algorithm
            .because(format!("the algorithm {algorithm} is not accepted from this issuer")));
    }
    // First, so that a token from before a rotation is called expired, and causes no fetch.
    let expires = jwt.check_times(now)?;
    let state = issuer.fetcher.keys_for(jwt).await;
    if !state.is_up && !state.keys.knows(jwt) {
        return Err(Cause::IssuerDown
            .because("the issuer's keys cannot be fetched; try again, or see the gateway's log"));
    }
    // An issuer may put a new key under an old id, or under none.
    state.keys.verify(jwt).inspect_err(|refusal| {
        if refusal.cause == Cause::Signature {
            issuer.fetcher.fetch_soon();
        }
    })?;
    Ok(Checked {
        claimed: Claimed::by_issuer(&issuer.config, jwt)?,
        origin: Origin::Issuer(issuer.clone()),
        epoch: state.epoch,
        expires,
        minted: Mutex::default(),
    })
}

/// Until the gate is dropped.
fn watch(files: &Weak<Files>, mut passwd: Vec<u8>) {
    let mut last_problem = None;
    loop {
        std::thread::sleep(Duration::from_secs(1));
        let Some(files) = files.upgrade() else { return };
        let (key, text) = (files.key.reread(), reserved::read_passwd());
        if key == Ok(true) {
            info!("Slurm's JWT key has changed");
        }
        let problem = key.err().or_else(|| text.as_ref().err().cloned());
        if let Some(problem) = problem.as_ref().filter(|_| problem != last_problem) {
            warn!("{problem}; what was last read stays in use");
        }
        last_problem = problem;
        // An empty file is one that is being rewritten.
        if let Some(text) = text.ok().filter(|it| *it != passwd && !it.trim_ascii().is_empty()) {
            let accounts = Arc::new(Reserved::parse(&text));
            (*locked(&files.local), passwd) = (accounts, text);
        }
    }
}
