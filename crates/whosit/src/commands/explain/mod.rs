//! `explain`: why a user has her ids and her groups and whether she may log in, or why she is not
//! served.

mod login;

use std::io;

use jiff::Timestamp;
use serde_json::json;
use whosit_directory::{Account, Map, Membership, Trace, find_group, find_user};
use whosit_snapshot::{Snapshot, User};
use whosit_store::{Generation, Report};

use super::lookup::{dn, expiry};
use crate::Exit;
use crate::cli::{Format, Paths};
use crate::output::{self, line};
use login::Login;

pub(crate) fn run(
    paths: &Paths,
    key: &str,
    group: Option<&str>,
    format: Format,
) -> anyhow::Result<Exit> {
    let generation = paths.state().current()?;
    let user = find_user(&generation.snapshot()?, key).map_err(|it| generation.damaged(it))?;
    // A follower has no trace, but it is where people log in.
    let needs_trace = !generation.is_followed() || user.is_none() || group.is_some();
    let trace = if needs_trace { generation.trace()? } else { Trace::default() };
    let report = generation.report()?;
    match (user, group) {
        (None, _) => {
            let reasons = trace.absence(Map::User, key, &report.findings);
            absent(Map::User, key, reasons, format)
        }
        (Some(user), _) if user.notes.is_name_only() => {
            let reason =
                "she is in none of the groups of `[scope]`, so only her name and ids resolve";
            absent(Map::User, key, vec![reason.into()], format)
        }
        (Some(user), None) => account(&generation, &trace, &report, &user, format),
        (Some(user), Some(group)) => {
            membership(&generation, &trace, &report, (&user, group), format)
        }
    }
}

fn absent(map: Map, key: &str, mut reasons: Vec<String>, format: Format) -> anyhow::Result<Exit> {
    if reasons.is_empty() {
        reasons.push(
            "the last sync read no entry that is served under this name; check the spelling and \
             its case, the search base, and what the bind DN may read"
                .into(),
        );
    }
    if format.json {
        output::json(&json!({ "map": map, "name": key, "served": false, "reasons": reasons }))?;
    } else {
        line(format_args!("{map} {key} is not served"))?;
        reasons.iter().try_for_each(|reason| line(format_args!("  {reason}")))?;
    }
    Ok(Exit::NoSuchEntry)
}

fn account(
    generation: &Generation,
    trace: &Trace,
    report: &Report,
    user: &User<'_>,
    format: Format,
) -> anyhow::Result<Exit> {
    let snapshot = generation.snapshot()?;
    let name = String::from_utf8_lossy(user.name);
    let traced = trace.account(&snapshot, user).map_err(|error| generation.damaged(error))?;
    let Account { source, mut uid_reason, mut gid_reason, groups } =
        traced.unwrap_or_else(|| untraced(generation, &snapshot, user));
    let login = Login::of(generation, &snapshot, user);
    let dn = dn(&snapshot, user.name, user.notes);
    let names_her = |text: &String| {
        text.split(|c: char| c.is_whitespace() || "`,():".contains(c)).any(|it| it == name)
    };
    let holds =
        report.holds.iter().filter(|it| it.meanwhile.iter().chain([&it.summary]).any(names_her));
    for hold in holds.clone() {
        for (reason, was) in [
            (&mut uid_reason, format!("uid {}", user.uid)),
            (&mut gid_reason, format!("gid {}", user.gid)),
        ] {
            if hold.summary.starts_with("user ")
                && hold.summary.contains(&format!("{was} would become"))
            {
                *reason = "kept from an earlier generation, by the hold below".into();
            }
        }
    }
    let holds: Vec<_> = holds.collect();
    let (disabled, locked) = (user.notes.is_disabled(), user.notes.is_locked());
    let expires = expiry(user.notes);
    if format.json {
        output::json(&json!({
            "map": Map::User, "name": name, "served": true, "source": source, "dn": dn,
            "uid": user.uid, "uid_reason": uid_reason, "gid": user.gid, "gid_reason": gid_reason,
            "groups": groups, "holds": holds,
            "disabled": disabled, "locked": locked, "expires": expires, "login": login,
        }))?;
        return Ok(Exit::Done);
    }
    line(format_args!("user    {name}"))?;
    for (label, text) in [("source", Some(source).filter(|it| !it.is_empty())), ("entry", dn)] {
        text.map_or(Ok(()), |text| line(format_args!("{label:<7} {text}")))?;
    }
    line(format_args!("uid     {}: {uid_reason}", user.uid))?;
    line(format_args!("gid     {}: {gid_reason}", user.gid))?;
    let marks = [
        locked.then(|| "locked, by `whosit lock`; `whosit status` says who and why".to_owned()),
        disabled.then(|| "disabled, by the source or by a hold that suspends her".to_owned()),
        expires.map(|at| {
            let word = if at <= Timestamp::now() { "expired" } else { "to expire" };
            format!("{word} at {at}, by the source")
        }),
    ];
    marks.iter().flatten().try_for_each(|mark| line(format_args!("marked  {mark}")))?;
    login.print()?;
    groups.iter().try_for_each(|group| print_membership("group  ", &name, group))?;
    holds
        .iter()
        .try_for_each(|hold| line(format_args!("held    {} ({})", hold.summary, hold.id)))?;
    Ok(Exit::Done)
}

/// What the snapshot alone can say.
fn untraced(generation: &Generation, snapshot: &Snapshot<'_>, user: &User<'_>) -> Account {
    let reason = match generation.is_followed() {
        true => "as published; `whosit explain` on the publisher says why",
        false => "kept from a source that is no longer read; see `whosit status`",
    };
    let text = |name| String::from_utf8_lossy(name).into_owned();
    let source = snapshot.domain_of(user).and_then(|domain| domain.names().next()).map(text);
    let group = |gid| Membership {
        name: snapshot.group_by_gid(gid).ok().flatten().map(|group| text(group.name)),
        gid: Some(gid),
        granted: true,
        reason: reason.into(),
        chain: Vec::new(),
    };
    Account {
        source: source.unwrap_or_default(),
        uid_reason: reason.into(),
        gid_reason: reason.into(),
        groups: user.gids().flatten().map(group).collect(),
    }
}

fn membership(
    generation: &Generation,
    trace: &Trace,
    report: &Report,
    (user, key): (&User<'_>, &str),
    format: Format,
) -> anyhow::Result<Exit> {
    let (snapshot, damaged) = (generation.snapshot()?, |error| generation.damaged(error));
    let served = find_group(&snapshot, key).map_err(damaged)?.map(|group| group.gid);
    let gid = served.or(key.parse().ok());
    let found = trace.membership(&snapshot, user, (key, gid), &report.findings).map_err(damaged)?;
    let Some(found) = found else { return absent(Map::Group, key, Vec::new(), format) };
    if format.json {
        output::json(&found)?;
    } else {
        let name = String::from_utf8_lossy(user.name);
        let label = format!("{name} is {}", if found.granted { "in" } else { "not in" });
        print_membership(&label, &name, &found)?;
    }
    Ok(Exit::Done)
}

fn print_membership(label: &str, user: &str, group: &Membership) -> io::Result<()> {
    let title = match (&group.name, group.gid) {
        (Some(name), Some(gid)) => format!("{name} ({gid})"),
        (name, gid) => name.clone().or(gid.map(|gid| gid.to_string())).unwrap_or_default(),
    };
    let way = match group.chain.len() {
        0 | 1 => String::new(),
        _ => format!(" [{user} > {}]", group.chain.join(" > ")),
    };
    line(format_args!("{label} {title}: {}{way}", group.reason))
}
