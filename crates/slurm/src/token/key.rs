//! Slurm's HS256 key, and the tokens that are minted with it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tokio::sync::watch;
use whosit_snapshot::{Error, Snapshot, User};
use zeroize::Zeroizing;

use super::jwt::Jwt;

const MAX_KEY_LEN: u64 = 1 << 20;
const LIFETIME: u64 = 300;

/// A token that is longer with the groups' names has their ids alone.
const MAX_WITH_NAMES: usize = 4 << 10;

/// slurmrestd takes 80 KiB of headers in all.
const MAX_WITH_IDS: usize = 48 << 10;

/// Whoever holds it is root on the cluster.
pub(crate) struct Key {
    file: PathBuf,
    current: watch::Sender<Arc<Signer>>,
}

/// The key as it was at one time.
pub(super) struct Signer {
    /// It grows with each change.
    pub(super) epoch: u64,
    bytes: Zeroizing<Vec<u8>>,
}

impl Key {
    /// As for Slurm, the key is the file's bytes, with any line end.
    pub(crate) fn read(file: &Path) -> Result<Self, String> {
        let signer = Signer { epoch: 0, bytes: read(file)? };
        Ok(Self { file: file.into(), current: watch::Sender::new(Arc::new(signer)) })
    }

    /// Whether the key has changed. After an error, the last one stays in use.
    pub(crate) fn reread(&self) -> Result<bool, String> {
        let (bytes, old) = (read(&self.file)?, self.signer());
        let is_new = bytes != old.bytes;
        if is_new {
            self.current.send_replace(Arc::new(Signer { epoch: old.epoch + 1, bytes }));
        }
        Ok(is_new)
    }

    /// A token that holds only the name, and lasts five minutes.
    pub(crate) fn mint(&self, name: &str, now: u64) -> String {
        self.signer().for_name(name, now, now + LIFETIME)
    }

    /// The same with her ids and groups.
    pub(crate) fn mint_identity(
        &self,
        snapshot: &Snapshot<'_>,
        user: &User<'_>,
        now: u64,
    ) -> Result<String, Error> {
        self.signer().for_user(snapshot, user, now, now + LIFETIME)
    }

    pub(super) fn signer(&self) -> Arc<Signer> {
        self.current.borrow().clone()
    }
}

impl Signer {
    pub(super) fn has_signed(&self, jwt: &Jwt<'_>) -> bool {
        let signature = BASE64_URL_SAFE_NO_PAD.decode(jwt.signature);
        signature.is_ok_and(|it| hmac::verify(&self.key(), jwt.signed.as_bytes(), &it).is_ok())
    }

    pub(super) fn for_name(&self, name: &str, now: u64, expires: u64) -> String {
        self.sign(&json!({"iat": now, "exp": expires, "sun": name}))
    }

    /// With the identity that `use_jwt_client_ids` reads. Without that option Slurm reads `sun`.
    pub(super) fn for_user(
        &self,
        snapshot: &Snapshot<'_>,
        user: &User<'_>,
        now: u64,
        expires: u64,
    ) -> Result<String, Error> {
        let text = String::from_utf8_lossy;
        let path_or = |path, other: &'static str| {
            Some(text(path)).filter(|path| path.starts_with('/')).unwrap_or(other.into())
        };
        let name = text(user.name);
        // Slurm discards an identity with an empty gecos, or with a path that is not absolute.
        let gecos = text(if user.gecos.is_empty() { user.name } else { user.gecos });
        let (dir, shell) = (path_or(user.home, "/"), path_or(user.shell, "/bin/sh"));
        let with = |key: &str, groups: Value, limit: usize| {
            let id = json!({"name": name, "gecos": gecos, "dir": dir, "shell": shell, key: groups});
            let claims = json!({
                "iat": now, "exp": expires, "sun": name, "uid": user.uid, "gid": user.gid, "id": id
            });
            Some(self.sign(&claims)).filter(|token| token.len() <= limit)
        };

        let others = user.gids().filter(|&gid| gid != Ok(user.gid));
        let gids = [Ok(user.gid)].into_iter().chain(others).collect::<Result<Vec<_>, _>>()?;
        let mut named = BTreeMap::new();
        // No more than these could fit.
        for &gid in gids.iter().take(MAX_WITH_NAMES / 8) {
            named.extend(snapshot.group_by_gid(gid)?.map(|group| (text(group.name), gid)));
        }
        // A list is never cut short: with none, Slurm looks up all her groups or refuses her.
        Ok((named.len() == gids.len())
            .then(|| with("groups", json!(named), MAX_WITH_NAMES))
            .flatten()
            .or_else(|| with("gids", json!(gids), MAX_WITH_IDS))
            .unwrap_or_else(|| self.for_name(&name, now, expires)))
    }

    fn sign(&self, claims: &Value) -> String {
        let mut token = BASE64_URL_SAFE_NO_PAD.encode(r#"{"alg":"HS256","typ":"JWT"}"#) + ".";
        BASE64_URL_SAFE_NO_PAD.encode_string(claims.to_string(), &mut token);
        let signature = hmac::sign(&self.key(), token.as_bytes());
        token + "." + &BASE64_URL_SAFE_NO_PAD.encode(signature)
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.bytes)
    }
}

fn read(file: &Path) -> Result<Zeroizing<Vec<u8>>, String> {
    let bytes = read_file(file, MAX_KEY_LEN).map(Zeroizing::new).and_then(|bytes| {
        if bytes.is_empty() { Err(io::Error::other("it is empty")) } else { Ok(bytes) }
    });
    bytes.map_err(|error| {
        format!(
            "{}: cannot read Slurm's JWT key: {error}; `jwt_key_file` must be a copy of the \
             jwt_key of slurm.conf",
            file.display()
        )
    })
}

pub(super) fn read_file(file: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a FIFO would never return.
    let found = fs::metadata(file)?;
    if !found.is_file() || found.len() > limit {
        return Err(io::Error::other(format!("it is not a file of {limit} bytes or less")));
    }
    let mut bytes = Vec::with_capacity(found.len() as usize + 1);
    File::open(file)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
