//! The filter: manifests in, and the same manifests out with their pods injected.

use serde_json::Value;

use crate::{Refusal, Settings, workload, yaml};

#[derive(Debug, PartialEq, Eq)]
pub struct Filtered {
    pub text: String,
    /// How many of the documents changed.
    pub changed: usize,
}

/// JSON stays JSON. A YAML document that needs no change keeps every byte.
pub fn filter(text: &str, settings: &Settings) -> Result<Filtered, Refusal> {
    let mut filtered = Filtered { text: String::new(), changed: 0 };
    let mut line = 1;
    for (marker, document) in documents(text) {
        line += marker.lines().count();
        let new = rewrite(document, line, settings)?;
        filtered.changed += usize::from(new.is_some());
        filtered.text.extend([marker, new.as_deref().unwrap_or(document)]);
        line += document.lines().count();
    }
    if !filtered.text.is_empty() && !filtered.text.ends_with('\n') {
        filtered.text.push('\n');
    }
    Ok(filtered)
}

/// Each with the line of `---` before it, as kubectl splits them.
fn documents(text: &str) -> Vec<(&str, &str)> {
    let is_marker = |line: &str| {
        let rest = line.strip_prefix("---").map(str::trim);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
    };
    let (mut documents, mut marker, mut start, mut end) = (Vec::new(), "", 0, 0);
    for line in text.split_inclusive('\n') {
        if is_marker(line) {
            documents.push((marker, &text[start..end]));
            (marker, start) = (line, end + line.len());
        }
        end += line.len();
    }
    documents.push((marker, &text[start..]));
    documents
}

/// `None` if nothing changes. The document starts at `line`.
fn rewrite(document: &str, line: usize, settings: &Settings) -> Result<Option<String>, Refusal> {
    let json = serde_json::Deserializer::from_str(document).into_iter::<Value>();
    let json = json.collect::<Result<Vec<_>, _>>().ok();
    let is_json = json.is_some();
    let before = json.map_or_else(|| yaml::read(document, line).map(|it| vec![it]), Ok)?;
    let mut after = before.clone();
    for object in after.iter_mut().filter(|object| !object.is_null()) {
        let result = match object["kind"].is_string() {
            true => workload::inject_all(object, settings),
            false => Err(Refusal("not an object of Kubernetes: it has no `kind`".into())),
        };
        result.map_err(|refusal| refusal.within(format_args!("line {line}")))?;
    }
    if after == before {
        return Ok(None);
    }
    // Helm names each document's template in a comment at its top.
    let heading = document.split_inclusive('\n').take_while(|line| line.starts_with('#'));
    let write = |it: &Value| if is_json { format!("{it:#}\n") } else { yaml::write(it) };
    Ok(Some(heading.map(str::to_owned).chain(after.iter().map(write)).collect()))
}
