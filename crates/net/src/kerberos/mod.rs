//! The client's side of SASL GSSAPI (RFC 4752) for LDAP, with a key from a keytab.

mod error;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzzing;
mod gssapi;
mod keytab;
mod sealed;

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{FileError, patience, read_small};
pub use error::KerberosError;
use gssapi::{Context, Library, Protection};
use keytab::Principal;
pub use sealed::Seal;

/// The `[source.kerberos]` table of whosit.toml: whom to bind as.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Kerberos {
    /// By default the system's.
    pub keytab_file: Option<PathBuf>,
    /// By default this machine's, as found in the keytab.
    pub principal: Option<String>,
    pub realm: Option<String>,
    /// The name that the machine joined under, if not its own.
    pub hostname: Option<String>,
}

/// What the exchange runs over.
pub enum Channel {
    /// Kerberos is to encrypt all that follows.
    Plain,
    /// Active Directory refuses a second layer inside TLS, and wants the ticket tied to the TLS
    /// connection instead.
    Tls { binding: Option<Vec<u8>> },
}

impl Channel {
    fn binding(&self) -> Option<&[u8]> {
        match self {
            Self::Plain => None,
            Self::Tls { binding } => binding.as_deref(),
        }
    }
}

impl Kerberos {
    /// Reads the keytab, and gets a new ticket for the LDAP service on `host`. Returns the first
    /// token to send.
    pub fn begin(
        &self,
        host: &str,
        channel: Channel,
        patience: Duration,
    ) -> Result<(Exchange, Vec<u8>), KerberosError> {
        let (settings, host) = (self.clone(), host.trim_end_matches('.').to_owned());
        let begin = move || {
            // As a principal, the name is not rewritten by what DNS says. With the realm left
            // empty, our own KDC is asked first, and may refer us to another.
            let mut context = settings.log_in(&format!("ldap/{host}@"))?;
            let step = context.step(&[], channel.binding());
            let (token, _) = step.map_err(|status| KerberosError::ticket(&status, &host))?;
            Ok((Exchange { context, channel }, token))
        };
        patience::within(patience, begin).map_err(|error| match error.kind() {
            io::ErrorKind::TimedOut => KerberosError::TimedOut,
            _ => KerberosError::Login(format!("cannot start Kerberos: {error}")),
        })?
    }

    fn log_in(&self, service: &str) -> Result<Context, KerberosError> {
        let library = Library::load().map_err(|error| KerberosError::no_library(&error))?;
        let path = self.keytab_file.clone().map_or_else(|| default_keytab(library), Ok)?;
        let (name, all) = read_keytab(&path).map_err(|error| KerberosError::keytab(&error))?;
        let realm = self.realm.as_deref();
        let candidates = match &self.principal {
            Some(wanted) => keytab::named(&all, wanted, realm),
            None => keytab::ranked(&all, &self.hostname(), realm),
        };
        let mut first_failure = None;
        for client in candidates {
            let status = match Context::log_in(library, &name, &client.to_string(), service) {
                Ok(context) => return Ok(context),
                Err(status) => status,
            };
            let failure = KerberosError::login(&status, client, &path);
            // Active Directory's keytabs also hold names that can only be services. After any
            // other failure, trying on would only help to lock the account.
            if status.code != error::CLIENT_UNKNOWN {
                return Err(failure);
            }
            first_failure.get_or_insert(failure);
        }
        Err(first_failure.unwrap_or_else(|| {
            let wanted = match (self.principal.as_deref().unwrap_or_default(), realm) {
                (name, Some(realm)) if !name.contains('@') => format!("{name}@{realm}"),
                (name, _) => name.to_owned(),
            };
            KerberosError::no_principal(&path, &wanted, &all)
        }))
    }

    /// It only orders the keytab's principals, so an unknown one is no failure.
    fn hostname(&self) -> String {
        let own = || std::fs::read_to_string("/proc/sys/kernel/hostname").ok();
        self.hostname.clone().or_else(own).unwrap_or_default().trim().to_owned()
    }
}

fn default_keytab(library: &Library) -> Result<PathBuf, KerberosError> {
    let name = library.default_keytab().ok_or_else(|| {
        KerberosError::Login("Kerberos cannot read its settings; correct /etc/krb5.conf".into())
    })?;
    Ok(["FILE:", "WRFILE:"].iter().find_map(|kind| name.strip_prefix(kind)).unwrap_or(&name).into())
}

/// The library's name for the keytab, and who is in it.
fn read_keytab(path: &Path) -> Result<(CString, Vec<Principal>), FileError> {
    let bytes = read_small(path, "keytab")?;
    let name = CString::new([b"FILE:", path.as_os_str().as_bytes()].concat());
    match name.ok().zip(keytab::principals(&bytes)) {
        None => Err(FileError::new(path, "not a keytab, or a damaged one")),
        Some((_, all)) if all.is_empty() => Err(FileError::new(path, "the keytab holds no key")),
        Some(keytab) => Ok(keytab),
    }
}

/// A bind that has begun. Its methods take the server's two challenges, in order.
pub struct Exchange {
    context: Context,
    channel: Channel,
}

impl Exchange {
    /// Checks that the server holds the service's key, and returns the next token to send.
    pub fn authenticate(&mut self, proof: &[u8]) -> Result<Vec<u8>, KerberosError> {
        match self.context.step(proof, self.channel.binding()).map_err(KerberosError::exchange)? {
            (token, true) => Ok(token),
            (_, false) => {
                Err(KerberosError::Server("the server did not prove who it is; see its log".into()))
            }
        }
    }

    /// Chooses among the security layers on offer. Returns the last token to send and, without
    /// TLS, the seal for all that comes after the bind.
    pub fn choose_layer(mut self, offer: &[u8]) -> Result<(Vec<u8>, Option<Seal>), KerberosError> {
        const NO_LAYER: u8 = 1;
        const CONFIDENTIALITY: u8 = 4;

        let offer = self.context.unwrap(offer, Protection::Signed);
        let [layers, high, middle, low] = offer.map_err(KerberosError::exchange)?[..] else {
            return Err(KerberosError::Server("the server's SASL offer is malformed".into()));
        };
        let (layer, limit, otherwise) = match self.channel {
            Channel::Plain => (
                CONFIDENTIALITY,
                sealed::MAX_MESSAGE_LEN,
                "the server will not encrypt with Kerberos; use ldaps://, or `start_tls = true`",
            ),
            Channel::Tls { .. } => (
                NO_LAYER,
                0,
                "the server takes no Kerberos bind inside TLS; use ldap:// without `start_tls`, \
                 which Kerberos encrypts",
            ),
        };
        if layers & layer == 0 {
            return Err(KerberosError::Server(otherwise.into()));
        }
        let choice = (u32::from(layer) << 24 | limit).to_be_bytes();
        let token = self.context.wrap(&choice, Protection::Signed);
        let token = token.map_err(KerberosError::exchange)?;
        let server_limit = u32::from_be_bytes([0, high, middle, low]);
        Ok((token, (layer == CONFIDENTIALITY).then(|| Seal::new(self.context, server_limit))))
    }
}
