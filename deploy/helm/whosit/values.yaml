# docs/chart.md explains what the chart makes. values.schema.json refuses any key that is not here.

config:
  # Required. A Secret in the release's namespace with a whosit.toml, an sssd.conf or an
  # nsscache.conf, such as Slinky's slurm-sssd-conf. All its keys appear in the publisher's /etc/sssd.
  secretName: ""
  # The config's key, if it has none of those three names.
  key: ""
  # Files that the config names by absolute path, from Secrets or ConfigMaps:
  #   - {path: /etc/openldap/certs/ca.pem, configMapName: site-ca, key: ca.pem}
  #   - {path: /etc/krb5.keytab, secretName: reader, key: keytab}
  files: []
  # Tables of whosit.toml that the Secret's config lacks: [scope] and [guard].
  extra: ""

# Where pods are injected. By default the release's own namespace. They must exist.
namespaces: []

# Also the sidecar's image. Build it from deploy/image.
image:
  repository: localhost/whosit
  # By default the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, which the release's namespace and each of `namespaces` must have.
  pullSecrets: []

# A bucket in place of the publisher's volume. docs/stores.md has the meanings.
store:
  # s3://BUCKET/PREFIX or gs://BUCKET/PREFIX
  url: ""
  endpoint: ""
  region: ""
  credentials: given
  # A Secret whose key `credentials` is the credentials file.
  secretName: ""
  # The path of one of config.files.
  caFile: ""
  allowCleartext: false

keys:
  # A Secret with `key` and `key.pub` from `whosit keygen`, and `token`. By default they are made.
  existingSecret: ""

certManager:
  # Has cert-manager issue the two certificates, and set the webhook's caBundle.
  enabled: false
  # An issuer that fills in ca.crt: {name, kind, group}. By default the chart adds a CA of its own.
  issuerRef: {}

publisher:
  # More than one needs store.url.
  replicas: 1
  # Not used with store.url. The claim outlasts the release.
  persistence:
    existingClaim: ""
    # By default the cluster's default class.
    storageClass: ""
    size: 1Gi
  # Seconds, as in [serve].
  serve:
    pollInterval: 2
    fullRead: 3600
    heartbeat: 30
  # A Secret with tls.crt, tls.key and ca.crt, for RELEASE-publisher.NAMESPACE.svc.
  existingTlsSecret: ""
  # For a cloud's workload identity.
  serviceAccountAnnotations: {}
  extraEnv: []
  # For a source that takes its credentials from variables: [{secretRef: {name: aws}}]
  extraEnvFrom: []
  extraVolumes: []
  extraVolumeMounts: []
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}

webhook:
  # Turn it off to use `whosit kube inject` instead.
  enabled: true
  # Slinky's pods that are injected unasked. Any pod can have the label whosit/inject: "true" or "false".
  components: [controller, restapi, accounting, login, worker]
  replicas: 2
  timeoutSeconds: 10
  sidecarMemoryLimit: 512Mi
  # A Secret with tls.crt, tls.key and ca.crt, for RELEASE-webhook.NAMESPACE.svc.
  existingTlsSecret: ""
  # That certificate's CA, in PEM. With it, nothing in the chart has a right outside a namespace.
  caBundle: ""
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}

# Logins by ssh, in Slinky's login pods, in its workers with ssh, and in any injected pod with the
# annotation whosit/logins. docs/injection.md has the meanings. Running pods keep what they have.
logins:
  enabled: false
  # With none, everybody whom the directory's own rules admit.
  allowGroups: []
  # With none, allowGroups holds for workers too.
  workerAllowGroups: []
  # Logins close when the directory was last read so many seconds ago. With 0, never.
  maxAge: 0
  # Makes a missing home at login, below one of homeRoots: by default /home.
  homes: true
  homeRoots: []
  # The sidecar of these pods checks them with the directory, over TLS.
  passwords: true
  # Takes SSSD out of these pods' nsswitch.conf and PAM stacks.
  withoutSss: false

# What the gateway and the account sync share.
slurm:
  # Where they run: the namespace of Slurm's key, and one of `namespaces`. By default the first.
  namespace: ""
  # slurmrestd. A short name is looked up in that namespace.
  url: http://slurm-restapi:6820
  # For https: the key of one of `files`.
  caFile: ""
  # Whoever has this key is root on the Slurm cluster. Slinky makes it for a release called slurm.
  jwtKey: {secretName: slurm-auth-jwt, key: jwt.key}
  # SlurmUser in slurm.conf.
  user: slurm
  # Keys of Secrets or ConfigMaps that appear beside the config, as for ca_file = "idp.pem":
  #   - {configMapName: site-ca, key: idp.pem}
  files: []
  # The container in each of their pods that fetches the snapshot.
  followerResources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 512Mi}

# A proxy before slurmrestd that turns bearer tokens into users. docs/gateway.md has the meanings.
gateway:
  enabled: false
  replicas: 2
  # [[slurm.issuer]] tables, as in docs/gateway.md#issuers. With none, only Slurm's own tokens pass.
  issuers: ""
  # Further lines of [slurm.gateway], such as its limits.
  settings: ""
  # Puts kubernetes/token and kubernetes/ca.crt beside the config, for the API server as an issuer.
  kubernetesToken: false
  tls:
    # A Secret with tls.crt and tls.key. Without one, tokens cross the network in clear text.
    secretName: ""
    # For the ServiceMonitor: a name in the certificate, by default RELEASE-gateway.NAMESPACE.svc,
    # and the Secret's key for its CA, or "" for a public CA.
    serverName: ""
    caKey: ca.crt
  service:
    type: ClusterIP
    port: 6820
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 1Gi}

# Keeps Slurm's accounts and associations in step with the directory's groups.
accounts:
  enabled: false
  # [[slurm.accounts.rule]] tables, as in docs/slurm-accounts.md. Until `enabled` is set they go to
  # the gateway's pods, where `whosit slurm accounts` shows what they would change.
  rules: ""
  # Further lines of [slurm.accounts].
  settings: ""
  resources:
    requests: {cpu: 10m, memory: 64Mi}
    limits: {memory: 1Gi}

keeper:
  # Without it, all keys and certificates and the followers' Secrets are yours to provide.
  enabled: true
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 128Mi}

networkPolicy:
  enabled: true
  # Who else may reach the publisher. Pods with hostNetwork need their nodes' addresses here:
  #   - ipBlock: {cidr: 10.0.0.0/16}
  extraPeers: []
  # Only for namespaces that already deny egress, since a pod that is selected may reach nothing that
  # no policy allows. With the directory's peers here, Slinky's login and worker pods may reach it,
  # the publisher and DNS:
  #   - ipBlock: {cidr: 10.1.0.0/24}
  directoryPeers: []
  directoryPorts: [389, 636]
  # Who may reach the gateway, besides Prometheus. With none, everybody.
  gatewayPeers: []
  # Closes slurmrestd to all but the gateway, the account sync and slurmrestdPeers.
  closeSlurmrestd: false
  # Slinky's operator must stay among them: it drains and scales nodes through slurmrestd.
  slurmrestdPeers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: slinky}
      podSelector:
        matchLabels: {app.kubernetes.io/name: slurm-operator}

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # The NetworkPolicy lets this namespace in.
  prometheusNamespace: monitoring

# The rest is for all of the chart's own pods.
logFormat: text
# "[::]" where pods have IPv6 addresses.
listenAddress: 0.0.0.0
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podLabels: {}
podAnnotations: {}
# Set the three ids to null where the cluster assigns them, as OpenShift does.
podSecurityContext:
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
