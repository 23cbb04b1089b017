//! The gateway's readers, which anybody who reaches its port can feed.

use crate::gateway::fuzzing::{SUBMISSIONS, submission};
use crate::token::fuzzing::{TOKENS, token};

whosit_fuzzing::targets! {
    submission: SUBMISSIONS,
    token: TOKENS,
}
