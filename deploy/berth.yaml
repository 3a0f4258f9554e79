# Written by `make manifests` from deploy/chart.
---
# Source: berth/templates/deployment.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
value: 1000000000
description: Annotated pods cannot be created while berth is down, so it goes before any workload.

---
# Source: berth/templates/namespace.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: berth
  labels:
    pod-security.kubernetes.io/enforce: restricted

---
# Source: berth/templates/deployment.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
---
# Source: berth/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
---
# Source: berth/templates/config.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
data:
  config.yaml: |
    {}

---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list, watch]}
  # What else may change a pod.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [list, watch]
  # Pools, and the signs of an autoscaler.
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list, watch]}
  - {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list, watch]}
  # Only for warnings.
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
  # The policy berth-ca-bundle narrows this to the caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [berth]
    verbs: [get, patch]
---
# Source: berth/templates/user-roles.yaml
# For those who run berth's commands. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-check
  labels:
    app.kubernetes.io/name: berth
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list]}
  # What else may change a pod.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [list]
  # Pools, and the signs of an autoscaler.
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list]}
  - {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list]}
  # Only for warnings.
  - {apiGroups: [""], resources: [resourcequotas, serviceaccounts], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # So that a command runs with the webhook's configuration.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [berth], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [berth], verbs: [get]}
---
# Source: berth/templates/user-roles.yaml
# For those who run berth's commands. The chart binds it to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-snapshot
  labels:
    app.kubernetes.io/name: berth
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list]
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates, devicetaintrules], verbs: [list]}
  # What else may change a pod.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [list]
  # Pools, and the signs of an autoscaler.
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list]}
  - {apiGroups: [cloud.google.com], resources: [computeclasses], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list]}
  # Only for warnings.
  - {apiGroups: [""], resources: [resourcequotas, serviceaccounts], verbs: [list]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list]}
  # So that a command runs with the webhook's configuration.
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], resourceNames: [berth], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [berth], verbs: [get]}
  # The workloads, and what else selects pods.
  - {apiGroups: [""], resources: [services, replicationcontrollers], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets], verbs: [list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  - {apiGroups: [actions.github.com], resources: [autoscalingrunnersets], verbs: [list]}
  - {apiGroups: [apps.kruise.io], resources: [clonesets, statefulsets, daemonsets, broadcastjobs, advancedcronjobs], verbs: [list]}
  - {apiGroups: [apps.openshift.io], resources: [deploymentconfigs], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [rollouts, experiments], verbs: [list]}
  - {apiGroups: [batch.volcano.sh], resources: [jobs, cronjobs], verbs: [list]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list]}
  - {apiGroups: [keda.sh], resources: [scaledjobs], verbs: [list]}
  - {apiGroups: [kubeflow.org], resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs], verbs: [list]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list]}
  - {apiGroups: [ray.io], resources: [rayclusters, rayjobs, rayservices, raycronjobs], verbs: [list]}
  - {apiGroups: [serving.knative.dev], resources: [services, configurations], verbs: [list]}
  # For `berth check -A`, and for a workload by its name.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get]}

---
# Source: berth/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: berth}

---
# Source: berth/templates/tls-managed.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [berth-tls], verbs: [get, update]}
  # RBAC cannot limit `create` to a name. The policy berth-secret does.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
# Source: berth/templates/tls-managed.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: berth}
subjects:
  - {kind: ServiceAccount, name: berth, namespace: berth}
---
# Source: berth/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
spec:
  selector:
    app.kubernetes.io/name: berth
  ports:
    - {name: https, port: 8443, targetPort: https}
    - {name: admin, port: 8080, targetPort: admin}

---
# Source: berth/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: berth
  labels:
    app.kubernetes.io/name: berth
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: berth
  template:
    metadata:
      labels:
        app.kubernetes.io/name: berth
      annotations:
        checksum/config: dae310cdba41ea7c8871bae9662545b53d92b6416a0762b1bc908f93afef44ab
    spec:
      serviceAccountName: berth
      priorityClassName: berth
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      nodeSelector: {"kubernetes.io/os":"linux"}
      # Soft, so that an install and an upgrade complete on one node too.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: berth
      containers:
        - name: berth
          image: "berth:0.1.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          args:
            - serve
            - --config=/etc/berth/config.yaml
            - --listen=0.0.0.0:8443
            - --admin-listen=0.0.0.0:8080
          env:
            - {name: BERTH_LOG, value: info}
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources: {"limits":{"memory":"384Mi"},"requests":{"cpu":"100m","memory":"128Mi"}}
          volumeMounts:
            - {name: config, mountPath: /etc/berth, readOnly: true}
      volumes:
        - name: config
          configMap: {name: berth}
