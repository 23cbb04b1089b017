//! Paged searches that end in every entry or in an error.

use ldap3::asn1::{StructureTag, parse_tag};
use ldap3::controls::{Control, ControlType, PagedResults};
use ldap3::{LdapError, LdapResult, Scope};
use tokio::task::JoinHandle;

use super::failure::{Failure, Limit, code};
use super::{Ldap, Referrals};
use crate::base::Base;
use crate::entry::Entry;
use crate::lines::decode_text;

/// A server may send a page with no entries, but not for ever.
const MAX_EMPTY_PAGES: u32 = 1000;

pub(super) struct Session<'a> {
    ldap: &'a Ldap,
    handle: ldap3::Ldap,
    driver: Option<JoinHandle<Result<(), LdapError>>>,
    /// 0 once the server has turned out to refuse paging.
    page_size: u16,
    is_secure: bool,
    has_answered: bool,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        ldap: &'a Ldap,
        handle: ldap3::Ldap,
        driver: JoinHandle<Result<(), LdapError>>,
        is_secure: bool,
    ) -> Self {
        let (driver, page_size) = (Some(driver), ldap.page_size);
        Self { ldap, handle, driver, page_size, is_secure, has_answered: false }
    }

    pub(super) fn heard_from_server(&mut self) {
        self.has_answered = true;
    }

    /// The connection, with a time-out set for its next operation.
    pub(super) fn handle(&mut self) -> &mut ldap3::Ldap {
        self.handle.with_timeout(self.ldap.timeouts.reply)
    }

    pub(super) async fn search(
        &mut self,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        mut take: impl FnMut(Entry) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let filter =
            if base.has_filter() { format!("(&{filter}{})", base.filter) } else { filter.into() };
        let (mut cookie, mut empty_pages) = (Vec::new(), 0);
        loop {
            let is_first = cookie.is_empty();
            if self.page_size > 0 {
                self.handle.with_controls(PagedResults { size: self.page_size.into(), cookie });
            }
            let (result, count) = self.request(base, &filter, attributes, &mut take).await?;
            cookie = Vec::new();
            // OpenLDAP refuses a page that is larger than its `size.pr`, and does not say how large.
            // With `size.prtotal=disabled` it refuses every page.
            if result.rc == code::ADMIN_LIMIT && is_first && count == 0 && self.page_size > 0 {
                self.page_size /= 2;
                continue;
            }
            if result.rc != code::SUCCESS {
                return Err(Failure::refused(&result, &searching(base)));
            }
            cookie = match next_cookie(&result)? {
                Some(cookie) if !cookie.is_empty() => cookie,
                None if !is_first => return Err(Failure::new("the server stopped paging halfway")),
                _ => return Ok(()),
            };
            empty_pages = if count == 0 { empty_pages + 1 } else { 0 };
            if empty_pages == MAX_EMPTY_PAGES {
                return Err(Failure::new("the server keeps sending empty pages; see its log"));
            }
        }
    }

    /// The base that the server names as its own.
    pub(super) async fn default_base(&mut self) -> Result<Base, Failure> {
        const ATTRIBUTES: [&str; 2] = ["defaultNamingContext", "namingContexts"];
        let mut root = Entry::default();
        let base = Base { scope: Scope::Base, ..Base::subtree(String::new()) };
        let mut keep = |entry| {
            root = entry;
            Ok(())
        };
        self.request(&base, "(objectClass=*)", &ATTRIBUTES, &mut keep).await?;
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

    pub(super) async fn close(mut self) {
        // All has been read, and the server drops the connection either way.
        _ = self.handle().unbind().await;
    }

    /// An operation learns only that its connection has gone. The driver knows why.
    pub(super) async fn failure(&mut self, error: LdapError, doing: &str) -> Failure {
        let limit = Limit::reply(self.ldap);
        if matches!(error, LdapError::LdapResult { .. } | LdapError::Timeout { .. }) {
            return Failure::of(&error, doing, limit);
        }
        let cause = match self.driver.take_if(|driver| driver.is_finished()) {
            Some(driver) => driver.await,
            None => Ok(Ok(())),
        };
        match cause {
            Err(_panic) => return Failure::malformed(),
            Ok(Err(LdapError::Io { source })) => {
                if let Some(problem) = whosit_net::explain_tls_failure(&source) {
                    return Failure::new(problem);
                }
                if source.to_string() == "decoding error" {
                    return Failure::malformed();
                }
            }
            Ok(_) => {}
        }
        match (self.has_answered, self.is_secure) {
            (true, _) => Failure::of(&error, doing, limit),
            (false, true) => Failure::dropped_after_handshake(),
            (false, false) => Failure::not_ldap(),
        }
    }

    /// Sends one search request. Returns its result, and how many entries came.
    async fn request(
        &mut self,
        base: &Base,
        filter: &str,
        attributes: &[&str],
        take: &mut impl FnMut(Entry) -> Result<(), Failure>,
    ) -> Result<(LdapResult, usize), Failure> {
        let started =
            self.handle().streaming_search(&base.dn, base.scope, filter, attributes).await;
        let mut stream = match started {
            Ok(stream) => stream,
            Err(error) => return Err(self.failure(error, &searching(base)).await),
        };
        let mut count = 0;
        loop {
            let reply = stream.next().await;
            self.has_answered |= reply.is_ok();
            match reply {
                Ok(Some(reply)) if reply.is_ref() => self.referred(base, reply.0)?,
                Ok(Some(reply)) if reply.is_intermediate() => {}
                Ok(Some(reply)) => {
                    count += 1;
                    take(whole(decode_entry(reply.0).ok_or_else(Failure::malformed)?)?)?;
                }
                Ok(None) => return Ok((stream.finish().await, count)),
                Err(error) => return Err(self.failure(error, &searching(base)).await),
            }
        }
    }

    fn referred(&self, base: &Base, reference: StructureTag) -> Result<(), Failure> {
        if self.ldap.referrals == Referrals::Ignore {
            return Ok(());
        }
        let url = reference
            .expect_constructed()
            .and_then(|urls| urls.into_iter().next()?.expect_primitive());
        Err(Failure::for_all_servers(format!(
            "a part of {} is at {}, and whosit follows no referral; add that server as a source of \
             its own if you need it, and set `referrals = \"ignore\"` (sssd.conf: ldap_referrals = \
             false)",
            base.dn,
            decode_text(&url.ok_or_else(Failure::malformed)?)
        )))
    }
}

