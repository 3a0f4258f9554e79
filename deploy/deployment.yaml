apiVersion: apps/v1
kind: Deployment
metadata:
  name: berth
  namespace: berth
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: berth}
  template:
    metadata:
      labels: {app.kubernetes.io/name: berth}
    spec:
      serviceAccountName: berth
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: berth
          image: berth:0.1.0
          args: [serve, --tls-cert=/tls/tls.crt, --tls-key=/tls/tls.key]
          ports:
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: berth-tls}
