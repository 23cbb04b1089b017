//! A blocking client of slurmrestd, which acts as the SlurmUser.

mod error;
pub(crate) mod trial;

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;
use whosit_config::slurm::{Endpoint, Slurm};
use whosit_net::Caller;

use crate::token::Key;
pub use error::Error;

/// Those that are tested, the newest first. Each Slurm from 24.11 on speaks one of them.
const VERSIONS: [&str; 4] = ["v0.0.45", "v0.0.44", "v0.0.43", "v0.0.42"];

const TIMEOUT: Duration = Duration::from_secs(60);

/// slurmrestd cannot page, and an association takes about 2 kB.
const MAX_REPLY: u64 = 1 << 30;

pub struct Client {
    endpoint: Endpoint,
    caller: Caller,
    key: Key,
    slurm_user: String,
    version: &'static str,
    cluster: String,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Api {
    /// Answered by slurmctld.
    Slurm,
    /// Answered by slurmdbd.
    Slurmdb,
}

pub(crate) type Query<'a> = &'a [(&'a str, &'a str)];

impl Client {
    /// Finds the newest version of the API that both sides know.
    pub fn connect(settings: &Slurm) -> Result<Self, Error> {
        let socket = match &settings.url {
            Endpoint::Socket(path) => Some(path.clone()),
            Endpoint::Web(_) => None,
        };
        let mut client = Self {
            endpoint: settings.url.clone(),
            caller: Caller::new(settings.tls(), socket, TIMEOUT).map_err(Error::new)?,
            key: Key::read(&settings.jwt_key_file).map_err(Error::new)?,
            slurm_user: settings.slurm_user.clone(),
            version: VERSIONS[0],
            cluster: String::new(),
        };
        for version in VERSIONS {
            client.version = version;
            match client.get(Api::Slurm, "ping/", &[]) {
                Err(error) if error.is_unknown_path() => {}
                reply => {
                    let reply = reply?;
                    client.cluster =
                        reply["meta"]["slurm"]["cluster"].as_str().unwrap_or("").into();
                    return Ok(client);
                }
            }
        }
        Err(Error::new(format_args!(
            "{} speaks none of the APIs {}; check that `url` names a slurmrestd of Slurm 24.11 or \
             later, and that its -d and -s options load one",
            settings.url,
            VERSIONS.join(", ")
        )))
    }

    /// The ClusterName of slurmrestd's slurm.conf.
    pub(crate) fn cluster(&self) -> &str {
        &self.cluster
    }

    pub(crate) fn key(&self) -> &Key {
        &self.key
    }

    /// `path` is what follows the version. HTTP 304, which has no body, gives null.
    pub(crate) fn get(&self, api: Api, path: &str, query: Query<'_>) -> Result<Value, Error> {
        self.read(api, path, query)
    }

    /// For a long reply, of which little is needed.
    pub(crate) fn read<T: DeserializeOwned>(
        &self,
        api: Api,
        path: &str,
        query: Query<'_>,
    ) -> Result<T, Error> {
        self.send(&self.token(), Method::GET, &self.target(api, path, query), None)
    }

    pub(crate) fn post(&self, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.post_as(&self.token(), api, path, body)
    }

    pub(crate) fn delete(&self, api: Api, path: &str, query: Query<'_>) -> Result<Value, Error> {
        self.send(&self.token(), Method::DELETE, &self.target(api, path, query), None)
    }

    fn post_as(&self, token: &str, api: Api, path: &str, body: &Value) -> Result<Value, Error> {
        self.send(token, Method::POST, &self.target(api, path, &[]), Some(body))
    }

    fn token(&self) -> String {
        // While a Secret is being swapped, the last good key is the best guess.
        _ = self.key.reread();
        self.key.mint(&self.slurm_user, now())
    }

    fn target(&self, api: Api, path: &str, query: Query<'_>) -> String {
        let api = match api {
            Api::Slurm => "slurm",
            Api::Slurmdb => "slurmdb",
        };
        let mut target = format!("/{api}/{}/{path}", self.version);
        for (place, (key, value)) in query.iter().enumerate() {
            target += &format!("{}{key}={}", if place == 0 { '?' } else { '&' }, segment(value));
        }
        target
    }

    fn send<T: DeserializeOwned>(
        &self,
        token: &str,
        method: Method,
        target: &str,
        body: Option<&Value>,
    ) -> Result<T, Error> {
        const JSON: HeaderValue = HeaderValue::from_static("application/json");
        let what = format!("{}: {method} {target}", self.endpoint);
        let origin = match &self.endpoint {
            Endpoint::Web(_) => self.endpoint.to_string(),
            Endpoint::Socket(_) => "http://localhost".into(),
        };
        let mut request = Request::new(method, (origin + target).parse().map_err(Error::new)?);
        let mut token = HeaderValue::try_from(token).map_err(Error::new)?;
        token.set_sensitive(true);
        request.headers_mut().insert("x-slurm-user-token", token);
        request.headers_mut().insert(ACCEPT, JSON);
        if let Some(body) = body {
            request.headers_mut().insert(CONTENT_TYPE, JSON);
            *request.body_mut() = Some(body.to_string().into());
        }
        let reply = self.caller.send(request, MAX_REPLY);
        let (status, body) =
            reply.map_err(|problem| Error::new(format_args!("{what}: {problem}")))?;
        if let Some(error) = Error::in_reply(&what, status, &body) {
            return Err(error);
        }
        // A job's name or comment can hold any bytes.
        let text = if status == 304 { "null".into() } else { String::from_utf8_lossy(&body) };
        serde_json::from_str(&text).map_err(|error| {
            Error::new(format_args!(
                "{what}: the answer is not slurmrestd's ({error}); check `url`"
            ))
        })
    }
}

/// A name, made fit for a path or a query.
fn segment(name: &str) -> String {
    const SPECIAL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, SPECIAL).to_string()
}

/// In seconds since 1970.
pub(crate) fn now() -> u64 {
    jiff::Timestamp::now().as_second().try_into().unwrap_or(0)
}
