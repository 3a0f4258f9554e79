{{/* berth never checks its own namespace, so it must not live in `default`. */}}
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

{{/* Takes the root, the route, and a name if that is not the route's. */}}
{{- define "berth.webhook" -}}
{{- $root := index . 0 }}{{ $route := index . 1 }}{{ $namespace := include "berth.namespace" $root -}}
name: {{ last . }}.berth.svc
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {name: berth, namespace: {{ $namespace }}, port: 8443, path: /{{ $route }}}
  {{- if eq $root.Values.tls.mode "secret" }}
  caBundle: {{ required "tls.mode secret needs tls.ca, the CA as PEM" $root.Values.tls.ca | b64enc }}
  {{- end }}
{{- $selector := $root.Values.webhook.namespaceSelector | default dict }}
{{- if ne (last .) "nodes" }}
{{- with $root.Values.webhook.objectSelector }}
objectSelector: {{ toJson . }}
{{- end }}
{{- end }}
namespaceSelector:
  {{- with $selector.matchLabels }}
  matchLabels: {{ toJson . }}
  {{- end }}
  matchExpressions:
    {{- range $selector.matchExpressions }}
    - {{ toJson . }}
    {{- end }}
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list "kube-system" $namespace) $root.Values.webhook.excludedNamespaces | uniq | toJson }}
{{- end }}

{{/* Not empty if changes to nodes are reviewed. */}}
{{- define "berth.reviewsNodes" -}}
{{ if has .Values.config.nodeChanges (list "warn" "enforce") }}true{{ end }}
{{- end }}

{{/* A regular expression for the users that manage nodes. */}}
{{- define "berth.nodeControllers" -}}
{{- $patterns := list }}
{{- range concat (.Files.Get "files/node-controllers.yaml" | fromYamlArray) (.Values.config.nodeControllers | default list) }}
{{- $patterns = append $patterns (regexQuoteMeta . | replace "\\*" ".*") }}
{{- end -}}
^({{ join "|" $patterns }})$
{{- end }}

{{/* The plural name of an entry of config.workloads. */}}
{{- define "berth.resource" -}}
{{ .resource | default (printf "%ss" (lower .kind)) | quote }}
{{- end }}

{{/* What bears on a verdict. Takes the verbs, and whether pods are among it. */}}
{{- define "berth.viewRules" -}}
- apiGroups: [""]
  resources: [nodes, {{ if .pods }}pods, {{ end }}namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
  verbs: {{ .verbs }}
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
  verbs: {{ .verbs }}
- {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: {{ .verbs -}} }
- {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: {{ .verbs -}} }
- {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: {{ .verbs -}} }
# What else may change a pod.
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: {{ .verbs }}
# Pools, and the signs of an autoscaler.
- {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: {{ .verbs -}} }
- {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: {{ .verbs -}} }
- {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: {{ .verbs -}} }
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: {{ .verbs -}} }
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: {{ .verbs -}} }
{{- end }}

{{/* What a command needs to find berth's namespace and its configuration. */}}
{{- define "berth.configRules" -}}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [berth], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [berth], verbs: [get]}
{{- end }}

{{/* What the audit reads besides what bears on a verdict. */}}
{{- define "berth.workloadRules" -}}
- {apiGroups: [""], resources: [services, replicationcontrollers], verbs: [list]}
- {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
- {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
{{- range $group, $resources := .Files.Get "files/workloads.yaml" | fromYaml }}
- {apiGroups: [{{ $group }}], resources: [{{ join ", " $resources }}], verbs: [list]}
{{- end }}
{{- range .Values.config.workloads }}
- {apiGroups: [{{ quote .group }}], resources: [{{ include "berth.resource" . }}], verbs: [list]}
{{- end }}
{{- end }}

{{/* For the webhook's pods and the audit's alike. */}}
{{- define "berth.podSettings" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
nodeSelector: {{ merge (dict) .Values.nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The same, for their containers. */}}
{{- define "berth.containerSettings" -}}
{{- if .Values.image.digest -}}
image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | quote }}
{{- else -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
