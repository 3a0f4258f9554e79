{{/* berth never judges its own namespace, so it must not live in `default`. */}}
{{- define "berth.namespace" -}}
{{ eq .Release.Namespace "default" | ternary "berth" .Release.Namespace }}
{{- end }}

{{- define "berth.label" -}}
app.kubernetes.io/name: berth
{{- end }}

{{/* Names are fixed, since a cluster has one berth. */}}
{{- define "berth.metadata" -}}
metadata:
  name: berth
  namespace: {{ include "berth.namespace" . }}
  labels:
    {{ include "berth.label" . }}
{{- end }}

{{- define "berth.clusterMetadata" -}}
metadata:
  name: berth
  labels:
    {{ include "berth.label" . }}
{{- end }}

{{- define "berth.webhookMetadata" -}}
{{ include "berth.clusterMetadata" . }}
{{- if eq .Values.tls.mode "cert-manager" }}
  annotations:
    cert-manager.io/inject-ca-from: {{ include "berth.namespace" . }}/berth
{{- end }}
{{- end }}

{{/* Takes the root and the route. */}}
{{- define "berth.webhook" -}}
{{- $root := index . 0 }}{{ $route := index . 1 }}{{ $namespace := include "berth.namespace" $root -}}
name: {{ $route }}.berth.svc
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {name: berth, namespace: {{ $namespace }}, port: 8443, path: /{{ $route }}}
  {{- if eq $root.Values.tls.mode "secret" }}
  caBundle: {{ required "tls.mode secret needs tls.ca, the CA as PEM" $root.Values.tls.ca | b64enc }}
  {{- end }}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list "kube-system" $namespace) $root.Values.webhook.excludedNamespaces | uniq | toJson }}
{{- end }}
