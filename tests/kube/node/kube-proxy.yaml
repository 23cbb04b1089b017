apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /root/.kube/config}
mode: nftables
clusterCIDR: 10.244.0.0/24
oomScoreAdj: 999
# The size of the table belongs to the whole machine.
conntrack: {maxPerCore: 0}
