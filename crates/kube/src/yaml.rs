//! YAML as Kubernetes reads it, which is version 1.1: `0440` is octal, and `yes` is true.

use std::fmt::Write;

use serde_json::Value;

use crate::Refusal;

/// The parser's own budgets bound depth and the expansion of aliases.
pub(crate) fn read(document: &str, first_line: usize) -> Result<Value, Refusal> {
    let parse = |text: &str| {
        let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
        serde_saphyr::from_str_with_options(text, options)
    };
    // Read again at its place in the file, so that the error has the file's line.
    parse(document)
        .or_else(|_| parse(&("\n".repeat(first_line - 1) + document)))
        .map_err(|error| Refusal(explain(&error)))
}

/// The parser's own words for its budgets name neither a limit nor a cure.
fn explain(error: &serde_saphyr::Error) -> String {
    let text = error.to_string();
    if !["budget breached", "recursion limit", "alias replay"].iter().any(|it| text.starts_with(it))
    {
        return format!("neither YAML nor JSON: {text}");
    }
    format!(
        "line {}: with its aliases unfolded, a document may have 64 levels, 250000 values and \
         64 MiB of text; split it",
        error.location().map_or(1, |it| it.line())
    )
}

pub(crate) fn write(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, &mut out);
    out
}

/// The first line goes on where `out` ends, and the others are indented.
fn block(value: &Value, indent: usize, out: &mut String) {
    let start_line = |out: &mut String| {
        if out.ends_with('\n') {
            out.push_str(&" ".repeat(indent));
        }
    };
    match value {
        Value::Object(members) if !members.is_empty() => {
            for (key, value) in members {
                start_line(out);
                string(key, out);
                let is_nested = value.as_object().is_some_and(|it| !it.is_empty())
                    || value.as_array().is_some_and(|it| !it.is_empty());
                out.push_str(if is_nested { ":\n" } else { ": " });
                block(value, if value.is_array() { indent } else { indent + 2 }, out);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                start_line(out);
                out.push_str("- ");
                block(item, indent + 2, out);
            }
        }
        Value::String(text) => {
            string(text, out);
            out.push('\n');
        }
        other => _ = writeln!(out, "{other}"),
    }
}

/// Bare only if no version of YAML could take it for anything else.
fn string(text: &str, out: &mut String) {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_bare = text.starts_with(|it: char| it.is_ascii_alphabetic() || it == '/')
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "/._-:@=".contains(it))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_bare {
        return out.push_str(text);
    }
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            ' '..='~' => out.push(character),
            _ if character.is_alphanumeric() => out.push(character),
            _ => _ = write!(out, "\\U{:08X}", u32::from(character)),
        }
    }
    out.push('"');
}
