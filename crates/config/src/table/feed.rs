//! The keys of a source whose maps are files: in a folder, on the web, in a bucket or in Consul.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use url::Url;
use whosit_directory::MapName;
use whosit_net::objects::{self, Credentials};
use whosit_net::{Password, fetch};
use whosit_sources::{Feed, Kerberos, Layout, Referrals, Service, Source, file_name};

use super::{Fault, SourceTable, fault};
use crate::setting::check_seconds;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Ldap,
    Scim,
    Nss,
    /// A folder, or an LDIF file.
    Local,
    Web,
    Consul,
    S3,
    Gcs,
}

impl Kind {
    fn of(place: &str) -> Self {
        if place.starts_with(whosit_sources::Nss::PREFIX) {
            return Self::Nss;
        }
        let Some((scheme, _)) = place.split_once("://") else { return Self::Local };
        match &*scheme.to_ascii_lowercase() {
            "file" => Self::Local,
            "http" | "https" => Self::Web,
            "consul+http" | "consul+https" => Self::Consul,
            "s3" => Self::S3,
            "gs" => Self::Gcs,
            _ => Self::Ldap,
        }
    }
}

impl SourceTable {
    pub(super) fn kind(&self) -> Result<Kind, Fault> {
        let Some(place) = self.from.iter().chain(self.locations.values()).next() else {
            return fault("from", "a source needs `from`: a URL, an LDIF file or a folder");
        };
        let kind = if self.scim.is_some() { Kind::Scim } else { Kind::of(place) };
        if kind == Kind::Ldap && !place.to_ascii_lowercase().starts_with("ldap") {
            let problem = "that is not a kind of server that whosit reads; start the URL with \
                           ldaps://, ldap://, https://, http://, s3://, gs:// or consul+https://";
            return fault("from", problem);
        }
        if self.from.len() > 1 && kind != Kind::Ldap {
            return fault("from", "only LDAP servers can be given as a list; give one place");
        }
        self.refuse_strays(kind).map(|()| kind)
    }

    fn refuse_strays(&self, kind: Kind) -> Result<(), Fault> {
        use Kind::{Consul, Gcs, Ldap, Local, Nss, S3, Scim, Web};
        let web = (&[Web, Consul, Scim][..], "a web server, Consul or SCIM");
        let bucket = (&[S3, Gcs][..], "an s3:// or gs:// source");
        let asked = (&[Web, Consul, Scim, S3, Gcs][..], "a web server, a bucket, Consul or SCIM");
        let files = (&[Local, Web, Consul, S3, Gcs][..], "a source whose maps are files");
        let ldap = (&[Ldap, Local][..], "an LDAP server");
        let keys = [
            ("token_file", self.token().is_some(), web),
            ("proxy", self.proxy.is_some(), web),
            ("retries", self.retries.is_some(), web),
            ("retry_delay", self.retry_delay.is_some(), web),
            ("datacenter", self.datacenter.is_some(), (&[Consul], "a consul+https:// source")),
            ("endpoint", self.endpoint.is_some(), bucket),
            ("region", self.region.is_some(), (&[S3], "an s3:// source")),
            ("credentials", self.credentials != Credentials::Given, bucket),
            ("credentials_file", self.credentials_file.is_some(), bucket),
            ("allow_cleartext", self.allow_cleartext && kind != Local, asked),
            ("poll_interval", self.poll_interval.is_some() && kind != Nss, asked),
            ("names", !self.names.is_empty(), (&[Nss], "an nss: source")),
            ("locations", !self.locations.is_empty(), files),
            ("bind", self.bind.is_some(), ldap),
            ("bind_dn", self.bind_dn.is_some(), ldap),
            ("password_file", self.password_file.is_some(), ldap),
            ("start_tls", self.start_tls.is_some(), ldap),
            ("referrals", self.referrals != Referrals::default(), ldap),
            ("page_size", self.page_size.is_some(), (&[Ldap, Local, Scim], "LDAP or SCIM")),
            ("connect_timeout", self.connect_timeout.is_some(), ldap),
            ("kerberos", self.kerberos != Kerberos::default(), ldap),
        ];
        match keys.into_iter().find(|(_, is_set, (suits, _))| *is_set && !suits.contains(&kind)) {
            Some((key, _, (_, which))) => {
                fault(key, format!("`{key}` is only for {which}; remove it"))
            }
            None => Ok(()),
        }
    }

