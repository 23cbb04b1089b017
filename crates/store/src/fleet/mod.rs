//! A store: signed generations, which publishers write and followers read. `docs/store-format.md`
//! describes its objects.

mod fetch;
mod follow;
mod head;
mod join;
mod publish;
mod settings;

pub use follow::{Followed, Follower};
pub(crate) use head::Link;
pub use head::is_for_followers;
pub use publish::Publisher;
pub(crate) use publish::Session;
pub use settings::{Follow, Publish};
