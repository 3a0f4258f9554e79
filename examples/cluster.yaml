# Six nodes in three zones. Zone eu-1c is 75% busy.
apiVersion: v1
kind: Node
metadata:
  name: a1
  labels:
    kubernetes.io/hostname: a1
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1a
    topology.kubernetes.io/rack: rack-a
    disk: ssd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: a2
  labels:
    kubernetes.io/hostname: a2
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1a
    topology.kubernetes.io/rack: rack-a
    disk: hdd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: b1
  labels:
    kubernetes.io/hostname: b1
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1b
    topology.kubernetes.io/rack: rack-b
    disk: ssd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: b2
  labels:
    kubernetes.io/hostname: b2
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1b
    topology.kubernetes.io/rack: rack-b
    disk: hdd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: c1
  labels:
    kubernetes.io/hostname: c1
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1c
    topology.kubernetes.io/rack: rack-c
    disk: ssd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: c2
  labels:
    kubernetes.io/hostname: c2
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1c
    topology.kubernetes.io/rack: rack-c
    disk: hdd
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata: {name: busy-1, namespace: default}
spec:
  nodeName: c1
  containers:
    - {name: app, image: example/busy, resources: {requests: {cpu: "3", memory: 12Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: busy-2, namespace: default}
spec:
  nodeName: c2
  containers:
    - {name: app, image: example/busy, resources: {requests: {cpu: "3", memory: 12Gi}}}
