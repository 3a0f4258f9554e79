{{- if eq .Values.tls.mode "managed" }}
{{- $namespace := include "berth.namespace" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "berth.metadata" . }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [berth-tls], verbs: [get, update]}
  # RBAC cannot limit `create` to a name. The policy berth-secret does.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "berth.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: {{ $namespace }}}
---
# The right to patch a webhook would otherwise be enough to point it at every Secret in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-ca-bundle
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  matchConditions:
    - {name: is-berth, expression: "request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:berth'"}
  variables:
    - {name: new, expression: dyn(object)}
    - {name: old, expression: dyn(oldObject)}
  validations:
    # It compares whatever fields there are, so that one which Kubernetes adds later is covered too.
    - message: berth may change only the caBundle of its webhooks
      reason: Forbidden
      expression: |-
        [[variables.new, variables.old], [variables.old, variables.new]].all(pair,
          pair[0].metadata.all(key, key in ['managedFields', 'generation', 'resourceVersion'] ||
            key in pair[1].metadata && pair[0].metadata[key] == pair[1].metadata[key]) &&
          pair[0].webhooks.map(hook, hook.name) == pair[1].webhooks.map(hook, hook.name) &&
          pair[0].webhooks.all(a, pair[1].webhooks.all(b, a.name != b.name ||
            a.all(key, key == 'clientConfig' || key in b && a[key] == b[key]) &&
            a.clientConfig.all(key, key == 'caBundle' ||
              key in b.clientConfig && a.clientConfig[key] == b.clientConfig[key]))))
---
# A Secret of another type could be filled with another ServiceAccount's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-secret
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ $namespace }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}
  matchConditions:
    - {name: is-berth, expression: "request.userInfo.username == 'system:serviceaccount:{{ $namespace }}:berth'"}
  validations:
    - message: berth may create only the TLS Secret berth-tls
      reason: Forbidden
      expression: object.metadata.name == 'berth-tls' && object.type == 'kubernetes.io/tls'
{{- range list "berth-ca-bundle" "berth-secret" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
