# Every key that the release knew.
fit: strict
podsMayWeakenFit: false
briefMessages: true
topology:
  - {name: zone, label: topology.kubernetes.io/zone, weight: 30}
  - {name: host, label: kubernetes.io/hostname, weight: 70}
ignoreNodes: [c2]
pools:
  - name: gpu
    labels: {pool: gpu}
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
    allocatable: {cpu: "32", memory: 240Gi, nvidia.com/gpu: "4"}
autoscaler: declared
passingTaints: [example.com/warming-*]
addedTolerations: [{key: nvidia.com/gpu, operator: Exists}]
schedulerNames: [packing]
workloads:
  - {group: argoproj.io, kind: Rollout}
prices:
  resources: {cpu: 0.03}
readPods: true
