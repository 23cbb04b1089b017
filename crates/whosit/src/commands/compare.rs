//! `compare`: the snapshot against a running SSSD, or whatever else the host asks.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use whosit_deliver::compare::{self, Cause, Comparison, Difference, Field};
use whosit_deliver::host::{Host, Services};
use whosit_directory::{Finding, Map};

use crate::Exit;
use crate::cli::{Compare, Paths};
use crate::output::{self, count, line};

/// Differences shown for each cause.
const SHOWN: usize = 5;

pub(crate) fn run(paths: &Paths, options: &Compare) -> anyhow::Result<Exit> {
    let services = options.service.as_deref().map_or_else(Services::others, Services::named)?;
    let generation = paths.state().current()?;
    generation.verify()?;
    let (snapshot, report) = (generation.snapshot()?, generation.report()?);
    let left_out = report.findings.into_iter().filter_map(|finding| match finding {
        Finding::LeftOut(entry) => Some(entry),
        _ => None,
    });
    let left_out: Vec<_> = left_out.collect();

    let host = Host { timeout: Duration::from_secs(options.timeout.get()), ..Host::new(&services) };
    let progress = Progress::new()?;
    let comparison = compare::compare(&snapshot, &left_out, &options.users, host, &progress);
    progress.0.finish_and_clear();
    let comparison = comparison?;

    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for difference in &comparison.differences {
        by_cause.entry(difference.cause).or_default().push(difference);
    }
    if options.format.json {
        let explain = |cause: &Cause| format!("{}. {}", cause.title(), cause.advice().join(" "));
        let causes: BTreeMap<_, _> = by_cause.keys().map(|it| (it, explain(it))).collect();
        output::json(&Json { comparison: &comparison, services: services.to_string(), causes })?;
    } else {
        let shown = if options.all { usize::MAX } else { SHOWN };
        by_cause.iter().try_for_each(|(cause, all)| print_cause(*cause, all, shown))?;
        line(format_args!(
            "{} and {} compared with `{services}`: {}",
            count(comparison.users, "user"),
            count(comparison.groups, "group"),
            count(comparison.differences.len(), "difference"),
        ))?;
    }

    if options.users.is_empty() && !comparison.host_lists {
        output::say(
            "note",
            "the host lists no directory users, so some that only it has may be missed",
        );
    }
    if !report.holds.is_empty() && !by_cause.is_empty() {
        output::say("note", "held changes may be the cause; see `whosit status`");
    }
    for key in &comparison.unknown {
        output::say("error", format_args!("`{key}`: neither side has such a directory user"));
    }
    Ok(match (by_cause.is_empty(), comparison.unknown.is_empty()) {
        (false, _) => Exit::NeedsAttention,
        (true, false) => Exit::NoSuchEntry,
        (true, true) => Exit::Done,
    })
}

#[derive(serde::Serialize)]
struct Json<'a> {
    services: String,
    #[serde(flatten)]
    comparison: &'a Comparison,
    causes: BTreeMap<&'a Cause, String>,
}

/// The differences of one entry follow each other.
fn print_cause(cause: Cause, differences: &[&Difference], shown: usize) -> io::Result<()> {
    let entries = || differences.chunk_by(|a, b| (a.map, &a.name) == (b.map, &b.name));
    let counts = [Map::User, Map::Group].into_iter().filter_map(|map| {
        let number = entries().filter(|entry| entry[0].map == map).count();
        (number > 0).then(|| count(number, &map.to_string()))
    });
    line(format_args!("{}: {}", cause.title(), counts.collect::<Vec<_>>().join(", ")))?;
    for difference in differences.iter().take(shown) {
        let Difference { map, name, .. } = difference;
        line(format_args!("  {map} {name}: {}", describe(difference)))?;
    }
    if differences.len() > shown {
        line(format_args!("  and {} more; --all shows them", differences.len() - shown))?;
    }
    cause.advice().iter().try_for_each(line)?;
    line("")
}

fn describe(Difference { field, snapshot, host, reason, .. }: &Difference) -> String {
    let what = match field {
        Field::Entry => "id",
        Field::Uid => "uid",
        Field::Gid => "gid",
        Field::Groups => "groups",
        Field::Name => "name",
        Field::NameOfUid => "the uid's name",
        Field::Home => "home",
        Field::Shell => "shell",
        Field::Gecos => "gecos",
    };
    let sides = match (snapshot.as_deref(), host.as_deref()) {
        (Some(own), Some(host)) => format!("`{own}` in the snapshot, `{host}` on the host"),
        (Some(own), None) => format!("`{own}` only in the snapshot"),
        (None, host) => format!("`{}` only on the host", host.unwrap_or_default()),
    };
    format!("{what} {sides}{}", reason.as_ref().map(|it| format!("; {it}")).unwrap_or_default())
}

/// It shows only on a terminal.
struct Progress(ProgressBar);

impl Progress {
    fn new() -> anyhow::Result<Self> {
        let style = ProgressStyle::with_template("{spinner} {msg}: {pos}{prefix}, {elapsed}")?;
        let bar = ProgressBar::no_length().with_style(style);
        bar.enable_steady_tick(Duration::from_millis(100));
        Ok(Self(bar))
    }
}

impl compare::Progress for Progress {
    fn begin(&self, stage: &'static str, total: Option<usize>) {
        self.0.set_position(0);
        self.0.set_message(stage);
        self.0.set_prefix(total.map(|total| format!(" of {total}")).unwrap_or_default());
    }

    fn step(&self) {
        self.0.inc(1);
    }
}
