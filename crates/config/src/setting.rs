//! Kinds of value that several tables of whosit.toml have.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};

/// The key that is at fault, and why.
pub(crate) type Fault = (&'static str, String);

/// Makes the relative paths start from `dir`.
pub(crate) fn anchor<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a mut Option<PathBuf>>) {
    for path in paths.into_iter().flatten() {
        *path = dir.join(&*path);
    }
}

pub(crate) fn check_seconds(key: &'static str, seconds: f64) -> Result<(), Fault> {
    if !(0.05..=604_800.0).contains(&seconds) {
        return Err((key, "it must be from 0.05 seconds to 604800, which is a week".into()));
    }
    Ok(())
}

pub(crate) fn check_percent(key: &'static str, percent: f64) -> Result<(), Fault> {
    if !(0.0..=100.0).contains(&percent) {
        return Err((key, "it must be from 0 to 100".into()));
    }
    Ok(())
}

/// The value of `listen`, for a field that is an address or an optional one.
pub(crate) fn address<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: From<SocketAddr>,
{
    let address = String::deserialize(from).ok().and_then(|text| text.parse::<SocketAddr>().ok());
    address.map(T::from).ok_or_else(|| {
        de::Error::custom(
            "`listen` takes an IP address and a port in quotes, such as \"127.0.0.1:9470\", \
             \"0.0.0.0:9470\" or \"[::]:9470\"",
        )
    })
}
