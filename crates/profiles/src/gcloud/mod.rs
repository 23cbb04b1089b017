//! The JSON that gcloud and bq write: policies, roles and log entries.

mod log;
mod policy;
mod role;

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};

pub use log::LogEntry;
pub(crate) use policy::Grant;
pub use policy::Policy;
pub use role::Role;

/// Why a file cannot be used, with the cure. The caller knows the file's name.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(crate) String);

/// Whether a text starts as gcloud's JSON does.
pub(crate) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let inside = text.strip_prefix('[').map_or(text, str::trim_start);
    inside.starts_with('{') || (text.starts_with('[') && inside.starts_with(']'))
}

/// The objects of a file, whether they stand alone, in arrays, or one to a line. Several outputs
/// may thus be appended to one file. `source` is the command that writes such a file.
fn objects<T: DeserializeOwned>(text: &str, source: &str) -> Result<Vec<T>, Unreadable> {
    if !is_json(text) {
        let what = if text.trim().is_empty() { "is empty" } else { "is not JSON" };
        return Err(Unreadable(format!("the file {what}; write it with `{source}`")));
    }
    let mut all = Vec::new();
    for batch in serde_json::Deserializer::from_str(text).into_iter() {
        let Batch(objects) = batch.map_err(|error| {
            let cut = if error.is_eof() { "the file is cut short: " } else { "" };
            Unreadable(format!("{cut}{error}; write it with `{source}`"))
        })?;
        all.extend(objects);
    }
    Ok(all)
}

/// One object or an array of them. An untagged enum would lose the line of an error.
struct Batch<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Batch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BatchVisitor(PhantomData))
    }
}

struct BatchVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for BatchVisitor<T> {
    type Value = Batch<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array of objects")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Ok(Batch(vec![T::deserialize(MapAccessDeserializer::new(map))?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Batch)
    }
}

/// A word of a command for a POSIX shell.
pub(crate) fn quote(word: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_./:@=".contains(it);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
