//! The gate on snapshots from the real writer, at a time of the test's choosing.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use whosit_deliver::accounts::Reserved;
use whosit_directory::{Alias, Entries, GroupEntry, Resolver, Rules, User, UserEntry};
use whosit_snapshot::Snapshot;

use super::refusal::Cause;
use super::*;

const NOW: u64 = 1_800_000_000;

#[test]
fn a_minted_token_never_outlives_the_callers_and_is_renewed_at_half_time() {
    let lab = Lab::new(json!({}), [("x.org", vec![user("alice", 52001)])]);
    let token = lab.token(json!({"sub": "alice", "exp": NOW + 400}));
    let end = |now| lab.pass(&token, now).map(|it| claims(&it)["exp"].clone());
    assert_eq!(end(NOW), Ok(json!(NOW + 300)));
    assert_eq!(end(NOW + 149), Ok(json!(NOW + 300)));
    assert_eq!(end(NOW + 150), Ok(json!(NOW + 400)));
    assert_eq!(end(NOW + 400), Err(Cause::Expired));
}

#[test]
fn an_account_that_ends_is_refused_though_its_token_is_cached() {
    let mut alice = user("alice", 52001);
    alice.user.expires = Some(NOW + 5);
    let lab = Lab::new(json!({}), [("x.org", vec![alice])]);
    let token = lab.token(json!({"sub": "alice"}));
    assert!(lab.pass(&token, NOW + 4).is_ok());
    assert_eq!(lab.pass(&token, NOW + 5).err(), Some(Cause::LockedOut));
}

#[test]
fn the_identity_has_what_slurm_requires_and_all_groups_or_none() {
    let identity = |groups: u32| {
        let mut entries = Entries::default();
        let member_names = vec![entries.member_name("alice")];
        for gid in 2_000_000_000..2_000_000_000 + groups {
            let (name, member_names) = (format!("g{gid}").into(), member_names.clone());
            let group = GroupEntry { name, gid: Some(gid), member_names, ..GroupEntry::default() };
            entries.add_group(group).unwrap();
        }
        entries.add_user(user("alice", 52001)).unwrap();
        let lab = Lab { snapshot: write([("x.org", entries)]), ..Lab::new(json!({}), []) };
        claims(&lab.pass(&lab.token(json!({"sub": "alice"})), NOW).unwrap())
    };
    let few = identity(1);
    assert_eq!(few["id"]["gecos"], "alice");
    assert!(["dir", "shell"].iter().all(|it| few["id"][it].as_str().unwrap().starts_with('/')));
    assert_eq!(few["id"]["groups"], json!({"g2000000000": 2_000_000_000}));
    assert_eq!(identity(1200)["id"]["gids"].as_array().unwrap().len(), 1200);
    assert_eq!(identity(4000), json!({"iat": NOW, "exp": NOW + 300, "sun": "alice"}));
}

#[test]
fn a_name_that_could_mean_two_users_means_neither() {
    let sources = || {
        let first = vec![
            user("bob", 52001),
            with_mail("robert", 52002, "bob@x.org"),
            with_mail("carol", 52003, "desk@mail.org"),
            with_mail("dave", 52004, "desk@mail.org"),
            with_mail("erin", 52005, "erin@mail.org"),
            with_mail("frank", 52006, "ghost@y.org"),
        ];
        [("x.org", first), ("y.org", vec![user("erin", 53001)])]
    };
    let lab = Lab::new(json!({}), sources());
    assert_eq!(lab.uid(json!({"sub": "bob"})), Ok(52001));
    assert_eq!(lab.uid(json!({"sub": "bob@x.org"})), Err(Cause::Ambiguous));
    assert_eq!(lab.uid(json!({"sub": "desk@mail.org"})), Err(Cause::UnknownUser));
    assert_eq!(lab.uid(json!({"sub": "erin"})), Err(Cause::Ambiguous));
    assert_eq!(lab.uid(json!({"sub": "erin@y.org"})), Ok(53001));

    let lab = Lab::new(json!({"source": "y.org"}), sources());
    assert_eq!(lab.uid(json!({"sub": "erin"})), Ok(53001));
    for other in ["bob", "erin@x.org", "erin@mail.org", "ghost"] {
        assert_eq!(lab.uid(json!({"sub": other})), Err(Cause::UnknownUser), "{other}");
    }

    let lab = Lab::new(json!({"claim": "email"}), sources());
    let mail =
        |email, verified: Value| lab.uid(json!({"email": email, "email_verified": verified}));
    assert_eq!(mail("Erin@Mail.org", json!(true)), Ok(52005));
    assert_eq!(mail("erin@mail.org", json!(false)), Err(Cause::Claim));
    assert_eq!(mail("erin@mail.org", Value::Null), Err(Cause::Claim));
    assert_eq!(mail("bob@x.org", json!(true)), Err(Cause::Ambiguous));
    assert_eq!(mail("carol@x.org", json!(true)), Err(Cause::UnknownUser));
}

