blueprint_name: physics

vars:
  project_id: demo-hpc-prj
  deployment_name: hpc-prod
  region: us-central1
  machines: {cpu: c2-standard-60}

deployment_groups:
- group: accounts
  modules:
  - id: controller_sa
    source: &account modules/project/service-account
    settings: &bare {name: controller, project_roles: []}
  - id: compute_sa
    source: *account
    settings: {<<: *bare, name: compute}
  - id: login_sa
    source: *account
    settings: {<<: *bare, name: login}

- group: cluster
  modules:
  - id: network
    source: modules/network/vpc
  - id: cpu
    source: community/modules/compute/schedmd-slurm-gcp-v6-nodeset
    use: [network, compute_sa]
    settings:
      machine_type: $(vars.machines.cpu)
  - id: batch
    source: community/modules/compute/schedmd-slurm-gcp-v6-partition
    use: [cpu]
    settings: {partition_name: batch}
  - id: login
    source: community/modules/scheduler/schedmd-slurm-gcp-v6-login
    use: [network]
    settings:
      service_account_email: $(login_sa.service_account_email)
      enable_login_public_ips: true
  - id: controller
    source: community/modules/scheduler/schedmd-slurm-gcp-v6-controller
    use: [network, batch, login, controller_sa]
    settings:
      enable_controller_public_ips: true
