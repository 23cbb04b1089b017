//! Says what the writer of a whosit.toml that does not parse most likely meant.

use whosit_net::text::false_space;

use super::Document;
use crate::file::File;
use crate::note::Note;

/// The parser's own rendering would quote the line, and the line may hold a password.
pub(super) fn explain(file: &File, error: &toml::de::Error) -> Note {
    let place = error.span().map_or(file.place(None), |span| file.place_at(span.start));
    let line = place.line.and_then(|line| file.text.lines().nth(line - 1)).unwrap_or_default();
    let message = error.message();
    let unknown = message.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
    let reason = if unknown.is_some_and(|key| key.ends_with("password")) {
        "a password is not kept in this file; put it in one of its own, and name that in \
         `password_file`"
            .into()
    } else if let Some((key, table)) = unknown.and_then(|key| Some((key, table_of(key)?))) {
        format!("`{key}` belongs under `{table}`")
    } else if message.contains("invalid type: map, expected a sequence") {
        // Of a table that a header only implies, the place is its part of that header.
        let found = error.span().and_then(|span| file.text.get(span)).unwrap_or_default();
        match line.trim().strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((table, _)) if !found.starts_with('[') => {
                let table = table.trim_start_matches('[');
                let above = table.split_inclusive(found).next().unwrap_or(table);
                format!("`{table}` is a part of `[[{above}]]`; write that first")
            }
            Some((table, _)) if lists_values(file, line, table) => {
                let key = table.rsplit('.').next().unwrap_or(table);
                format!("`{key}` is a key, and not a table; write `{key} = [...]`")
            }
            Some((table, _)) => format!("there may be several of these, so write `[[{table}]]`"),
            None => "this key takes a list; put its value in square brackets".into(),
        }
    } else if file.text.lines().any(|line| line.starts_with("dn:")) {
        "this is LDIF, not a config; give it to --from".into()
    } else if !false_space(line).is_empty() {
        message.to_owned() + &false_space(line)
    } else if message.contains("recursion") {
        "lists and tables are nested more than 80 deep; is this the right file?".into()
    } else if message.starts_with("unexpected key or value") {
        "write one `key = value` to a line, with text in quotes".into()
    } else {
        let numbers = ["f64", "u32", "u16", "usize", "a nonzero u32", "a nonzero u16"];
        match message.rsplit_once(", expected ") {
            Some((found, wanted)) if found.contains("string") && numbers.contains(&wanted) => {
                format!("{found}; write a number, without quotes")
            }
            _ => message.to_owned(),
        }
    };
    Note::refused(place, "", reason)
}

/// Whether the list that the header in `line` names is one of values, and not of tables.
fn lists_values(file: &File, line: &str, table: &str) -> bool {
    let text = file.text.replacen(line, &format!("[[{table}]]"), 1);
    toml::from_str::<Document>(&text).is_err_and(|error| {
        let message = error.message();
        message.starts_with("invalid type: map") && !message.ends_with("a sequence")
    })
}

/// The first table that takes `key`.
fn table_of(key: &str) -> Option<&'static str> {
    // No key takes a date, so a table that knows this one finds fault with the value instead.
    let takes = |table: &&str| {
        let text = format!("[[source]]\n{table}\n{key:?} = 2000-01-01");
        toml::from_str::<Document>(&text).is_err_and(|error| {
            let at = error.span().map_or(0, |span| span.start);
            text.get(at..) == Some("2000-01-01")
        })
    };
    [
        "[[source]]",
        "[source.rules]",
        "[source.tls]",
        "[source.access]",
        "[guard]",
        "[scope]",
        "[store]",
        "[publish]",
        "[follow]",
        "[serve]",
        "[slurm]",
    ]
    .into_iter()
    .find(takes)
}
