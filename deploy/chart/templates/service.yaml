apiVersion: v1
kind: Service
{{ include "berth.metadata" . }}
spec:
  selector:
    {{ include "berth.label" . }}
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: admin, port: 8080, targetPort: admin}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" $ }}
spec:
  podSelector:
    matchLabels:
      {{ include "berth.label" . }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: https}]
      from: {{ toJson .webhookFrom }}
    - ports: [{port: admin}]
      from: {{ toJson .metricsFrom }}
{{- end }}
{{- end }}
