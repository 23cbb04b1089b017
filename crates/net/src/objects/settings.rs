//! The `[store]` table of whosit.toml.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::bucket::{Bucket, BucketReader, Cloud};
use super::folder::Folder;
use super::web::Web;
use super::{ObjectError, Objects};
use crate::Tls;
use crate::http::is_exposed;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A folder's path, or a `file`, `s3`, `gs`, `http` or `https` URL.
    pub url: String,
    /// A web server's bearer token.
    pub token_file: Option<PathBuf>,
    /// Where a bucket is, if not with Amazon or Google.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub credentials: Credentials,
    pub credentials_file: Option<PathBuf>,
    /// Lets credentials go to another machine without TLS.
    pub allow_cleartext: bool,
    /// In seconds.
    pub poll_interval: f64,
    /// In seconds.
    pub reply_timeout: u64,
    pub tls: Tls,
}

/// Where a bucket's credentials come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Credentials {
    /// `credentials_file`, or else the cloud's usual environment variables.
    #[default]
    Given,
    /// The cloud's metadata service.
    Instance,
    Anonymous,
}

enum Place {
    Folder(PathBuf),
    Bucket(Cloud, Url),
    Web(Url),
}

/// The key of the table that is at fault, and why.
type Fault = (&'static str, String);

impl Default for Settings {
    fn default() -> Self {
        Self {
            url: String::new(),
            token_file: None,
            endpoint: None,
            region: None,
            credentials: Credentials::Given,
            credentials_file: None,
            allow_cleartext: false,
            poll_interval: 2.0,
            reply_timeout: 30,
            tls: Tls::default(),
        }
    }
}

impl Settings {
    /// Relative paths start from `dir`.
    pub fn check(&mut self, dir: &Path) -> Result<(), Fault> {
        if let Place::Folder(path) = self.place()? {
            self.url = dir.join(path).to_string_lossy().into_owned();
        }
        let Tls { ca_file, ca_dir, cert_file, key_file, .. } = &mut self.tls;
        let own = [&mut self.token_file, &mut self.credentials_file];
        for path in [ca_file, ca_dir, cert_file, key_file].into_iter().chain(own).flatten() {
            *path = dir.join(&*path);
        }
        Ok(())
    }

    pub fn is_writable(&self) -> bool {
        matches!(Place::parse(&self.url), Ok(Place::Folder(_) | Place::Bucket(..)))
    }

    /// Reads no file and makes no connection, so it works while the store is down.
    pub fn open(&self) -> Result<Arc<dyn Objects>, ObjectError> {
        let place = self.place().map_err(|(key, why)| ObjectError::new(format!("`{key}`"), why))?;
        Ok(match place {
            Place::Folder(path) => Arc::new(Folder::new(path, self)),
            Place::Bucket(cloud, url) => Arc::new(Bucket::new(cloud, url, self)?),
            Place::Web(url) => Arc::new(Web::new(url, self)?),
        })
    }

    /// For a source. Like [`Self::open`], it makes no connection.
    pub fn open_bucket(&self) -> Result<BucketReader, String> {
        match self.place().map_err(|(_, why)| why)? {
            Place::Bucket(cloud, url) => {
                Bucket::new(cloud, url, self).map(BucketReader).map_err(|it| it.problem)
            }
            _ => Err("it is not a bucket".into()),
        }
    }

    pub(super) fn interval(&self) -> Duration {
        Duration::from_secs_f64(self.poll_interval)
    }

    pub(super) fn patience(&self) -> Duration {
        Duration::from_secs(self.reply_timeout)
    }

    /// The place, if all settings suit it.
    fn place(&self) -> Result<Place, Fault> {
        let place = Place::parse(&self.url).map_err(|why| ("url", why))?;
        if !(0.05..=3600.0).contains(&self.poll_interval) {
            return Err(("poll_interval", "it must be from 0.05 to 3600 seconds".into()));
        }
        if !(1..=3600).contains(&self.reply_timeout) {
            return Err(("reply_timeout", "it must be from 1 to 3600 seconds".into()));
        }
        self.refuse_strays(&place)?;
        if self.credentials_file.is_some() && self.credentials != Credentials::Given {
            return Err(("credentials", "`credentials_file` is set too; remove one".into()));
        }
        if self.region.as_deref().is_some_and(|region| !is_name(region)) {
            return Err(("region", "a region's name looks like \"eu-west-1\"".into()));
        }
        let endpoint = self.endpoint.as_deref().map(web_url).transpose();
        let endpoint = endpoint.map_err(|why| ("endpoint", why))?;
        let (key, recipient) = match &place {
            Place::Web(url) => ("token_file", self.token_file.as_ref().and(Some(url))),
            _ if self.credentials == Credentials::Anonymous => ("endpoint", None),
            _ => ("endpoint", endpoint.as_ref()),
        };
        if recipient.is_some_and(is_exposed) && !self.allow_cleartext {
            return Err((key, EXPOSED.into()));
        }
        Ok(place)
    }

    fn refuse_strays(&self, place: &Place) -> Result<(), Fault> {
        let web = (matches!(place, Place::Web(_)), "an http:// or https:// store");
        let bucket = (matches!(place, Place::Bucket(..)), "an s3:// or gs:// store");
        let s3 = (matches!(place, Place::Bucket(Cloud::S3, _)), "an s3:// store");
        let remote = (web.0 || bucket.0, "a store that is not a folder");
        let keys = [
            ("token_file", self.token_file.is_some(), web),
            ("endpoint", self.endpoint.is_some(), bucket),
            ("region", self.region.is_some(), s3),
            ("credentials", self.credentials != Credentials::Given, bucket),
            ("credentials_file", self.credentials_file.is_some(), bucket),
            ("allow_cleartext", self.allow_cleartext, remote),
            ("tls", self.tls != Tls::default(), remote),
        ];
        match keys.into_iter().find(|&(_, is_set, (suits, _))| is_set && !suits) {
            Some((key, _, (_, kind))) => Err((key, format!("it is only for {kind}; remove it"))),
            None => Ok(()),
        }
    }
}

impl Place {
    fn parse(text: &str) -> Result<Self, String> {
        const KINDS: &str = "a store is a folder's path, s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, \
                             or an http:// or https:// URL";
        let scheme = text.split_once(':').filter(|(_, rest)| rest.starts_with('/'));
        let cloud = match scheme.map(|(scheme, _)| scheme.to_ascii_lowercase()).as_deref() {
            None if text.trim().is_empty() => return Err(format!("it is missing: {KINDS}")),
            Some("http" | "https") => return web_url(text).map(Self::Web),
            Some("file") => {
                let path = plain_url(text)?.to_file_path();
                return path.map(Self::Folder).map_err(|()| "write it as file:///PATH".into());
            }
            Some("s3") => Cloud::S3,
            Some("gs") => Cloud::Gcs,
            Some(other) if !other.contains('/') => return Err(KINDS.into()),
            _ => return Ok(Self::Folder(text.into())),
        };
        let url = plain_url(text)?;
        if !url.host_str().is_some_and(is_name) || url.port().is_some() {
            return Err("a bucket's name must follow the //; a server goes in `endpoint`".into());
        }
        object_store::path::Path::from_url_path(url.path())
            .map_err(|_| "the prefix has an empty part or a control character")?;
        Ok(Self::Bucket(cloud, url))
    }
}

/// Of a bucket or a region. They go into URLs as they are.
fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub(super) fn web_url(text: &str) -> Result<Url, String> {
    let start = text.to_ascii_lowercase();
    if !start.starts_with("http://") && !start.starts_with("https://") {
        return Err("it must start with https:// or http://".into());
    }
    plain_url(text)
}

/// URLs are logged and kept in the state folder, so they may hold nothing that could be a secret.
fn plain_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|error| format!("not a URL: {error}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("it has a user or a password; use `token_file` or `credentials_file`".into());
    }
    if url.query().or(url.fragment()).is_some() {
        return Err("it cannot have a part after ? or #".into());
    }
    Ok(url)
}

