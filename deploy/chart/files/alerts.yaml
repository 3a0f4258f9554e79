groups:
  - name: berth
    rules:
      - alert: BerthDown
        expr: absent(berth_view_nodes)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: No replica of berth answers. Pods with placement annotations cannot be created.}
      - alert: BerthCertificateExpiring
        expr: berth_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: critical}
        annotations: {summary: berth's certificate is missing or expires within a week. Its log says why.}
      - alert: BerthViewStale
        expr: berth_view_age_seconds > 300
        labels: {severity: warning}
        annotations: {summary: berth cannot list or watch the cluster and so denies nothing for fit. Its log says why.}
      - alert: BerthRequestsFailing
        expr: sum(rate(berth_requests_total{outcome=~"failed|over_limit"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: berth fails on some reviews or refuses them for their size.}
      - alert: BerthOverLimit
        expr: sum(rate(berth_decisions_over_limit_total{dropped="verdict"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: berth keeps admitting workloads that are too costly to check. Its log names them.}
      - alert: BerthCrowded
        expr: sum(rate(berth_connections_closed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: berth keeps closing idle or stalled connections to make room. Its log names the clients.}
      - alert: BerthSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(berth_request_duration_seconds_bucket[5m]))) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: berth adds over 100 ms to one review in a hundred. Check its CPU.}
      - alert: BerthWorkloadsStranded
        expr: max by (namespace) (berth_workloads_never) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Workloads in {{ $labels.namespace }} fit no node. berth audit names them."}
