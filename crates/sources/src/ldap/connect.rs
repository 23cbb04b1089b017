//! Opens a connection: TCP, TLS as far as the settings and the past demand, and the bind.

use ldap3::{LdapConnAsync, LdapConnSettings, LdapError, StdStream};
use tokio::net::TcpStream;
use tokio::time::timeout;
use whosit_directory::Entries;

use super::failure::{Failure, Limit};
use super::search::Session;
use super::{Bind, Ldap, Server, TlsHistory, start_tls};

pub(super) async fn open<'a>(
    ldap: &'a Ldap,
    server: &Server,
    history: &mut TlsHistory,
    entries: &mut Entries,
) -> Result<Session<'a>, Failure> {
    let wants_tls = server.is_ldaps || ldap.start_tls != Some(false);
    let secured = if wants_tls { secure(ldap, server, history).await? } else { None };
    let is_secure = secured.is_some();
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
            let stream = connect(ldap, server).await?;
            let plain = speak_ldap(ldap, stream, LdapConnSettings::new(), "ldap://unused").await;
            plain.map_err(|error| Failure::of(&error, "connecting", Limit::connect(ldap)))?
        }
    };
    let mut session = Session::new(ldap, handle, tokio::spawn(connection.drive()), is_secure);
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
    let failed = |error| Failure::of(&error, "starting TLS", Limit::connect(ldap));
    let mut stream = connect(ldap, server).await?;
    if !server.is_ldaps {
        let asking = timeout(ldap.timeouts.connect, start_tls::ask(&mut stream));
        if !asking.await.map_err(|elapsed| failed(elapsed.into()))?? {
            return refuse_plain_text(ldap, history).map_or(Ok(None), Err);
        }
    }
    history.offered.insert(server.to_string());

    // Loaded only now, so that a server with no TLS is not held up by a CA file that is missing.
    let client = ldap.tls.load().map_err(Failure::for_all_servers)?;
    let config = client.for_host(&server.host).map_err(Failure::new)?;
    // The library would take an IPv6 address for a bad name. Our verifier has the real host.
    let name = if server.host.contains(':') { "0.0.0.0" } else { &server.host };
    let settings = LdapConnSettings::new().set_config(config);
    match speak_ldap(ldap, stream, settings, &format!("ldaps://{name}")).await {
        Ok(connection) => Ok(Some(connection)),
        Err(LdapError::Io { source }) => {
            Err(Failure::new(whosit_net::explain_tls_failure(&source).unwrap_or_else(|| {
                format!(
                    "the server hung up on the TLS handshake ({source}); check the scheme and the \
                     port, and see the server's log"
                )
            })))
        }
        Err(error) => Err(failed(error)),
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

async fn connect(ldap: &Ldap, server: &Server) -> Result<TcpStream, Failure> {
    let connect = async {
        let connecting = TcpStream::connect((server.host.as_str(), server.port));
        let stream = timeout(ldap.timeouts.connect, connecting).await??;
        stream.set_nodelay(true)?;
        Ok(stream)
    };
    connect
        .await
        .map_err(|error: LdapError| Failure::of(&error, "connecting", Limit::connect(ldap)))
}

async fn speak_ldap(
    ldap: &Ldap,
    stream: TcpStream,
    settings: LdapConnSettings,
    url: &str,
) -> Result<Connection, LdapError> {
    let settings = settings.set_std_stream(StdStream::Tcp(stream.into_std()?));
    LdapConnAsync::with_settings(settings.set_conn_timeout(ldap.timeouts.connect), url).await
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
        Ok(_) => {
            session.heard_from_server();
            Ok(())
        }
        Err(error) => Err(session.failure(error, &doing).await),
    }
}
