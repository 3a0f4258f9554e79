apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "berth.webhookMetadata" . }}
webhooks:
  {{- if .Values.config.placements }}
  # Fails closed, for every pod of a namespace that has a placement.
  - failurePolicy: Fail
    timeoutSeconds: {{ .Values.webhook.mutateTimeoutSeconds }}
    reinvocationPolicy: IfNeeded
    {{- include "berth.webhook" (list . "mutate-placed") | nindent 4 }}
        - {key: berth/placement, operator: Exists}
    matchConditions:
      - name: is-no-daemon-or-mirror-pod
        expression: >-
          !(has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          owner.kind == 'DaemonSet' && has(owner.controller) && owner.controller)) &&
          !(has(object.metadata.annotations) && 'kubernetes.io/config.mirror' in object.metadata.annotations)
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  {{- end }}
  # Fails closed, and so is asked only about pods that have a placement annotation.
  - failurePolicy: Fail
    timeoutSeconds: {{ .Values.webhook.mutateTimeoutSeconds }}
    reinvocationPolicy: IfNeeded
    {{- include "berth.webhook" (list . "mutate") | nindent 4 }}
    matchConditions:
      - name: has-a-placement-annotation
        expression: >-
          has(object.metadata.annotations) &&
          ['berth/node-selector', 'berth/require', 'berth/prefer', 'berth/tolerate', 'berth/near', 'berth/avoid',
          'berth/spread', 'berth/spread-by', 'berth/placement']
          .exists(key, key in object.metadata.annotations)
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  {{- if or (dig "applyLateAnnotations" true .Values.webhook) .Values.config.placements }}
  # The API server asks a webhook again only if it has asked it before. So an annotation that a later
  # webhook adds needs one that is asked about every pod, and that one must fail open. It applies
  # defaultPlacement too.
  - failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.validateTimeoutSeconds }}
    reinvocationPolicy: IfNeeded
    {{- include "berth.webhook" (list . "mutate-late") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  {{- end }}
---
# Fails open, and soon.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "berth.webhookMetadata" . }}
webhooks:
  - failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.validateTimeoutSeconds }}
    {{- include "berth.webhook" (list . "validate") | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, replicasets, daemonsets], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
      {{- if .Values.config.placements }}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces], scope: Cluster}
      {{- end }}
      # For warnings about more replicas than can run. These are never denied.
      - {apiGroups: ["", apps, argoproj.io, apps.kruise.io], apiVersions: ["*"], operations: [UPDATE], resources: [deployments/scale, statefulsets/scale, replicasets/scale, replicationcontrollers/scale, rollouts/scale, clonesets/scale], scope: Namespaced}
      - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [horizontalpodautoscalers], scope: Namespaced}
      {{- range $group, $resources := .Files.Get "files/workloads.yaml" | fromYaml }}
      - {apiGroups: [{{ $group }}], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [{{ join ", " $resources }}], scope: Namespaced}
      {{- end }}
      {{- range .Values.config.workloads }}
      - {apiGroups: [{{ quote .group }}], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [{{ include "berth.resource" . }}], scope: Namespaced}
      {{- end }}
  {{- if include "berth.reviewsNodes" . }}
  # No subresource is listed, so a node's status never comes here.
  - failurePolicy: Ignore
    timeoutSeconds: {{ .Values.webhook.validateTimeoutSeconds }}
    {{- include "berth.webhook" (list . "validate" "nodes") | nindent 4 }}
    matchConditions:
      - name: is-no-controller
        expression: {{ printf "!request.userInfo.username.matches(%s)" (include "berth.nodeControllers" . | toJson) | toJson }}
      - name: bears-on-placement
        expression: >-
          request.operation == 'DELETE' ||
          (request.resource.resource == 'nodes'
          ? object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({}) ||
          object.?spec.?taints.orValue([]) != oldObject.?spec.?taints.orValue([])
          : object.?spec.orValue({}) != oldObject.?spec.orValue({}))
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [nodes], scope: Cluster}
      - {apiGroups: [karpenter.sh], apiVersions: ["*"], operations: [UPDATE, DELETE], resources: [nodepools], scope: Cluster}
  {{- end }}