fn searching(base: &Base) -> String {
    format!("searching {}", if base.dn.is_empty() { "the root" } else { &base.dn })
}

/// The library's own decoders panic on a malformed reply.
fn decode_entry(reply: StructureTag) -> Option<Entry> {
    let text = |tag: StructureTag| String::from_utf8(tag.expect_primitive()?).ok();
    let [dn, attributes] = reply.expect_constructed()?.try_into().ok()?;
    let attribute = |tag: StructureTag| {
        let [name, values] = tag.expect_constructed()?.try_into().ok()?;
        let values = values.expect_constructed()?.into_iter().map(StructureTag::expect_primitive);
        Some((text(name)?, values.collect::<Option<_>>()?))
    };
    let attributes = attributes.expect_constructed()?.into_iter().map(attribute);
    let dn = decode_text(&dn.expect_primitive()?).into_owned();
    Some(Entry { dn, line: 0, attributes: attributes.collect::<Option<_>>()? })
}

/// Refuses an entry of whose values the server sent only the first part.
fn whole(entry: Entry) -> Result<Entry, Failure> {
    match entry.attributes.iter().find(|(name, _)| name.contains(";range=")) {
        Some((name, _)) => Err(Failure::new(format!("{} came in parts ({name})", entry.dn))),
        None => Ok(entry),
    }
}

/// `None` if the server does not page.
fn next_cookie(result: &LdapResult) -> Result<Option<Vec<u8>>, Failure> {
    let is_paging = |control: &&Control| matches!(control.0, Some(ControlType::PagedResults));
    let cookie = |control: &Control| {
        let (_, value) = parse_tag(control.1.val.as_deref()?).ok()?;
        let [_estimate, cookie] = value.expect_constructed()?.try_into().ok()?;
        cookie.expect_primitive()
    };
    result
        .ctrls
        .iter()
        .find(is_paging)
        .map(|it| cookie(it).ok_or_else(Failure::malformed))
        .transpose()
}
