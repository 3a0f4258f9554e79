apiVersion: v1
kind: ServiceAccount
{{ include "berth.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "berth.clusterMetadata" . }}
rules:
  - apiGroups: [""]
    resources: [nodes, {{ if dig "readPods" true .Values.config }}pods, {{ end }}namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses], verbs: [list, watch]}
  # Pools, and the signs of an autoscaler.
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list, watch]}
  - {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list, watch]}
  {{- if eq .Values.tls.mode "managed" }}
  # The policy berth-ca-bundle narrows this to the caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "berth.clusterMetadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ include "berth.namespace" . }}}
