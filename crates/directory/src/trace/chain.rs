//! The shortest way from a user up to each of her groups.

use std::collections::VecDeque;

use super::Graph;

/// Which links count.
#[derive(Clone, Copy)]
pub(super) struct Links {
    pub(super) primary_group: bool,
    pub(super) distribution_groups: bool,
}

pub(super) struct Chains {
    /// For each group that was reached, the group below it, if any.
    below: Vec<Option<Option<usize>>>,
    primary: Option<usize>,
}

impl Chains {
    pub(super) fn new(graph: &Graph, user: &str, links: Links) -> Self {
        let groups = &graph.groups;
        let mut above = vec![Vec::new(); groups.len()];
        for (outer, group) in groups.iter().enumerate() {
            for &inner in &group.groups {
                above.get_mut(inner as usize).into_iter().for_each(|it| it.push(outer));
            }
        }
        let user = graph.users.iter().position(|name| name == user).map(|place| place as u32);
        let has_her = |members: &[u32]| user.is_some_and(|user| members.contains(&user));
        let primary = groups.iter().position(|it| links.primary_group && has_her(&it.primary_of));
        let direct = (0..groups.len()).filter(|&place| has_her(&groups[place].users));

        let mut below = vec![None; groups.len()];
        let mut queue: VecDeque<_> = direct.chain(primary).map(|group| (group, None)).collect();
        while let Some((group, inner)) = queue.pop_front() {
            if below[group].is_none()
                && (links.distribution_groups || !groups[group].is_distribution)
            {
                below[group] = Some(inner);
                queue.extend(above[group].iter().map(|&outer| (outer, Some(group))));
            }
        }
        Self { below, primary }
    }

    /// From the group that has the user, to the nearest of `tops`.
    pub(super) fn to(&self, tops: impl Iterator<Item = usize>) -> Option<Vec<usize>> {
        let down = |top| std::iter::successors(Some(top), |&it: &usize| self.below[it].flatten());
        let chains = tops.filter(|&top| self.below[top].is_some()).map(|top| down(top).collect());
        let mut chain: Vec<_> = chains.min_by_key(Vec::len)?;
        chain.reverse();
        Some(chain)
    }

    pub(super) fn starts_at_primary(&self, chain: &[usize]) -> bool {
        self.primary.is_some() && chain.first().copied() == self.primary
    }
}
