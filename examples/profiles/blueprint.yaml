# A Cluster Toolkit blueprint for the identities of enterprise.toml. In this folder:
#
#   whosit profile plan enterprise.toml --out iam
#   gcluster create blueprint.yaml
blueprint_name: least-privilege

vars:
  project_id: demo-hpc-prj
  deployment_name: hpc-prod
  region: us-central1
  zone: us-central1-a

deployment_groups:
- group: primary
  modules:
  - id: network
    source: modules/network/vpc

  # Accounts without keys or roles. Each is named after the deployment: hpc-prod-controller.
  - id: controller_sa
    source: modules/project/service-account
    settings: {name: controller, project_roles: []}
  - id: login_sa
    source: modules/project/service-account
    settings: {name: login, project_roles: []}
  - id: compute_sa
    source: modules/project/service-account
    settings: {name: compute, project_roles: []}
  - id: gpu_sa
    source: modules/project/service-account
    settings: {name: gpu, project_roles: []}

  - id: controller_profile
    source: ./iam/modules/controller
    use: [controller_sa]
    settings:
      wait_for:
      - $(compute_sa.service_account_email)
      - $(gpu_sa.service_account_email)
  - id: login_profile
    source: ./iam/modules/login
    use: [login_sa]
  - id: compute_profile
    source: ./iam/modules/compute
    use: [compute_sa]
  - id: gpu_profile
    source: ./iam/modules/gpu
    use: [gpu_sa]

  # VMs take the address from the profile, and so start after its grants.
  - id: cpu_nodeset
    source: community/modules/compute/schedmd-slurm-gcp-v6-nodeset
    use: [network, compute_profile]
    settings: {name: cpu, machine_type: c2-standard-60, node_count_dynamic_max: 20}
  - id: cpu_partition
    source: community/modules/compute/schedmd-slurm-gcp-v6-partition
    use: [cpu_nodeset]
    settings: {partition_name: cpu, is_default: true}

  - id: gpu_nodeset
    source: community/modules/compute/schedmd-slurm-gcp-v6-nodeset
    use: [network, gpu_profile]
    settings: {name: gpu, machine_type: a2-highgpu-1g, node_count_dynamic_max: 4}
  - id: gpu_partition
    source: community/modules/compute/schedmd-slurm-gcp-v6-partition
    use: [gpu_nodeset]
    settings: {partition_name: gpu}

  - id: slurm_login
    source: community/modules/scheduler/schedmd-slurm-gcp-v6-login
    use: [network, login_profile]

  - id: slurm_controller
    source: community/modules/scheduler/schedmd-slurm-gcp-v6-controller
    use: [network, controller_profile, cpu_partition, gpu_partition, slurm_login]
    settings: {enable_bigquery_load: true}
