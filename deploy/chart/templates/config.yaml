apiVersion: v1
kind: ConfigMap
{{ include "berth.metadata" . }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
  {{- with .Values.clientAuth.ca }}
  client-ca.crt: {{ quote . }}
  {{- end }}
