//! Maps that are fetched whole: from a web server, a bucket or Consul.

mod body;
mod consul;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod records;
mod server;
mod web;

use std::fmt;
use std::time::Duration;

use url::Url;
use whosit_directory::{Entries, MapName};
use whosit_net::{fetch, objects};

use crate::flat::{self, Part, file_name};
use crate::lines::Lines;
use crate::{Error, Progress};
use server::{Document, Server};

#[derive(Clone, Debug, PartialEq)]
pub struct Feed {
    pub service: Service,
    /// For automount it is the master map's. passwd comes first.
    pub urls: Vec<(MapName, Url)>,
    /// Between two looks under `serve`.
    pub poll: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Service {
    Web(fetch::Settings),
    /// With the datacenter, unless it is the agent's own.
    Consul(fetch::Settings, Option<String>),
    /// Its `url` is not used.
    Bucket(objects::Settings),
}

/// What has been fetched of a [`Feed`], with the connections that it came over.
pub(crate) struct Mirror<'a> {
    feed: &'a Feed,
    maps: Vec<MapCopy<'a>>,
}

struct MapCopy<'a> {
    map: MapName,
    url: &'a Url,
    server: Option<Server>,
    /// The file at `url`, and after a master map those that it names.
    files: Vec<(String, Document)>,
    /// Since it was last parsed.
    has_changed: bool,
}

/// Whether a server may answer that nothing has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ask {
    ForChanges,
    ForAll,
}

impl Feed {
    pub(crate) fn read(&self, progress: Progress<'_>) -> Result<Entries, Error> {
        let mut mirror = Mirror::new(self);
        let read = mirror.side_by_side(|copy| {
            copy.refresh(&self.service, Ask::ForAll)?;
            let entries = copy.parse(&self.service);
            copy.files.clear();
            entries
        });
        read.map(|read| mirror.join(read)).inspect(|entries| progress(entries.seen()))
    }
}

impl fmt::Display for Feed {
    /// The folder that holds all the maps, or else each URL.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let urls: Vec<_> = self.urls.iter().map(|(_, url)| shown(url)).collect();
        let folders: Vec<_> = urls.iter().filter_map(|url| Some(url.rsplit_once('/')?.0)).collect();
        match &folders[..] {
            [first, rest @ ..] if !rest.is_empty() && rest.iter().all(|it| it == first) => {
                f.write_str(first)
            }
            _ => f.write_str(&urls.join(", ")),
        }
    }
}

impl<'a> Mirror<'a> {
    pub(crate) fn new(feed: &'a Feed) -> Self {
        let copy = |(map, url): &'a (MapName, Url)| MapCopy {
            map: *map,
            url,
            server: None,
            files: Vec::new(),
            has_changed: false,
        };
        Self { feed, maps: feed.urls.iter().map(copy).collect() }
    }

    /// `None` if all maps are as they were at the last read that succeeded.
    pub(crate) fn read(&mut self, ask: Ask) -> Result<Option<Entries>, Error> {
        let service = &self.feed.service;
        self.side_by_side(|copy| copy.refresh(service, ask))?;
        if !self.maps.iter().any(|copy| copy.has_changed) {
            return Ok(None);
        }
        let read = self.side_by_side(|copy| copy.parse(service))?;
        self.maps.iter_mut().for_each(|copy| copy.has_changed = false);
        Ok(Some(self.join(read)))
    }

    fn join(&self, read: Vec<Entries>) -> Entries {
        let mut all = Entries::default();
        self.maps.iter().zip(read).for_each(|(copy, entries)| all.absorb(entries, copy.map.into()));
        all
    }

    /// The error has every map that failed.
    fn side_by_side<T: Send>(
        &mut self,
        work: impl Fn(&mut MapCopy<'a>) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let (mut done, mut failures) = (Vec::new(), Vec::new());
        std::thread::scope(|scope| {
            let start = |copy| std::thread::Builder::new().spawn_scoped(scope, || work(copy));
            for thread in Vec::from_iter(self.maps.iter_mut().map(start)) {
                let outcome = match thread {
                    Ok(it) => it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
                    Err(error) => Err(Error::no_thread(self.feed, &error)),
                };
                match outcome {
                    Ok(value) => done.push(value),
                    Err(Error(more)) => failures.extend(more),
                }
            }
        });
        if failures.is_empty() { Ok(done) } else { Err(Error(failures)) }
    }
}

impl MapCopy<'_> {
    fn refresh(&mut self, service: &Service, ask: Ask) -> Result<(), Error> {
        let mut files = vec![self.fetch(service, file_name(self.map), ask)?];
        if self.map == MapName::Automount {
            let (place, master) = (shown(self.url), files[0].1.body.clone());
            let text = body::unpack(&master).map_err(|problem| Error::at(&place, problem))?;
            for name in flat::automount_maps(Lines::new(place, &text[..])?)? {
                files.push(self.fetch(service, &name, ask)?);
            }
        }
        let mut pairs = files.iter().zip(&self.files);
        self.has_changed |=
            files.len() != self.files.len() || pairs.any(|(new, old)| new.1.body != old.1.body);
        self.files = files;
        Ok(())
    }

    fn fetch(
        &mut self,
        service: &Service,
        name: &str,
        ask: Ask,
    ) -> Result<(String, Document), Error> {
        let url = self.locate(name);
        let failed = |problem| Error::at(shown(&url), problem);
        let server = match &mut self.server {
            Some(server) => server,
            none => none.insert(Server::new(service, &url).map_err(failed)?),
        };
        let known = self.files.iter().find(|(known, _)| known == name && ask == Ask::ForChanges);
        let found = server.get(&url, known.map(|(_, document)| document)).map_err(failed)?;
        let found = found.ok_or_else(|| failed(missing(self.map, service)))?;
        Ok((name.into(), found))
    }

    fn parse(&self, service: &Service) -> Result<Entries, Error> {
        let mut entries = Entries::in_files(shown(self.url), shown(self.url));
        for (name, document) in &self.files {
            let (map, place) = (self.map, shown(&self.locate(name)));
            let bytes = body::unpack(&document.body).map_err(|it| Error::at(&place, it))?;
            let tally = if matches!(service, Service::Consul(..)) {
                consul::read(map, &place, &bytes, &mut entries)
            } else if let Some(text) = body::json_array(&bytes) {
                records::read(map, &place, &text, &mut entries)
            } else {
                flat::read(
                    Part { map, name },
                    Lines::new(place, &bytes[..])?,
                    &mut entries,
                    &|_| {},
                )
            };
            tally?.demand_sense()?;
        }
        Ok(entries)
    }

    fn locate(&self, name: &str) -> Url {
        let mut url = self.url.clone();
        if name != file_name(self.map)
            && let Ok(mut path) = url.path_segments_mut()
        {
            path.pop().push(name);
        }
        url
    }
}

fn missing(map: MapName, service: &Service) -> String {
    let found = match service {
        Service::Consul(..) => "there are no such keys, or the token may not read them",
        Service::Web(_) | Service::Bucket(_) => "there is no such file",
    };
    let or_store = match (map, service) {
        (MapName::Passwd, Service::Web(_) | Service::Bucket(_)) => {
            ". To follow a store, give its key with --trusted-key"
        }
        _ => "",
    };
    format!("{found}; check the URL, or leave {map} out of `maps`{or_store}")
}

/// Without the parts that can hold a secret.
fn shown(url: &Url) -> String {
    use url::Position::{AfterPath, BeforeHost};
    format!("{}://{}", url.scheme(), &url[BeforeHost..AfterPath])
}
