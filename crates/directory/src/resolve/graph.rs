//! Copies what `explain` needs of the nested groups.

use super::groups::Node;
use super::membership::{Target, Targets};
use super::users::Admitted;
use crate::trace::{Graph, Group};

/// A served group that neither holds a group nor is in one is left out: the snapshot says it all.
pub(super) fn trace(users: &[Admitted], nodes: &[Node], targets: &Targets) -> Graph {
    let mut wanted: Vec<_> =
        nodes.iter().map(|it| it.served.is_none() || !it.entry.primary_dns.is_empty()).collect();
    for (outer, node) in nodes.iter().enumerate() {
        for target in targets.by_dns(&node.entry.member_dns) {
            if let Target::Group(inner) = target {
                (wanted[outer], wanted[inner as usize]) = (true, true);
            }
        }
    }
    let places: Vec<u32> = wanted
        .iter()
        .scan(0, |next, &is_wanted| Some(std::mem::replace(next, *next + u32::from(is_wanted))))
        .collect();

    let mut graph = Graph::default();
    let mut user_places = vec![None; users.len()];
    for (node, _) in nodes.iter().zip(wanted).filter(|(_, is_wanted)| *is_wanted) {
        let entry = &node.entry;
        let mut user = |target| {
            let Target::User(user) = target else { return None };
            Some(*user_places[user as usize].get_or_insert_with(|| {
                graph.users.push(users[user as usize].user.name.clone());
                graph.users.len() as u32 - 1
            }))
        };
        let group = |target| match target {
            Target::Group(inner) => Some(places[inner as usize]),
            _ => None,
        };
        graph.groups.push(Group {
            name: match &node.served {
                Some(served) => served.name.clone(),
                None if entry.name.is_empty() => (*entry.origin.dn).into(),
                None => entry.name.clone(),
            },
            granted: node.granted,
            is_distribution: entry.is_distribution(),
            users: targets.of(entry).filter_map(&mut user).collect(),
            primary_of: targets.by_dns(&entry.primary_dns).filter_map(user).collect(),
            groups: targets.by_dns(&entry.member_dns).filter_map(group).collect(),
        });
    }
    graph
}
