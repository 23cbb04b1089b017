//! The signed manifest of a store. Every other object is named in it by its hash, or in one that is.

use std::cmp::Ordering;

use aws_lc_rs::digest::{SHA256, digest};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use whosit_directory::Counts;
use whosit_net::{PublicKey, SigningKey};

use super::shadow::Sealed;
use crate::disk::json_line;
use crate::generation::{self, Lineage, Manifest, Role, Versioned};
use crate::step::End;

/// It rises only when a follower could not cope. New fields do not raise it.
pub(super) const FORMAT: u32 = 1;

pub(super) const MAX_LEN: u64 = 64 << 10;

/// Keeps a signature from being taken for one of anything else.
const CONTEXT: &[u8] = b"whosit head\n";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) format: u32,
    pub(super) store_id: String,
    pub(super) epoch: u64,
    /// Counts the writes of the head, with or without a new generation.
    pub(super) revision: u64,
    #[serde(flatten)]
    pub(super) end: End,
    #[serde(flatten)]
    pub(super) counts: Counts,
    pub(super) created: Timestamp,
    pub(super) source_read: Timestamp,
    pub(super) holds: usize,
    pub(super) rolled_back_to: Option<u64>,
    /// A whole snapshot of this generation or a recent one, which is its number.
    pub(super) full: Link,
    pub(super) step: Option<Link>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) shadow: Option<Sealed>,
    /// These two are for publishers.
    pub(super) ledger: Link,
    pub(super) proposed: Option<Link>,
}

/// An object that never changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Link {
    /// A generation or, in the shadows and the ledgers, a revision. Pruning goes by it.
    pub(super) number: u64,
    pub(super) sha256: String,
    pub(super) bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Folder {
    Snapshots,
    Deltas,
    Shadows,
    Ledgers,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    key: String,
    signature: String,
}

impl Head {
    /// Two lines of JSON: the manifest, and the signatures of that line.
    pub(super) fn seal(&self, key: Option<&SigningKey>) -> Vec<u8> {
        let line = json_line(self);
        let sign = |key: &SigningKey| Signature {
            key: key.public().to_string(),
            signature: key.sign(&[CONTEXT, &line].concat()),
        };
        let signatures = json_line(&Vec::from_iter(key.map(sign)));
        [line, signatures].concat()
    }

    /// With no list of keys, any head will do.
    pub(super) fn open(file: &[u8], trusted: Option<&[PublicKey]>) -> Result<Self, String> {
        if file.trim_ascii_start().starts_with(b"<") {
            return Err("this is a web page, and not whosit's manifest; check the URL, and any \
                        proxy or login page in the way"
                .into());
        }
        let unreadable = |_| "the manifest is cut short or damaged".to_owned();
        let end = file.iter().position(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let (line, rest) = file.split_at(end);
        let signatures: Vec<Signature> = serde_json::from_slice(rest).map_err(unreadable)?;
        trusted.map_or(Ok(()), |trusted| verify(line, &signatures, trusted))?;
        let Versioned { format } = serde_json::from_slice(line).map_err(unreadable)?;
        if format > FORMAT {
            return Err(format!("written by a newer whosit (format {format}); upgrade this one"));
        }
        serde_json::from_slice(line).map_err(unreadable)
    }

    /// Against a generation of the same store. `None` if the two have gone separate ways, as after
    /// the store was restored from a backup.
    pub(super) fn compare(&self, local: &Manifest, lineage: &Lineage) -> Option<Ordering> {
        let by_generation = self.end.generation.cmp(&local.generation);
        match (self.epoch.cmp(&lineage.epoch), by_generation) {
            (Ordering::Equal, Ordering::Equal) => {
                (self.end.digest == local.digest).then(|| self.revision.cmp(&lineage.revision))
            }
            // Heartbeats count, so this shows long after a restored store has caught up in generations.
            (Ordering::Equal, Ordering::Greater) => {
                (self.revision > lineage.revision).then_some(Ordering::Greater)
            }
            (by_epoch, _) => Some(by_epoch.then(by_generation)),
        }
    }

    /// The objects of that folder which it links to itself.
    pub(super) fn names_in(&self, folder: Folder) -> Vec<String> {
        let links = match folder {
            Folder::Snapshots => [Some(&self.full), None],
            Folder::Deltas => [self.step.as_ref(), None],
            Folder::Shadows => [self.shadow.as_ref().map(|it| &it.link), None],
            Folder::Ledgers => [Some(&self.ledger), self.proposed.as_ref()],
        };
        links.into_iter().flatten().map(|link| link.name(folder, self.epoch)).collect()
    }

    pub(super) fn manifest(&self, role: Role, url: String) -> Manifest {
        Manifest {
            format: generation::FORMAT,
            generation: self.end.generation,
            digest: self.end.digest.clone(),
            bytes: self.end.bytes,
            counts: self.counts,
            created: self.created,
            source_read: self.source_read,
            store: Some(self.lineage(role, url)),
        }
    }

    pub(super) fn lineage(&self, role: Role, url: String) -> Lineage {
        let Self { epoch, revision, holds, rolled_back_to, .. } = *self;
        Lineage { role, url, id: self.store_id.clone(), epoch, revision, holds, rolled_back_to }
    }
}

fn verify(line: &[u8], signatures: &[Signature], trusted: &[PublicKey]) -> Result<(), String> {
    let message = [CONTEXT, line].concat();
    let by_key = signatures.iter().filter_map(|it| Some((it.key.parse().ok()?, &it.signature)));
    let (known, others): (Vec<(PublicKey, _)>, Vec<_>) =
        by_key.partition(|(key, _)| trusted.contains(key));
    if known.iter().any(|(key, signature)| key.verifies(&message, signature)) {
        return Ok(());
    }
    Err(match (known.first(), others.first()) {
        (Some(_), _) => "the signature does not match, so the manifest has been altered".into(),
        (None, Some((key, _))) => format!(
            "signed with {key}, which is not trusted here. If that is your publisher's key, add it \
             to `trusted_keys`"
        ),
        (None, None) => "the manifest is not signed; give the publisher a `key_file`, or set \
                         `unsigned = true` here"
            .into(),
    })
}

impl Link {
    pub(super) fn to(bytes: &[u8], number: u64) -> Self {
        Self { number, sha256: hex::encode(digest(&SHA256, bytes)), bytes: bytes.len() as u64 }
    }

    /// No text of an unsigned head gets into it.
    pub(super) fn name(&self, folder: Folder, epoch: u64) -> String {
        let hash: String = self.sha256.chars().filter(char::is_ascii_hexdigit).take(16).collect();
        format!("{}/{epoch}-{}-{hash}", folder.name(), self.number)
    }
}

impl Folder {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Snapshots => "snapshots",
            Self::Deltas => "deltas",
            Self::Shadows => "shadows",
            Self::Ledgers => "ledgers",
        }
    }

    /// The epoch and the number of an object that is in this folder, and is whosit's.
    pub(super) fn parse(self, name: &str) -> Option<(u64, u64)> {
        let parts: Vec<_> = name.strip_prefix(self.name())?.strip_prefix('/')?.split('-').collect();
        let [epoch, number, hash] = parts[..] else { return None };
        let is_hash = hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        epoch.parse().ok().zip(number.parse().ok()).filter(|_| is_hash)
    }
}

/// Whether a follower has any use for the object of this name.
pub fn is_for_followers(name: &str) -> bool {
    let folders = [Folder::Snapshots, Folder::Deltas, Folder::Shadows];
    name == crate::HEAD || folders.iter().any(|folder| folder.parse(name).is_some())
}
