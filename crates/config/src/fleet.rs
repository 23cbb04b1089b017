//! The `[store]`, `[publish]` and `[follow]` tables, and how they must go together.

use std::path::Path;

use whosit_net::objects;
use whosit_store::{Follow, Publish};

/// This machine's part in a fleet.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Fleet {
    #[default]
    Alone,
    /// With no store named, it is a folder in the state folder.
    Publish(Publish, Option<objects::Settings>),
    Follow(Follow, objects::Settings),
}

/// The table and the key that a problem is best reported at.
pub(crate) type Fault = (&'static str, &'static str, String);

impl Fleet {
    /// Relative paths start from `dir`.
    pub(crate) fn new(
        (mut publish, mut follow, mut store): (
            Option<Publish>,
            Option<Follow>,
            Option<objects::Settings>,
        ),
        dir: &Path,
    ) -> Result<Self, Fault> {
        let within = |table| move |(key, problem)| (table, key, problem);
        store.as_mut().map_or(Ok(()), |it| it.check(dir)).map_err(within("store"))?;
        publish.as_mut().map_or(Ok(()), |it| it.check(dir)).map_err(within("publish"))?;
        follow.as_mut().map_or(Ok(()), |it| it.check(dir)).map_err(within("follow"))?;
        let (table, key, problem) = match (publish, follow, store) {
            (None, None, None) => return Ok(Self::Alone),
            (None, Some(follow), Some(store)) => return Ok(Self::Follow(follow, store)),
            (Some(_), None, Some(store)) if !store.is_writable() => (
                "store",
                "url",
                "a web server cannot be written to. Publish to the folder that it serves, or remove \
                 `[store]` and let `whosit serve` answer followers itself",
            ),
            (Some(publish), None, store) => return Ok(Self::Publish(publish, store)),
            (Some(_), Some(_), _) => {
                ("follow", "", "a machine publishes or follows; remove `[publish]` or `[follow]`")
            }
            (None, Some(_), None) => {
                ("follow", "", "say what to follow: add `[store]`, with `url`")
            }
            (None, None, Some(_)) => {
                ("store", "", "say what to do with the store: add `[publish]` or `[follow]`")
            }
        };
        Err((table, key, problem.into()))
    }
}
