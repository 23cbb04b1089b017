//! Finds a service's hosts by DNS (RFC 2782).

use std::ffi::CString;
use std::io;
use std::time::Duration;

use simple_dns::Packet;
use simple_dns::rdata::RData;

use crate::{patience, resolver};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SrvTarget {
    /// In lower case, with no dot at the end.
    pub host: String,
    pub port: u16,
    priority: u16,
    weight: u16,
}

/// The targets of `name`, in the order in which to try them. No search domain is added to it.
pub fn look_up_srv(name: &str, patience: Duration) -> io::Result<Vec<SrvTarget>> {
    let name = CString::new(name)?;
    let Some(reply) = patience::within(patience, move || resolver::query_srv(&name))?? else {
        return Ok(Vec::new());
    };
    let targets = targets(&reply).ok_or_else(|| io::Error::other("the answer is not valid DNS"))?;
    Ok(ordered(targets, |most| fastrand::u64(..=most)))
}

/// Leaves out what is no host name, such as the "." that stands for "no such service here".
pub(crate) fn targets(reply: &[u8]) -> Option<Vec<SrvTarget>> {
    let is_label = |label: &[u8]| {
        label.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
    };
    let answers = Packet::parse(reply).ok()?.answers;
    let targets = answers.into_iter().filter_map(|answer| {
        let RData::SRV(record) = answer.rdata else { return None };
        let labels = record.target.get_labels();
        let is_host = !labels.is_empty() && labels.iter().all(|label| is_label(label.as_ref()));
        is_host.then(|| SrvTarget {
            host: record.target.to_string().to_ascii_lowercase(),
            port: record.port,
            priority: record.priority,
            weight: record.weight,
        })
    });
    Some(targets.collect())
}

/// By priority, and within one by lot. `draw` gives a number from 0 to its argument.
pub(crate) fn ordered(
    mut targets: Vec<SrvTarget>,
    mut draw: impl FnMut(u64) -> u64,
) -> Vec<SrvTarget> {
    // A weight of 0 keeps a very small chance, and an equal one if all have it.
    let lots = |target: &SrvTarget| (u64::from(target.weight) * 100).max(1);
    targets.sort_by_key(|target| target.priority);
    for peers in targets.chunk_by_mut(|a, b| a.priority == b.priority) {
        for place in 0..peers.len() {
            let left = &mut peers[place..];
            let lot = draw(left.iter().map(lots).sum::<u64>() - 1);
            let sums = left.iter().scan(0, |sum, target| {
                *sum += lots(target);
                Some(*sum)
            });
            let winner = sums.take_while(|&sum| sum <= lot).count();
            left.swap(0, winner);
        }
    }
    targets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn priority_decides_and_then_weight_gives_the_odds() {
        let all = [("last", 1, 9), ("light", 0, 1), ("spare", 0, 0), ("heavy", 0, 3)].map(
            |(host, priority, weight)| SrvTarget { host: host.into(), port: 389, priority, weight },
        );
        let orders = (0..401).map(|lot| ordered(all.to_vec(), |most| most.min(lot)));
        let orders: Vec<_> = orders.collect();
        let wins = |host| orders.iter().filter(|order| order[0].host == host).count();
        assert_eq!(["heavy", "light", "spare"].map(wins), [300, 100, 1]);
        assert!(orders.iter().all(|order| order[3].host == "last"));
    }

    #[test]
    fn only_host_names_are_targets_and_a_cut_reply_is_refused() {
        let mut reply = vec![0, 0, 0x80, 0, 0, 0, 0, 3, 0, 0, 0, 0];
        for name in [&b"\0"[..], b"\x03DC1\x01x\0", b"\x03a/b\x01x\0"] {
            reply.extend([0, 0, 33, 0, 1, 0, 0, 0, 0, 0, 6 + name.len() as u8, 0, 1, 0, 2, 0, 3]);
            reply.extend(name);
        }
        let expected = SrvTarget { host: "dc1.x".into(), port: 3, priority: 1, weight: 2 };
        assert_eq!(targets(&reply), Some(vec![expected]));
        assert_eq!(targets(&reply[..reply.len() - 1]), None);
    }
}