pub(crate) const EXPOSED: &str = "the credentials would cross the network unencrypted; use \
                                  https://, or set `allow_cleartext = true`";

#[cfg(test)]
mod tests {
    use super::*;

    fn at(url: &str) -> Settings {
        Settings { url: url.into(), ..Settings::default() }
    }

    fn fault(mut settings: Settings) -> Option<&'static str> {
        settings.check(Path::new("/etc")).err().map(|(key, _)| key)
    }

    #[test]
    fn paths_start_from_the_config() {
        for (url, expected) in [("a", "/etc/a"), ("/a:/b", "/a:/b"), ("file:///a%20b", "/a b")] {
            let mut settings = at(url);
            settings.check(Path::new("/etc")).unwrap();
            assert_eq!(settings.url, expected);
        }
        let mut settings = Settings { token_file: Some("token".into()), ..at("https://a.test") };
        settings.check(Path::new("/etc")).unwrap();
        assert_eq!(settings.token_file.unwrap(), Path::new("/etc/token"));
    }

    #[test]
    fn only_a_web_server_is_read_only() {
        assert!(["/a", "s3://a", "GS://a/b/"].iter().all(|url| at(url).is_writable()));
        assert!(!at("https://a.test").is_writable());
    }

    #[test]
    fn bad_urls_are_refused() {
        let buckets = ["s3://", "s3:/a", "s3://{a}", "s3://a:9000/b", "s3://a/b//c", "gs://k:s@a"];
        let others = ["", "ftp://a", "file://a/b", "https:/a", "https://u:p@a", "http://a/?k=1"];
        for url in buckets.into_iter().chain(others) {
            assert_eq!(fault(at(url)), Some("url"), "{url}");
        }
    }

    #[test]
    fn a_setting_is_never_ignored() {
        assert_eq!(fault(Settings { region: Some("a".into()), ..at("gs://a") }), Some("region"));
        assert_eq!(fault(Settings { token_file: Some("a".into()), ..at("/") }), Some("token_file"));
        assert_eq!(fault(Settings { poll_interval: f64::NAN, ..at("/") }), Some("poll_interval"));
        assert_eq!(fault(Settings { reply_timeout: 0, ..at("/") }), Some("reply_timeout"));
    }

    #[test]
    fn credentials_go_unencrypted_only_to_loopback_or_by_a_setting() {
        let with_token = |url| Settings { token_file: Some("token".into()), ..at(url) };
        for url in ["http://localhost:1", "http://127.0.0.2", "http://[::1]", "https://a.test"] {
            assert_eq!(fault(with_token(url)), None, "{url}");
        }
        assert_eq!(fault(with_token("http://localhost.a.test")), Some("token_file"));
        assert_eq!(fault(Settings { allow_cleartext: true, ..with_token("http://a.test") }), None);
        let bucket = Settings { endpoint: Some("http://a.test".into()), ..at("s3://a") };
        assert_eq!(fault(bucket.clone()), Some("endpoint"));
        assert_eq!(fault(Settings { credentials: Credentials::Anonymous, ..bucket }), None);
    }
}
