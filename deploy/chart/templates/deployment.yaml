{{- $mounted := ne .Values.tls.mode "managed" }}
{{- /* An upgrade with --reuse-values has none of the values that are newer than its release. */}}
{{- $ports := merge (dict) (.Values.ports | default dict) (dict "webhook" 8443 "admin" 8080) }}
{{- if eq (int $ports.webhook) (int $ports.admin) }}{{ fail "ports.webhook and ports.admin must differ" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
{{ include "berth.metadata" . }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A new pod may need the ports that an old one holds.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{ include "berth.label" . }}
  template:
    metadata:
      labels:
        {{ include "berth.label" . }}
        {{- with omit (.Values.podLabels | default dict) "app.kubernetes.io/name" }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        {{- with omit (.Values.podAnnotations | default dict) "checksum/config" }}{{ toYaml . | nindent 8 }}{{ end }}
        checksum/config: {{ list .Values.config .Values.clientAuth | toJson | sha256sum }}
    spec:
      serviceAccountName: berth
      priorityClassName: {{ .Values.priorityClassName | default "berth" }}
      {{- include "berth.podSettings" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ if .labelSelector }}{{ toJson . }}{{ else }}{{ merge (dict "labelSelector" (dict "matchLabels" (include "berth.label" . | fromYaml))) . | toJson }}{{ end }}
        {{- end }}
      {{- else }}
      # Soft, so that an install and an upgrade complete on one node too.
      topologySpreadConstraints:
        {{- range list "topology.kubernetes.io/zone" "kubernetes.io/hostname" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{ include "berth.label" . }}
        {{- end }}
      {{- end }}
      containers:
        - name: berth
          {{- include "berth.containerSettings" . | nindent 10 }}
          args:
            - serve
            - --config=/etc/berth/config.yaml
            - --listen=0.0.0.0:{{ $ports.webhook }}
            - --admin-listen=0.0.0.0:{{ $ports.admin }}
            {{- if $mounted }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- if .Values.clientAuth.ca }}
            - --client-ca=/etc/berth/client-ca.crt
            {{- end }}
            {{- with .Values.clientAuth.name }}
            {{- $_ := required "clientAuth.name needs clientAuth.ca" $.Values.clientAuth.ca }}
            - {{ printf "--client-name=%s" . | quote }}
            {{- end }}
          env:
            - {name: BERTH_LOG, value: {{ .Values.logLevel }}}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- range .Values.extraEnv }}
            {{- if eq .name "BERTH_LOG" }}{{ fail "extraEnv: set logLevel in place of BERTH_LOG" }}{{ end }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ $ports.webhook }}}
            - {name: admin, containerPort: {{ $ports.admin }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
            {{- if $mounted }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: berth}
        {{- if eq .Values.tls.mode "secret" }}
        - name: tls
          secret: {secretName: {{ required "tls.mode secret needs tls.secretName" .Values.tls.secretName | quote }}}
        {{- else if $mounted }}
        - name: tls
          secret: {secretName: berth-cert-manager-tls}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "berth.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{ include "berth.label" . }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "berth.clusterMetadata" . }}
value: 1000000000
description: Annotated pods cannot be created while berth is down, so it goes before any workload.
{{- end }}
