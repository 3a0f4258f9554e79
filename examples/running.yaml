# Pods that run on the nodes of examples/cluster.yaml, for the examples in docs/audit.md.
apiVersion: v1
kind: Pod
metadata:
  name: api-7d4-k2x
  labels: {app: api, pod-template-hash: 7d4}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d4, uid: "1", controller: true}]
spec:
  nodeName: a2
  nodeSelector: {disk: ssd}
  containers:
    - name: app
      image: example/api
      resources:
        requests: {cpu: 500m}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  labels: {app: db}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: "2", controller: true}]
spec:
  nodeName: b1
  nodeSelector: {topology.kubernetes.io/zone: eu-1b}
  containers:
    - {name: db, image: example/db}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: db
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: db}
