//! `doctor`: why a program cannot see a user, and the cure.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use whosit_deliver::doctor::{Doctor, Finding, Level, Report, Route, Target};
use whosit_store::DEFAULT_STATE;

use crate::cli::{Format, Paths};
use crate::output::{self, line};
use crate::{Exit, PROBE};

#[derive(Args)]
pub(crate) struct Options {
    /// A program's path or name. It is read, and never run. With none, the system's libc
    program: Option<PathBuf>,
    /// A running process, with its own root and mounts
    #[arg(long, value_name = "N", conflicts_with_all = ["program", "root"])]
    pid: Option<u32>,
    /// The tree of an image. PROGRAM is then a path inside it
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// A snapshot is stale if its source was last read longer ago than this
    #[arg(long, value_name = "SECONDS", default_value = "3600")]
    max_age: u64,
    #[command(flatten)]
    format: Format,
}

pub(crate) fn run(paths: &Paths, options: &Options) -> anyhow::Result<Exit> {
    let program = options.program.as_deref();
    let target = match (options.pid, &options.root) {
        (Some(pid), _) => Target::Process(pid),
        (None, Some(root)) => Target::Image { root, program },
        (None, None) => Target::Host { program },
    };
    let state = paths.state();
    let doctor = Doctor {
        state: state.dir(),
        default_state: Path::new(DEFAULT_STATE),
        max_age: Duration::from_secs(options.max_age),
        probe: PROBE,
    };
    let report = doctor.examine(target)?;
    if report.route == Route::Module
        && options.root.is_none()
        && state.dir() != doctor.default_state
    {
        output::say(
            "note",
            format_args!("the module reads only {DEFAULT_STATE}, whatever --state says"),
        );
    }
    if options.format.json { output::json(&report) } else { print(&report) }?;
    Ok(if report.needs_attention() { Exit::NeedsAttention } else { Exit::Done })
}

fn print(report: &Report) -> io::Result<()> {
    row("examined", &report.subject)?;
    for interpreter in &report.interpreters {
        row("run by", &format!("{interpreter}; the programs that it starts may differ"))?;
    }
    row("lookups", &report.summary)?;
    let route = match report.route {
        Route::Module => "the NSS module",
        Route::Socket => "the nscd socket",
        Route::Files => "rendered passwd and group files",
        Route::Unknown => "unknown",
    };
    row("route", route)?;
    print_findings(&report.findings)
}

pub(super) fn row(label: &str, text: &str) -> io::Result<()> {
    line(format_args!("{label:<10} {text}"))
}

pub(super) fn print_findings(findings: &[Finding]) -> io::Result<()> {
    line("")?;
    for finding in findings {
        let level = match finding.level {
            Level::Ok => "ok",
            Level::Note => "note",
            Level::Unchecked => "unchecked",
            Level::Problem => "PROBLEM",
        };
        row(level, &finding.message)?;
        finding.cure.iter().try_for_each(|cure| row("  cure", cure))?;
    }
    Ok(())
}
