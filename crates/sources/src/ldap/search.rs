//! Searches that end in every entry, with every value, or in an error.

use std::time::{Duration, Instant};

use ldap3::Scope;
use whosit_net::Timer;

use super::ber::Elements;
use super::failure::{Failure, Limit, code};
use super::protocol::{Found, Outcome, Reply, Request, control, paging};
use super::ranges::{self, Rest};
use super::wire::{Stream, Wire, WireError};
use super::{Ldap, Referrals};
use crate::base::Base;
use crate::entry::Entry;

/// A server may send a page with no entries, but not for ever.
const MAX_EMPTY_PAGES: u32 = 1000;

/// Active Directory refers every search from a domain's root to these. They hold no accounts.
const AD_PARTITIONS: [&str; 3] =
    ["/dc=domaindnszones,", "/dc=forestdnszones,", "/cn=configuration,"];

const SHOW_DELETED: &str = "1.2.840.113556.1.4.417";

/// The kernel's timers are no finer.
const SHORTEST_WAIT: Duration = Duration::from_millis(1);

/// Only the first two mind a referral.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Paged,
    Unpaged,
    /// Paged, for a part of the tree that is wider than the bases, or that is optional.
    Changes,
    /// As `Changes`, with what is left of Active Directory's deleted entries.
    Tombstones,
    /// Two entries at most. If there are more, the search fails.
    Glimpse,
}

pub(super) struct Session<'a> {
    pub(super) ldap: &'a Ldap,
    wire: Wire<Box<dyn Stream>>,
    is_secure: bool,
    timer: Timer,
    deadline: Instant,
    queries: u64,
    /// 0 once the server has turned out to refuse paging.
    page_size: u16,
}

