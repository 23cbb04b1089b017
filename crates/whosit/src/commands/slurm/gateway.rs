//! `slurm gateway`: the port, the signals, and the rereading of the config and the certificate.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{error, info, warn};
use whosit_config::slurm::Slurm;
use whosit_net::durable::LastSeen;
use whosit_net::server::{self, Certificate, Server, Site};
use whosit_slurm::gateway::{Gateway, Shared};

use crate::Exit;
use crate::cli::{Log, Paths};
use crate::serve::log::{self, escaped};
use crate::serve::systemd;

const TICK: Duration = Duration::from_secs(1);

/// For the requests that are under way when the port closes. Kubernetes allows 30 s by default.
const GRACE: Duration = Duration::from_secs(25);

#[derive(Args)]
pub(crate) struct Options {
    /// How long to go on answering after SIGTERM, until a load balancer has stopped asking
    #[arg(long, value_name = "SECONDS", default_value = "0")]
    drain: u16,
    #[command(flatten)]
    log: Log,
}

struct Service {
    paths: Paths,
    server: Server,
    /// As the config gave it.
    listen: SocketAddr,
    shared: Arc<Shared>,
    running: Running,
    last_seen: LastSeen<Result<Slurm, String>>,
    problems: HashMap<&'static str, String>,
}

struct Running {
    slurm: Slurm,
    gateway: Arc<Gateway>,
    certificate: Option<Arc<Certificate>>,
}

pub(super) fn run(paths: Paths, options: Options) -> anyhow::Result<Exit> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let slurm = super::settings(&paths)?;
    log::start(options.log.log_format)?;
    let mut service = Service::start(paths, slurm)?;
    let (sender, caught) = mpsc::channel();
    let forward = move || signals.forever().try_for_each(|signal| sender.send(signal));
    thread::Builder::new().name("signals".into()).spawn(forward)?;
    systemd::notify("READY=1");

    let signal = service.run(&caught, None);
    systemd::notify("STOPPING=1");
    service.shared.drain();
    if signal == Some(SIGTERM) {
        service.run(&caught, Some(Instant::now() + Duration::from_secs(options.drain.into())));
    }
    info!("stopping");
    service.server.stop(GRACE);
    info!("stopped");
    Ok(Exit::Done)
}

impl Service {
    fn start(paths: Paths, slurm: Slurm) -> anyhow::Result<Self> {
        let shared = Arc::new(Shared::new(paths.state()));
        let listen = slurm.gateway.listen;
        let running = Running::start(slurm, &shared, None)?;
        let server = Server::bind(listen).with_context(|| {
            format!("cannot listen on {listen}; check `listen` under [slurm.gateway]")
        })?;
        info!(version = env!("CARGO_PKG_VERSION"), listen = %server.address(), "started");
        server.show(running.site());
        Ok(Self {
            paths,
            server,
            listen,
            shared,
            running,
            last_seen: LastSeen::default(),
            problems: HashMap::new(),
        })
    }

    /// Until `end`, or until a signal to stop, which it gives.
    fn run(&mut self, caught: &Receiver<i32>, end: Option<Instant>) -> Option<i32> {
        loop {
            let left = end.map_or(Some(TICK), |end| end.checked_duration_since(Instant::now()))?;
            match caught.recv_timeout(left.min(TICK)) {
                Err(RecvTimeoutError::Timeout) => self.tick(),
                Ok(SIGHUP) => self.switch(self.load()),
                other => return other.ok(),
            }
        }
    }

    fn tick(&mut self) {
        self.report("ca_file", self.running.gateway.tick());
        let certificate = self.running.certificate.as_ref().map_or(Ok(false), |it| it.reread());
        if matches!(certificate, Ok(true)) {
            info!("the new certificate is in use");
        }
        self.report("certificate", certificate.map(drop).map_err(|error| error.to_string()));

        let loaded = self.load();
        let is_settled = self.last_seen.settles(&loaded);
        if loaded.as_ref() == Ok(&self.running.slurm) {
            self.report("config", Ok(()));
        } else if is_settled {
            self.switch(loaded);
        }
    }

    fn load(&self) -> Result<Slurm, String> {
        super::settings(&self.paths).map_err(|error| format!("{error:#}"))
    }

    fn switch(&mut self, loaded: Result<Slurm, String>) {
        let result = loaded.and_then(|slurm| self.apply(slurm).map_err(|it| format!("{it:#}")));
        self.report("config", result);
    }

    fn apply(&mut self, slurm: Slurm) -> anyhow::Result<()> {
        ensure!(slurm.gateway.listen == self.listen, "a change of `listen` needs a restart");
        self.running = Running::start(slurm, &self.shared, Some(&self.running.gateway))?;
        self.server.show(self.running.site());
        info!("reloaded");
        Ok(())
    }

    /// A failure is logged when it begins.
    fn report(&mut self, part: &'static str, result: Result<(), String>) {
        self.shared.report(part, result.is_err());
        let last = self.problems.remove(part);
        if let Err(problem) = result {
            if last.as_ref() != Some(&problem) {
                error!("the last good {part} stays in use: {}", escaped(&problem));
            }
            self.problems.insert(part, problem);
        }
    }
}

impl Running {
    fn start(
        slurm: Slurm,
        shared: &Arc<Shared>,
        earlier: Option<&Gateway>,
    ) -> anyhow::Result<Self> {
        let settings = &slurm.gateway;
        let read = |file| Certificate::read(file, settings.key_file.as_deref()).map(Arc::new);
        let certificate = settings.cert_file.as_deref().map(read).transpose()?;
        let gateway =
            Gateway::start(&slurm, shared.clone(), earlier).map_err(|problem| anyhow!(problem))?;
        if certificate.is_none() && !settings.listen.ip().is_loopback() {
            warn!(
                "tokens reach this port in the clear; set `cert_file`, or end TLS in front of it"
            );
        }
        Ok(Self { slurm, gateway: gateway.into(), certificate })
    }

    fn site(&self) -> Site {
        let (settings, gateway) = (&self.slurm.gateway, self.gateway.clone());
        let room = server::make_room(settings.max_connections + settings.max_requests);
        let room = room.saturating_sub(settings.max_requests).max(1);
        if room < settings.max_connections {
            warn!(
                "the limit on open files leaves room for {room} of `max_connections`; raise the \
                 hard limit (systemd: LimitNOFILE)"
            );
        }
        Site::proxy(self.certificate.clone(), room, move |it| gateway.clone().answer(it))
    }
}