#[test]
fn no_alias_or_uid_leads_to_a_system_account() {
    let users = vec![
        with_mail("slurm", 52001, "ops@mail.org"),
        user("debians", 64030),
        user("low", 1500),
        user("alice", 52002),
    ];
    let mut lab = Lab::new(json!({}), [("x.org", users)]);
    lab.slurm.tokens.min_uid = 2000;
    lab.gate = Gate::start(&lab.slurm).unwrap();
    for name in ["ops@mail.org", "slurm@x.org", "debians", "low", "ROOT", "+0", " 0", "52002"] {
        assert_eq!(lab.uid(json!({"sub": name})), Err(Cause::Reserved), "{name}");
    }

    let snapshot = Snapshot::new(&lab.snapshot).unwrap();
    let alice = snapshot.user_by_uid(52002).unwrap().unwrap();
    let passes_with = |passwd: &str| {
        let local = Reserved::parse(passwd.as_bytes());
        reserved::check_user(&lab.slurm, &local, &snapshot, "Alice", &alice).is_ok()
    };
    assert!(passes_with("alice:x:52002:1:::\n"));
    assert!(!passes_with("alice:x:120:1:::\nalice:x:52002:1:::\n"));
    assert!(!passes_with("Alice:x:1000:1:::\n"));
    assert!(!passes_with("munge:x:52002:1:::\n"));
}

#[test]
fn a_token_a_name_or_a_set_of_keys_past_its_limit_is_refused() {
    let lab = Lab::new(json!({}), [("", vec![user("alice", 5001)])]);
    let padded = |len| json!({"sub": "alice", "padding": "x".repeat(len)});
    assert_eq!(lab.uid(padded(48_000)), Ok(5001));
    assert_eq!(lab.uid(padded(49_200)), Err(Cause::Malformed));
    assert_ne!(lab.uid(json!({"sub": "a".repeat(512)})), Err(Cause::Claim));
    assert_eq!(lab.uid(json!({"sub": "a".repeat(513)})), Err(Cause::Claim));

    let keys = |count| json!({"keys": vec![json!({}); count]}).to_string();
    let refusal = |count| super::jwks::KeySet::parse(keys(count).as_bytes()).err();
    assert_eq!(refusal(100), None);
    assert!(refusal(101).unwrap().contains("100 keys"));
}

#[test]
fn a_damaged_token_is_refused_wherever_the_damage_is() {
    let lab = Lab::new(json!({}), [("x.org", vec![user("alice", 52001)])]);
    let token = lab.token(json!({"sub": "alice"}));
    assert!(lab.pass(&token, NOW).is_ok());
    for at in 0..token.len() {
        let (head, tail) = token.split_at(at);
        let other = if tail.starts_with('A') { 'Q' } else { 'A' };
        assert!(lab.pass(head, NOW).is_err(), "{at}");
        assert!(lab.pass(&format!("{head}{other}{}", &tail[1..]), NOW).is_err(), "{at}");
    }
}

struct Lab {
    slurm: whosit_config::slurm::Slurm,
    gate: Gate,
    snapshot: Vec<u8>,
    pair: Ed25519KeyPair,
    _folder: tempfile::TempDir,
}

impl Lab {
    fn new<const N: usize>(settings: Value, sources: [(&str, Vec<UserEntry>); N]) -> Self {
        let (folder, pair) = (tempfile::tempdir().unwrap(), Ed25519KeyPair::generate().unwrap());
        let [key, jwks] = ["key", "jwks"].map(|name| folder.path().join(name));
        let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": encode(pair.public_key())});
        std::fs::write(&key, "Slurm's key").unwrap();
        std::fs::write(&jwks, format!("\u{feff}{}", json!({"keys": [jwk]}))).unwrap();
        let issuer =
            json!({"issuer": "i", "audience": "a", "allow_users": ["*"], "jwks_file": jwks});
        let issuer = merged(issuer, settings);
        let slurm = json!({"url": "unix:/none", "jwt_key_file": key, "issuer": [issuer]});
        let slurm = serde_json::from_value(slurm).unwrap();
        let snapshot = write(sources.map(|(domain, users)| {
            let mut entries = Entries::default();
            for user in users {
                entries.add_user(user).unwrap();
            }
            (domain, entries)
        }));
        Self { gate: Gate::start(&slurm).unwrap(), slurm, snapshot, pair, _folder: folder }
    }

    fn token(&self, claims: Value) -> String {
        let claims = merged(json!({"iss": "i", "aud": "a", "exp": NOW + 3600}), claims);
        let signed = format!("{}.{}", encode(r#"{"alg":"EdDSA"}"#), encode(claims.to_string()));
        format!("{signed}.{}", encode(self.pair.sign(signed.as_bytes())))
    }

    fn pass(&self, token: &str, now: u64) -> Result<Pass, Cause> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let verified = runtime.block_on(self.gate.verify(token, now));
        let snapshot = Snapshot::new(&self.snapshot).unwrap();
        verified.and_then(|it| self.gate.admit(&it, None, &snapshot, now)).map_err(|it| it.cause)
    }

    fn uid(&self, claims: Value) -> Result<u32, Cause> {
        self.pass(&self.token(claims), NOW).map(|pass| pass.account.unwrap().uid)
    }
}

fn write<const N: usize>(sources: [(&str, Entries); N]) -> Vec<u8> {
    let mut resolver = Resolver::new(None);
    for (domain, entries) in sources {
        resolver.add(domain, &Rules::default(), entries).unwrap();
    }
    resolver.finish().directory.to_snapshot().unwrap()
}

fn user(name: &str, uid: u32) -> UserEntry {
    let user = User { name: name.into(), uid, gid: 2_000_000_000, ..User::default() };
    UserEntry { user, ..UserEntry::default() }
}

fn with_mail(name: &str, uid: u32, address: &str) -> UserEntry {
    let mut entry = user(name, uid);
    entry.user.aliases.push(Alias::Address(address.into()));
    entry
}

fn merged(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

fn claims(pass: &Pass) -> Value {
    let json = BASE64_URL_SAFE_NO_PAD.decode(pass.token.split('.').nth(1).unwrap()).unwrap();
    serde_json::from_slice(&json).unwrap()
}
