apiVersion: v1
kind: ServiceAccount
{{ include "berth.metadata" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "berth.clusterMetadata" . }}
rules:
  {{- include "berth.viewRules" (dict "pods" (dig "readPods" true .Values.config) "verbs" "[list, watch]") | nindent 2 }}
  # Only for warnings.
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  {{- if include "berth.reviewsNodes" . }}
  # For the workloads that a change to a node would strand.
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.config.placements }}
  # For a namespace that is newer than berth's watch.
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  {{- end }}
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
