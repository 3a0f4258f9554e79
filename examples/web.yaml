apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        berth/node-selector: disk=ssd
        berth/spread: all
    spec:
      containers:
        - name: app
          image: example/web
          resources:
            requests: {cpu: 100m, memory: 128Mi}
