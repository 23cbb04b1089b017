//! A store: signed generations, which publishers write and followers read. `docs/store-format.md`
//! describes its objects.

mod endpoint;
mod fetch;
mod follow;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod head;
mod join;
mod publish;
mod settings;
mod shadow;

pub use endpoint::Endpoint;
pub use follow::{Followed, Follower, Offer};
pub(crate) use head::Link;
pub use head::is_for_followers;
pub use publish::Publisher;
pub(crate) use publish::Session;
pub use settings::{Follow, Publish};
