//! Reads users and groups from a SCIM 2.0 server.

mod assembly;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod listing;
mod page;
mod path;
mod resource;
mod settings;

use std::fmt;
use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use url::{Url, form_urlencoded};
use whosit_directory::{Entries, MapName, MapSet, Rules, printable};
use whosit_net::fetch::{self, Reply, Web};

use crate::{Error, Progress};
use listing::{Listing, Position};
use page::Page;
pub use path::ScimPath;
pub use settings::{ScimSettings, ScimShadow};

const MAX_PAGE_LEN: u64 = 256 << 20;
const ACCEPT: (&str, &str) = ("accept", "application/scim+json, application/json;q=0.9");

#[derive(Clone, Debug, PartialEq)]
pub struct Scim {
    /// The endpoints lie beneath it.
    pub url: Url,
    pub settings: ScimSettings,
    pub fetch: fetch::Settings,
    pub maps: MapSet,
    pub page_size: Option<NonZeroU16>,
    /// Between two reads under `serve`.
    pub interval: Duration,
}

impl Scim {
    pub(crate) fn read(&self, rules: &Rules, progress: Progress<'_>) -> Result<Entries, Error> {
        let web = Web::new(&self.fetch).map_err(|problem| Error::at(self, problem))?;
        let (settings, deadline) = (&self.settings, Instant::now() + self.fetch.total);
        let (mut people, mut teams) = (Vec::new(), Vec::new());
        if self.maps != MapName::Group.into() || settings.member_names.is_none() {
            let query = (&*settings.users_endpoint, &*settings.users_parameters);
            people =
                self.list((&web, deadline), query, |id, it| settings.person(id, &it, rules))?;
            progress((people.len(), 0));
        }
        if self.maps.contains(MapName::Group) {
            let query = (&*settings.groups_endpoint, &*settings.groups_parameters);
            teams = self.list((&web, deadline), query, |id, it| settings.team(id, it))?;
        }
        self.assemble(people, teams).map_err(|limit| Error::at(self, limit))
    }

    fn list<T>(
        &self,
        (web, deadline): (&Web, Instant),
        (endpoint, parameters): (&str, &str),
        map: impl Fn(&str, Value) -> T,
    ) -> Result<Vec<(String, T)>, Error> {
        let (endpoint, more) = endpoint.split_once('?').unwrap_or((endpoint, ""));
        let endpoint = endpoint.trim_matches('/');
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{endpoint}", self.url.path().trim_end_matches('/')));

        let queries =
            [self.url.query().unwrap_or_default(), more, parameters.trim_start_matches('?')];
        let pairs = queries.into_iter().flat_map(|it| form_urlencoded::parse(it.as_bytes()));
        let mut pairs: Vec<_> =
            pairs.map(|(key, it)| (key.into_owned(), it.into_owned())).collect();
        let has = |name: &str| pairs.iter().any(|(key, _)| key.eq_ignore_ascii_case(name));
        let start = if has("cursor") { Position::Cursor("") } else { Position::Index(1) };
        let count = self.page_size.filter(|_| !has("count"));
        pairs.extend(count.map(|count| ("count".into(), count.to_string())));
        pairs.retain(|(key, _)| !["cursor", "startindex"].contains(&&*key.to_lowercase()));

        let fetch = |position: Position<'_>| {
            if Instant::now() > deadline {
                return Err("the read takes too long; raise `total_timeout` or `page_size`".into());
            }
            url.set_query(Some(&*query(&pairs, position)).filter(|it| !it.is_empty()));
            let reply = web.get(&url, &[ACCEPT], MAX_PAGE_LEN)?;
            if reply.status != 200 {
                return Err(web.refusal(&reply) + &detail(&reply).unwrap_or_default());
            }
            Page::parse(&reply.body, &map)
        };
        let (retries, retry_delay) = (self.fetch.retries, self.fetch.retry_delay);
        let max_pages = self.settings.max_pages.get();
        let read = Listing { fetch, start, max_pages, retries, retry_delay }.read();
        read.map_err(|problem| Error::at(format_args!("{self}/{endpoint}"), problem))
    }
}

/// Not every server takes `+` for a space, so the encoding of forms will not do.
fn query(pairs: &[(String, String)], position: Position<'_>) -> String {
    let page = match position {
        // A server that has only cursors refuses any index, and the first page needs none.
        Position::Index(1) => None,
        Position::Index(index) => Some(("startIndex".into(), index.to_string())),
        Position::Cursor(cursor) => Some(("cursor".into(), cursor.into())),
    };
    let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
    let pairs =
        pairs.iter().chain(&page).map(|(key, it)| format!("{}={}", encode(key), encode(it)));
    Vec::from_iter(pairs).join("&")
}

/// What the server says is wrong with a filter or a parameter. Other refusals may quote the token.
fn detail(reply: &Reply) -> Option<String> {
    let error: Value = serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == 400)?;
    let detail = format!("{:.200}", path::attribute(&error, "detail")?.as_str()?);
    Some(format!(" (it says: {})", printable(&detail)))
}

/// Without a password or a query, which may hold a token.
impl fmt::Display for Scim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = self.url.origin().ascii_serialization();
        write!(f, "{origin}{}", self.url.path().trim_end_matches('/'))
    }
}
