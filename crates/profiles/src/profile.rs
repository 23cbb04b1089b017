//! The profiles, and the flags that add to them.

use std::iter;

use crate::table::{self, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Controller,
    Login,
    Compute,
    ImageBuilder,
    Custom,
}

impl Profile {
    pub const ALL: [Self; 5] =
        [Self::Controller, Self::Login, Self::Compute, Self::ImageBuilder, Self::Custom];

    pub fn name(self) -> &'static str {
        match self {
            Self::Controller => "slurm-controller",
            Self::Login => "slurm-login",
            Self::Compute => "slurm-compute",
            Self::ImageBuilder => "image-builder",
            Self::Custom => "custom",
        }
    }

    pub fn takes(self, flag: Flag) -> bool {
        self == Self::Controller || self == Self::Custom && !flag.manages_groups()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flag {
    PlacementPolicies,
    PublicIps,
    BigqueryLoad,
    Tpu,
    Mig,
    MigFlex,
    TpuGce,
}

impl Flag {
    pub const ALL: [Self; 7] = [
        Self::PlacementPolicies,
        Self::PublicIps,
        Self::BigqueryLoad,
        Self::Tpu,
        Self::Mig,
        Self::MigFlex,
        Self::TpuGce,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::PlacementPolicies => "enable_placement_policies",
            Self::PublicIps => "enable_public_ips",
            Self::BigqueryLoad => "enable_bigquery_load",
            Self::Tpu => "enable_tpu",
            Self::Mig => "enable_mig",
            Self::MigFlex => "enable_mig_flex",
            Self::TpuGce => "enable_tpu_gce",
        }
    }

    /// With those of the flags that it contains.
    pub fn permissions(self) -> impl Iterator<Item = &'static str> {
        self.rows().map(|row| row.permission)
    }

    pub(crate) fn rows(self) -> impl Iterator<Item = &'static Row> {
        let contained = |flag: &Self| match flag {
            Self::TpuGce => Some(Self::MigFlex),
            Self::MigFlex => Some(Self::Mig),
            _ => None,
        };
        iter::successors(Some(self), contained).flat_map(|flag| table::of(flag.name()))
    }

    /// A condition cannot scope a group manager, so these give `setMetadata` on every instance.
    pub fn manages_groups(self) -> bool {
        matches!(self, Self::Mig | Self::MigFlex | Self::TpuGce)
    }
}
