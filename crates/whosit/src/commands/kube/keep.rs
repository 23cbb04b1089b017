//! `kube keep`: the Helm chart's keeper pod.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{future, thread};

use anyhow::{Context, anyhow};
use jiff::Timestamp;
use signal_hook::consts::{SIGINT, SIGTERM};
use tracing::{info, warn};
use whosit_kube::keep::{ApiServer, Plan};
use whosit_net::server::{self, Server, Site, StatusCode};

use crate::Exit;
use crate::cli::Log;
use crate::serve::log;

const PAUSE: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to keep, in JSON
    #[arg(long, value_parser = |text: &str| serde_json::from_str::<Plan>(text).map(Box::new))]
    plan: Box<Plan>,
    /// Where to tell whether the last round went well
    #[arg(long)]
    listen: SocketAddr,
    #[command(flatten)]
    log: Log,
}

pub(super) fn run(
    Options { plan, listen, log: Log { log_format } }: Options,
) -> anyhow::Result<Exit> {
    // Each write stands by itself, so a stop need wait for nothing.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 0, Arc::new(true.into()))?;
    }
    log::start(log_format)?;
    let cluster = ApiServer::from_pod().map_err(|problem| anyhow!(problem))?;
    let is_well = Arc::new(AtomicBool::new(false));
    let server = Server::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
    server.show(readiness(is_well.clone()));
    let mut known = None;
    loop {
        let problems = plan.carry_out(&cluster, Timestamp::now());
        is_well.store(problems.is_empty(), Ordering::Relaxed);
        if known.as_ref() != Some(&problems) {
            problems.iter().for_each(|problem| warn!("{}", log::escaped(problem)));
            if problems.is_empty() {
                info!("keys and certificates are in place");
            }
        }
        thread::sleep(if problems.is_empty() { PAUSE } else { PAUSE_AFTER_FAILURE });
        known = Some(problems);
    }
}

fn readiness(is_well: Arc<AtomicBool>) -> Site {
    Site::new(None, 16, move |_| {
        future::ready(if is_well.load(Ordering::Relaxed) {
            server::text(StatusCode::OK, "ready")
        } else {
            server::text(StatusCode::SERVICE_UNAVAILABLE, "see the log")
        })
    })
}
