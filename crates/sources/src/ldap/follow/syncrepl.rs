//! Content synchronization (RFC 4533): a search that never ends, and reports each change at once.
//!
//! It asks for no content, and starts from the server's present state. A refresh cannot be paged,
//! and would run into size limits that a full read does not.

use std::time::Duration;

use ldap3::Scope;

use super::feed::{ANYTHING, IDS, Marks, News, Touch};
use crate::base::Base;
use crate::ldap::ber::{
    BOOLEAN, ENUMERATED, Elements, OCTET_STRING, SEQUENCE, encode, encode_number,
};
use crate::ldap::failure::{Failure, code};
use crate::ldap::protocol::{Found, Reply, Request, control};
use crate::ldap::search::Session;

pub(super) const REQUEST: &str = "1.3.6.1.4.1.4203.1.9.1.1";
const STATE: &str = "1.3.6.1.4.1.4203.1.9.1.2";
const DONE: &str = "1.3.6.1.4.1.4203.1.9.1.3";

const REFRESH_ONLY: u32 = 1;
const REFRESH_AND_PERSIST: u32 = 3;
const DELETED: u32 = 3;

/// The kinds of `syncInfoValue`.
const REFRESH_DELETE: u8 = 0xa1;
const REFRESH_PRESENT: u8 = 0xa2;
const ID_SET: u8 = 0xa3;

const DOING: &str = "listening for changes";

pub(super) struct Syncrepl;

enum Message {
    Touch(Touch),
    RefreshDone,
    /// Entries that are named by their ids alone.
    IdSet,
    Ended(Failure),
    Other,
}

impl Syncrepl {
    /// `None` if the server refuses, as it does where only another database has the overlay.
    pub(super) fn open(session: &mut Session<'_>, tops: &[Base]) -> Result<Option<Self>, Failure> {
        for top in tops {
            let cookie = present_state(session, top)?;
            // Some servers take a cookie only for the very search that gave it.
            let mut refusal = listen(session, top, cookie.as_deref())?;
            if refusal.is_some() && cookie.is_some() {
                refusal = listen(session, top, None)?;
            }
            if let Some(refusal) = refusal {
                tracing::warn!(cause = refusal.problem, "no syncrepl here, so changes are polled");
                session.abandon_standing(DOING)?;
                return Ok(None);
            }
        }
        Ok(Some(Self))
    }

    /// Only an answer tells a quiet server from a dead one, and brings in all that was sent before.
    pub(super) fn news(&self, session: &mut Session<'_>) -> Result<News, Failure> {
        session.find("", ANYTHING, &["1.1"])?;
        let mut news = News::default();
        for (_, message) in messages(&session.take_standing())? {
            match message {
                Message::Touch(touch) => news.add(touch),
                Message::IdSet => news.is_partial = true,
                Message::Ended(failure) => return Err(failure),
                Message::RefreshDone | Message::Other => {}
            }
        }
        Ok(news)
    }

    /// Returns whether anything has come within `time`.
    pub(super) fn wait(session: &mut Session<'_>, time: Duration) -> Result<bool, Failure> {
        session.await_standing(Some(time), DOING)
    }
}

fn present_state(session: &mut Session<'_>, top: &Base) -> Result<Option<Vec<u8>>, Failure> {
    let top = Base { scope: Scope::Base, ..top.clone() };
    let id = session.stand(&request(&top, REFRESH_ONLY, None)?, DOING)?;
    loop {
        session.await_standing(None, DOING)?;
        let replies = session.take_standing();
        let replies = Elements(&replies).all(Reply::read).ok_or_else(Failure::malformed)?;
        if let Some(end) = replies.iter().find(|it| it.id == id && it.ends_a_search()) {
            let value = end.control(DONE).and_then(|mut value| value.within(SEQUENCE));
            return Ok(value.and_then(|mut value| value.take(OCTET_STRING)).map(Vec::from));
        }
    }
}

/// Returns when the refresh is over, or with the refusal. The full read covers all until then.
fn listen(
    session: &mut Session<'_>,
    top: &Base,
    cookie: Option<&[u8]>,
) -> Result<Option<Failure>, Failure> {
    let id = session.stand(&request(top, REFRESH_AND_PERSIST, cookie)?, DOING)?;
    loop {
        session.await_standing(None, DOING)?;
        let mut is_done = false;
        for (search, message) in messages(&session.take_standing())? {
            match message {
                Message::Ended(refusal) if search == id => return Ok(Some(refusal)),
                Message::Ended(failure) => return Err(failure),
                Message::RefreshDone => is_done |= search == id,
                _ => {}
            }
        }
        if is_done {
            return Ok(None);
        }
    }
}

