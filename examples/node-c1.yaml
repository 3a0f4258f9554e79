# Node c1 of cluster.yaml, with another disk.
apiVersion: v1
kind: Node
metadata:
  name: c1
  labels:
    kubernetes.io/hostname: c1
    topology.kubernetes.io/region: eu-1
    topology.kubernetes.io/zone: eu-1c
    topology.kubernetes.io/rack: rack-c
    disk: hdd
