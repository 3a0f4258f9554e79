{{- range list "berth-check" "berth-snapshot" }}
---
# For those who run berth's commands. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ . }}
  labels:
    {{ include "berth.label" . }}
rules:
  {{- include "berth.viewRules" (dict "pods" true "verbs" "[list]") | nindent 2 }}
  # Only for warnings.
  - {apiGroups: [""], resources: [resourcequotas, serviceaccounts], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # So that a command runs with the webhook's configuration.
  {{- include "berth.configRules" . | nindent 2 }}
  {{- if eq . "berth-snapshot" }}
  # The workloads, and what else selects pods.
  {{- include "berth.workloadRules" $ | nindent 2 }}
  # For `berth check -A`, and for a workload by its name.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}
  {{- end }}
{{- end }}
