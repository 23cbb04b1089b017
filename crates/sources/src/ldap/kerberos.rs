//! The three requests of a SASL GSSAPI bind.

use whosit_net::{Channel, Kerberos, KerberosError};

use super::failure::{Failure, Limit, code};
use super::protocol::Request;
use super::wire::{Stream, Wire};
use super::{Ldap, Server};

const DOING: &str = "binding by Kerberos";

/// Returns the wire to go on with, which is encrypted if `channel` was not.
pub(super) fn bind(
    ldap: &Ldap,
    kerberos: &Kerberos,
    server: &Server,
    channel: Channel,
    mut wire: Wire<Box<dyn Stream>>,
) -> Result<Wire<Box<dyn Stream>>, Failure> {
    let limit = Limit::reply(ldap);
    let failed = |error| match error {
        KerberosError::Login(problem) => Failure::for_all_servers(problem),
        KerberosError::Server(problem) => Failure::new(problem),
        KerberosError::TimedOut => Failure::silent_kdc(limit),
    };
    let lost = |error| Failure::wire(error, DOING, limit, || Failure::lost(DOING));
    let mut ask = |token: &[u8], expected| {
        let outcome = wire.ask(&Request::sasl_bind("GSSAPI", token)).map_err(lost)?;
        match outcome.code {
            code if code == expected => Ok(outcome.challenge),
            code::SUCCESS | code::SASL_IN_PROGRESS => Err(Failure::new(
                "the server does not keep to the steps of a Kerberos bind; see its log",
            )),
            _ => Err(Failure::refused_ticket(&outcome, DOING)),
        }
    };

    let (mut exchange, ticket) =
        kerberos.begin(&server.host, channel, ldap.timeouts.reply).map_err(failed)?;
    let proof = ask(&ticket, code::SASL_IN_PROGRESS)?;
    let offer = ask(&exchange.authenticate(&proof).map_err(failed)?, code::SASL_IN_PROGRESS)?;
    let (choice, seal) = exchange.choose_layer(&offer).map_err(failed)?;
    ask(&choice, code::SUCCESS)?;
    match seal {
        Some(seal) => wire.layered(|stream| Box::new(seal.around(stream))).map_err(lost),
        None => Ok(wire),
    }
}
