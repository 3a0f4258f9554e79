{{- if eq .Values.tls.mode "cert-manager" }}
{{- $namespace := include "berth.namespace" . }}
{{- if not .Values.tls.issuerRef }}
# A lasting CA of its own, so that a renewal of the serving certificate leaves the caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: berth-self-signed, namespace: {{ $namespace }}}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: berth-ca, namespace: {{ $namespace }}}
spec:
  isCA: true
  commonName: berth CA
  duration: 87600h
  secretName: berth-ca
  privateKey: {rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: berth-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "berth.metadata" . }}
spec:
  ca: {secretName: berth-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "berth.metadata" . }}
spec:
  dnsNames: [berth.{{ $namespace }}.svc]
  secretName: berth-cert-manager-tls
  issuerRef: {{ .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" "berth") | toJson }}
{{- end }}
