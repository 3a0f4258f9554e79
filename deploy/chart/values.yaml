image:
  # No image is published. Build one with `make image`, push it, and set its repository here.
  repository: berth
  # If empty, the chart's appVersion is used.
  tag: ""
  # Such as sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# Enough for 5,000 nodes and 150,000 pods. For other sizes, see Sizing in docs/performance.md.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 384Mi}

# If empty, the chart creates a PriorityClass for berth.
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# If empty, the replicas prefer different zones and hosts. An entry with no labelSelector gets berth's.
topologySpreadConstraints: []
podAnnotations: {}
podLabels: {}
# More environment variables for the webhook's container, as in a pod's `env`.
extraEnv: []
logLevel: info

# For an API server that cannot reach pods, as on EKS with another network plugin. Each replica then needs
# a node of its own with both ports free, and the namespace must allow the privileged Pod Security profile.
hostNetwork: false
# What the pods listen on. The Service's ports stay 8443 and 8080.
ports:
  webhook: 8443
  admin: 8080

# berth's configuration file; see docs/configuration.md. `readPods: false` also removes berth's
# permission to read pods, and `dryRunPods: true` lets it create pods as dry runs only. With
# `nodeChanges`, the chart registers a webhook for Nodes and NodePools, and lets berth read workloads. It
# adds a webhook rule for each entry of `workloads`.
config: {}

webhook:
  # Namespaces for which the webhooks are never called, besides kube-system and berth's own.
  excludedNamespaces: []
  # Label selectors that narrow the webhooks further. berth neither rewrites nor checks what they leave out.
  # objectSelector tests a pod's labels, or a workload's own. Neither applies to Nodes and NodePools.
  namespaceSelector: {}
  objectSelector: {}
  mutateTimeoutSeconds: 5
  validateTimeoutSeconds: 2
  # Also apply the annotations that other webhooks add. This calls berth once more for every pod. That
  # call fails open, after validateTimeoutSeconds.
  applyLateAnnotations: true

tls:
  # Who provides the webhook's certificate:
  #   managed: berth creates and renews it.
  #   cert-manager: cert-manager does, from a Certificate that the chart creates.
  #   secret: you do, in the Secret that secretName names.
  mode: managed
  # For mode cert-manager: the issuer, such as {kind: ClusterIssuer, name: internal}. If empty, the
  # chart sets up its own CA.
  issuerRef: {}
  # For mode secret: a kubernetes.io/tls Secret with a certificate for berth.NAMESPACE.svc, and that
  # certificate's CA as PEM.
  secretName: ""
  ca: ""

# If `ca` is set, as PEM, the webhook accepts only clients with a certificate from that CA. If
# `name` is also set, the certificate must have that common name.
clientAuth:
  ca: ""
  name: ""

# A CronJob that runs `berth audit`. It has its own ServiceAccount, so the webhook never has
# permission to evict.
audit:
  enabled: false
  schedule: "17 * * * *"
  # If false, the job only writes its findings to its log, and has no permission to evict.
  evict: false
  # If true, the plan also restores the spread of replicas that have bunched up.
  rebalance: false
  # A DeschedulerPolicy. If empty, berth's default rules apply; see docs/audit.md.
  policy: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

networkPolicy:
  enabled: false
  # The NetworkPolicy peers that may reach each port. If a list is empty, anyone may reach that port.
  webhookFrom: []
  metricsFrom: []

monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  # Labels for the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
