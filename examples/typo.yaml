apiVersion: apps/v1
kind: Deployment
metadata:
  name: typo
spec:
  replicas: 3
  selector:
    matchLabels: {app: typo}
  template:
    metadata:
      labels: {app: typo}
      annotations:
        berth/node-selector: disk=sdd
    spec:
      containers:
        - name: app
          image: example/web
          resources:
            requests: {cpu: 100m, memory: 128Mi}
