image:
  # No image is published: build one with `make image`, push it, and name its repository here.
  repository: berth
  # Empty, it is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

# Enough for 5,000 nodes and 150,000 pods. docs/performance.md has the rule.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 384Mi}

# Empty, the chart makes a PriorityClass of its own.
priorityClassName: ""
nodeSelector: {}
tolerations: []
logLevel: info

# berth's configuration file. `readPods: false` also takes away the right to read pods, and each entry of `workloads`
# also gets a webhook rule.
config: {}

webhook:
  # Namespaces that berth never sees, besides kube-system and its own.
  excludedNamespaces: []
  mutateTimeoutSeconds: 5
  validateTimeoutSeconds: 2

tls:
  # managed: berth makes and renews its own certificate. cert-manager: a Certificate does. secret: you do.
  mode: managed
  # For cert-manager, such as {kind: ClusterIssuer, name: internal}. Empty, the chart makes a CA of its own.
  issuerRef: {}
  # For secret: a kubernetes.io/tls Secret for berth.NAMESPACE.svc, and its CA as PEM.
  secretName: ""
  ca: ""

# Lets in only clients with a certificate from this CA, given as PEM, and with this common name if one is given.
clientAuth:
  ca: ""
  name: ""

# A CronJob that runs `berth audit`, under a ServiceAccount of its own. The webhook can never evict.
audit:
  enabled: false
  schedule: "17 * * * *"
  # Without this it only reports, in its log, and gets no right to evict.
  evict: false
  # A DeschedulerPolicy. Empty, berth's own rules hold.
  policy: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 1Gi}

networkPolicy:
  enabled: false
  # NetworkPolicy peers. With none, anyone may reach that port.
  webhookFrom: []
  metricsFrom: []

monitoring:
  serviceMonitor: false
  alerts: false
  dashboard: false
  # For the ServiceMonitor and the PrometheusRule, so that your Prometheus selects them.
  labels: {}