fn request(top: &Base, mode: u32, cookie: Option<&[u8]>) -> Result<Request, Failure> {
    let cookie = cookie.map(|it| encode(OCTET_STRING, &[it])).unwrap_or_default();
    let value = encode(SEQUENCE, &[&encode_number(ENUMERATED, mode), &cookie]);
    let request = Request::search(top, ANYTHING, &IDS[1..], 0)?;
    Ok(request.with(&control(REQUEST, true, Some(&value))))
}

/// Each with the id of its search.
fn messages(bytes: &[u8]) -> Result<Vec<(u32, Message)>, Failure> {
    let one = |bytes: &mut Elements<'_>| {
        let reply = Reply::read(bytes)?;
        Some((reply.id, message(reply)?))
    };
    Elements(bytes).all(one).ok_or_else(Failure::malformed)
}

#[cfg(any(test, fuzzing))]
pub(in crate::ldap) fn count_messages(bytes: &[u8]) -> usize {
    messages(bytes).map_or(0, |it| it.len())
}

fn message(reply: Reply<'_>) -> Option<Message> {
    if reply.ends_a_search() {
        return Some(Message::Ended(match reply.outcome()? {
            outcome if outcome.code == code::SUCCESS => Failure::lost(DOING),
            outcome => Failure::refused(&outcome, DOING),
        }));
    }
    if let Some(mut value) = reply.intermediate() {
        let (kind, fields) = value.any()?;
        let mut fields = Elements(fields);
        return Some(match kind {
            REFRESH_DELETE | REFRESH_PRESENT => {
                fields.take(OCTET_STRING);
                if fields.take(BOOLEAN) == Some(&[0]) {
                    Message::Other
                } else {
                    Message::RefreshDone
                }
            }
            ID_SET => Message::IdSet,
            _ => Message::Other,
        });
    }
    let state = reply.control(STATE);
    let Found::Entry(entry) = reply.found()? else { return Some(Message::Other) };
    let mut state = state?.within(SEQUENCE)?;
    let mut touch =
        Touch { is_deleted: state.number(ENUMERATED)? == DELETED, ..Touch::new(&entry) };
    if touch.is_deleted {
        touch.marks.id = Marks::id(state.take(OCTET_STRING)?);
    }
    Some(Message::Touch(touch))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ldap::ber::INTEGER;

    fn reply(parts: &[&[u8]]) -> Vec<u8> {
        encode(SEQUENCE, &[&encode_number(INTEGER, 7), &parts.concat()])
    }

    fn deletion(uuid: &[u8]) -> Vec<u8> {
        let entry = encode(0x64, &[&encode(OCTET_STRING, &[b"cn=a"]), &encode(SEQUENCE, &[])]);
        let state = [encode_number(ENUMERATED, DELETED), encode(OCTET_STRING, &[uuid])].concat();
        let state = control(STATE, false, Some(&encode(SEQUENCE, &[&state])));
        reply(&[&entry, &encode(0xa0, &[&state])])
    }

    #[test]
    fn a_deletion_names_its_entry_by_dn_and_by_id() {
        let messages = messages(&deletion(&[9; 16])).unwrap();
        let [(7, Message::Touch(touch))] = &messages[..] else { panic!("not a touch") };
        assert_eq!((&*touch.dn, touch.is_deleted), ("cn=a", true));
        assert_eq!(touch.marks.id, Marks::id(&[9; 16]));
    }

    #[test]
    fn a_refresh_is_done_unless_it_says_otherwise() {
        let is_done = |fields: &[u8]| {
            let info = encode(0x79, &[&encode(0x81, &[&encode(REFRESH_PRESENT, &[fields])])]);
            matches!(messages(&reply(&[&info])).unwrap()[..], [(_, Message::RefreshDone)])
        };
        assert!(is_done(&[]) && is_done(&encode(OCTET_STRING, &[b"cookie"])));
        assert!(!is_done(&encode(BOOLEAN, &[&[0]])));
    }

    #[test]
    fn a_message_that_is_cut_short_is_refused() {
        let whole = deletion(&[9; 16]);
        assert!((1..whole.len()).all(|len| messages(&whole[..len]).is_err()));
    }
}
