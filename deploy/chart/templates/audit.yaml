{{- if .Values.audit.enabled }}
{{- $namespace := include "berth.namespace" . }}
{{- /* Not the webhook's label, or its Service and its budget would select these pods too. */}}
{{- $labels := "{app.kubernetes.io/name: berth-audit}" }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: berth-audit, namespace: {{ $namespace }}, labels: {{ $labels }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: berth-audit, labels: {{ $labels }}}
rules:
  {{- include "berth.viewRules" (dict "pods" true "verbs" "[list]") | nindent 2 }}
  {{- include "berth.workloadRules" . | nindent 2 }}
  # To find the namespace that berth runs in.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [berth], verbs: [get]}
  {{- if .Values.audit.evict }}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: berth-audit, labels: {{ $labels }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-audit}
subjects:
  - {kind: ServiceAccount, name: berth-audit, namespace: {{ $namespace }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: berth-audit, namespace: {{ $namespace }}, labels: {{ $labels }}}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  {{- with .Values.audit.policy }}
  policy.yaml: |
    {{- merge (dict) . (dict "apiVersion" "descheduler/v1alpha2" "kind" "DeschedulerPolicy") | toYaml | nindent 4 }}
  {{- end }}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: berth-audit, namespace: {{ $namespace }}, labels: {{ $labels }}}
spec:
  schedule: {{ quote .Values.audit.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # A second try would count the policy's limits afresh.
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels: {{ $labels }}
        spec:
          serviceAccountName: berth-audit
          restartPolicy: Never
          {{- include "berth.podSettings" . | nindent 10 }}
          containers:
            - name: audit
              {{- include "berth.containerSettings" . | nindent 14 }}
              args:
                - audit
                - --exit-zero
                - --config=/etc/berth/config.yaml
                {{- if .Values.audit.policy }}
                - --policy=/etc/berth/policy.yaml
                {{- end }}
                {{- if .Values.audit.rebalance }}
                - --rebalance
                {{- end }}
                {{- if .Values.audit.evict }}
                - --evict
                {{- end }}
              resources: {{ toJson .Values.audit.resources }}
              volumeMounts:
                - {name: config, mountPath: /etc/berth, readOnly: true}
          volumes:
            - name: config
              configMap: {name: berth-audit}
{{- end }}
