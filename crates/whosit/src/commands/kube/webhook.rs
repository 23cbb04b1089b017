//! `kube webhook`: answers the API server's admission reviews. It asks nothing of anyone.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{error, info, warn};
use whosit_kube::Settings;
use whosit_kube::admission::{self, Answer, Verdict};
use whosit_net::server::{self, Certificate, Method, Request, Response, Server, Site, StatusCode};

use super::settings::Flags;
use crate::Exit;
use crate::serve::log::{self, LogFormat, escaped};

/// The API server takes no object over 3 MiB, and a review may hold two.
const MAX_REVIEW_BYTES: usize = 7 << 20;

/// The API server keeps an idle connection for 90 s. It does not repeat a review that it has sent on
/// one that was just being closed, so the pod would be refused.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

const MAX_CONNECTIONS: usize = 1000;

const REREAD: Duration = Duration::from_secs(1);

/// For the reviews that are under way when the port closes.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Args)]
pub(crate) struct Options {
    /// An IP address and a port
    #[arg(long, value_name = "ADDRESS", default_value = "0.0.0.0:9443")]
    listen: SocketAddr,
    /// The server's certificate, in PEM. It is reread every second
    #[arg(long, value_name = "FILE")]
    cert_file: PathBuf,
    /// Its key, unless the certificate's file holds that too
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// How long to go on answering after SIGTERM, until the API server has stopped asking
    #[arg(long, value_name = "SECONDS", default_value = "5")]
    drain: u16,
    /// How to write the log, which goes to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    flags: Flags,
}

struct Webhook {
    settings: Settings,
    is_draining: AtomicBool,
}

pub(super) fn run(options: Options) -> anyhow::Result<Exit> {
    let Options { listen, cert_file, key_file, drain, log_format, flags } = options;
    let settings = Settings::try_from(flags)?;
    let mut signals = Signals::new([SIGINT, SIGTERM])?;
    let certificate = Arc::new(Certificate::read(&cert_file, key_file.as_deref())?);
    let server = Server::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
    log::start(log_format)?;
    let webhook = Arc::new(Webhook { settings, is_draining: false.into() });
    let (shared, room) = (webhook.clone(), server::make_room(MAX_CONNECTIONS));
    let site = Site::new(Some(certificate.clone()), room, move |it| shared.clone().answer(it));
    server.show(site.keeping_alive(KEEP_ALIVE));
    thread::Builder::new().name("certificate".into()).spawn(move || keep_fresh(&certificate))?;
    info!(version = env!("CARGO_PKG_VERSION"), listen = %server.address(), "started");

    if signals.forever().next() == Some(SIGTERM) {
        webhook.is_draining.store(true, Ordering::Relaxed);
        info!(seconds = drain, "draining");
        thread::sleep(Duration::from_secs(drain.into()));
    }
    server.stop(GRACE);
    info!("stopped");
    Ok(Exit::Done)
}

impl Webhook {
    async fn answer(self: Arc<Self>, request: Request) -> Response {
        match (request.method(), request.uri().path()) {
            (&Method::POST, "/inject") => match server::body(request, MAX_REVIEW_BYTES).await {
                Ok(body) => self.review(&body),
                Err(refusal) => refusal,
            },
            (&Method::GET, "/readyz") if self.is_draining.load(Ordering::Relaxed) => {
                server::text(StatusCode::SERVICE_UNAVAILABLE, "draining")
            }
            (&Method::GET, "/healthz" | "/readyz") => server::text(StatusCode::OK, "ok"),
            _ => server::text(StatusCode::NOT_FOUND, "POST an AdmissionReview to /inject"),
        }
    }

    fn review(&self, body: &[u8]) -> Response {
        let Answer { review, pod, verdict } = match admission::answer(body, &self.settings) {
            Ok(answer) => answer,
            Err(refusal) => return server::text(StatusCode::BAD_REQUEST, &refusal.to_string()),
        };
        match verdict {
            Verdict::Unchanged => {}
            Verdict::Injected => info!(pod = escaped(pod), "injected"),
            Verdict::Refused(refusal) => warn!(pod = escaped(pod), "refused: {}", escaped(refusal)),
        }
        server::response(StatusCode::OK, "application/json", review.to_string())
    }
}

/// A failure is logged when it begins.
fn keep_fresh(certificate: &Certificate) {
    let mut last_problem = None;
    loop {
        thread::sleep(REREAD);
        let result = certificate.reread().map_err(escaped);
        match &result {
            Ok(true) => info!("the new certificate is in use"),
            Err(problem) if last_problem.as_ref() != Some(problem) => {
                error!("the last good certificate stays in use: {problem}");
            }
            _ => {}
        }
        last_problem = result.err();
    }
}
