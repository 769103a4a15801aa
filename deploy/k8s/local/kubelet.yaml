apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/test-cluster/containerd.sock
volumePluginDir: /var/lib/volume-plugins
resolvConf: ""

# Open, but only to the processes in the cluster's own network namespace.
address: 127.0.0.1
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }

# Leave the machine's control groups, firewall, limits and disk to the machine.
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 20000
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 100Mi }
