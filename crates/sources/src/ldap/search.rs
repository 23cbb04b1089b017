//! Searches that end in every entry, with every value, or in an error.

use std::time::Instant;

use ldap3::Scope;

use super::ber::Elements;
use super::failure::{Failure, Limit, code};
use super::protocol::{Found, Outcome, Reply, Request};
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

pub(super) struct Session<'a> {
    ldap: &'a Ldap,
    wire: Wire<Box<dyn Stream>>,
    is_secure: bool,
    deadline: Instant,
    /// 0 once the server has turned out to refuse paging.
    page_size: u16,
}

type Take<'a> = &'a mut dyn FnMut(Entry<'_>) -> Result<(), Failure>;

impl<'a> Session<'a> {
    pub(super) fn new(
        ldap: &'a Ldap,
        wire: Wire<Box<dyn Stream>>,
        is_secure: bool,
        deadline: Instant,
    ) -> Self {
        Self { ldap, wire, is_secure, deadline, page_size: ldap.page_size }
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
        let mut partial = Vec::new();
        self.all_pages(base, filter, attributes, &mut |entry| {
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
        let page_size = std::mem::take(&mut self.page_size);
        let result = self.all_pages(&base, "(objectClass=*)", attributes, &mut |entry| {
            found = entry.into_owned();
            Ok(())
        });
        self.page_size = page_size;
        result.map(|()| found)
    }

    /// The base that the server names as its own.
    pub(super) fn default_base(&mut self) -> Result<Base, Failure> {
        const ATTRIBUTES: [&str; 2] = ["defaultNamingContext", "namingContexts"];
        let root = self.entry("", &ATTRIBUTES)?;
        let [default, all] = ATTRIBUTES.map(|attribute| root.texts(attribute).collect::<Vec<_>>());
        match (&default[..], &all[..]) {
            ([dn], _) | (_, [dn]) => Ok(Base::subtree((*dn).to_owned())),
            (_, []) => Err(Failure::new("the server names no base of its own; give a search base")),
            _ => Err(Failure::new(format!(
                "give a search base; the server has {}",
                all.join(" and ")
            ))),
        }
    }

    pub(super) fn close(mut self) {
        // All has been read, and the server drops the connection either way.
        _ = self.wire.send(&Request::unbind());
    }

    /// The next page is asked for before this one is looked at, so that the server never waits.
    fn all_pages(
        &mut self,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        take: Take<'_>,
    ) -> Result<(), Failure> {
        let doing =
            &format!("searching {}", if base.dn.is_empty() { "the root" } else { &base.dn });
        let filter =
            if base.has_filter() { format!("(&{filter}{})", base.filter) } else { filter.into() };
        let request = Request::search(base, &filter, attributes)
            .ok_or_else(|| Failure::for_all_servers(format!("`{filter}` is not an LDAP filter")))?;
        let (mut batch, mut pages, mut empty_pages, mut any) = (Vec::new(), 0, 0, false);
        self.send_page(&request, &[], doing)?;
        loop {
            let outcome =
                self.wire.receive(&mut batch).map_err(|error| self.failure(error, doing))?;
            any |= !batch.is_empty();
            let mut is_last = false;
            match outcome {
                None => {}
                // OpenLDAP refuses a page that is larger than its `size.pr`, and does not say how
                // large. With `size.prtotal=disabled` it refuses every page.
                Some(Outcome { code: code::ADMIN_LIMIT, .. })
                    if pages == 0 && !any && self.page_size > 0 =>
                {
                    self.page_size /= 2;
                    self.send_page(&request, &[], doing)?;
                }
                Some(Outcome { code: code::SUCCESS, cookie, .. }) => {
                    match cookie.as_deref() {
                        None if pages > 0 => {
                            return Err(Failure::new("the server stopped paging halfway"));
                        }
                        None | Some([]) => is_last = true,
                        Some(cookie) => self.send_page(&request, cookie, doing)?,
                    }
                    pages += 1;
                    empty_pages = if batch.is_empty() { empty_pages + 1 } else { 0 };
                }
                Some(outcome) => return Err(Failure::refused(&outcome, doing)),
            }
            if empty_pages == MAX_EMPTY_PAGES {
                return Err(Failure::new("the server keeps sending empty pages; see its log"));
            }
            self.hand_on(&batch, base, take)?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn send_page(&mut self, request: &Request, cookie: &[u8], doing: &str) -> Result<(), Failure> {
        let sent = match self.page_size {
            0 => self.wire.send(request),
            size => self.wire.send(&request.page(size, cookie)),
        };
        sent.map_err(|error| self.failure(error, doing))
    }

    fn hand_on(&self, batch: &[u8], base: &Base, take: Take<'_>) -> Result<(), Failure> {
        let mut messages = Elements(batch);
        while !messages.0.is_empty() {
            match Reply::read(&mut messages)
                .and_then(Reply::found)
                .ok_or_else(Failure::malformed)?
            {
                Found::Entry(entry) => take(entry)?,
                Found::Reference(url) => self.referred(base, &url)?,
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
            (true, _) => {
                Failure::new(format!("the connection was lost while {doing}; see the server's log"))
            }
            (false, true) => Failure::dropped_after_handshake(),
            (false, false) => Failure::not_ldap(),
        })
    }
}
