//! What a follower says in `If-None-Match` (RFC 9110) and `Prefer` (RFC 7240).

use whosit_net::server::header::{HeaderMap, HeaderValue, IF_NONE_MATCH};

/// In seconds. A client that has vanished keeps its connection this long.
const MAX_WAIT: u64 = 120;

/// Whether the client has this version. A proxy that compresses makes a tag weak.
pub(super) fn has(request: &HeaderMap, etag: &HeaderValue) -> bool {
    items(request, IF_NONE_MATCH.as_str())
        .any(|tag| tag == "*" || etag == tag.strip_prefix("W/").unwrap_or(tag))
}

/// How many seconds the client will be kept waiting for a change, if it has asked for that.
pub(super) fn wait(request: &HeaderMap) -> Option<u64> {
    let mut pairs = items(request, "prefer").filter_map(|it| it.split(';').next()?.split_once('='));
    let (_, value) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"))?;
    let digits = value.trim().trim_matches('"');
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(MAX_WAIT).min(MAX_WAIT))
}

fn items<'a>(request: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    let values = request.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(name: &'static str, value: &'static str) -> HeaderMap {
        HeaderMap::from_iter([(name.parse().unwrap(), HeaderValue::from_static(value))])
    }

    #[test]
    fn a_tag_is_found_in_a_list_and_when_weak() {
        let has = |value| has(&request("if-none-match", value), &HeaderValue::from_static("\"b\""));
        assert!(has("\"a\", W/\"b\"") && has("*"));
        assert!(!has("\"a\"") && !has("b") && !has(""));
    }

    #[test]
    fn the_wait_is_capped_and_nonsense_is_passed_over() {
        let wait = |value| wait(&request("prefer", value));
        assert_eq!(wait("respond-async, Wait = \"7\"; x=1, wait=9"), Some(7));
        assert_eq!(wait("wait=99999999999999999999999"), Some(MAX_WAIT));
        assert_eq!([wait("wait=-1"), wait("wait="), wait("wait"), wait("await=1")], [None; 4]);
    }
}
