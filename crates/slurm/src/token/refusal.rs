//! Why a token gets nobody in.

use std::sync::Arc;

use whosit_directory::printable;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub cause: Cause,
    /// For the caller. It never holds a token.
    pub message: String,
    pub issuer: Option<Arc<str>>,
    /// Whom the token names. It is set only once the signature has held.
    pub subject: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Malformed,
    Algorithm,
    Issuer,
    UnknownKey,
    Signature,
    Audience,
    Expired,
    NotYetValid,
    Claim,
    UnknownUser,
    Ambiguous,
    Reserved,
    NotAllowed,
    LockedOut,
    OtherUser,
    IssuerDown,
    Snapshot,
}

impl Cause {
    /// 401 if another token might do, 403 if the fault is with the user, 503 if it is with us.
    pub(crate) fn status(self) -> u16 {
        self.describe().0
    }

    pub(crate) fn label(self) -> &'static str {
        self.describe().1
    }

    pub(super) fn because(self, message: impl Into<String>) -> Refusal {
        Refusal { cause: self, message: message.into(), issuer: None, subject: None }
    }

    fn describe(self) -> (u16, &'static str) {
        match self {
            Self::Malformed => (401, "malformed"),
            Self::Algorithm => (401, "algorithm"),
            Self::Issuer => (401, "issuer"),
            Self::UnknownKey => (401, "unknown_key"),
            Self::Signature => (401, "signature"),
            Self::Audience => (401, "audience"),
            Self::Expired => (401, "expired"),
            Self::NotYetValid => (401, "not_yet_valid"),
            Self::Claim => (401, "claim"),
            Self::UnknownUser => (403, "unknown_user"),
            Self::Ambiguous => (403, "ambiguous_user"),
            Self::Reserved => (403, "reserved_user"),
            Self::NotAllowed => (403, "not_allowed"),
            Self::LockedOut => (403, "locked_out"),
            Self::OtherUser => (403, "other_user"),
            Self::IssuerDown => (503, "issuer_down"),
            Self::Snapshot => (503, "snapshot"),
        }
    }
}

impl From<whosit_snapshot::Error> for Refusal {
    fn from(error: whosit_snapshot::Error) -> Self {
        Cause::Snapshot.because(format!("{error}; see `whosit status` on the gateway"))
    }
}

/// A caller's text, made fit for a message and a log.
pub(super) fn quoted(text: &str) -> String {
    format!("`{}`", printable(&text.chars().take(120).collect::<String>()))
}
