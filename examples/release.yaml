# Two workloads for the nodes of examples/cluster.yaml, for the examples in docs/plan.md and docs/outage.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: 2
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
      annotations:
        berth/require: zone=eu-1a
    spec:
      containers:
        - {name: app, image: example/checkout, resources: {requests: {cpu: "2"}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  replicas: 3
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: storefront}
      containers:
        - {name: app, image: example/storefront, resources: {requests: {cpu: 500m}}}
