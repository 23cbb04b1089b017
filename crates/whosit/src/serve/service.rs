//! Starts what the config asks for, and starts it anew when the config changes.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tracing::{info, warn};
use whosit_config::Config;
use whosit_deliver::nscd;
use whosit_deliver::rendered::{Local, Rendered};
use whosit_directory::Finding;
use whosit_net::durable::LastSeen;
use whosit_net::server::{self, Server, Site};

use super::homes::Maker;
use super::log::escaped;
use super::nscd::Socket;
use super::passwords::{self, Passwords};
use super::rendered::{self, Keeper};
use super::routes::Routes;
use super::shift::Shift;
use super::status::{Part, Status};
use super::{follower, reader, systemd};
use crate::cli::Paths;
use crate::{config, feed};

pub(super) struct Service {
    paths: Paths,
    status: Arc<Status>,
    /// With the address as the config gives it. It outlasts a reload, so that no client is refused.
    server: Option<(SocketAddr, Server)>,
    nscd: Option<Socket>,
    passwords: Passwords,
    /// It outlasts a reload, and so do its limits.
    password_socket: Option<passwords::Socket>,
    homes: Maker,
    running: Option<Running>,
    last_seen: LastSeen<Loaded>,
}

struct Running {
    loaded: Loaded,
    routes: Arc<Routes>,
    shift: Arc<Shift>,
    _files: Option<Keeper>,
}

type Loaded = Result<(Config, Vec<Finding>), String>;

impl Service {
    pub(super) fn start(paths: Paths, passwords: Passwords) -> anyhow::Result<Self> {
        let (config, warnings) = config::load(&paths, None)?;
        let mut service = Self::idle(paths, passwords)?;
        service.apply(config, warnings)?;
        Ok(service)
    }

    pub(super) fn start_or_wait(paths: Paths, passwords: Passwords) -> anyhow::Result<Self> {
        let mut service = Self::idle(paths, passwords)?;
        service.reload();
        Ok(service)
    }

    /// Connects and reads afresh even if the config is the same.
    pub(super) fn reload(&mut self) {
        let loaded = self.load();
        self.switch(loaded);
    }

    pub(super) fn tick(&mut self) {
        self.status.observe();
        let problem = self.nscd.as_mut().and_then(|socket| socket.mend().err());
        self.status.report(Part::Nscd, problem.map(|error| format!("{error:#}")));
        let problem = self.password_socket.as_mut().and_then(|socket| socket.mend().err());
        self.status.report(Part::Passwords, problem.map(|error| format!("{error:#}")));
        self.status.report(Part::Homes, self.homes.problem());
        let loaded = self.load();
        let Some(running) = &self.running else { return self.switch(loaded) };
        running.routes.reread();
        let is_settled = self.last_seen.settles(&loaded);
        if loaded == running.loaded {
            self.status.report(Part::Config, None);
        } else if is_settled {
            self.switch(loaded);
        }
    }

    /// The feed has `grace` to finish, and then so have the clients.
    pub(super) fn stop(self, grace: Duration) {
        systemd::notify("STOPPING=1");
        drop((self.nscd, self.password_socket));
        self.running.inspect(|running| running.end(grace));
        if let Some((_, server)) = self.server {
            server.stop(grace);
        }
        info!("stopped");
    }

    fn idle(paths: Paths, passwords: Passwords) -> anyhow::Result<Self> {
        let status = Arc::new(Status::new(paths.state().claim()?));
        Ok(Self {
            paths,
            status,
            server: None,
            nscd: None,
            passwords,
            password_socket: None,
            homes: Maker::default(),
            running: None,
            last_seen: LastSeen::default(),
        })
    }

    fn load(&self) -> Loaded {
        config::load(&self.paths, None).map_err(|error| format!("{error:#}"))
    }

    fn switch(&mut self, loaded: Loaded) {
        let result = loaded.map_err(|problem| anyhow!(problem));
        let result = result.and_then(|(config, warnings)| self.apply(config, warnings));
        let result = result.context(match self.running {
            Some(_) => "the config is not reloaded, and the last good one stays in use",
            None => "the config is refused",
        });
        self.status.report(Part::Config, result.err().map(|error| format!("{error:#}")));
    }