---
# Source: berth/templates/webhooks.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
webhooks:
  # Fails closed, and so is asked only about pods that have a placement annotation.
  - failurePolicy: Fail
    timeoutSeconds: 5
    reinvocationPolicy: IfNeeded
    name: mutate.berth.svc
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: berth, namespace: berth, port: 8443, path: /mutate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","berth"]
    matchConditions:
      - name: has-a-placement-annotation
        expression: >-
          has(object.metadata.annotations) &&
          ['berth/node-selector', 'berth/require', 'berth/prefer', 'berth/tolerate', 'berth/near', 'berth/avoid',
          'berth/spread', 'berth/spread-by', 'berth/placement']
          .exists(key, key in object.metadata.annotations)
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  # The API server asks a webhook again only if it has asked it before. So an annotation that a later
  # webhook adds needs one that is asked about every pod, and that one must fail open. It applies
  # defaultPlacement too.
  - failurePolicy: Ignore
    timeoutSeconds: 2
    reinvocationPolicy: IfNeeded
    name: mutate-late.berth.svc
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: berth, namespace: berth, port: 8443, path: /mutate-late}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","berth"]
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
---
# Source: berth/templates/webhooks.yaml
# Fails open, and soon.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: berth
  labels:
    app.kubernetes.io/name: berth
webhooks:
  - failurePolicy: Ignore
    timeoutSeconds: 2
    name: validate.berth.svc
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: berth, namespace: berth, port: 8443, path: /validate}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-system","berth"]
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [replicationcontrollers], scope: Namespaced}
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments, statefulsets, replicasets, daemonsets], scope: Namespaced}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
      # For warnings about more replicas than can run. These are never denied.
      - {apiGroups: ["", apps, argoproj.io, apps.kruise.io], apiVersions: ["*"], operations: [UPDATE], resources: [deployments/scale, statefulsets/scale, replicasets/scale, replicationcontrollers/scale, rollouts/scale, clonesets/scale], scope: Namespaced}
      - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE, UPDATE], resources: [horizontalpodautoscalers], scope: Namespaced}
      - {apiGroups: [actions.github.com], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [autoscalingrunnersets], scope: Namespaced}
      - {apiGroups: [apps.kruise.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [clonesets, statefulsets, daemonsets, broadcastjobs, advancedcronjobs], scope: Namespaced}
      - {apiGroups: [apps.openshift.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [deploymentconfigs], scope: Namespaced}
      - {apiGroups: [argoproj.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [rollouts, experiments], scope: Namespaced}
      - {apiGroups: [batch.volcano.sh], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [jobs, cronjobs], scope: Namespaced}
      - {apiGroups: [jobset.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [jobsets], scope: Namespaced}
      - {apiGroups: [keda.sh], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [scaledjobs], scope: Namespaced}
      - {apiGroups: [kubeflow.org], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [pytorchjobs, tfjobs, xgboostjobs, paddlejobs, jaxjobs, mpijobs], scope: Namespaced}
      - {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [leaderworkersets], scope: Namespaced}
      - {apiGroups: [ray.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [rayclusters, rayjobs, rayservices, raycronjobs], scope: Namespaced}
      - {apiGroups: [serving.knative.dev], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [services, configurations], scope: Namespaced}

---
# Source: berth/templates/tls-managed.yaml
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
    - {name: is-berth, expression: "request.userInfo.username == 'system:serviceaccount:berth:berth'"}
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
# Source: berth/templates/tls-managed.yaml
# A Secret of another type could be filled with another ServiceAccount's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-secret
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: berth}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}
  matchConditions:
    - {name: is-berth, expression: "request.userInfo.username == 'system:serviceaccount:berth:berth'"}
  validations:
    - message: berth may create only the TLS Secret berth-tls
      reason: Forbidden
      expression: object.metadata.name == 'berth-tls' && object.type == 'kubernetes.io/tls'
---
# Source: berth/templates/tls-managed.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-ca-bundle
spec:
  policyName: berth-ca-bundle
  validationActions: [Deny]
---
# Source: berth/templates/tls-managed.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-secret
spec:
  policyName: berth-secret
  validationActions: [Deny]