type Take<'a> = &'a mut dyn FnMut(Entry<'_>) -> Result<(), Failure>;

impl<'a> Session<'a> {
    pub(super) fn new(
        ldap: &'a Ldap,
        wire: Wire<Box<dyn Stream>>,
        is_secure: bool,
        (timer, deadline): (Timer, Instant),
    ) -> Self {
        Self { ldap, wire, is_secure, timer, deadline, queries: 0, page_size: ldap.page_size }
    }

    /// Starts the time limit for a whole read afresh.
    pub(super) fn renew(&mut self) {
        self.deadline = Instant::now() + self.ldap.timeouts.total;
        self.timer.limit(self.ldap.timeouts.reply, self.deadline);
    }

    /// How many searches and pages have been asked for since the last call.
    pub(super) fn take_query_count(&mut self) -> u64 {
        std::mem::take(&mut self.queries)
    }

    pub(super) fn ask(&mut self, request: &Request, doing: &str) -> Result<Outcome, Failure> {
        self.wire.ask(request).map_err(|error| self.failure(error, doing))
    }

    pub(super) fn search(
        &mut self,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        take: Take<'_>,
    ) -> Result<(), Failure> {
        self.search_as(Manner::Paged, base, filter, attributes, take)
    }

    pub(super) fn search_as(
        &mut self,
        manner: Manner,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        take: Take<'_>,
    ) -> Result<(), Failure> {
        let mut partial = Vec::new();
        self.all_pages(manner, base, filter, attributes, &mut |entry| {
            if !ranges::has_range(&entry) {
                return take(entry);
            }
            partial.push(entry.into_owned());
            Ok(())
        })?;
        for mut entry in partial {
            self.complete(&mut entry)?;
            take(entry)?;
        }
        Ok(())
    }

    /// The one entry with this DN, or an empty one if the server shows none.
    pub(super) fn entry(
        &mut self,
        dn: &str,
        attributes: &[&str],
    ) -> Result<Entry<'static>, Failure> {
        let base = Base { scope: Scope::Base, ..Base::subtree(dn.to_owned()) };
        let mut found = Entry::default();
        self.all_pages(Manner::Unpaged, &base, "(objectClass=*)", attributes, &mut |entry| {
            found = entry.into_owned();
            Ok(())
        })?;
        Ok(found)
    }

    /// The entry with this DN and all its values, if it is on this server and passes `filter`.
    pub(super) fn find(
        &mut self,
        dn: &str,
        filter: &str,
        attributes: &[&str],
    ) -> Result<Option<Entry<'static>>, Failure> {
        const ABSENT: [u32; 4] =
            [code::NO_SUCH_OBJECT, code::REFERRAL, code::INSUFFICIENT_ACCESS, code::INVALID_DN];
        let base = Base { scope: Scope::Base, ..Base::subtree(dn.to_owned()) };
        let mut found = None;
        let result = self.search_as(Manner::Unpaged, &base, filter, attributes, &mut |entry| {
            found = Some(entry.into_owned());
            Ok(())
        });
        match result {
            Err(Failure { code: Some(code), .. }) if ABSENT.contains(&code) => Ok(None),
            result => result.map(|()| found),
        }
    }

    /// Sends a search whose replies are set aside whenever they come, and returns its id.
    pub(super) fn stand(&mut self, request: &Request, doing: &str) -> Result<u32, Failure> {
        self.queries += 1;
        self.wire.stand(request).map_err(|error| self.failure(error, doing))
    }

    /// Sets one more reply aside. Silence is a failure only if no `patience` is given.
    pub(super) fn await_standing(
        &mut self,
        patience: Option<Duration>,
        doing: &str,
    ) -> Result<bool, Failure> {
        if let Some(patience) = patience {
            self.renew();
            self.timer.limit_next(Some(patience.max(SHORTEST_WAIT)));
            let is_called = self.wire.is_called();
            self.timer.limit_next(None);
            if !is_called.map_err(|error| self.failure(error, doing))? {
                return Ok(false);
            }
        }
        self.wire.receive_standing().map(|()| true).map_err(|error| self.failure(error, doing))
    }

    pub(super) fn has_standing_replies(&self) -> bool {
        !self.wire.set_aside.is_empty()
    }

    pub(super) fn take_standing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.wire.set_aside)
    }

    pub(super) fn abandon_standing(&mut self, doing: &str) -> Result<(), Failure> {
        for id in self.wire.standing.clone() {
            self.wire.send(&Request::abandon(id)).map_err(|error| self.failure(error, doing))?;
        }
        Ok(())
    }

    /// The base that the server names as its own.
    pub(super) fn default_base(&mut self) -> Result<Base, Failure> {
        self.only_base()?.map_err(Failure::new)
    }

    /// The inner error says why the server has no base of its own.
    pub(super) fn only_base(&mut self) -> Result<Result<Base, String>, Failure> {
        const ATTRIBUTES: [&str; 2] = ["defaultNamingContext", "namingContexts"];
        let root = self.entry("", &ATTRIBUTES)?;
        let [default, all] = ATTRIBUTES.map(|attribute| root.texts(attribute).collect::<Vec<_>>());
        Ok(match (&default[..], &all[..]) {
            ([dn], _) | (_, [dn]) => Ok(Base::subtree((*dn).to_owned())),
            (_, []) => Err("the server names no base of its own; give a search base".into()),
            _ => Err(format!("give a search base; the server has {}", all.join(" and "))),
        })
    }

    pub(super) fn close(mut self) {
        // All has been read, and the server drops the connection either way.
        _ = self.wire.send(&Request::unbind());
    }

    /// The next page is asked for before this one is looked at, so that the server never waits.
    fn all_pages(
        &mut self,
        manner: Manner,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        take: Take<'_>,
    ) -> Result<(), Failure> {
        let doing =
            &format!("searching {}", if base.dn.is_empty() { "the root" } else { &base.dn });
        let size_limit = if manner == Manner::Glimpse { 2 } else { 0 };
        let request = Request::search(base, &base.narrow(filter), attributes, size_limit)?;
        let is_paged = !matches!(manner, Manner::Unpaged | Manner::Glimpse);
        let mut size = if is_paged { self.page_size } else { 0 };
        let send_page = |session: &mut Self, size, cookie: &[u8]| {
            let mut controls = if size == 0 { Vec::new() } else { paging(size, cookie) };
            if manner == Manner::Tombstones {
                controls.extend(control(SHOW_DELETED, false, None));
            }
            session.queries += 1;
            let sent = session.wire.send(&request.with(&controls));
            sent.map_err(|error| session.failure(error, doing))
        };
        let (mut batch, mut pages, mut empty_pages, mut any) = (Vec::new(), 0, 0, false);
        send_page(self, size, &[])?;
        loop {
            let outcome =
                self.wire.receive(&mut batch).map_err(|error| self.failure(error, doing))?;
            any |= !batch.is_empty();
            let mut is_last = false;
            match outcome {
                None => {}
                // OpenLDAP refuses a page that is larger than its `size.pr`, and does not say how
                // large. With `size.prtotal=disabled` it refuses every page.
                Some(Outcome { code: code::ADMIN_LIMIT, .. }) if pages == 0 && !any && size > 0 => {
                    size /= 2;
                    send_page(self, size, &[])?;
                }
                Some(Outcome { code: code::SUCCESS, cookie, .. }) => {
                    match cookie.as_deref() {
                        None if pages > 0 => {
                            return Err(Failure::new("the server stopped paging halfway"));
                        }
                        None | Some([]) => is_last = true,
                        Some(cookie) => send_page(self, size, cookie)?,
                    }
                    pages += 1;
                    empty_pages = if batch.is_empty() { empty_pages + 1 } else { 0 };
                }
                Some(outcome) => return Err(Failure::refused(&outcome, doing)),
            }
            if empty_pages == MAX_EMPTY_PAGES {
                return Err(Failure::new("the server keeps sending empty pages; see its log"));
            }
            self.hand_on(&batch, manner, base, take)?;
            if is_last {
                self.page_size = if is_paged { size } else { self.page_size };
                return Ok(());
            }
        }
    }

    fn hand_on(
        &self,
        batch: &[u8],
        manner: Manner,
        base: &Base,
        take: Take<'_>,
    ) -> Result<(), Failure> {
        let mut messages = Elements(batch);
        while !messages.0.is_empty() {
            match Reply::read(&mut messages)
                .and_then(Reply::found)
                .ok_or_else(Failure::malformed)?
            {
                Found::Entry(entry) => take(entry)?,
                Found::Reference(url) if matches!(manner, Manner::Paged | Manner::Unpaged) => {
                    self.referred(base, &url)?;
                }
                Found::Reference(_) => {}
            }
        }
        Ok(())
    }

    fn referred(&self, base: &Base, url: &str) -> Result<(), Failure> {
        let lower = url.to_ascii_lowercase();
        if self.ldap.referrals == Referrals::Ignore
            || AD_PARTITIONS.iter().any(|it| lower.contains(it))
        {
            return Ok(());
        }
        Err(Failure::for_all_servers(format!(
            "a part of {} is at {url}, and whosit follows no referral; add that server as a source \
             of its own if you need it, and set `referrals = \"ignore\"` (sssd.conf: ldap_referrals \
             = false)",
            base.dn,
        )))
    }

    /// Fetches the values that the server held back.
    fn complete(&mut self, entry: &mut Entry<'static>) -> Result<(), Failure> {
        let broken = |dn: &str| {
            Failure::new(format!(
                "the values of {dn} came in parts that do not fit together; sync again"
            ))
        };
        for mut rest in ranges::take_ranges(entry).ok_or_else(|| broken(&entry.dn))? {
            while let Some(request) = rest.request() {
                let part = self.entry(&entry.dn, &[&request])?;
                rest = Rest::add(rest, part, entry).ok_or_else(|| broken(&entry.dn))?;
            }
        }
        Ok(())
    }

    fn failure(&self, error: WireError, doing: &str) -> Failure {
        let limit = if Instant::now() < self.deadline {
            Limit::reply(self.ldap)
        } else {
            Limit::total(self.ldap)
        };
        Failure::wire(error, doing, limit, || match (self.wire.has_answered, self.is_secure) {
            (true, _) => Failure::lost(doing),
            (false, true) => Failure::dropped_after_handshake(),
            (false, false) => Failure::not_ldap(),
        })
    }
}