    /// `what` is the source's entries, in the plural.
    pub(super) fn refuse_ldap_layout(&self, what: &str) -> Result<(), Fault> {
        let plain = Self { maps: self.own_maps().into(), ..Self::default() };
        let usual: Layout = plain.layout(Vec::new());
        if self.layout(Vec::new()) != usual {
            return fault("from", format!("{what} have no base, schema or attributes"));
        }
        if self.rules.id_mapping.is_some() && self.own_maps().iter().any(|it| it <= MapName::Group)
        {
            return fault("from", format!("{what} have no SIDs to map; remove `id_mapping`"));
        }
        Ok(())
    }

    pub(super) fn folder(&self, folder: PathBuf) -> Result<Source, Fault> {
        self.refuse_ldap_layout("passwd and group files")?;
        let file = |map| match self.locations.get(&map) {
            Some(place) if Kind::of(place) != Kind::Local => fault(map.as_str(), elsewhere(map)),
            Some(place) => Ok((map, folder.join(local_path(map.as_str(), place)?))),
            None if self.from.is_empty() => fault("from", nowhere(map)),
            None => Ok((map, folder.join(file_name(map)))),
        };
        let files = self.own_maps().iter().map(file).collect::<Result<_, _>>()?;
        Ok(Source::Files(folder, files))
    }

    pub(super) fn feed(&self, kind: Kind) -> Result<Source, Fault> {
        self.refuse_ldap_layout("passwd and group files")?;
        let is_bucket = matches!(kind, Kind::S3 | Kind::Gcs);
        let locate = |map| Ok((map, self.locate(map, kind)?));
        let urls: Vec<_> = self.own_maps().iter().map(locate).collect::<Result<_, _>>()?;
        let service = if is_bucket {
            Service::Bucket(self.bucket_settings(&urls)?)
        } else {
            let settings = self.fetch_settings()?;
            let admitted = urls.iter().try_for_each(|(_, url)| settings.admit(url));
            admitted.or_else(|problem| fault("from", problem))?;
            match kind {
                Kind::Consul => Service::Consul(settings, self.datacenter.clone()),
                _ => Service::Web(settings),
            }
        };
        // A cloud charges for each request.
        let poll = self.poll_interval(if is_bucket { 30.0 } else { 10.0 })?;
        Ok(Source::Feed(Feed { service, urls, poll }.into()))
    }

    pub(super) fn poll_interval(&self, default: f64) -> Result<Duration, Fault> {
        let poll = self.poll_interval.unwrap_or(default);
        check_seconds("poll_interval", poll).or_else(|(key, problem)| fault(key, problem))?;
        Ok(Duration::from_secs_f64(poll))
    }

