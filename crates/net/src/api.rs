//! Blocking calls to a JSON API over HTTPS, with a bearer token from a file.

use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Request};
use serde_json::Value;
use url::Url;

use crate::fetch::bearer;
use crate::{Caller, Password, Tls};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REPLY: u64 = 8 << 20;

pub struct JsonApi {
    base: Url,
    token: Password,
    caller: Caller,
}

/// The HTTP status, and the body, which is null unless it is JSON.
pub type JsonReply = (u16, Value);

impl JsonApi {
    /// The CA and the token are read again for each call, since both are rotated.
    pub fn new(host: &str, port: u16, tls: Tls, token_file: PathBuf) -> Result<Self, String> {
        let host = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
        let base = format!("https://{host}:{port}");
        Ok(Self {
            base: base.parse().map_err(|error| format!("{base}: {error}"))?,
            token: Password::File(token_file),
            caller: Caller::new(tls, None, TIMEOUT).map_err(|error| error.to_string())?,
        })
    }

    pub fn get(&self, path: &str) -> Result<JsonReply, String> {
        self.send(self.request(Method::GET, path)?)
    }

    pub fn patch(&self, path: &str, kind: &'static str, body: &Value) -> Result<JsonReply, String> {
        let mut request = self.request(Method::PATCH, path)?;
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
        *request.body_mut() = Some(body.to_string().into());
        self.send(request)
    }

    fn request(&self, method: Method, path: &str) -> Result<Request, String> {
        let bearer = bearer(&self.token).map_err(|failure| failure.problem)?;
        let mut request = Request::new(method, self.base.join(path).map_err(|it| it.to_string())?);
        request.headers_mut().insert(AUTHORIZATION, bearer);
        Ok(request)
    }

    fn send(&self, request: Request) -> Result<JsonReply, String> {
        let reply = self.caller.send(request, MAX_REPLY);
        let (status, body) = reply.map_err(|problem| format!("{}: {problem}", self.base))?;
        Ok((status, serde_json::from_slice(&body).unwrap_or_default()))
    }
}
