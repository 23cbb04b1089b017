//! Blocking GETs for sources: with a token, a proxy, redirects, and further tries.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use url::Url;

use crate::http::{self, Client, Failure, Runtime, is_exposed};
use crate::objects::EXPOSED;
use crate::{Password, Tls, read_text};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// A bearer token. A file is read again for each request.
    pub token: Option<Password>,
    /// Without one, only `https` goes through a proxy, that of `HTTPS_PROXY`.
    pub proxy: Option<Url>,
    /// Lets credentials go to another machine without TLS.
    pub allow_cleartext: bool,
    pub tls: Tls,
    /// How long the server may be silent.
    pub timeout: Duration,
    /// For one call, with all its tries and pauses.
    pub total: Duration,
    pub retries: u8,
    pub retry_delay: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            token: None,
            proxy: None,
            allow_cleartext: false,
            tls: Tls::default(),
            timeout: Duration::from_secs(60),
            total: Duration::from_secs(3600),
            retries: 2,
            retry_delay: Duration::from_secs(1),
        }
    }
}

impl Settings {
    /// Refuses a URL to which credentials would travel in the clear.
    pub fn admit(&self, url: &Url) -> Result<(), String> {
        let is_proxied = url.scheme() == "http" && self.proxy.as_ref().is_some_and(is_exposed);
        let has_credentials = self.token.is_some() || !url.username().is_empty();
        if has_credentials && (is_exposed(url) || is_proxied) && !self.allow_cleartext {
            return Err(EXPOSED.into());
        }
        Ok(())
    }
}

pub struct Web {
    settings: Settings,
    client: Client,
    runtime: Runtime,
}

/// Of a refusal, `body` has only the start.
pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Web {
    /// Reads no file and makes no connection.
    pub fn new(settings: &Settings) -> Result<Self, String> {
        let client = Client::new(settings.tls.clone(), settings.timeout);
        Ok(Self {
            client: client.with_proxy(settings.proxy.clone()),
            runtime: Runtime::new().map_err(|error| error.to_string())?,
            settings: settings.clone(),
        })
    }

    /// The last answer, whatever its status. An error has the cause and the cure, but not the URL.
    pub fn get(&self, url: &Url, headers: &[(&str, &str)], limit: u64) -> Result<Reply, String> {
        self.settings.admit(url)?;
        let header = |&(name, value): &(&str, &str)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers = headers.iter().map(header).collect::<Option<HeaderMap>>();
        let headers = headers.ok_or("a header of the request is not text")?;
        let Settings { token, total, retries, retry_delay, .. } = &self.settings;
        let (deadline, mut tries) = (Instant::now() + *total, 0..*retries);
        loop {
            let outcome = self.runtime.run(async {
                let get =
                    follow(&self.client, url, token.as_ref(), &headers, Duration::ZERO, limit);
                let late = |_| Failure::new("the read takes too long; raise `total_timeout`");
                tokio::time::timeout_at(deadline.into(), get).await.map_err(late)?
            });
            let pause = match &outcome {
                Ok(reply) if reply.is_passing() => Some(asked_pause(reply).max(*retry_delay)),
                Err(failure) if failure.is_passing => Some(*retry_delay),
                _ => None,
            };
            let left = deadline.saturating_duration_since(Instant::now());
            match pause.filter(|&pause| pause < left).zip(tries.next()) {
                Some((pause, _)) => std::thread::sleep(pause),
                None => {
                    return outcome.map(Reply::from).map_err(|it| in_keys_of_source(&it.problem));
                }
            }
        }
    }

    /// What an unwanted status means, and its cure.
    pub fn refusal(&self, reply: &Reply) -> String {
        let has_token = self.settings.token.is_some();
        let cure = match reply.status {
            401 | 403 if has_token => "check the token, and what it is allowed",
            401 => "it wants credentials, so set `token_file`",
            403 => "check who it lets in, and whether it wants a `token_file`",
            407 => "the proxy wants a user and a password in `proxy`",
            429 | 500.. => "it is down or overloaded, so see its log",
            _ => "check the URL, and any proxy in the way",
        };
        let status = reqwest::StatusCode::from_u16(reply.status).unwrap_or_default();
        format!("the server answers {status}; {cure}")
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the server marked the body's end. If not, a lost connection looks like the end.
    pub fn is_framed(&self) -> bool {
        let is_chunked = self.header("transfer-encoding").is_some_and(|it| it.contains("chunked"));
        is_chunked || self.header("content-length").is_some()
    }
}

impl From<http::Reply> for Reply {
    fn from(http::Reply { status, headers, body }: http::Reply) -> Self {
        Self { status: status.as_u16(), body, headers }
    }
}

/// The cures that stores and sources share name the keys of `[store]`.
pub(crate) fn in_keys_of_source(problem: &str) -> String {
    problem.replace("`url`", "`from`")
}

/// `Retry-After` is a number of seconds, or a date.
fn asked_pause(reply: &http::Reply) -> Duration {
    let date = |text| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let pause = reply.header("retry-after").and_then(|text| match text.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => {
            let now = reply.header("date").and_then(date).unwrap_or_else(jiff::Timestamp::now);
            date(text)?.duration_since(now).try_into().ok()
        }
    });
    pause.unwrap_or_default()
}

/// Follows redirects. The token, or the URL's user and password, go only to the first origin.
pub(crate) async fn follow(
    client: &Client,
    first: &Url,
    token: Option<&Password>,
    headers: &HeaderMap,
    hold: Duration,
    limit: u64,
) -> Result<http::Reply, Failure> {
    let credentials = token.map(bearer).transpose()?.or_else(|| basic(first));
    let mut url = first.clone();
    for _ in 0..=MAX_REDIRECTS {
        _ = (url.set_password(None), url.set_username(""));
        let mut request = Request::new(Method::GET, url.clone());
        request.headers_mut().clone_from(headers);
        if let Some(value) = credentials.clone().filter(|_| url.origin() == first.origin()) {
            request.headers_mut().insert(AUTHORIZATION, value);
        }
        let reply = client.send(request, hold, limit).await?;
        if !matches!(reply.status.as_u16(), 301..=303 | 307 | 308) {
            return Ok(reply);
        }
        let next = reply.header("location").and_then(|location| url.join(location).ok());
        let next = next.filter(|next| ["https", url.scheme()].contains(&next.scheme()));
        url = next.ok_or_else(|| {
            Failure::new("the server redirects to a place without TLS, or to none; mend it")
        })?;
    }
    Err(Failure::new("the server redirects again and again; set `url` to the final place"))
}

pub(crate) fn bearer(token: &Password) -> Result<HeaderValue, Failure> {
    let (text, place) = match token {
        Password::Inline(text) => (text.clone(), "the token's setting".into()),
        Password::File(path) => {
            (read_text(path, "token file").map_err(Failure::new)?, path.to_string_lossy())
        }
    };
    let token = Some(text.expose().trim())
        .filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()));
    let value = token.and_then(|token| authorization("Bearer", token));
    value.ok_or_else(|| Failure::new(format!("{place}: it must hold just the token, as one word")))
}

fn basic(url: &Url) -> Option<HeaderValue> {
    let user = Some(url.username()).filter(|user| !user.is_empty())?;
    let pair = format!("{user}:{}", url.password().unwrap_or_default());
    let pair = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
    authorization("Basic", &pair)
}

fn authorization(scheme: &str, secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(format!("{scheme} {secret}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
