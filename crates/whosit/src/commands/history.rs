//! `log` and `diff`: what the recent generations changed.

use std::io::{self, Write};

use serde_json::json;
use whosit_directory::diff::{self, Change, Difference, Field, Subject, Tally};
use whosit_directory::printable;
use whosit_store::{Error, LogEntry};

use crate::Exit;
use crate::cli::{Format, Paths};
use crate::output::{self, count, line};

/// Of one entry's groups or members. `--json` has them all.
const NAMES_SHOWN: usize = 20;

pub(crate) fn log(paths: &Paths, format: Format) -> anyhow::Result<Exit> {
    let state = paths.state();
    let entries = state.log(&state.current()?);
    if format.json {
        output::json(&json!({ "generations": entries }))?;
        return Ok(Exit::Done);
    }
    let width = entries.first().map_or(0, |newest| newest.generation.to_string().len());
    for LogEntry { generation, created, action, detail, by, users, groups, maps, holds } in entries
    {
        let by = by.map(|by| format!("by {by}")).unwrap_or_default();
        let title: Vec<_> = [action, detail, by].into_iter().filter(|it| !it.is_empty()).collect();
        let held = (holds > 0).then(|| count(holds, "change") + " held");
        let mut parts: Vec<_> =
            tally("users", users).into_iter().chain(tally("groups", groups)).collect();
        parts.extend((!maps.is_empty()).then(|| maps.join(", ") + " changed"));
        if parts.is_empty() {
            parts.push("no entry changed".into());
        }
        parts.extend(held);
        let (title, parts) = (title.join(" "), parts.join("; "));
        line(format_args!("{generation:>width$}  {created:.0}  {title}: {parts}"))?;
    }
    Ok(Exit::Done)
}

/// By default, what the current generation changed.
pub(crate) fn diff(
    paths: &Paths,
    from: Option<u64>,
    to: Option<u64>,
    format: Format,
) -> anyhow::Result<Exit> {
    let state = paths.state();
    let current = state.current()?;
    current.verify()?;
    let to = to.unwrap_or(current.manifest.generation);
    let from = from.unwrap_or(to.saturating_sub(1));
    let rebuild = |generation| state.rebuild(&current, generation, |_, _| Ok(()));
    let (old, new) = match rebuild(from).and_then(|old| Ok((old, rebuild(to)?))) {
        Err(error @ Error::NoSuchGeneration(_)) => {
            output::say("error", error);
            return Ok(Exit::NoSuchEntry);
        }
        both => both?,
    };
    let differences = diff::between(&old, &new).map_err(|error| current.damaged(error))?;
    if format.json {
        output::json(&json!({ "from": from, "to": to, "differences": differences }))?;
    } else {
        let mut out = io::BufWriter::new(io::stdout().lock());
        differences.iter().try_for_each(|it| writeln!(out, "{}", printable(&describe(it))))?;
        out.flush()?;
    }
    Ok(Exit::Done)
}

pub(crate) fn describe(difference: &Difference) -> String {
    let Difference { map, change, name, id, fields, gained, lost, keys_gained, keys_lost } =
        difference;
    let (map, id_word, list) = match map {
        Subject::User => ("user", "uid", "groups"),
        Subject::Group => ("group", "gid", "members"),
        Subject::Netgroup => ("netgroup", "", "members"),
        Subject::Automount => ("automount", "", ""),
        Subject::Source => ("source", "", ""),
    };
    let id = id.map(|id| format!(" ({id_word} {id})")).unwrap_or_default();
    let mut parts: Vec<_> = fields.iter().map(field).collect();
    for (verb, list, names) in [
        ("gains", list, gained),
        ("loses", list, lost),
        ("gains", "keys", keys_gained),
        ("loses", "keys", keys_lost),
    ] {
        let shown = names[..names.len().min(NAMES_SHOWN)].join(", ");
        match names.len().saturating_sub(NAMES_SHOWN) {
            _ if names.is_empty() => {}
            0 => parts.push(format!("{verb} {list} {shown}")),
            more => parts.push(format!("{verb} {list} {shown} and {more} more")),
        }
    }
    let sign = match change {
        Change::Added => '+',
        Change::Removed => '-',
        Change::Changed => '~',
    };
    let colon = if parts.is_empty() { "" } else { ": " };
    let space = if name.is_empty() { "" } else { " " };
    format!("{sign} {map}{space}{name}{id}{colon}{}", parts.join("; "))
}

fn field(Field { field, from, to }: &Field) -> String {
    let time = |seconds: &str| match seconds.parse().map(jiff::Timestamp::from_second) {
        Ok(Ok(time)) => time.to_string(),
        _ => "never".into(),
    };
    match *field {
        "name_only" => format!("is now {} the scope", if to == "true" { "outside" } else { "in" }),
        "disabled" | "locked" if to == "true" => format!("is now {field}"),
        "disabled" | "locked" => format!("is no longer {field}"),
        "shadow" => format!("{} shadow entry", if to == "true" { "gains a" } else { "loses the" }),
        "refused" if to.is_empty() => "is no longer refused".into(),
        "refused" => format!("is now refused ({to})"),
        "password_check" => "its password servers or their CA changed".into(),
        "expires" => format!("expires {}, was {}", time(to), time(from)),
        _ => format!("{field} `{to}`, was `{from}`"),
    }
}

fn tally(what: &str, Tally { added, removed, changed }: Tally) -> Option<String> {
    let parts = [(added, "added"), (removed, "removed"), (changed, "changed")];
    let parts = parts.iter().filter(|(number, _)| *number > 0);
    let parts: Vec<_> = parts.map(|(number, verb)| format!("{number} {verb}")).collect();
    (!parts.is_empty()).then(|| format!("{what} {}", parts.join(", ")))
}
