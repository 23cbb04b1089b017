//! Active Directory numbers the changes on each controller, and stamps each entry with its last.

use super::feed::{News, Touch};
use crate::base::Base;
use crate::entry::Entry;
use crate::ldap::failure::Failure;
use crate::ldap::search::{Manner, Session};

pub(super) const MARKS: [&str; 2] = ["objectGUID", "uSNChanged"];
pub(super) const POSITION: [&str; 2] = ["highestCommittedUSN", "dsServiceName"];
const INVOCATION: &str = "invocationId";

pub(super) struct Usn {
    tops: Vec<Base>,
    position: Position,
    /// By default only administrators do. One that has come shows that the bind DN may.
    sees_tombstones: bool,
}

struct Position {
    /// A number means nothing on another controller, or on this one once it has been restored from
    /// a backup, which gives it a new invocation id.
    controller: (String, Option<Vec<u8>>),
    highest: i64,
}

impl Usn {
    /// `None` if the server is not a domain controller.
    pub(super) fn open(
        session: &mut Session<'_>,
        root: &Entry<'_>,
        tops: &[Base],
    ) -> Result<Option<Self>, Failure> {
        let position = Position::read(session, root)?;
        Ok(position.map(|position| Self { tops: tops.into(), position, sees_tombstones: false }))
    }

    /// The highest number is taken first, so that a change during the search is found again.
    pub(super) fn news(&mut self, session: &mut Session<'_>) -> Result<News, Failure> {
        let root = session.entry("", &POSITION)?;
        let now = Position::read(session, &root)?
            .filter(|now| now.controller == self.position.controller)
            .filter(|now| now.highest >= self.position.highest)
            .ok_or_else(|| {
                Failure::new(
                    "another domain controller, or a restored one, answers now; if that keeps \
                     happening, name controllers and not a load balancer",
                )
            })?;
        let mut news = News::default();
        if now.highest > self.position.highest {
            let filter = format!("(uSNChanged>={})", self.position.highest + 1);
            let attributes = [&MARKS[..], &["isDeleted"]].concat();
            for top in &self.tops {
                session.search_as(Manner::Tombstones, top, &filter, &attributes, &mut |entry| {
                    let is_deleted = entry.has("isDeleted", "TRUE");
                    self.sees_tombstones |= is_deleted;
                    news.add(Touch { is_deleted, ..Touch::new(&entry) });
                    Ok(())
                })?;
            }
            news.is_partial = !self.sees_tombstones;
        }
        self.position = now;
        Ok(news)
    }
}

impl Position {
    fn read(session: &mut Session<'_>, root: &Entry<'_>) -> Result<Option<Self>, Failure> {
        let (highest, service) = (root.integer(POSITION[0]), root.texts(POSITION[1]).next());
        let Some((highest, service)) = highest.zip(service) else { return Ok(None) };
        let settings = session.find(service, super::feed::ANYTHING, &[INVOCATION])?;
        let invocation = settings.and_then(|it| it.values(INVOCATION).next().map(Vec::from));
        Ok(Some(Self { controller: (service.into(), invocation), highest }))
    }
}
