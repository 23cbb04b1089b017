//! Opens a connection: TCP, TLS as far as the settings and the past demand, and the bind.

use std::time::Duration;

use ldap3::{LdapConnAsync, LdapConnSettings, LdapError, StdStream};
use tokio::net::TcpStream;
use whosit_directory::Entries;

use super::failure::{Failure, code};
use super::search::Session;
use super::{Bind, Ldap, Server, TlsHistory};

/// What servers answer to StartTLS when they have no certificate.
const NOT_OFFERED: [u32; 3] = [code::PROTOCOL_ERROR, code::UNAVAILABLE, code::UNWILLING];

pub(super) async fn open<'a>(
    ldap: &'a Ldap,
    server: &Server,
    history: &mut TlsHistory,
    entries: &mut Entries,
) -> Result<Session<'a>, Failure> {
    let wants_tls = server.is_ldaps || ldap.start_tls != Some(false);
    let secured = if wants_tls { secure(ldap, server, history).await? } else { None };
    let (connection, handle) = match secured {
        Some(secured) if ldap.tls.verify => secured,
        Some(secured) => {
            entries.warn(format!(
                "{server}: its certificate is not checked, so anyone on the network can pose as it"
            ));
            secured
        }
        None => {
            if wants_tls {
                entries.warn(format!(
                    "{server} does not offer StartTLS, so it is read in plain text; give it a \
                     certificate, or set `start_tls = false` (sssd.conf: ldap_id_use_start_tls)"
                ));
            }
            let plain =
                speak_ldap(connect(ldap, server).await?, "ldap://unused", ldap.timeouts.connect);
            plain.await.map_err(|error| Failure::of(&error, "connecting", ldap.timeouts.connect))?
        }
    };
    let mut session = Session::new(ldap, handle, tokio::spawn(connection.drive()));
    bind(ldap, &mut session).await?;
    Ok(session)
}

type Connection = (LdapConnAsync, ldap3::Ldap);

/// `None` if the server offers no TLS and plain text is allowed.
async fn secure(
    ldap: &Ldap,
    server: &Server,
    history: &mut TlsHistory,
) -> Result<Option<Connection>, Failure> {
    // A server with no TLS must not be held up by a CA file that is named and was never needed.
    // So a failure to load is kept back until the server turns out to offer TLS.
    let (client, unloadable) = match ldap.tls.load() {
        Ok(client) => (client, None),
        Err(error) => (whosit_net::TlsClient::trusting_nobody(), Some(error)),
    };
    let config = client.for_host(&server.host).map_err(Failure::new)?;
    let settings = connect(ldap, server).await?.set_config(config).set_starttls(!server.is_ldaps);
    // The library would take an IPv6 address for a bad name. Our verifier has the real host.
    let name = if server.host.contains(':') { "0.0.0.0" } else { &server.host };
    let url = format!("{}://{name}", if server.is_ldaps { "ldaps" } else { "ldap" });
    let timeout = ldap.timeouts.connect;
    let result = speak_ldap(settings, &url, timeout).await;

    if let Err(LdapError::LdapResult { result }) = &result
        && NOT_OFFERED.contains(&result.rc)
    {
        return refuse_plain_text(ldap, history).map_or(Ok(None), Err);
    }
    // An I/O error comes from the handshake, so the server had agreed to one.
    if matches!(result, Ok(_) | Err(LdapError::Io { .. })) {
        history.offered.insert(server.to_string());
    }
    match unloadable {
        Some(error) => Err(Failure::for_all_servers(error)),
        None => result.map(Some).map_err(|error| Failure::of(&error, "starting TLS", timeout)),
    }
}

/// TLS at any one of the servers binds them all: otherwise blocking the first would be enough to
/// have the password sent to the second in plain text.
fn refuse_plain_text(ldap: &Ldap, history: &TlsHistory) -> Option<Failure> {
    let earlier = ldap.servers.iter().find(|server| history.offered.contains(&server.to_string()));
    let why = match (ldap.start_tls, earlier) {
        (Some(true), _) => "the config demands it".to_owned(),
        (_, Some(earlier)) => {
            format!("{earlier} has offered TLS before, so whosit does not fall back")
        }
        _ if ldap.bind == Bind::External => "a client certificate needs it".to_owned(),
        _ => return None,
    };
    Some(Failure::new(format!(
        "the server does not offer StartTLS, and {why}; give it a certificate, or accept plain \
         text with `start_tls = false` (sssd.conf: ldap_id_use_start_tls)"
    )))
}

async fn connect(ldap: &Ldap, server: &Server) -> Result<LdapConnSettings, Failure> {
    let timeout = ldap.timeouts.connect;
    let connect = async {
        let connecting = TcpStream::connect((server.host.as_str(), server.port));
        let stream = tokio::time::timeout(timeout, connecting).await??;
        stream.set_nodelay(true)?;
        Ok(LdapConnSettings::new().set_std_stream(StdStream::Tcp(stream.into_std()?)))
    };
    connect.await.map_err(|error: LdapError| Failure::of(&error, "connecting", timeout))
}

async fn speak_ldap(
    settings: LdapConnSettings,
    url: &str,
    timeout: Duration,
) -> Result<Connection, LdapError> {
    LdapConnAsync::with_settings(settings.set_conn_timeout(timeout), url).await
}

async fn bind(ldap: &Ldap, session: &mut Session<'_>) -> Result<(), Failure> {
    let (result, doing) = match &ldap.bind {
        Bind::Anonymous => return Ok(()),
        Bind::Simple { dn, password } => {
            let password = password.read().map_err(Failure::for_all_servers)?;
            (session.handle().simple_bind(dn, password.expose()).await, format!("binding as {dn}"))
        }
        Bind::External => {
            (session.handle().sasl_external_bind().await, "binding by certificate".to_owned())
        }
    };
    match result.and_then(ldap3::LdapResult::success) {
        Ok(_) => Ok(()),
        Err(error) => Err(session.failure(error, &doing).await),
    }
}
