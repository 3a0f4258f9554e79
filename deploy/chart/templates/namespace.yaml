{{- if eq .Release.Namespace "default" }}
apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: {{ if .Values.hostNetwork }}privileged{{ else }}restricted{{ end }}
{{- end }}