    /// All that a config can be refused for comes first, while the old one is untouched.
    fn apply(&mut self, config: Config, warnings: Vec<Finding>) -> anyhow::Result<()> {
        let (status, settings) = (self.status.clone(), &config.serve);
        let mut publisher = feed::publisher(&config, status.claim.state())?;
        let follower = feed::follower(&config)?;
        let history = status.claim.state().recall(feed::TLS_FILE)?.unwrap_or_default();
        let bound = self.server.as_ref().map(|(address, _)| *address);
        let new_server = settings.listen.filter(|&it| Some(it) != bound).map(bind).transpose()?;
        let role = match (&publisher, &follower) {
            (Some(_), _) => "publisher",
            (_, Some(_)) => "follower",
            _ => "standalone",
        };
        let routes = Arc::new(Routes::new(&status, role, settings, publisher.as_mut())?);
        let wanted = settings.nscd_socket.as_deref();
        if wanted != self.nscd.as_ref().map(Socket::path) {
            self.nscd = wanted.map(|path| Socket::open(status.claim.state(), path)).transpose()?;
        }
        let checks = settings.check_passwords || self.passwords == Passwords::Checked;
        if checks != self.password_socket.is_some() {
            self.password_socket = checks.then(|| passwords::Socket::open(&status)).transpose()?;
        }

        let _files = keep_files(settings.files_dir.as_deref(), &status)?;
        let (shift, loaded) = (Arc::<Shift>::default(), Ok((config.clone(), warnings.clone())));
        let running = Running { loaded, routes: routes.clone(), shift: shift.clone(), _files };
        let old = self.running.replace(running);
        if settings.listen != bound {
            self.server = new_server;
        }
        let version = env!("CARGO_PKG_VERSION");
        let listen = self.server.as_ref().map(|(_, server)| server.address().to_string());
        info!(role, version, listen, "{}", if old.is_some() { "reloaded" } else { "started" });
        status.observe();
        if let Some((_, server)) = &self.server {
            let spared = self.nscd.as_ref().map_or(0, |_| nscd::MAX_CLIENTS)
                + self.password_socket.as_ref().map_or(0, |_| passwords::MAX_DESCRIPTORS);
            server.show(site(routes, settings.max_connections, spared));
        }
        old.inspect(|old| old.end(Duration::ZERO));
        self.homes.configure(status.claim.state(), settings.homes.as_ref());
        self.forget_feed(config.domains.len());
        match follower {
            Some(follower) => follower::start(follower, status, shift),
            None => reader::start(config, warnings, history, publisher, status, shift),
        }
        Ok(())
    }

    /// Drops what the next feed, which has so many sources, would never report on.
    fn forget_feed(&self, sources: usize) {
        let mut facts = self.status.facts();
        facts.sources.clear();
        let is_gone = |part: &Part| match part {
            Part::Source(place) => *place >= sources,
            part => *part == Part::Tidy,
        };
        let gone = Vec::from_iter(facts.failing.keys().copied().filter(is_gone));
        drop(facts);
        gone.into_iter().for_each(|part| self.status.report(part, None));
    }
}

impl Running {
    fn end(&self, grace: Duration) {
        self.shift.end(grace);
        self.routes.close();
    }
}

fn keep_files(dir: Option<&Path>, status: &Arc<Status>) -> anyhow::Result<Option<Keeper>> {
    let Some(dir) = dir else {
        status.report(Part::Files, None);
        return Ok(None);
    };
    let (files, reporter) = (Rendered::new(dir, Local::host()), status.clone());
    let report = move |problem| reporter.report(Part::Files, problem);
    Ok(Some(rendered::keep(status.claim.state(), files, report)?))
}

fn bind(address: SocketAddr) -> anyhow::Result<(SocketAddr, Server)> {
    let server = Server::bind(address).map_err(|error| {
        anyhow!("cannot listen on {address}: {}; check `listen` under [serve]", escaped(error))
    });
    Ok((address, server?))
}

/// So many descriptors are `spared` for the Unix sockets.
fn site(routes: Arc<Routes>, wanted: usize, spared: usize) -> Site {
    let room = server::make_room(wanted.saturating_add(spared)).saturating_sub(spared).max(1);
    if room < wanted && routes.endpoint().is_some() {
        warn!(
            "the limit on open files leaves room for {room} connections, and `max_connections` is \
             {wanted}; raise the hard limit (systemd: LimitNOFILE)"
        );
    }
    Site::new(routes.certificate(), room, move |request| routes.clone().answer(request))
}