    fn locate(&self, map: MapName, kind: Kind) -> Result<Url, Fault> {
        if kind == Kind::Consul && matches!(map, MapName::Netgroup | MapName::Automount) {
            return fault(
                "maps",
                format!("Consul has no form for {map}; use `[source.map.{map}]`"),
            );
        }
        let name = self.locations.get(&map).map_or(file_name(map), String::as_str);
        let (key, text, name) = match self.from.first() {
            _ if name.contains("://") => (map.as_str(), name, None),
            Some(from) => ("from", from.as_str(), Some(name)),
            None => return fault("from", nowhere(map)),
        };
        if Kind::of(text) != kind {
            return fault(key, elsewhere(map));
        }
        let text = if kind == Kind::Consul { &text["consul+".len()..] } else { text };
        let mut url =
            Url::parse(text).or_else(|error| fault(key, format!("not a URL: {error}")))?;
        if kind == Kind::Consul && !format!("{}/", url.path()).contains("/v1/kv/") {
            url.set_path(&format!("/v1/kv{}", url.path()));
        }
        if let Some((name, mut path)) = name.zip(url.path_segments_mut().ok()) {
            path.pop_if_empty().extend(name.split('/').filter(|part| !part.is_empty()));
        }
        if matches!(kind, Kind::S3 | Kind::Gcs)
            && (url.path().is_empty() || url.path().ends_with('/'))
        {
            return fault(key, "it names no object; write BUCKET/KEY after the //");
        }
        Ok(url)
    }

    fn bucket_settings(&self, urls: &[(MapName, Url)]) -> Result<objects::Settings, Fault> {
        if self.total_timeout.is_some() {
            return fault("total_timeout", "a bucket has only `reply_timeout`; remove it");
        }
        let mut settings = objects::Settings {
            endpoint: self.endpoint.clone(),
            region: self.region.clone(),
            credentials: self.credentials,
            credentials_file: self.credentials_file.clone(),
            allow_cleartext: self.allow_cleartext,
            reply_timeout: self.reply_timeout.map_or(60, NonZeroU32::get).into(),
            tls: self.tls.clone(),
            ..objects::Settings::default()
        };
        for (_, url) in urls {
            settings.url = url.to_string();
            settings.check(Path::new("")).or_else(|(key, problem)| match key {
                "url" => fault("from", problem),
                key => fault(key, problem),
            })?;
        }
        Ok(settings)
    }

    pub(crate) fn token(&self) -> Option<Password> {
        self.token_file.clone().map(Password::File).or(self.token.clone().map(Password::Inline))
    }

    pub(crate) fn fetch_settings(&self) -> Result<fetch::Settings, Fault> {
        let usual = fetch::Settings::default();
        let seconds = |set: Option<NonZeroU32>| set.map(|it| Duration::from_secs(it.get().into()));
        if self.retry_delay.is_some_and(|delay| !(0.0..=3600.0).contains(&delay)) {
            return fault("retry_delay", "it must be from 0 to 3600 seconds");
        }
        // As with curl, a proxy may be written without its scheme.
        let proxy = self.proxy.as_ref().map(|proxy| {
            let scheme = if proxy.contains("://") { "" } else { "http://" };
            match Url::parse(&format!("{scheme}{proxy}")) {
                Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
                _ => fault("proxy", "write it as http://HOST:PORT or https://HOST:PORT"),
            }
        });
        Ok(fetch::Settings {
            token: self.token(),
            proxy: proxy.transpose()?,
            allow_cleartext: self.allow_cleartext,
            tls: self.tls.clone(),
            timeout: seconds(self.reply_timeout).unwrap_or(usual.timeout),
            total: seconds(self.total_timeout).unwrap_or(usual.total),
            retries: self.retries.unwrap_or(usual.retries),
            retry_delay: self.retry_delay.map_or(usual.retry_delay, Duration::from_secs_f64),
        })
    }
}

/// A path, which may be written as a `file://` URL.
pub(super) fn local_path(key: &'static str, place: &str) -> Result<PathBuf, Fault> {
    if !place.contains("://") {
        return Ok(place.into());
    }
    let path = Url::parse(place).ok().and_then(|url| url.to_file_path().ok());
    path.map_or_else(|| fault(key, "write it as file:///PATH"), Ok)
}

fn nowhere(map: MapName) -> String {
    format!("nothing says where {map} is; set `from`, or leave it out of `maps`")
}

fn elsewhere(map: MapName) -> String {
    format!("{map} is in another kind of place than the rest; give it in `[source.map.{map}]`")
}
