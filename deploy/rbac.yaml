apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: berth
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machinepools]
    verbs: [list, watch]
  - apiGroups: [cloud.google.com]
    resources: [computeclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [cluster-autoscaler-status]
    verbs: [list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cluster-autoscaler]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: berth}
