apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
makeIPTablesUtilChains: false
clusterDomain: cluster.local
resolvConf: ""
# A collected image could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
# By default a changed Secret takes a minute to reach a pod, and a restart up to five.
syncFrequency: 5s
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 3s}
