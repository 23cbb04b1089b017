//! What Google's error messages say, wherever they are quoted.

/// One reason for which Google refused a call.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Permission {
        permission: String,
        resource: Option<String>,
    },
    /// With the quota's name.
    Quota(Option<String>),
    RateLimit,
    /// With the service's name.
    DisabledApi(Option<String>),
    NarrowScopes,
    Perimeter,
    /// Slurm's script crashed while it reported a refused placement policy.
    PlacementCrash,
    /// A 403 in words that are not known here.
    Other(String),
}

/// The refusals in one error. Those that no grant cures come first, as their texts may speak of
/// permissions too.
pub(super) fn refusals(error: &str) -> Vec<Refusal> {
    let has = |marks: &[&str]| marks.iter().any(|mark| error.contains(mark));
    if has(&["SERVICE_DISABLED", "accessNotConfigured", "API has not been used in project"]) {
        let service = after(error, "/apis/api/").and_then(|it| it.split('/').next());
        return vec![Refusal::DisabledApi(service.map(str::to_owned))];
    }
    if has(&[
        "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
        "insufficient authentication scopes",
        "Insufficient Permission",
        "scope(s) are not authorized",
    ]) {
        return vec![Refusal::NarrowScopes];
    }
    if has(&[
        "vpcServiceControls",
        "VPC_SERVICE_CONTROLS",
        "SECURITY_POLICY_VIOLATED",
        "Request is prohibited by organization",
    ]) {
        return vec![Refusal::Perimeter];
    }

    let mut found = permissions(error);
    found.extend(limit(error));
    if let Some((_, rest)) = error.split_once("does not have access to service account ") {
        let account = rest.split_whitespace().next().map(unquoted).filter(|it| it.contains('@'));
        let (permission, resource) = (super::ACT_AS.to_owned(), account.map(str::to_owned));
        found.push(Refusal::Permission { permission, resource });
    }
    if found.is_empty() && has(&["TypeError"]) && has(&["in create_nodeset_placements"]) {
        found.push(Refusal::PlacementCrash);
    }
    if found.is_empty() {
        found.extend(error.lines().find_map(forbidden));
    }
    found
}

/// A rate limit is worded as a quota too, and a daily quota has the code of a rate limit.
fn limit(error: &str) -> Option<Refusal> {
    let has = |marks: &[&str]| marks.iter().any(|mark| error.contains(mark));
    if has(&["Rate Limit Exceeded", "ateLimitExceeded", "RATE_LIMIT_EXCEEDED", " per minute"])
        && !has(&[" per day"])
    {
        return Some(Refusal::RateLimit);
    }
    // `Quota 'NAME' exceeded`. The quotes are gone from what Slurm keeps as a node's reason.
    let of_compute = error.split("Quota ").skip(1).find_map(|rest| {
        let mut words = rest.split_whitespace();
        let name = unquoted(words.next()?);
        words.next()?.starts_with("exceeded").then_some(name)
    });
    let of_others = || ["Quota limit '", "quota metric '"].iter().find_map(|it| after(error, it));
    let name = of_compute.or_else(of_others).map(str::to_owned);
    let is_quota = has(&["QUOTA_EXCEEDED", "quotaExceeded", "Quota exceeded", "Quota Exceeded"]);
    (is_quota || name.is_some()).then_some(Refusal::Quota(name))
}

/// A 403, as Python's clients and gcloud print it.
fn forbidden(line: &str) -> Option<Refusal> {
    let marks = ["Error 403", "PermissionDenied: 403", "Forbidden: 403", "PERMISSION_DENIED:"];
    let rest = marks.iter().find_map(|mark| line.split_once(mark))?.1;
    let rest = rest.split_once(" returned \"").map_or(rest, |it| it.1);
    let message = rest.split("\". Details").next()?.trim_start_matches([':', ' ']);
    Some(Refusal::Other(message.chars().take(MAX_WORD).collect()))
}

/// Each service has its own sentence, but all name the permission, and then the resource:
///
/// - `Required 'P' permission for 'R'`
/// - `Permission 'P' denied on resource 'R'`
/// - `... does not have P access to ...`
fn permissions(error: &str) -> Vec<Refusal> {
    const FILLERS: [&str; 9] =
        ["permission", "denied", "for", "on", "in", "resource", "project", "dataset", "table"];
    let starts = ["Required ", "Permission ", "does not have "];
    let sentences = starts.iter().flat_map(|start| error.split(start).skip(1));
    let mut found = Vec::new();
    for sentence in sentences.take(MAX_SENTENCES) {
        let mut words = sentence.split_whitespace().map(unquoted);
        let Some(permission) = words.next().filter(|it| is_permission(it)) else { continue };
        let named = words.find(|word| !FILLERS.contains(word));
        let resource = match named.filter(|it| it.contains(['/', ':', '@'])) {
            Some(name) => Some(name.to_owned()),
            // Cloud Storage names the bucket only in the URL.
            None => after(error, "/storage/v1/b/")
                .and_then(|it| it.split(['/', '?']).next())
                .map(|bucket| format!("projects/_/buckets/{bucket}")),
        };
        found.push(Refusal::Permission { permission: permission.to_owned(), resource });
    }
    found
}

/// What follows a mark, up to the next quote.
fn after<'a>(text: &'a str, mark: &str) -> Option<&'a str> {
    let rest = text.split_once(mark)?.1;
    let end = rest.char_indices().take(MAX_WORD).find(|(_, it)| "'\"\\\n".contains(*it));
    let last = || rest.char_indices().nth(MAX_WORD).map_or(rest.len(), |(index, _)| index);
    Some(&rest[..end.map_or_else(last, |(index, _)| index)])
}

/// Python's `repr` may have put a backslash before each quote.
fn unquoted(word: &str) -> &str {
    const QUOTES: [char; 3] = ['\'', '"', '\\'];
    let inside = word.trim_start_matches(QUOTES).split(QUOTES).next().unwrap_or_default();
    if inside.len() > MAX_WORD { "" } else { inside.trim_end_matches(['.', ',']) }
}

fn is_permission(word: &str) -> bool {
    word.matches('.').count() >= 2
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "./_".contains(it))
}

const MAX_WORD: usize = 300;
/// In one error. No call needs so many permissions.
const MAX_SENTENCES: usize = 100;
