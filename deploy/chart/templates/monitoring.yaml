{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "berth.metadata" . }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{ include "berth.label" . }}
  endpoints:
    # honorLabels keeps a workload's namespace from being replaced by berth's own.
    - {port: admin, path: /metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "berth.metadata" . }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth-dashboard
  namespace: {{ include "berth.namespace" . }}
  labels: {grafana_dashboard: "1"}
data:
  berth.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
